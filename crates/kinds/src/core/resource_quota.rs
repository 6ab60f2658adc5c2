//! ResourceQuota. What counts against one is in [`crate::quota`].

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_table::Change;
use kelson_types::core::v1::{ResourceQuota, ScopedResourceSelectorRequirement};
use serde_json::Value;

use super::resource_names::{COMPUTE, is_standard_quota_resource, validate_quota_resource_name};
use crate::common::table::{age, join, row};
use crate::pod_spec::{ResourceList, round_up, validate_resource_quantity};
use crate::{Column, Context, MetadataAccess, Profile, Rules, Strategy};

/// Scopes that a pod is in or not, so that a selector can only ask whether they exist.
const FLAG_SCOPES: [&str; 5] =
    ["Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "CrossNamespacePodAffinity"];
const CLASS_SCOPES: [&str; 2] = ["PriorityClass", "VolumeAttributesClass"];
const OPPOSITE_SCOPES: [[&str; 2]; 2] = [["BestEffort", "NotBestEffort"], ["Terminating", "NotTerminating"]];
const WARNS_OF_REQUESTS_ABOVE_LIMITS: Change = Change::since("1.35");

impl Strategy for ResourceQuota {
    const RULES: Rules = Rules { delete_returns_object: true, status_metadata: MetadataAccess::ALL, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("Request"), Column::string("Limit"), Column::AGE];

    fn set_defaults(&mut self, _: Profile) {
        [&mut self.spec.hard, &mut self.status.hard, &mut self.status.used].into_iter().for_each(round_up);
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        validate_amounts(&spec.hard, &FieldPath::new("spec.hard"), errors);
        let limited: Vec<_> = spec.hard.keys().filter(|resource| is_standard_quota_resource(resource)).collect();

        let (path, scopes) =
            (FieldPath::new("spec.scopes"), spec.scopes.iter().map(String::as_str).collect::<Vec<_>>());
        scopes.iter().for_each(|scope| validate_scope(scope, &limited, &path, &path, errors));
        validate_no_opposites(&scopes, &path, errors);

        let Some(selector) = &spec.scope_selector else { return };
        let path = FieldPath::new("spec.scopeSelector.matchExpressions");
        for expression in &selector.match_expressions {
            validate_scope(&expression.scope_name, &limited, &path.child("scopeName"), &path, errors);
            validate_expression(expression, &path, errors);
        }
        let scopes: Vec<_> = selector.match_expressions.iter().map(|it| it.scope_name.as_str()).collect();
        validate_no_opposites(&scopes, &path, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        let as_set = |quota: &Self| quota.spec.scopes.iter().cloned().collect::<std::collections::BTreeSet<_>>();
        if as_set(self) != as_set(old) {
            errors.immutable(&FieldPath::new("spec.scopes"), &self.spec.scopes);
        }
    }

    fn validate_status(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        validate_amounts(&self.status.hard, &FieldPath::new("status.hard"), errors);
        validate_amounts(&self.status.used, &FieldPath::new("status.used"), errors);
    }

    fn warnings(&self, old: Option<&Self>, profile: Profile) -> Vec<String> {
        let hard = &self.spec.hard;
        let excess = |resource: &str| {
            let (requests, limits) = (format!("requests.{resource}"), format!("limits.{resource}"));
            let bare = hard.get(resource).filter(|_| matches!(resource, "cpu" | "memory"));
            (hard.get(&requests).or(bare)? > hard.get(&limits)?)
                .then(|| format!("spec.hard: {requests} is more than {limits}"))
        };
        if old.is_some() || !profile.has(WARNS_OF_REQUESTS_ABOVE_LIMITS) {
            return Vec::new();
        }
        ["cpu", "memory", "ephemeral-storage"].into_iter().filter_map(excess).collect()
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let usage = |limits: bool| {
            let shown = self.status.hard.iter().filter(|(name, _)| name.starts_with("limits.") == limits);
            let used = |name| self.status.used.get(name).cloned().unwrap_or_default();
            join(shown.map(|(name, hard)| format!("{name}: {}/{hard}", used(name))), ", ")
        };
        row![self.metadata.name, usage(false), usage(true), age(&self.metadata, now)]
    }
}

fn validate_amounts(amounts: &ResourceList, path: &FieldPath, errors: &mut FieldErrors) {
    for (name, amount) in amounts {
        validate_quota_resource_name(name, &path.key(name), errors);
        validate_resource_quantity(name, amount, &path.key(name), errors);
    }
}

/// `limited` holds the quota's standard resources, to each of which the scope must apply.
fn validate_scope(scope: &str, limited: &[&String], name_path: &FieldPath, path: &FieldPath, errors: &mut FieldErrors) {
    if !FLAG_SCOPES.contains(&scope) && !CLASS_SCOPES.contains(&scope) {
        return errors.invalid(name_path, scope, "is not a known scope");
    }
    let applies = |resource: &str| match scope {
        "BestEffort" => resource == "pods",
        "VolumeAttributesClass" => matches!(resource, "persistentvolumeclaims" | "requests.storage"),
        _ => resource == "pods" || COMPUTE.contains(&resource),
    };
    if let Some(resource) = limited.iter().find(|resource| !applies(resource)) {
        errors.invalid(path, scope, format_args!("this scope does not apply to {resource}"));
    }
}

fn validate_no_opposites(scopes: &[&str], path: &FieldPath, errors: &mut FieldErrors) {
    for pair in OPPOSITE_SCOPES.iter().filter(|pair| pair.iter().all(|scope| scopes.contains(scope))) {
        errors.invalid(path, pair, "conflicting scopes: nothing can be in both");
    }
}

fn validate_expression(expression: &ScopedResourceSelectorRequirement, path: &FieldPath, errors: &mut FieldErrors) {
    let ScopedResourceSelectorRequirement { scope_name, operator, values } = expression;
    if FLAG_SCOPES.contains(&scope_name.as_str()) && operator != "Exists" {
        errors.invalid(&path.child("operator"), operator, format_args!("must be Exists for the scope {scope_name}"));
    }
    match (operator.as_str(), values.is_empty()) {
        ("In" | "NotIn", true) => errors.required(&path.child("values"), "the operators In and NotIn need values"),
        ("Exists" | "DoesNotExist", false) => errors.invalid(&path.child("values"), values, "this operator takes none"),
        ("In" | "NotIn" | "Exists" | "DoesNotExist", _) => {}
        _ => errors.invalid(&path.child("operator"), operator, "must be In, NotIn, Exists or DoesNotExist"),
    }
}
