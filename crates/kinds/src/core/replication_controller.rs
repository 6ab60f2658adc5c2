//! ReplicationController.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, LabelSelector};
use kelson_types::core::v1::ReplicationController;
use serde_json::Value;

use crate::apps::{REPLICA_COLUMNS, validate_replica_counts};
use crate::checks::Checks;
use crate::common::table::{self, row};
use crate::workload::{self, SPEC, STATUS, TEMPLATE, WORKLOAD_RULES};
use crate::{Column, Context, Profile, Rules, Strategy, pod_spec};

impl Strategy for ReplicationController {
    const RULES: Rules = Rules {
        orphans_by_default: true,
        selectable_fields: &[("status.replicas", "status.replicas", "0")],
        ..WORKLOAD_RULES
    };
    const COLUMNS: &'static [Column] = REPLICA_COLUMNS;

    fn set_defaults(&mut self, profile: Profile) {
        self.spec.replicas.get_or_insert(1);
        let Some(template) = &mut self.spec.template else { return };
        pod_spec::default_pod_spec(&mut template.spec, profile);
        for labels in [&mut self.spec.selector, &mut self.metadata.labels] {
            if labels.is_empty() {
                labels.clone_from(&template.metadata.labels);
            }
        }
    }

    fn drop_disabled(&mut self, old: Option<&Self>, profile: Profile) {
        if let Some(template) = &mut self.spec.template {
            let old = old.and_then(|old| old.spec.template.as_ref());
            pod_spec::drop_disabled(&mut template.spec, old.map(|old| &old.spec), profile);
        }
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        errors.at_least(&SPEC.child("replicas"), spec.replicas, 0);
        errors.at_least(&SPEC.child("minReadySeconds"), spec.min_ready_seconds, 0);
        if spec.selector.is_empty() {
            errors.required(&SPEC.child("selector"), "");
        }
        let Some(template) = &spec.template else { return errors.required(&TEMPLATE, "") };
        if !LabelSelector::from_labels(&spec.selector).matches_labels(&template.metadata.labels) {
            workload::report_unselected(template, &TEMPLATE, errors);
        }
        workload::validate_lasting_template(template, context, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        workload::check_sparing(self, old, errors, |it, errors| it.validate(context, errors));
    }

    fn validate_status(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        let status = &self.status;
        errors.at_least(&STATUS.child("observedGeneration"), status.observed_generation, 0);
        let (labeled, ready) = (status.fully_labeled_replicas, status.ready_replicas);
        validate_replica_counts(status.replicas, labeled, ready, status.available_replicas, errors);
    }

    fn warnings(&self, old: Option<&Self>, _: Profile) -> Vec<String> {
        let Some(template) = &self.spec.template else { return Vec::new() };
        workload::warnings(self, old, || pod_spec::template_warnings(template, &TEMPLATE))
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let template = self.spec.template.as_ref();
        let [containers, images] = template.map(|it| workload::container_cells(&it.spec)).unwrap_or_default();
        row![
            self.metadata.name,
            self.spec.replicas.unwrap_or(0),
            self.status.replicas,
            self.status.ready_replicas,
            table::age(&self.metadata, now),
            containers,
            images,
            workload::labels_cell(&self.spec.selector),
        ]
    }
}
