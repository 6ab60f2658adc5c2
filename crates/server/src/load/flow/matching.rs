//! Whether a FlowSchema is about a request.

use kelson_catalog::Attributes;
use kelson_object::User;
use kelson_types::flowcontrol::v1::{FlowSchemaSpec, NonResourcePolicyRule, ResourcePolicyRule, Subject};

pub(super) fn matches(schema: &FlowSchemaSpec, request: &Attributes) -> bool {
    schema.rules.iter().any(|rule| {
        rule.subjects.iter().any(|subject| names(subject, &request.user))
            && match request.is_resource() {
                true => rule.resource_rules.iter().any(|rule| covers_resource(rule, request)),
                false => rule.non_resource_rules.iter().any(|rule| covers_path(rule, request)),
            }
    })
}

fn is(pattern: &str, value: &str) -> bool {
    pattern == value || pattern == "*"
}

fn lists(patterns: &[String], value: &str) -> bool {
    patterns.iter().any(|pattern| is(pattern, value))
}

fn names(subject: &Subject, user: &User) -> bool {
    if let Some(group) = &subject.group {
        return group.name == "*" || user.groups.contains(&group.name);
    }
    if let Some(account) = &subject.service_account {
        let own = user.name.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
        return own.is_some_and(|(namespace, name)| account.namespace == namespace && is(&account.name, name));
    }
    subject.user.as_ref().is_some_and(|it| is(&it.name, &user.name))
}

fn covers_resource(rule: &ResourcePolicyRule, request: &Attributes) -> bool {
    let Attributes { verb, group, resource, subresource, namespace, .. } = request;
    let is_resource = |it: &String| it == "*" || it.split_once('/').unwrap_or((it, "")) == (resource, subresource);
    lists(&rule.verbs, verb.as_str())
        && lists(&rule.api_groups, group)
        && rule.resources.iter().any(is_resource)
        && if namespace.is_empty() { rule.cluster_scope } else { lists(&rule.namespaces, namespace) }
}

/// A URL covers what is below it, with or without a final `/*`.
fn covers_path(rule: &NonResourcePolicyRule, request: &Attributes) -> bool {
    let covers = |url: &String| {
        let folder = url.trim_end_matches('*').trim_end_matches('/');
        is(url, &request.path) || request.path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
    };
    lists(&rule.verbs, request.verb.as_str()) && rule.non_resource_urls.iter().any(covers)
}
