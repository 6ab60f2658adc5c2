//! The spec of a Job, which a CronJob's template holds too.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::Json;
use kelson_types::batch::v1::{
    JobSpec, PodFailurePolicy, PodFailurePolicyOnExitCodesRequirement, PodFailurePolicyRule, SuccessPolicyRule,
};

use super::indexes::Indexes;
use crate::checks::{Checks, Seen, default_text};
use crate::{Context, Profile, pod_spec};

// Indexes are tracked as text in the status, which must stay small enough to store.
const MAX_INDEXED: i64 = 100_000;
const MAX_INDEXED_WHEN_HUGE: i64 = 10_000;
const MAX_RULES: usize = 20;

pub(super) fn is_indexed(spec: &JobSpec) -> bool {
    spec.completion_mode.as_deref() == Some("Indexed")
}

/// The defaults that apply in a CronJob's template as well.
pub(super) fn default_shared(spec: &mut JobSpec, profile: Profile) {
    pod_spec::default_pod_spec(&mut spec.template.spec, profile);
    let rules = spec.pod_failure_policy.iter_mut().flat_map(|policy| &mut policy.rules);
    rules.flat_map(|rule| &mut rule.on_pod_conditions).for_each(|pattern| default_text(&mut pattern.status, "True"));
}

pub(super) fn validate(spec: &JobSpec, path: &FieldPath, context: &Context, errors: &mut FieldErrors) {
    errors.at_least(&path.child("parallelism"), spec.parallelism, 0);
    errors.at_least(&path.child("completions"), spec.completions, 0);
    errors.at_least(&path.child("activeDeadlineSeconds"), spec.active_deadline_seconds, 0);
    errors.at_least(&path.child("backoffLimit"), spec.backoff_limit, 0);
    errors.at_least(&path.child("ttlSecondsAfterFinished"), spec.ttl_seconds_after_finished, 0);
    errors.at_least(&path.child("backoffLimitPerIndex"), spec.backoff_limit_per_index, 0);
    errors.at_least(&path.child("maxFailedIndexes"), spec.max_failed_indexes, 0);
    if spec.max_failed_indexes.is_some() && spec.backoff_limit_per_index.is_none() {
        errors.required(&path.child("backoffLimitPerIndex"), "maxFailedIndexes needs it");
    }
    errors.required_matching(&path.child("managedBy"), &spec.managed_by, names::domain_prefixed_path);
    if spec.managed_by.as_ref().is_some_and(|manager| manager.len() > 63) {
        errors.too_long(&path.child("managedBy"), 63);
    }
    errors.one_of(&path.child("completionMode"), &spec.completion_mode, &["NonIndexed", "Indexed"]);
    if is_indexed(spec) {
        validate_indexed(spec, path, errors);
    } else {
        let only_indexed = [
            ("backoffLimitPerIndex", spec.backoff_limit_per_index.map(Into::into)),
            ("maxFailedIndexes", spec.max_failed_indexes.map(Into::into)),
            ("successPolicy", spec.success_policy.as_deref().map(Json::to_value)),
        ];
        for (field, value) in only_indexed.iter().filter(|(_, value)| value.is_some()) {
            errors.invalid(&path.child(field), value, "needs the completionMode Indexed");
        }
    }

    let replacement: &[_] =
        if spec.pod_failure_policy.is_some() { &["Failed"] } else { &["Failed", "TerminatingOrFailed"] };
    errors.one_of(&path.child("podReplacementPolicy"), &spec.pod_replacement_policy, replacement);
    if let Some(policy) = &spec.pod_failure_policy {
        validate_failure_policy(policy, spec, &path.child("podFailurePolicy.rules"), errors);
    }

    pod_spec::validate_template(&spec.template, &path.child("template"), context, errors);
    let path = path.child("template.spec.restartPolicy");
    match spec.template.spec.restart_policy.as_str() {
        // Always is the default, so it was probably left out.
        "Always" => errors.required(&path, r#"valid values: "OnFailure", "Never""#),
        "OnFailure" if spec.pod_failure_policy.is_some() => {
            errors.invalid(&path, "OnFailure", "must be Never when there is a podFailurePolicy");
        }
        policy => _ = errors.one_of(&path, policy, &["OnFailure", "Never"]),
    }
}

fn validate_indexed(spec: &JobSpec, path: &FieldPath, errors: &mut FieldErrors) {
    if spec.completions.is_none() {
        errors.required(&path.child("completions"), "an Indexed job needs it");
    }
    let completions = spec.completions.map(i64::from);
    let huge = spec.backoff_limit_per_index.is_some() && completions > Some(MAX_INDEXED);
    if huge && spec.max_failed_indexes.is_none() {
        errors.required(&path.child("maxFailedIndexes"), format_args!("needed above {MAX_INDEXED} completions"));
    }
    let most = if huge { MAX_INDEXED_WHEN_HUGE } else { MAX_INDEXED };
    errors.within(&path.child("parallelism"), spec.parallelism, 0..=most);
    errors.within(&path.child("maxFailedIndexes"), spec.max_failed_indexes, 0..=completions.unwrap_or(most).min(most));

    let Some(policy) = &spec.success_policy else { return };
    let path = path.child("successPolicy.rules");
    match policy.rules.len() {
        0 => errors.required(&path, "a successPolicy needs a rule"),
        1..=MAX_RULES => {}
        count => errors.too_many(&path, count, MAX_RULES),
    }
    for (rule, path) in path.items(&policy.rules) {
        validate_success_rule(rule, spec.completions.unwrap_or(i32::MAX), &path, errors);
    }
}

fn validate_success_rule(rule: &SuccessPolicyRule, completions: i32, path: &FieldPath, errors: &mut FieldErrors) {
    const MAX_TEXT: usize = 64 * 1024;
    if *rule == SuccessPolicyRule::default() {
        errors.required(path, "needs succeededCount or succeededIndexes");
    }
    let mut most = i64::from(completions);
    if let Some(text) = &rule.succeeded_indexes {
        let path = path.child("succeededIndexes");
        if text.len() > MAX_TEXT {
            errors.too_long(&path, MAX_TEXT);
        }
        let indexes = Indexes::parse(text, completions).map_err(|why| errors.invalid(&path, text, why));
        most = indexes.unwrap_or_default().count();
    }
    errors.within(&path.child("succeededCount"), rule.succeeded_count, 0..=most);
}

fn validate_failure_policy(policy: &PodFailurePolicy, spec: &JobSpec, path: &FieldPath, errors: &mut FieldErrors) {
    if policy.rules.len() > MAX_RULES {
        errors.too_many(path, policy.rules.len(), MAX_RULES);
    }
    let pod = &spec.template.spec;
    let containers: Seen<&String> = pod.containers.iter().chain(&pod.init_containers).map(|it| &it.name).collect();
    for (rule, path) in path.items(&policy.rules) {
        let PodFailurePolicyRule { action, on_exit_codes, on_pod_conditions, .. } = rule;
        errors.required_one_of(&path.child("action"), action, &["Count", "FailIndex", "FailJob", "Ignore"]);
        if action == "FailIndex" && spec.backoff_limit_per_index.is_none() {
            errors.invalid(&path.child("action"), action, "needs backoffLimitPerIndex");
        }
        if on_exit_codes.is_some() != on_pod_conditions.is_empty() {
            errors.invalid(&path, rule.to_value(), "needs exactly one of onExitCodes and onPodConditions");
        }
        if let Some(requirement) = on_exit_codes {
            validate_exit_codes(requirement, &containers, &path.child("onExitCodes"), errors);
        }
        let path = path.child("onPodConditions");
        if on_pod_conditions.len() > MAX_RULES {
            errors.too_many(&path, on_pod_conditions.len(), MAX_RULES);
        }
        for (pattern, path) in path.items(on_pod_conditions) {
            errors.matching(&path.child("type"), &pattern.r#type, names::qualified_name);
            errors.one_of(&path.child("status"), &pattern.status, &["False", "True", "Unknown"]);
        }
    }
}

fn validate_exit_codes(
    requirement: &PodFailurePolicyOnExitCodesRequirement,
    containers: &Seen<&String>,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let PodFailurePolicyOnExitCodesRequirement { container_name, operator, values } = requirement;
    errors.required_one_of(&path.child("operator"), operator, &["In", "NotIn"]);
    if let Some(name) = container_name.as_ref().filter(|name| !containers.contains(name)) {
        errors.invalid(&path.child("containerName"), name, "the template has no such container");
    }
    let path = path.child("values");
    if values.is_empty() || !values.is_sorted() {
        errors.invalid(&path, values, "must list at least one exit code, in rising order");
    } else if values.len() > 255 {
        errors.too_many(&path, values.len(), 255);
    }
    let mut seen = Seen::new();
    for (code, path) in path.items(values) {
        if *code == 0 && operator == "In" {
            errors.invalid(&path, 0, "exit code 0 is no failure");
        }
        if !seen.insert(code) {
            errors.duplicate(&path, code);
        }
    }
}

pub(super) fn warnings(spec: &JobSpec, path: &FieldPath) -> Vec<String> {
    let mut warnings = pod_spec::template_warnings(&spec.template, &path.child("template"));
    let exceeds = |count: Option<i32>, most| count.is_some_and(|count| i64::from(count) > most);
    if is_indexed(spec) && exceeds(spec.completions, MAX_INDEXED) && exceeds(spec.parallelism, MAX_INDEXED_WHEN_HUGE) {
        warnings.push(format!("{path}: with so many completions at once, their indexes may not fit in the status"));
    }
    warnings
}
