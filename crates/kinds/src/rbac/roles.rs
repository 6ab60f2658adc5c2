//! Role and ClusterRole.

use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::Json;
use kelson_types::rbac::v1::{ClusterRole, PolicyRule, Role};

use crate::checks::Checks;
use crate::common::{to_selector, validate_label_selector};
use crate::{Context, Rules, Strategy};

impl Strategy for Role {
    const RULES: Rules = super::RULES;

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        for (rule, path) in FieldPath::new("rules").items(&self.rules) {
            validate_rule(rule, &path, errors);
            if !rule.non_resource_urls.is_empty() {
                errors.invalid(
                    &path.child("nonResourceURLs"),
                    &rule.non_resource_urls,
                    "only a ClusterRole can name URLs",
                );
            }
        }
    }
}

impl Strategy for ClusterRole {
    const RULES: Rules = super::RULES;

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        for (rule, path) in FieldPath::new("rules").items(&self.rules) {
            validate_rule(rule, &path, errors);
        }
        let Some(aggregation) = &self.aggregation_rule else { return };
        let path = FieldPath::new("aggregationRule.clusterRoleSelectors");
        errors.has_items(&path, &aggregation.cluster_role_selectors);
        for (selector, path) in path.items(&aggregation.cluster_role_selectors) {
            validate_label_selector(selector, &path, errors);
            if let Err(why) = to_selector(selector) {
                errors.invalid(&path, selector.to_value(), why);
            }
        }
    }
}

fn validate_rule(rule: &PolicyRule, path: &FieldPath, errors: &mut FieldErrors) {
    errors.has_items(&path.child("verbs"), &rule.verbs);
    if rule.non_resource_urls.is_empty() {
        errors.has_items(&path.child("apiGroups"), &rule.api_groups);
        errors.has_items(&path.child("resources"), &rule.resources);
    } else if [&rule.api_groups, &rule.resources, &rule.resource_names].iter().any(|list| !list.is_empty()) {
        errors.invalid(
            &path.child("nonResourceURLs"),
            &rule.non_resource_urls,
            "a rule names resources or URLs, not both",
        );
    }
}
