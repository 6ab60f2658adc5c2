//! DaemonSet.

use jiff::Timestamp;
use kelson_meta::FieldErrors;
use kelson_types::apps::v1::{DaemonSet, DaemonSetUpdateStrategy};
use serde_json::Value;

use crate::checks::{Checks, default_text};
use crate::common::table::{self, row};
use crate::common::{format_selector, to_selector, validate_label_selector};
use crate::workload::{self, SPEC, STATUS, TEMPLATE, WORKLOAD_RULES, validate_count_or_percent};
use crate::{Column, Context, Profile, Rules, Strategy, pod_spec};

/// Counts the changes to the template. The controller labels pods with it.
const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

impl Strategy for DaemonSet {
    const RULES: Rules = WORKLOAD_RULES;
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::integer("Desired"),
        Column::integer("Current"),
        Column::integer("Ready"),
        Column::integer("Up-to-date"),
        Column::integer("Available"),
        Column::string("Node Selector"),
        Column::AGE,
        Column::wide("Containers"),
        Column::wide("Images"),
        Column::wide("Selector"),
    ];

    fn set_defaults(&mut self, profile: Profile) {
        set_template_generation(self, template_generation(self));
        let spec = &mut self.spec;
        spec.revision_history_limit.get_or_insert(10);
        default_text(&mut spec.update_strategy.r#type, "RollingUpdate");
        if spec.update_strategy.r#type == "RollingUpdate" {
            spec.update_strategy.rolling_update.get_or_insert_default().max_unavailable.get_or_insert(1.into());
        }
        if let Some(rolling) = &mut spec.update_strategy.rolling_update {
            rolling.max_unavailable.get_or_insert(0.into());
            rolling.max_surge.get_or_insert(0.into());
        }
        pod_spec::default_pod_spec(&mut spec.template.spec, profile);
    }

    fn drop_disabled(&mut self, old: Option<&Self>, profile: Profile) {
        pod_spec::drop_disabled(&mut self.spec.template.spec, old.map(|old| &old.spec.template.spec), profile);
    }

    fn prepare_create(&mut self, _: &Context) {
        set_template_generation(self, template_generation(self).max(1));
    }

    fn prepare_update(&mut self, old: &Self, _: &Context) {
        let changed = self.spec.template != old.spec.template;
        set_template_generation(self, template_generation(old).saturating_add(changed.into()));
    }

    fn prepare_subresource(&mut self, old: &Self, _: &Context) {
        set_template_generation(self, template_generation(old));
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        errors.at_least(&SPEC.child("minReadySeconds"), spec.min_ready_seconds, 0);
        errors.at_least(&SPEC.child("revisionHistoryLimit"), spec.revision_history_limit, 0);
        match spec.selector.as_deref() {
            None => workload::report_unselected(&spec.template, &TEMPLATE, errors),
            Some(selector) if to_selector(selector).is_err() => {
                validate_label_selector(selector, &SPEC.child("selector"), errors);
            }
            selector => _ = workload::validate_selector(selector, &spec.template, errors),
        }
        workload::validate_lasting_template(&spec.template, context, errors);
        validate_strategy(&spec.update_strategy, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        workload::check_sparing(self, old, errors, |it, errors| it.validate(context, errors));
        errors.unchanged(&SPEC.child("selector"), &self.spec.selector, &old.spec.selector);
    }

    fn validate_status(&self, old: &Self, _: &Context, errors: &mut FieldErrors) {
        let status = &self.status;
        errors.at_least(&STATUS.child("observedGeneration"), status.observed_generation, 0);
        let counts = [
            ("currentNumberScheduled", status.current_number_scheduled),
            ("numberMisscheduled", status.number_misscheduled),
            ("desiredNumberScheduled", status.desired_number_scheduled),
            ("numberReady", status.number_ready),
            ("updatedNumberScheduled", status.updated_number_scheduled),
            ("numberAvailable", status.number_available),
            ("numberUnavailable", status.number_unavailable),
        ];
        for (field, count) in counts {
            errors.at_least(&STATUS.child(field), count, 0);
        }
        workload::validate_collision_count(status.collision_count, old.status.collision_count, errors);
    }

    fn warnings(&self, old: Option<&Self>, _: Profile) -> Vec<String> {
        if workload::is_new_generation(self, old) {
            pod_spec::template_warnings(&self.spec.template, &TEMPLATE)
        } else {
            Vec::new()
        }
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let (pod, status) = (&self.spec.template.spec, &self.status);
        let [containers, images] = workload::container_cells(pod);
        row![
            self.metadata.name,
            status.desired_number_scheduled,
            status.current_number_scheduled,
            status.number_ready,
            status.updated_number_scheduled,
            status.number_available,
            workload::labels_cell(&pod.node_selector),
            table::age(&self.metadata, now),
            containers,
            images,
            format_selector(self.spec.selector.as_deref()),
        ]
    }
}

fn template_generation(set: &DaemonSet) -> i64 {
    set.metadata.annotations.get(TEMPLATE_GENERATION).and_then(|text| text.parse().ok()).unwrap_or(0)
}

fn set_template_generation(set: &mut DaemonSet, generation: i64) {
    set.metadata.annotations.insert(TEMPLATE_GENERATION.into(), generation.to_string());
}

fn validate_strategy(strategy: &DaemonSetUpdateStrategy, errors: &mut FieldErrors) {
    let path = SPEC.child("updateStrategy");
    errors.one_of(&path, &strategy.r#type, &["RollingUpdate", "OnDelete"]);
    let Some(rolling) = strategy.rolling_update.as_ref().filter(|_| strategy.r#type == "RollingUpdate") else { return };
    let (unavailable_path, surge_path) =
        (path.child("rollingUpdate.maxUnavailable"), path.child("rollingUpdate.maxSurge"));
    let unavailable = validate_count_or_percent(&rolling.max_unavailable, Some(100), &unavailable_path, errors);
    let surge = validate_count_or_percent(&rolling.max_surge, Some(100), &surge_path, errors);
    match (unavailable, surge) {
        (0, 0) => errors.required(&unavailable_path, "cannot be 0 when maxSurge is 0"),
        (1.., 1..) => errors.invalid(&surge_path, surge, "must be 0 unless maxUnavailable is"),
        _ => {}
    }
}
