//! The status of a Job. Other controllers than Kubernetes' may write it, so its life cycle is enforced here.

use kelson_meta::FieldErrors;
use kelson_table::{Change, Gate, Profile};
use kelson_types::batch::v1::{Job, JobStatus};

use super::indexes::Indexes;
use super::job_spec::is_indexed;
use crate::checks::{Checks, Seen};
use crate::workload::STATUS;

const A_MOVED_START_IS_INVALID: Change = Change::since("1.36");

pub(super) fn has_condition(status: &JobStatus, kind: &str) -> bool {
    status.conditions.iter().any(|condition| condition.r#type == kind && condition.status == "True")
}

pub(super) fn validate(job: &Job, old: &Job, profile: Profile, errors: &mut FieldErrors) {
    validate_uncounted(&job.status, errors);
    if !profile.is_on(Gate::JobManagedBy) {
        return validate_trusted(job, &old.status, errors);
    }
    validate_counts(job, &old.status, errors);
    validate_conditions(job, &old.status, errors);
    validate_times(job, &old.status, profile, errors);
    validate_indexes(job, &old.status, errors);
}

/// Where only Kubernetes' own controller writes the status, little more than the success policy is enforced.
fn validate_trusted(Job { spec, status, .. }: &Job, old: &JobStatus, errors: &mut FieldErrors) {
    const MET: &str = "SuccessCriteriaMet";
    let counts = [
        ("active", Some(status.active)),
        ("succeeded", Some(status.succeeded)),
        ("failed", Some(status.failed)),
        ("ready", status.ready),
        ("terminating", status.terminating),
    ];
    for (field, count) in counts {
        errors.at_least(&STATUS.child(field), count, 0);
    }
    let (has, had) = (|kind| has_condition(status, kind), |kind| has_condition(old, kind));
    let mistakes = [
        (has(MET) && (has("Failed") || has("FailureTarget")), "a job cannot both succeed and fail"),
        (had(MET) && !has(MET), "cannot be taken back once it is True"),
        (has(MET) && !had(MET) && had("Complete"), "cannot be added to a job that is complete"),
        (has("Complete") && !has(MET) && spec.success_policy.is_some(), "must be True for the job to be complete"),
    ];
    for (_, why) in mistakes.into_iter().filter(|(is_made, _)| *is_made) {
        errors.invalid(&STATUS.child("conditions"), MET, why);
    }
}

fn is_finished(status: &JobStatus) -> bool {
    has_condition(status, "Complete") || has_condition(status, "Failed")
}

fn validate_counts(Job { spec, status, .. }: &Job, old: &JobStatus, errors: &mut FieldErrors) {
    // An indexed job that shrinks forgets the successes of the indexes that it drops.
    let elastic = is_indexed(spec) && spec.completions == spec.parallelism;
    let most_running = if is_finished(status) { 0 } else { i64::MAX };
    errors.at_least(&STATUS.child("succeeded"), status.succeeded, if elastic { 0 } else { old.succeeded.into() });
    errors.at_least(&STATUS.child("failed"), status.failed, old.failed.into());
    errors.within(&STATUS.child("active"), status.active, 0..=most_running);
    errors.within(&STATUS.child("terminating"), status.terminating, 0..=most_running);
    errors.within(&STATUS.child("ready"), status.ready, 0..=status.active.into());

    let Some(uncounted) = &status.uncounted_terminated_pods else { return };
    let path = STATUS.child("uncountedTerminatedPods");
    if is_finished(status) && **uncounted != Default::default() {
        errors.invalid(&path, uncounted.succeeded.len() + uncounted.failed.len(), "must be empty in a finished job");
    }
}

fn validate_uncounted(status: &JobStatus, errors: &mut FieldErrors) {
    let Some(uncounted) = &status.uncounted_terminated_pods else { return };
    let path = STATUS.child("uncountedTerminatedPods");
    let mut seen = Seen::new();
    for (field, uids) in [("succeeded", &uncounted.succeeded), ("failed", &uncounted.failed)] {
        let path = path.child(field);
        for (i, uid) in uids.iter().enumerate() {
            let path = path.index(i);
            if uid.is_empty() {
                errors.invalid(&path, uid, "must not be empty");
            } else if !seen.insert(uid) {
                errors.duplicate(&path, uid);
            }
        }
    }
}

fn validate_conditions(job: &Job, old: &JobStatus, errors: &mut FieldErrors) {
    const OUTCOMES: [(&str, &str); 2] = [("SuccessCriteriaMet", "Complete"), ("FailureTarget", "Failed")];
    let has = |kind| has_condition(&job.status, kind);
    let mut refuse = |kind: &str, why: String| errors.invalid(&STATUS.child("conditions"), kind, why);
    for (decided, reached) in OUTCOMES {
        if has(reached) && !has(decided) {
            refuse(reached, format!("needs the condition {decided}=True"));
        }
        for kind in [decided, reached].into_iter().filter(|kind| has_condition(old, kind) && !has(kind)) {
            refuse(kind, "cannot be taken back once it is True".into());
        }
    }
    if OUTCOMES.iter().all(|(decided, reached)| has(decided) || has(reached)) {
        refuse("Failed", "a job cannot both succeed and fail".into());
    }
}

fn validate_times(Job { spec, status, .. }: &Job, old: &JobStatus, profile: Profile, errors: &mut FieldErrors) {
    let path = STATUS.child("completionTime");
    match (status.completion_time, has_condition(status, "Complete")) {
        (None, true) => errors.required(&path, "a complete job needs it"),
        (Some(end), false) => errors.invalid(&path, end.to_string(), "needs the condition Complete=True"),
        (Some(end), true) if status.start_time > Some(end) => {
            errors.invalid(&path, end.to_string(), "is before startTime")
        }
        (Some(end), true) if old.completion_time.is_some_and(|old| old != end) => {
            errors.immutable(&path, end.to_string())
        }
        _ => {}
    }
    let path = STATUS.child("startTime");
    let suspended = spec.suspend == Some(true);
    if is_finished(status) && status.start_time.is_none() && !(suspended && spec.completions == Some(0)) {
        errors.required(&path, "a finished job needs it");
    }
    let resumes = has_condition(old, "Suspended") && !has_condition(status, "Suspended");
    if !suspended && !resumes && old.start_time.is_some() && status.start_time != old.start_time {
        let why = "can change only while the job is suspended, or as it resumes";
        match profile.has(A_MOVED_START_IS_INVALID) {
            true => errors.invalid(&path, status.start_time.map(|time| time.to_string()), why),
            false => errors.required(&path, why),
        }
    }
}

fn validate_indexes(Job { spec, status, .. }: &Job, old: &JobStatus, errors: &mut FieldErrors) {
    let (completed_path, failed_path) = (STATUS.child("completedIndexes"), STATUS.child("failedIndexes"));
    let failed_text = status.failed_indexes.as_deref().unwrap_or_default();
    if !status.completed_indexes.is_empty() && !is_indexed(spec) {
        errors.invalid(&completed_path, &status.completed_indexes, "needs the completionMode Indexed");
    }
    if status.failed_indexes.is_some() && spec.backoff_limit_per_index.is_none() {
        errors.invalid(&failed_path, failed_text, "needs backoffLimitPerIndex");
    }
    let Some(completions) = spec.completions else { return };
    // Text that was valid before the job shrank may stay.
    let mut parse = |text: &str, changed: bool, path| {
        let parsed = Indexes::parse(text, completions);
        parsed.map_err(|why| changed.then(|| errors.invalid(path, text, why))).unwrap_or_default()
    };
    let completed =
        parse(&status.completed_indexes, status.completed_indexes != old.completed_indexes, &completed_path);
    let failed = parse(failed_text, status.failed_indexes != old.failed_indexes, &failed_path);
    if failed.overlaps(&completed) {
        errors.invalid(&failed_path, failed_text, "shares an index with completedIndexes");
    }
}
