//! PodDisruptionBudget.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, names};
use kelson_types::policy::v1::PodDisruptionBudget;
use kelson_types::{IntOrString, Json};
use serde_json::Value;

use crate::checks::Checks;
use crate::common::table::{self, row};
use crate::common::{validate_conditions, validate_label_selector};
use crate::workload::{SPEC, STATUS, WORKLOAD_RULES, validate_count_or_percent};
use crate::{Column, Context, Profile, Rules, Strategy};

impl Strategy for PodDisruptionBudget {
    const RULES: Rules =
        Rules { name: names::path_segment, qualified_finalizers: false, unconditional_update: false, ..WORKLOAD_RULES };
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("Min Available"),
        Column::string("Max Unavailable"),
        Column::integer("Allowed Disruptions"),
        Column::AGE,
    ];

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        if spec.min_available.is_some() && spec.max_unavailable.is_some() {
            errors.invalid(&SPEC, spec.to_value(), "minAvailable and maxUnavailable cannot be both set");
        }
        validate_count_or_percent(&spec.min_available, Some(100), &SPEC.child("minAvailable"), errors);
        validate_count_or_percent(&spec.max_unavailable, Some(100), &SPEC.child("maxUnavailable"), errors);
        if let Some(selector) = &spec.selector {
            validate_label_selector(selector, &SPEC.child("selector"), errors);
        }
        let policy = &spec.unhealthy_pod_eviction_policy;
        errors.one_of(&SPEC.child("unhealthyPodEvictionPolicy"), policy, &["AlwaysAllow", "IfHealthyBudget"]);
    }

    fn validate_status(&self, _: &Self, context: &Context, errors: &mut FieldErrors) {
        let status = &self.status;
        validate_conditions(&status.conditions, &STATUS.child("conditions"), context.profile, errors);
        errors.at_least(&STATUS.child("disruptionsAllowed"), status.disruptions_allowed, 0);
        errors.at_least(&STATUS.child("currentHealthy"), status.current_healthy, 0);
        errors.at_least(&STATUS.child("desiredHealthy"), status.desired_healthy, 0);
        errors.at_least(&STATUS.child("expectedPods"), status.expected_pods, 0);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let bound = |amount: &Option<IntOrString>| amount.as_ref().map_or("N/A".to_owned(), IntOrString::to_string);
        row![
            self.metadata.name,
            bound(&self.spec.min_available),
            bound(&self.spec.max_unavailable),
            self.status.disruptions_allowed,
            table::age(&self.metadata, now),
        ]
    }
}
