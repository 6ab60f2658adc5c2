//! HorizontalPodAutoscaler in v2.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_table::{Change, Gate};
use kelson_types::autoscaling::v2::{HPAScalingPolicy, HPAScalingRules, HorizontalPodAutoscaler};
use serde_json::Value;

use super::{conversion, metrics};
use crate::checks::Checks;
use crate::common::table::{self, row};
use crate::workload::{self, SPEC, STATUS, WORKLOAD_RULES};
use crate::{Column, Context, Generation, Profile, Rules, Strategy};

const MAX_REPLICAS_IS_REQUIRED: Change = Change::since("1.36");

impl Strategy for HorizontalPodAutoscaler {
    const RULES: Rules = WORKLOAD_RULES;
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("Reference"),
        Column::string("Targets"),
        Column::string("MinPods"),
        Column::string("MaxPods"),
        Column::string("Replicas"),
        Column::AGE,
    ];

    fn rules(profile: Profile) -> Rules {
        let generation = if profile.is_on(Gate::HPAGeneration) { Generation::Content } else { Generation::Untracked };
        Rules { generation, ..Self::RULES }
    }

    fn set_defaults(&mut self, _: Profile) {
        self.metadata.annotations.retain(|key, _| !conversion::ANNOTATIONS.contains(&key.as_str()));
        let spec = &mut self.spec;
        spec.min_replicas.get_or_insert(1);
        if spec.metrics.is_empty() {
            spec.metrics.push(metrics::cpu_utilization(80));
        }
        if let Some(behavior) = spec.behavior.as_deref_mut() {
            let up = behavior.scale_up.get_or_insert_default();
            up.stabilization_window_seconds.get_or_insert(0);
            default_rules(up, &[("Pods", 4), ("Percent", 100)]);
            default_rules(behavior.scale_down.get_or_insert_default(), &[("Percent", 100)]);
        }
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        let (spec, profile) = (&self.spec, context.profile);
        errors.at_least(&SPEC.child("minReplicas"), spec.min_replicas, (!profile.is_on(Gate::HPAScaleToZero)).into());
        let mut least = spec.min_replicas.unwrap_or(1);
        if spec.max_replicas == 0 && profile.has(MAX_REPLICAS_IS_REQUIRED) {
            errors.required(&SPEC.child("maxReplicas"), "");
        } else {
            least = least.max(1);
        }
        errors.at_least(&SPEC.child("maxReplicas"), spec.max_replicas, least.into());
        let (target, path) = (&spec.scale_target_ref, SPEC.child("scaleTargetRef"));
        metrics::validate_reference(target, &path, errors);
        // ReplicationController is the one scalable kind outside a named group.
        if target.kind != "ReplicationController" && target.api_version.find('/').is_none_or(|at| at == 0) {
            errors.invalid(&path.child("apiVersion"), &target.api_version, "must name an API group, as apps/v1 does");
        }
        metrics::validate_metrics(&spec.metrics, spec.min_replicas, &SPEC.child("metrics"), errors);
        let Some(behavior) = &spec.behavior else { return };
        for (field, rules) in [("behavior.scaleUp", &behavior.scale_up), ("behavior.scaleDown", &behavior.scale_down)] {
            if let Some(rules) = rules {
                validate_rules(rules, &SPEC.child(field), errors);
            }
        }
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        workload::check_sparing(self, old, errors, |it, errors| it.validate(context, errors));
    }

    fn validate_status(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        errors.at_least(&STATUS.child("currentReplicas"), self.status.current_replicas, 0);
        errors.at_least(&STATUS.child("desiredReplicas"), self.status.desired_replicas, 0);
        for (condition, path) in STATUS.child("conditions").items(&self.status.conditions) {
            errors.at_least(&path.child("observedGeneration"), condition.observed_generation, 0);
        }
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let spec = &self.spec;
        row![
            self.metadata.name,
            format!("{}/{}", spec.scale_target_ref.kind, spec.scale_target_ref.name),
            metrics::targets_cell(&spec.metrics, &self.status.current_metrics),
            spec.min_replicas.map_or_else(|| "<unset>".to_owned(), |least| least.to_string()),
            spec.max_replicas,
            self.status.current_replicas,
            table::age(&self.metadata, now),
        ]
    }
}

fn default_rules(rules: &mut HPAScalingRules, policies: &[(&str, i32)]) {
    rules.select_policy.get_or_insert_with(|| "Max".into());
    if rules.policies.is_empty() {
        let policy = |&(kind, value): &(&str, i32)| HPAScalingPolicy { r#type: kind.into(), value, period_seconds: 15 };
        rules.policies = policies.iter().map(policy).collect();
    }
}

fn validate_rules(rules: &HPAScalingRules, path: &FieldPath, errors: &mut FieldErrors) {
    errors.within(&path.child("stabilizationWindowSeconds"), rules.stabilization_window_seconds, 0..=3600);
    errors.one_of(&path.child("selectPolicy"), &rules.select_policy, &["Disabled", "Max", "Min"]);
    if let Some(tolerance) = rules.tolerance.as_ref().filter(|it| it.is_negative()) {
        errors.invalid(&path.child("tolerance"), tolerance, "must be greater than or equal to 0");
    }
    for (policy, path) in path.child("policies").items(&rules.policies) {
        errors.one_of(&path.child("type"), &policy.r#type, &["Percent", "Pods"]);
        errors.at_least(&path.child("value"), policy.value, 1);
        errors.within(&path.child("periodSeconds"), policy.period_seconds, 1..=1800);
    }
}
