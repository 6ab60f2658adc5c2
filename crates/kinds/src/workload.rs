//! What the kinds that stamp out pods have in common.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use kelson_meta::{FieldErrorKind, FieldErrors, FieldPath, names};
use kelson_types::core::v1::{PodSpec, PodTemplateSpec};
use kelson_types::meta::v1::{LabelSelector, ObjectMeta};
use kelson_types::{HasMetadata, IntOrString, Json};
use serde_json::Value;

use crate::checks::Checks;
use crate::common::table::or;
use crate::common::{to_selector, validate_label_selector};
use crate::{Context, Generation, MetadataAccess, Rules, pod_spec};

pub(crate) const SPEC: FieldPath<'static> = FieldPath::new("spec");
pub(crate) const STATUS: FieldPath<'static> = FieldPath::new("status");
pub(crate) const TEMPLATE: FieldPath<'static> = FieldPath::new("spec.template");

pub(crate) const WORKLOAD_RULES: Rules = Rules {
    qualified_finalizers: true,
    generation: Generation::Content,
    status_metadata: MetadataAccess::ALL,
    ..Rules::DEFAULT
};

/// Runs a check on an update, and overlooks the mistakes that the stored object has too. It was valid under an older
/// version or other gates, and its controller must still be able to change it. What is forbidden stays so.
pub(crate) fn check_sparing<T>(new: &T, old: &T, errors: &mut FieldErrors, check: impl Fn(&T, &mut FieldErrors)) {
    let mut found = FieldErrors::default();
    check(new, &mut found);
    // A full list may hide new mistakes behind the old ones.
    if !found.is_empty() && !found.is_full() {
        let mut stored = FieldErrors::default();
        check(old, &mut stored);
        let stored: HashSet<_> = stored.iter().collect();
        found.retain(|error| error.kind == FieldErrorKind::Forbidden || !stored.contains(error));
    }
    errors.extend(found);
}

/// Checks that `spec.selector` is given, selects something, and selects the pods of the template. Tells whether it
/// could be read at all: if not, Kubernetes looks no further at most templates.
pub(crate) fn validate_selector(
    selector: Option<&LabelSelector>,
    template: &PodTemplateSpec,
    errors: &mut FieldErrors,
) -> bool {
    let path = SPEC.child("selector");
    let Some(selector) = selector else {
        errors.required(&path, "");
        report_unselected(template, &TEMPLATE, errors);
        return true;
    };
    validate_label_selector(selector, &path, errors);
    let parsed = to_selector(selector);
    match &parsed {
        Ok(parsed) if parsed.is_empty() => errors.invalid(&path, selector.to_value(), "may not select every pod"),
        Ok(parsed) if parsed.matches_labels(&template.metadata.labels) => {}
        Ok(_) => report_unselected(template, &TEMPLATE, errors),
        Err(why) => errors.invalid(&path, selector.to_value(), why),
    }
    parsed.is_ok()
}

pub(crate) fn report_unselected(template: &PodTemplateSpec, path: &FieldPath, errors: &mut FieldErrors) {
    let why = "`selector` does not match template `labels`";
    errors.invalid(&path.child("metadata.labels"), &template.metadata.labels, why);
}

/// Checks `spec.template` for a kind whose pods are meant to run until they are deleted.
pub(crate) fn validate_lasting_template(template: &PodTemplateSpec, context: &Context, errors: &mut FieldErrors) {
    pod_spec::validate_template(template, &TEMPLATE, context, errors);
    errors.one_of(&TEMPLATE.child("spec.restartPolicy"), &template.spec.restart_policy, &["Always"]);
    if template.spec.active_deadline_seconds.is_some() {
        let why = "pods that are kept running cannot have a deadline; use a Job";
        errors.forbidden(&TEMPLATE.child("spec.activeDeadlineSeconds"), why);
    }
}

/// Checks a count or a percentage, and gives its number. `most_percent` bounds only a percentage.
pub(crate) fn validate_count_or_percent(
    amount: &Option<IntOrString>,
    most_percent: Option<u64>,
    path: &FieldPath,
    errors: &mut FieldErrors,
) -> u64 {
    match amount {
        None => 0,
        Some(IntOrString::Int(count)) => {
            errors.at_least(path, *count, 0);
            count.unsigned_abs().into()
        }
        Some(IntOrString::String(text)) => {
            let valid = errors.matching(path, text, names::percent);
            let percent = text.trim_end_matches('%').parse().unwrap_or(if valid { u64::MAX } else { 0 });
            if let Some(most) = most_percent.filter(|most| valid && percent > *most) {
                errors.invalid(path, text, format_args!("must not be greater than {most}%"));
            }
            percent
        }
    }
}

/// Checks that counts in a status are not negative, and that each is at most the count named beside it.
pub(crate) fn validate_counts(counts: &[(&str, i32, &[&str])], errors: &mut FieldErrors) {
    for (field, count, bounds) in counts {
        errors.at_least(&STATUS.child(field), *count, 0);
        for (bound, ..) in counts.iter().filter(|(other, most, _)| bounds.contains(other) && count > most) {
            errors.invalid(&STATUS.child(field), count, format_args!("cannot be greater than status.{bound}"));
        }
    }
}

pub(crate) fn validate_collision_count(count: Option<i32>, old: Option<i32>, errors: &mut FieldErrors) {
    let path = STATUS.child("collisionCount");
    if errors.at_least(&path, count, 0) && count < old {
        errors.invalid(&path, count.unwrap_or(0), "cannot be decremented");
    }
}

/// Warns of a name that would make a poor host name for a pod, or for the pods named after it.
pub(crate) fn host_name_warning(metadata: &ObjectMeta) -> Option<String> {
    let why = names::dns_label(&metadata.name).err()?;
    Some(format!("metadata.name: pods take their host name from this, so a DNS label is safer: {why}"))
}

/// Whether a write asks for anything new. Warnings are not repeated on those that do not.
pub(crate) fn is_new_generation<T: HasMetadata>(object: &T, old: Option<&T>) -> bool {
    old.is_none_or(|old| old.metadata().generation != object.metadata().generation)
}

/// The warnings for a workload whose pods are named after it.
pub(crate) fn warnings<T: HasMetadata>(
    object: &T,
    old: Option<&T>,
    of_spec: impl FnOnce() -> Vec<String>,
) -> Vec<String> {
    let mut warnings = if is_new_generation(object, old) { of_spec() } else { Vec::new() };
    warnings.extend(host_name_warning(object.metadata()).filter(|_| old.is_none()));
    warnings
}

/// Gives `spec` the node affinity of `source`, leaving its other affinities alone.
pub(crate) fn copy_node_affinity(spec: &mut PodSpec, source: &PodSpec) {
    let mut affinity = spec.affinity.take().unwrap_or_default();
    affinity.node_affinity = source.affinity.as_ref().and_then(|affinity| affinity.node_affinity.clone());
    spec.affinity = Some(affinity).filter(|affinity| source.affinity.is_some() || **affinity != Default::default());
}

/// Names the first few places where two trees differ, for an error about what may not change.
pub(crate) fn changed_fields(before: &Value, after: &Value) -> String {
    fn collect(before: &Value, after: &Value, path: &FieldPath, found: &mut Vec<String>) {
        match (before, after) {
            _ if found.len() == 5 || before == after => {}
            (Value::Object(old), Value::Object(new)) => {
                for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                    collect(&before[key], &after[key], &path.child(key), found);
                }
            }
            (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
                path.items(old).zip(new).for_each(|((old, path), new)| collect(old, new, &path, found));
            }
            _ => found.push(path.to_string()),
        }
    }
    let mut found = Vec::new();
    collect(before, after, &FieldPath::ROOT, &mut found);
    found.join(", ")
}

/// The Containers and Images cells.
pub(crate) fn container_cells(spec: &PodSpec) -> [String; 2] {
    let names: Vec<_> = spec.containers.iter().map(|container| container.name.as_str()).collect();
    let images: Vec<_> = spec.containers.iter().map(|container| container.image.as_str()).collect();
    [names.join(","), images.join(",")]
}

pub(crate) fn labels_cell(labels: &BTreeMap<String, String>) -> String {
    or(&kelson_meta::LabelSelector::from_labels(labels).to_string(), "<none>").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_is_spared_only_the_invalid_values_that_are_stored() {
        let check = |values: &Vec<i32>, errors: &mut FieldErrors| {
            for (value, path) in SPEC.items(values) {
                errors.at_least(&path, *value, 0);
                if *value == 13 {
                    errors.forbidden(&path, "by policy");
                }
            }
        };
        let cases = [
            ("a stored mistake may stay", vec![-1, 2], vec![-1, 1], 0),
            ("another value is a new mistake", vec![-2], vec![-1], 1),
            ("so is the value in another field", vec![-1, -1], vec![-1], 1),
            ("what is forbidden stays so", vec![13], vec![13], 1),
            ("too many to compare are all reported", vec![-1; 1001], vec![-1; 1000], 1000),
        ];
        for (rule, new, old, expected) in cases {
            let mut errors = FieldErrors::default();
            check_sparing(&new, &old, &mut errors, check);
            assert_eq!(errors.len(), expected, "{rule}");
        }
    }
}
