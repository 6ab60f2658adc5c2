//! Deployment.

use jiff::Timestamp;
use kelson_meta::FieldErrors;
use kelson_types::apps::v1::{Deployment, DeploymentStrategy};
use serde_json::Value;

use crate::checks::{Checks, default_text};
use crate::common::format_selector;
use crate::common::table::{self, row};
use crate::workload::{self, SPEC, STATUS, TEMPLATE, WORKLOAD_RULES, validate_count_or_percent};
use crate::{Column, Context, Generation, MetadataAccess, Profile, Rules, Strategy, pod_spec};

impl Strategy for Deployment {
    const RULES: Rules = Rules {
        // The controller copies the annotations to its replica sets, so it must notice them.
        generation: Generation::ContentAndAnnotations,
        status_metadata: MetadataAccess { labels: false, ..MetadataAccess::ALL },
        ..WORKLOAD_RULES
    };
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("Ready"),
        Column::string("Up-to-date"),
        Column::string("Available"),
        Column::AGE,
        Column::wide("Containers"),
        Column::wide("Images"),
        Column::wide("Selector"),
    ];

    fn set_defaults(&mut self, profile: Profile) {
        let spec = &mut self.spec;
        spec.replicas.get_or_insert(1);
        spec.revision_history_limit.get_or_insert(10);
        spec.progress_deadline_seconds.get_or_insert(600);
        default_text(&mut spec.strategy.r#type, "RollingUpdate");
        if spec.strategy.r#type == "RollingUpdate" {
            let rolling = spec.strategy.rolling_update.get_or_insert_default();
            rolling.max_unavailable.get_or_insert_with(|| "25%".into());
            rolling.max_surge.get_or_insert_with(|| "25%".into());
        }
        pod_spec::default_pod_spec(&mut spec.template.spec, profile);
    }

    fn drop_disabled(&mut self, old: Option<&Self>, profile: Profile) {
        pod_spec::drop_disabled(&mut self.spec.template.spec, old.map(|old| &old.spec.template.spec), profile);
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        errors.at_least(&SPEC.child("replicas"), spec.replicas, 0);
        errors.at_least(&SPEC.child("minReadySeconds"), spec.min_ready_seconds, 0);
        errors.at_least(&SPEC.child("revisionHistoryLimit"), spec.revision_history_limit, 0);
        if let Some(deadline) = spec.progress_deadline_seconds.filter(|it| *it < 0 || *it <= spec.min_ready_seconds) {
            errors.invalid(&SPEC.child("progressDeadlineSeconds"), deadline, "must be greater than minReadySeconds");
        }
        if workload::validate_selector(spec.selector.as_deref(), &spec.template, errors) {
            workload::validate_lasting_template(&spec.template, context, errors);
        }
        validate_strategy(&spec.strategy, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        workload::check_sparing(self, old, errors, |it, errors| it.validate(context, errors));
        errors.unchanged(&SPEC.child("selector"), &self.spec.selector, &old.spec.selector);
    }

    fn validate_status(&self, old: &Self, _: &Context, errors: &mut FieldErrors) {
        let status = &self.status;
        errors.at_least(&STATUS.child("observedGeneration"), status.observed_generation, 0);
        errors.at_least(&STATUS.child("terminatingReplicas"), status.terminating_replicas, 0);
        let counts: &[(_, _, &[_])] = &[
            ("replicas", status.replicas, &[]),
            ("updatedReplicas", status.updated_replicas, &["replicas"]),
            ("readyReplicas", status.ready_replicas, &["replicas"]),
            ("availableReplicas", status.available_replicas, &["replicas", "readyReplicas"]),
            ("unavailableReplicas", status.unavailable_replicas, &[]),
        ];
        workload::validate_counts(counts, errors);
        workload::validate_collision_count(status.collision_count, old.status.collision_count, errors);
    }

    fn warnings(&self, old: Option<&Self>, _: Profile) -> Vec<String> {
        workload::warnings(self, old, || pod_spec::template_warnings(&self.spec.template, &TEMPLATE))
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let [containers, images] = workload::container_cells(&self.spec.template.spec);
        row![
            self.metadata.name,
            format!("{}/{}", self.status.ready_replicas, self.spec.replicas.unwrap_or(0)),
            self.status.updated_replicas,
            self.status.available_replicas,
            table::age(&self.metadata, now),
            containers,
            images,
            format_selector(self.spec.selector.as_deref()),
        ]
    }
}

fn validate_strategy(strategy: &DeploymentStrategy, errors: &mut FieldErrors) {
    let path = SPEC.child("strategy");
    errors.one_of(&path, &strategy.r#type, &["Recreate", "RollingUpdate"]);
    let Some(rolling) = &strategy.rolling_update else { return };
    let path = path.child("rollingUpdate");
    match strategy.r#type.as_str() {
        "Recreate" => errors.forbidden(&path, "may not be specified when strategy `type` is 'Recreate'"),
        "RollingUpdate" => {
            let unavailable_path = path.child("maxUnavailable");
            let unavailable = validate_count_or_percent(&rolling.max_unavailable, Some(100), &unavailable_path, errors);
            let surge = validate_count_or_percent(&rolling.max_surge, None, &path.child("maxSurge"), errors);
            if unavailable == 0 && surge == 0 {
                errors.invalid(&unavailable_path, 0, "may not be 0 when `maxSurge` is 0");
            }
        }
        _ => {}
    }
}
