//! Which requests a webhook or a policy is about, and in which version it sees them.

use std::sync::Arc;

use kelson_catalog::{Resource, Result, Stored};
use kelson_kinds::Object;
use kelson_kinds::common::to_selector;
use kelson_meta::{ApiError, GroupResource, LabelSelector};
use kelson_store::Key;
use kelson_types::admissionregistration::v1::{MatchResources, NamedRuleWithOperations};

use crate::plugin::Request;

/// The rules and selectors of one webhook, policy or binding.
pub(crate) struct Matcher {
    /// No rule at all matches every request.
    included: Vec<NamedRuleWithOperations>,
    excluded: Vec<NamedRuleWithOperations>,
    with_equivalents: bool,
    namespaces: Result<LabelSelector>,
    objects: Result<LabelSelector>,
}

impl Matcher {
    pub fn new(resources: MatchResources) -> Self {
        let selector =
            |selector: Option<Box<_>>| to_selector(&selector.unwrap_or_default()).map_err(ApiError::internal);
        Self {
            included: resources.resource_rules,
            excluded: resources.exclude_resource_rules,
            with_equivalents: resources.match_policy.as_deref() != Some("Exact"),
            namespaces: selector(resources.namespace_selector),
            objects: selector(resources.object_selector),
        }
    }

    /// The resource under which the rules see the request: its own, or an equivalent one in another version.
    pub fn resource(&self, request: &Request) -> Option<Arc<Resource>> {
        if self.first_match(&self.excluded, request).is_some() {
            return None;
        }
        if self.included.is_empty() {
            Some(request.call.resource.clone())
        } else {
            self.first_match(&self.included, request)
        }
    }

    /// Whether the selectors match. `object` is absent for a delete.
    pub fn selects(&self, request: &Request, object: Option<&dyn Object>) -> Result<bool> {
        let (objects, namespaces) =
            (self.objects.as_ref().map_err(Clone::clone)?, self.namespaces.as_ref().map_err(Clone::clone)?);
        let has_labels = |object: &dyn Object| objects.matches_labels(&object.meta().labels);
        if !objects.is_empty() && !object.into_iter().chain(request.old).any(has_labels) {
            return Ok(false);
        }
        if namespaces.is_empty() || request.namespace().is_empty() && !request.call.resource.is("", "namespaces") {
            return Ok(true);
        }
        // A namespace that is being written is judged by its new labels.
        if let Some(namespace) = object.filter(|_| request.is_for("", "namespaces")) {
            return Ok(namespaces.matches_labels(&namespace.meta().labels));
        }
        let namespace = request.stored_namespace()?;
        Ok(namespaces.matches(|key| namespace.label(key)))
    }

    fn first_match(&self, rules: &[NamedRuleWithOperations], request: &Request) -> Option<Arc<Resource>> {
        let own = &request.call.resource;
        let mut rules = rules.iter().filter(|rule| covers_request(rule, request)).peekable();
        rules.peek()?;
        if rules.clone().any(|rule| covers_version(rule, own)) {
            return Some(own.clone());
        }
        let catalog = self.with_equivalents.then(|| request.cluster.catalog.current())?;
        let groups = if is_event(own) { vec!["", "events.k8s.io"] } else { vec![own.name.group.as_str()] };
        let equivalents = groups.iter().flat_map(|group| catalog.versions(group, &own.name.resource));
        let has_subresource = |other: &&Arc<Resource>| {
            request.call.subresource.as_ref().is_none_or(|subresource| other.subresource(&subresource.name).is_some())
        };
        let equivalents: Vec<_> = equivalents.filter(has_subresource).collect();
        rules.find_map(|rule| equivalents.iter().find(|other| covers_version(rule, other))).map(|&other| other.clone())
    }
}

fn is_event(resource: &Resource) -> bool {
    resource.is("", "events") || resource.is("events.k8s.io", "events")
}

fn lists(values: &[String], wanted: &str) -> bool {
    values.iter().any(|value| value == "*" || value == wanted)
}

fn covers_version(named: &NamedRuleWithOperations, resource: &Resource) -> bool {
    let rule = &named.rule_with_operations.rule;
    lists(&rule.api_groups, &resource.name.group) && lists(&rule.api_versions, &resource.form.version)
}

/// All of a rule but its groups and versions.
fn covers_request(named: &NamedRuleWithOperations, request: &Request) -> bool {
    let (rule, call) = (&named.rule_with_operations.rule, request.call);
    let in_scope = match rule.scope.as_deref() {
        Some("Cluster") => !call.resource.namespaced,
        Some("Namespaced") => call.resource.namespaced,
        _ => true,
    };
    in_scope
        && lists(&named.rule_with_operations.operations, request.operation.name())
        && rule
            .resources
            .iter()
            .any(|pattern| covers_resource(pattern, &call.resource.name.resource, call.subresource_name()))
        && (named.resource_names.is_empty() || named.resource_names.iter().any(|name| name == request.name))
}

fn covers_resource(pattern: &str, resource: &str, subresource: &str) -> bool {
    let (first, second) = pattern.split_once('/').unwrap_or((pattern, ""));
    (first == "*" || first == resource) && (second == "*" || second == subresource)
}

impl Request<'_> {
    /// A Namespace counts as being in itself.
    pub fn namespace(&self) -> &str {
        if self.call.resource.is("", "namespaces") { self.name } else { &self.call.namespace }
    }

    pub fn stored_namespace(&self) -> Result<Stored> {
        let namespaces = self.cluster.catalog.resource("v1", "namespaces")?;
        let found =
            namespaces.storage().and_then(|storage| storage.collection.cached().get(&Key::new("", self.namespace())));
        found.ok_or_else(|| ApiError::not_found(&GroupResource::new("", "namespaces"), self.namespace()))
    }

    /// The reviews by which others authenticate and authorize, which are never stored.
    pub fn is_access_review(&self) -> bool {
        matches!(self.call.resource.name.group.as_str(), "authentication.k8s.io" | "authorization.k8s.io")
    }

    /// Webhooks never see the configuration of admission, so that a bad one can always be removed.
    pub fn configures_admission(&self) -> bool {
        self.call.resource.name.group == "admissionregistration.k8s.io"
    }
}

#[cfg(test)]
mod tests {
    use super::covers_resource;

    #[test]
    fn a_star_stands_for_one_segment() {
        let cases = [
            ("pods", "", true),
            ("pods", "status", false),
            ("*", "", true),
            ("*", "status", false),
            ("pods/*", "status", true),
            ("pods/*", "", true),
            ("*/status", "status", true),
            ("*/status", "", false),
            ("*/*", "log", true),
            ("nodes/status", "status", false),
        ];
        for (pattern, subresource, covered) in cases {
            assert_eq!(covers_resource(pattern, "pods", subresource), covered, "{pattern} {subresource}");
        }
    }
}
