//! How webhooks, policies and bindings say which requests they are for.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::admissionregistration::v1::{MatchCondition, MatchResources, RuleWithOperations};
use kelson_types::meta::v1::LabelSelector;

use super::expressions::Expressions;
use crate::checks::{Checks, Seen};
use crate::common::{validate_label_selector, validate_wildcard_list};

const MAX_MATCH_CONDITIONS: usize = 64;

type Selector = Option<Box<LabelSelector>>;

pub(super) fn default_scope(rule: &mut RuleWithOperations) {
    rule.rule.scope.get_or_insert_with(|| "*".to_owned());
}

pub(super) fn default_selection(policy: &mut Option<String>, namespaces: &mut Selector, objects: &mut Selector) {
    policy.get_or_insert_with(|| "Equivalent".to_owned());
    namespaces.get_or_insert_default();
    objects.get_or_insert_default();
}

pub(super) fn default_match_resources(matching: &mut MatchResources) {
    default_selection(&mut matching.match_policy, &mut matching.namespace_selector, &mut matching.object_selector);
    for rule in matching.resource_rules.iter_mut().chain(&mut matching.exclude_resource_rules) {
        default_scope(&mut rule.rule_with_operations);
    }
}

pub(super) fn validate_selection(
    policy: &Option<String>,
    namespaces: &Selector,
    objects: &Selector,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    errors.one_of(&path.child("matchPolicy"), policy, &["Equivalent", "Exact"]);
    for (field, selector) in [("namespaceSelector", namespaces), ("objectSelector", objects)] {
        if let Some(selector) = selector {
            validate_label_selector(selector, &path.child(field), errors);
        }
    }
}

pub(super) fn validate_match_resources(matching: &MatchResources, path: &FieldPath, errors: &mut FieldErrors) {
    validate_selection(&matching.match_policy, &matching.namespace_selector, &matching.object_selector, path, errors);
    let lists =
        [("resourceRules", &matching.resource_rules), ("excludeResourceRules", &matching.exclude_resource_rules)];
    for (field, rules) in lists {
        for (rule, path) in path.child(field).items(rules) {
            let mut seen = Seen::new();
            for (name, path) in path.child("resourceNames").items(&rule.resource_names) {
                errors.matching(&path, name, names::path_segment);
                errors.distinct(&path, name, &mut seen);
            }
            validate_rule(&rule.rule_with_operations, &path, errors);
        }
    }
}

/// A delete has no object for a mutating policy to change.
pub(super) fn forbid_deletes(matching: Option<&MatchResources>, path: &FieldPath, errors: &mut FieldErrors) {
    let rules = matching.map_or(&[][..], |matching| &matching.resource_rules);
    for operation in rules.iter().flat_map(|rule| &rule.rule_with_operations.operations) {
        errors.one_of(&path.child("resourceRules.operations"), operation, &["*", "CONNECT", "CREATE", "UPDATE"]);
    }
}

pub(super) fn validate_rule(
    RuleWithOperations { operations, rule }: &RuleWithOperations,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    validate_wildcard_list(operations, &path.child("operations"), errors);
    for (operation, path) in path.child("operations").items(operations) {
        errors.one_of(&path, operation, &["*", "CONNECT", "CREATE", "DELETE", "UPDATE"]);
    }
    validate_wildcard_list(&rule.api_groups, &path.child("apiGroups"), errors);
    validate_wildcard_list(&rule.api_versions, &path.child("apiVersions"), errors);
    for (version, path) in path.child("apiVersions").items(&rule.api_versions) {
        errors.non_empty(&path, version);
    }
    validate_resources(&rule.resources, &path.child("resources"), errors);
    errors.one_of(&path.child("scope"), &rule.scope, &["*", "Cluster", "Namespaced"]);
}

/// No entry may repeat what a wildcard covers.
fn validate_resources(resources: &[String], path: &FieldPath, errors: &mut FieldErrors) {
    errors.has_items(path, resources);
    let mut earlier = Seen::new();
    for (entry, path) in path.items(resources) {
        errors.non_empty(&path, entry);
        let Some((resource, subresource)) = entry.split_once('/') else { continue };
        if earlier.contains(&(resource, "*")) || earlier.contains(&("*", subresource)) {
            errors.invalid(&path, entry, "is covered by an earlier entry with a wildcard");
        }
        earlier.insert((resource, subresource));
    }
    let has = |wildcard: &str| resources.iter().any(|entry| entry == wildcard);
    if has("*/*") && resources.len() > 1 {
        errors.invalid(path, resources, "'*/*' covers everything, so it must be the only entry");
    }
    // Kubernetes looks only at the last entry without a subresource.
    if has("*")
        && resources.iter().rfind(|entry| !entry.is_empty() && !entry.contains('/')).is_some_and(|last| last != "*")
    {
        errors.invalid(path, resources, "beside '*', only subresources may be named");
    }
}

pub(super) fn validate_match_conditions(
    conditions: &[MatchCondition],
    expressions: &Expressions,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    errors.max_items(path, conditions.len(), MAX_MATCH_CONDITIONS);
    expressions.check_conditions(conditions, path, errors);
    let mut seen = Seen::new();
    for (condition, path) in path.items(conditions) {
        errors.non_empty(&path.child("expression"), condition.expression.trim());
        errors.required_matching(&path.child("name"), &condition.name, names::qualified_name);
        if !condition.name.is_empty() {
            errors.distinct(&path.child("name"), &condition.name, &mut seen);
        }
    }
}
