//! Node selectors, and affinity to nodes and to other pods.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::core::v1::{
    Affinity, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PodAffinityTerm, WeightedPodAffinityTerm,
};
use kelson_types::meta::v1::LabelSelector;

use crate::checks::{Checks, Seen};
use crate::common::validate_label_selector;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub(super) fn validate_affinity(affinity: &Affinity, path: &FieldPath, errors: &mut FieldErrors) {
    if let Some(nodes) = &affinity.node_affinity {
        let path = path.child("nodeAffinity");
        if let Some(selector) = &nodes.required_during_scheduling_ignored_during_execution {
            validate_node_selector(selector, &path.child(REQUIRED), errors);
        }
        let list_path = path.child(PREFERRED);
        for (i, term) in nodes.preferred_during_scheduling_ignored_during_execution.iter().enumerate() {
            let path = list_path.index(i);
            errors.within(&path.child("weight"), term.weight, 1..=100);
            // A mere preference may name a value that no label can have.
            validate_term_shape(&term.preference, &path.child("preference"), errors);
        }
    }
    if let Some(pods) = &affinity.pod_affinity {
        let required = &pods.required_during_scheduling_ignored_during_execution;
        let preferred = &pods.preferred_during_scheduling_ignored_during_execution;
        validate_pod_terms(required, preferred, &path.child("podAffinity"), errors);
    }
    if let Some(pods) = &affinity.pod_anti_affinity {
        let required = &pods.required_during_scheduling_ignored_during_execution;
        let preferred = &pods.preferred_during_scheduling_ignored_during_execution;
        validate_pod_terms(required, preferred, &path.child("podAntiAffinity"), errors);
    }
}

pub fn validate_node_selector(selector: &NodeSelector, path: &FieldPath, errors: &mut FieldErrors) {
    let path = path.child("nodeSelectorTerms");
    if selector.node_selector_terms.is_empty() {
        errors.required(&path, "needs at least one term");
    }
    for (i, term) in selector.node_selector_terms.iter().enumerate() {
        validate_node_selector_term(term, &path.index(i), errors);
    }
}

pub fn validate_node_selector_term(term: &NodeSelectorTerm, path: &FieldPath, errors: &mut FieldErrors) {
    validate_term_shape(term, path, errors);
    let path = path.child("matchExpressions");
    for (i, requirement) in term.match_expressions.iter().enumerate() {
        for (j, value) in requirement.values.iter().enumerate() {
            errors.matching(&path.index(i).child("values").index(j), value, names::label_value);
        }
    }
}

fn validate_term_shape(term: &NodeSelectorTerm, path: &FieldPath, errors: &mut FieldErrors) {
    for (i, requirement) in term.match_expressions.iter().enumerate() {
        validate_label_requirement(requirement, &path.child("matchExpressions").index(i), errors);
    }
    for (i, requirement) in term.match_fields.iter().enumerate() {
        validate_field_requirement(requirement, &path.child("matchFields").index(i), errors);
    }
}

fn validate_label_requirement(requirement: &NodeSelectorRequirement, path: &FieldPath, errors: &mut FieldErrors) {
    let values = path.child("values");
    match (requirement.operator.as_str(), requirement.values.len()) {
        ("In" | "NotIn", 1..) | ("Exists" | "DoesNotExist", 0) | ("Gt" | "Lt", 1) => {}
        ("In" | "NotIn", _) => errors.required(&values, "In and NotIn need at least one value"),
        ("Exists" | "DoesNotExist", _) => errors.forbidden(&values, "Exists and DoesNotExist take no values"),
        ("Gt" | "Lt", _) => errors.required(&values, "Gt and Lt need exactly one value"),
        (other, _) => {
            errors.invalid(&path.child("operator"), other, "must be In, NotIn, Exists, DoesNotExist, Gt or Lt");
        }
    }
    errors.matching(&path.child("key"), &requirement.key, names::qualified_name);
}

fn validate_field_requirement(requirement: &NodeSelectorRequirement, path: &FieldPath, errors: &mut FieldErrors) {
    match (requirement.operator.as_str(), requirement.values.len()) {
        ("In" | "NotIn", 1) => {}
        ("In" | "NotIn", _) => errors.required(&path.child("values"), "a field is compared with exactly one value"),
        (other, _) => errors.invalid(&path.child("operator"), other, "must be In or NotIn"),
    }
    if requirement.key != "metadata.name" {
        return errors.invalid(&path.child("key"), requirement.key.as_str(), "must be metadata.name");
    }
    for (i, name) in requirement.values.iter().enumerate() {
        errors.matching(&path.child("values").index(i), name, names::dns_subdomain);
    }
}

fn validate_pod_terms(
    required: &[PodAffinityTerm],
    preferred: &[WeightedPodAffinityTerm],
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    for (i, term) in required.iter().enumerate() {
        validate_pod_term(term, &path.child(REQUIRED).index(i), errors);
    }
    let list_path = path.child(PREFERRED);
    for (i, weighted) in preferred.iter().enumerate() {
        let path = list_path.index(i);
        errors.within(&path.child("weight"), weighted.weight, 1..=100);
        validate_pod_term(&weighted.pod_affinity_term, &path.child("podAffinityTerm"), errors);
    }
}

fn validate_pod_term(term: &PodAffinityTerm, path: &FieldPath, errors: &mut FieldErrors) {
    for (field, selector) in [("labelSelector", &term.label_selector), ("namespaceSelector", &term.namespace_selector)]
    {
        if let Some(selector) = selector {
            validate_label_selector(selector, &path.child(field), errors);
        }
    }
    for namespace in &term.namespaces {
        errors.matching(&path.child("namespace"), namespace, names::dns_label);
    }
    let selector = term.label_selector.as_deref();
    validate_label_keys(&term.match_label_keys, &term.mismatch_label_keys, selector, path, errors);
    errors.non_empty(&path.child("topologyKey"), &term.topology_key);
    errors.matching(&path.child("topologyKey"), &term.topology_key, names::qualified_name);
}

/// Checks the keys whose values a pod adds to a selector from its own labels.
pub(super) fn validate_label_keys(
    matching: &[String],
    mismatching: &[String],
    selector: Option<&LabelSelector>,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    for (field, keys) in [("matchLabelKeys", matching), ("mismatchLabelKeys", mismatching)] {
        if selector.is_none() && !keys.is_empty() {
            errors.forbidden(&path.child(field), "needs a labelSelector to add to");
            continue;
        }
        for (i, key) in keys.iter().enumerate() {
            errors.matching(&path.child(field).index(i), key, names::qualified_name);
        }
    }
    if matching.is_empty() {
        return;
    }
    // A pod's selector names each key once already, because the keys were merged into it.
    let mut selected: Seen<&String> = selector.iter().flat_map(|selector| selector.match_labels.keys()).collect();
    let expressions = selector.iter().flat_map(|selector| &selector.match_expressions);
    let repeated: Seen<&String> = expressions.map(|it| &it.key).filter(|key| !selected.insert(key)).collect();
    let mismatching: Seen<&String> = mismatching.iter().collect();
    for (i, key) in matching.iter().enumerate() {
        if repeated.contains(&key) {
            errors.invalid(&path.index(i), key.as_str(), "may not be in both matchLabelKeys and labelSelector");
        }
        if mismatching.contains(&key) {
            errors.invalid(&path.child("matchLabelKeys").index(i), key.as_str(), "is in mismatchLabelKeys as well");
        }
    }
}

/// Every term about other pods, attracting or repelling, required or preferred.
pub(crate) fn pod_affinity_terms(affinity: &Affinity) -> impl Iterator<Item = &PodAffinityTerm> {
    let attracting = affinity.pod_affinity.as_ref().map(|it| {
        let required = &it.required_during_scheduling_ignored_during_execution;
        (required, &it.preferred_during_scheduling_ignored_during_execution)
    });
    let repelling = affinity.pod_anti_affinity.as_ref().map(|it| {
        let required = &it.required_during_scheduling_ignored_during_execution;
        (required, &it.preferred_during_scheduling_ignored_during_execution)
    });
    let lists = attracting.into_iter().chain(repelling);
    lists.flat_map(|(required, preferred)| required.iter().chain(preferred.iter().map(|it| &it.pod_affinity_term)))
}
