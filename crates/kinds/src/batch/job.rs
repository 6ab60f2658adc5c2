//! Job.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, human_duration, names};
use kelson_types::Json;
use kelson_types::batch::v1::{Job, JobSpec};
use serde_json::Value;

use super::job_spec::{self, is_indexed};
use super::job_status::{self, has_condition};
use super::job_template;
use crate::checks::Checks;
use crate::common::table::{self, row};
use crate::common::{format_selector, to_selector, validate_label_selector};
use crate::workload::{self, SPEC, TEMPLATE, WORKLOAD_RULES};
use crate::{Column, Context, Profile, Rules, Strategy, pod_spec};

const UID_LABEL: &str = "batch.kubernetes.io/controller-uid";

impl Strategy for Job {
    const RULES: Rules = Rules {
        orphans_by_default: true,
        selectable_fields: &[("status.successful", "status.succeeded", "0")],
        ..WORKLOAD_RULES
    };
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("Status"),
        Column::string("Completions"),
        Column::string("Duration"),
        Column::AGE,
        Column::wide("Containers"),
        Column::wide("Images"),
        Column::wide("Selector"),
    ];

    fn set_defaults(&mut self, profile: Profile) {
        let spec = &mut self.spec;
        if spec.parallelism.is_none() {
            spec.parallelism = Some(1);
            spec.completions.get_or_insert(1);
        }
        spec.backoff_limit.get_or_insert(if spec.backoff_limit_per_index.is_some() { i32::MAX } else { 6 });
        spec.completion_mode.get_or_insert_with(|| "NonIndexed".into());
        spec.suspend.get_or_insert(false);
        spec.manual_selector.get_or_insert(false);
        let replacement = if spec.pod_failure_policy.is_some() { "Failed" } else { "TerminatingOrFailed" };
        spec.pod_replacement_policy.get_or_insert_with(|| replacement.into());
        job_spec::default_shared(spec, profile);
    }

    fn drop_disabled(&mut self, old: Option<&Self>, profile: Profile) {
        pod_spec::drop_disabled(&mut self.spec.template.spec, old.map(|old| &old.spec.template.spec), profile);
    }

    fn prepare_create(&mut self, _: &Context) {
        if self.spec.manual_selector != Some(true) {
            for (key, value) in generated_labels(self) {
                self.spec.template.metadata.labels.entry(key).or_insert(value);
            }
            let selector = self.spec.selector.get_or_insert_default();
            selector.match_labels.entry(UID_LABEL.into()).or_insert_with(|| self.metadata.uid.clone());
        }
        prepare(self);
    }

    fn prepare_update(&mut self, _: &Self, _: &Context) {
        prepare(self);
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        validate_spec(&self.spec, context, errors);
        if self.spec.manual_selector != Some(true) {
            validate_generated_selector(self, errors);
        }
        if let Some(completions) = self.spec.completions.filter(|count| *count > 0 && is_indexed(&self.spec)) {
            let last_host = format!("{}-{}", self.metadata.name, completions - 1);
            if names::dns_label(&last_host).is_err() {
                let why = format_args!("an indexed pod would get the host name {last_host}, which is no DNS label");
                errors.invalid(&FieldPath::new("metadata.name"), &self.metadata.name, why);
            }
        }
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        let (spec, old_spec) = (&self.spec, &old.spec);
        workload::check_sparing(spec, old_spec, errors, |it, errors| validate_spec(it, context, errors));
        job_template::validate_change(&spec.template, old, context.profile, errors);
        // An indexed job may grow and shrink, as long as all its indexes run at once.
        if spec.completions != old_spec.completions && !(is_indexed(spec) && spec.completions == spec.parallelism) {
            let why = "field is immutable, except together with parallelism in an Indexed job";
            errors.invalid(&SPEC.child("completions"), spec.completions, why);
        }
        errors.unchanged(&SPEC.child("selector"), &spec.selector, &old_spec.selector);
        errors.unchanged(&SPEC.child("podFailurePolicy"), &spec.pod_failure_policy, &old_spec.pod_failure_policy);
        errors.unchanged(&SPEC.child("successPolicy"), &spec.success_policy, &old_spec.success_policy);
        errors.unchanged(&SPEC.child("completionMode"), &spec.completion_mode, &old_spec.completion_mode);
        errors.unchanged(
            &SPEC.child("backoffLimitPerIndex"),
            &spec.backoff_limit_per_index,
            &old_spec.backoff_limit_per_index,
        );
        errors.unchanged(&SPEC.child("managedBy"), &spec.managed_by, &old_spec.managed_by);
    }

    fn validate_status(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        job_status::validate(self, old, context.profile, errors);
    }

    fn warnings(&self, old: Option<&Self>, _: Profile) -> Vec<String> {
        workload::warnings(self, old, || job_spec::warnings(&self.spec, &SPEC))
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let (spec, status) = (&self.spec, &self.status);
        let completions = match (spec.completions, spec.parallelism) {
            (Some(completions), _) => format!("{}/{completions}", status.succeeded),
            (None, Some(parallelism @ 2..)) => format!("{}/1 of {parallelism}", status.succeeded),
            (None, _) => format!("{}/1", status.succeeded),
        };
        let end = status.completion_time.map_or(now, |time| time.timestamp());
        let duration = status.start_time.map(|start| human_duration(end.duration_since(start.timestamp())));
        let [containers, images] = workload::container_cells(&spec.template.spec);
        row![
            self.metadata.name,
            summary(self),
            completions,
            duration.unwrap_or_default(),
            table::age(&self.metadata, now),
            containers,
            images,
            format_selector(spec.selector.as_deref()),
        ]
    }
}

/// The labels are filled in here and not with the defaults, so that they include the generated ones.
fn prepare(job: &mut Job) {
    if job.metadata.labels.is_empty() {
        job.metadata.labels.clone_from(&job.spec.template.metadata.labels);
    }
}

fn summary(job: &Job) -> &'static str {
    let first_met = |kinds: &[&'static str]| kinds.iter().copied().find(|kind| has_condition(&job.status, kind));
    first_met(&["Complete", "Failed"])
        .or(job.metadata.deletion_timestamp.map(|_| "Terminating"))
        .or_else(|| first_met(&["Suspended", "FailureTarget", "SuccessCriteriaMet"]))
        .unwrap_or("Running")
}

/// The labels that tell this job's pods from those of any other.
fn generated_labels(job: &Job) -> BTreeMap<String, String> {
    let (name, uid) = (&job.metadata.name, &job.metadata.uid);
    let labels =
        [(UID_LABEL, uid), ("controller-uid", uid), ("batch.kubernetes.io/job-name", name), ("job-name", name)];
    labels.into_iter().map(|(key, value)| (key.into(), value.clone())).collect()
}

fn validate_generated_selector(job: &Job, errors: &mut FieldErrors) {
    let generated = generated_labels(job);
    for (key, value) in &generated {
        if let Some(given) = job.spec.template.metadata.labels.get(key).filter(|given| *given != value) {
            errors.invalid(&TEMPLATE.child("metadata.labels").key(key), given, format_args!("must be '{value}'"));
        }
    }
    let Some(selector) = job.spec.selector.as_deref() else { return };
    if to_selector(selector).is_ok_and(|parsed| !parsed.matches_labels(&generated)) {
        let why = "`selector` not auto-generated; leave it out, or set manualSelector";
        errors.invalid(&SPEC.child("selector"), selector.to_value(), why);
    }
}

fn validate_spec(spec: &JobSpec, context: &Context, errors: &mut FieldErrors) {
    job_spec::validate(spec, &SPEC, context, errors);
    let Some(selector) = spec.selector.as_deref() else {
        errors.required(&SPEC.child("selector"), "manualSelector needs one");
        return workload::report_unselected(&spec.template, &TEMPLATE, errors);
    };
    validate_label_selector(selector, &SPEC.child("selector"), errors);
    if to_selector(selector).is_ok_and(|parsed| !parsed.matches_labels(&spec.template.metadata.labels)) {
        workload::report_unselected(&spec.template, &TEMPLATE, errors);
    }
}
