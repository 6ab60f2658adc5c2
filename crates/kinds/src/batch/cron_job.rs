//! CronJob.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, Schedule};
use kelson_types::Json;
use kelson_types::batch::v1::CronJob;
use serde_json::Value;

use super::job_spec;
use crate::checks::{Checks, default_text};
use crate::common::format_selector;
use crate::common::table::{self, row};
use crate::workload::{self, SPEC, WORKLOAD_RULES};
use crate::{Column, Context, Profile, Rules, Strategy, pod_spec};
use kelson_object::age;

const JOB_SPEC: FieldPath<'static> = FieldPath::new("spec.jobTemplate.spec");
/// Each Job's name adds 11 characters, and must still fit in a label.
const MAX_NAME: usize = 52;

impl Strategy for CronJob {
    const RULES: Rules = WORKLOAD_RULES;
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("Schedule"),
        Column::string("Timezone"),
        Column::of("Suspend", "boolean", "", 0),
        Column::integer("Active"),
        Column::string("Last Schedule"),
        Column::AGE,
        Column::wide("Containers"),
        Column::wide("Images"),
        Column::wide("Selector"),
    ];

    fn set_defaults(&mut self, profile: Profile) {
        let spec = &mut self.spec;
        default_text(&mut spec.concurrency_policy, "Allow");
        spec.suspend.get_or_insert(false);
        spec.successful_jobs_history_limit.get_or_insert(3);
        spec.failed_jobs_history_limit.get_or_insert(1);
        job_spec::default_shared(&mut spec.job_template.spec, profile);
    }

    fn drop_disabled(&mut self, old: Option<&Self>, profile: Profile) {
        pod_spec::drop_disabled(
            &mut self.spec.job_template.spec.template.spec,
            old.map(|old| &old.spec.job_template.spec.template.spec),
            profile,
        );
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        if self.metadata.name.len() > MAX_NAME {
            let why = format_args!("must be no more than {MAX_NAME} characters, to leave room in its jobs' names");
            errors.invalid(&FieldPath::new("metadata.name"), &self.metadata.name, why);
        }
        validate_spec(self, context, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        workload::check_sparing(self, old, errors, |it, errors| validate_spec(it, context, errors));
    }

    fn warnings(&self, old: Option<&Self>, _: Profile) -> Vec<String> {
        workload::warnings(self, old, || job_spec::warnings(&self.spec.job_template.spec, &JOB_SPEC))
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let (spec, job) = (&self.spec, &self.spec.job_template.spec);
        let [containers, images] = workload::container_cells(&job.template.spec);
        let suspended = if spec.suspend == Some(true) { "True" } else { "False" };
        let last_run = self.status.last_schedule_time.map(|time| age(time, now));
        row![
            self.metadata.name,
            spec.schedule,
            table::or(spec.time_zone.as_deref().unwrap_or_default(), "<none>"),
            suspended,
            self.status.active.len(),
            table::or(&last_run.unwrap_or_default(), "<none>"),
            table::age(&self.metadata, now),
            containers,
            images,
            format_selector(job.selector.as_deref()),
        ]
    }
}

fn validate_spec(cron_job: &CronJob, context: &Context, errors: &mut FieldErrors) {
    let spec = &cron_job.spec;
    errors.required_matching(&SPEC.child("schedule"), &spec.schedule, |schedule| match schedule.contains("TZ") {
        true => Err("cannot use TZ or CRON_TZ; set timeZone instead".into()),
        false => Schedule::parse(schedule).map(drop),
    });
    errors.matching(&SPEC.child("timeZone"), &spec.time_zone, time_zone);
    errors.one_of(&SPEC.child("concurrencyPolicy"), &spec.concurrency_policy, &["Allow", "Forbid", "Replace"]);
    errors.at_least(&SPEC.child("startingDeadlineSeconds"), spec.starting_deadline_seconds, 0);
    errors.at_least(&SPEC.child("successfulJobsHistoryLimit"), spec.successful_jobs_history_limit, 0);
    errors.at_least(&SPEC.child("failedJobsHistoryLimit"), spec.failed_jobs_history_limit, 0);

    let job = &spec.job_template.spec;
    job_spec::validate(job, &JOB_SPEC, context, errors);
    if let Some(selector) = &job.selector {
        errors.invalid(&JOB_SPEC.child("selector"), selector.to_value(), "each job gets a selector of its own");
    }
    if job.manual_selector == Some(true) {
        errors.not_supported(&JOB_SPEC.child("manualSelector"), true, &["false"]);
    }
}

fn time_zone(name: &str) -> Result<(), &'static str> {
    let known = kelson_meta::time_zone::named(name).is_some();
    if known { Ok(()) } else { Err("unknown time zone; use a name from the IANA database, such as Europe/Berlin") }
}
