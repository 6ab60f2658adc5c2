//! ReplicaSet.

use jiff::Timestamp;
use kelson_meta::FieldErrors;
use kelson_types::apps::v1::ReplicaSet;
use serde_json::Value;

use crate::checks::Checks;
use crate::common::format_selector;
use crate::common::table::{self, row};
use crate::workload::{self, SPEC, STATUS, TEMPLATE, WORKLOAD_RULES};
use crate::{Column, Context, Profile, Rules, Strategy, pod_spec};

/// Shared with ReplicationController.
pub(crate) const REPLICA_COLUMNS: &[Column] = &[
    Column::NAME,
    Column::integer("Desired"),
    Column::integer("Current"),
    Column::integer("Ready"),
    Column::AGE,
    Column::wide("Containers"),
    Column::wide("Images"),
    Column::wide("Selector"),
];

impl Strategy for ReplicaSet {
    const RULES: Rules = WORKLOAD_RULES;
    const COLUMNS: &'static [Column] = REPLICA_COLUMNS;

    fn set_defaults(&mut self, profile: Profile) {
        self.spec.replicas.get_or_insert(1);
        pod_spec::default_pod_spec(&mut self.spec.template.spec, profile);
    }

    fn drop_disabled(&mut self, old: Option<&Self>, profile: Profile) {
        pod_spec::drop_disabled(&mut self.spec.template.spec, old.map(|old| &old.spec.template.spec), profile);
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        errors.at_least(&SPEC.child("replicas"), spec.replicas, 0);
        errors.at_least(&SPEC.child("minReadySeconds"), spec.min_ready_seconds, 0);
        if workload::validate_selector(spec.selector.as_deref(), &spec.template, errors) {
            workload::validate_lasting_template(&spec.template, context, errors);
        }
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        workload::check_sparing(self, old, errors, |it, errors| it.validate(context, errors));
        errors.unchanged(&SPEC.child("selector"), &self.spec.selector, &old.spec.selector);
    }

    fn validate_status(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        let status = &self.status;
        errors.at_least(&STATUS.child("observedGeneration"), status.observed_generation, 0);
        errors.at_least(&STATUS.child("terminatingReplicas"), status.terminating_replicas, 0);
        let (labeled, ready) = (status.fully_labeled_replicas, status.ready_replicas);
        validate_replica_counts(status.replicas, labeled, ready, status.available_replicas, errors);
    }

    fn warnings(&self, old: Option<&Self>, _: Profile) -> Vec<String> {
        workload::warnings(self, old, || pod_spec::template_warnings(&self.spec.template, &TEMPLATE))
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let [containers, images] = workload::container_cells(&self.spec.template.spec);
        row![
            self.metadata.name,
            self.spec.replicas.unwrap_or(0),
            self.status.replicas,
            self.status.ready_replicas,
            table::age(&self.metadata, now),
            containers,
            images,
            format_selector(self.spec.selector.as_deref()),
        ]
    }
}

pub(crate) fn validate_replica_counts(all: i32, labeled: i32, ready: i32, available: i32, errors: &mut FieldErrors) {
    let counts: &[(_, _, &[_])] = &[
        ("replicas", all, &[]),
        ("fullyLabeledReplicas", labeled, &["replicas"]),
        ("readyReplicas", ready, &["replicas"]),
        ("availableReplicas", available, &["replicas", "readyReplicas"]),
    ];
    workload::validate_counts(counts, errors);
}
