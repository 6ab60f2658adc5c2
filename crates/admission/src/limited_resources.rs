//! What a namespace may use only if it has a quota for it.

use std::sync::Arc;

use kelson_catalog::{Call, Result};
use kelson_config::file::{self, each, require};
use kelson_kinds::Object;
use kelson_kinds::quota::{self, Basis};
use kelson_meta::ApiError;
use kelson_types::core::v1::{ResourceQuota, ResourceQuotaSpec};
use serde::Deserialize;
use serde_json::Value;

const SCOPES: &[&str] = &[
    "BestEffort",
    "CrossNamespacePodAffinity",
    "NotBestEffort",
    "NotTerminating",
    "PriorityClass",
    "Terminating",
    "VolumeAttributesClass",
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct LimitedResource {
    api_group: String,
    resource: String,
    match_contains: Vec<String>,
    match_scopes: Vec<Scope>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Scope {
    scope_name: String,
    operator: String,
    values: Vec<String>,
}

pub(crate) fn read(tree: Value) -> Result<Vec<LimitedResource>, String> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields, rename_all = "camelCase")]
    struct Configuration {
        limited_resources: Vec<LimitedResource>,
    }
    let older = ["resourcequota.admission.k8s.io/v1beta1", "resourcequota.admission.k8s.io/v1alpha1"];
    let tree = match older.iter().any(|version| tree["apiVersion"] == *version) {
        true => file::of_kind(tree, "Configuration", &older),
        false => file::of_kind(tree, "ResourceQuotaConfiguration", &["apiserver.config.k8s.io/v1"]),
    };
    each("limitedResources", file::decode::<Configuration>(tree?)?.limited_resources, |mut limited| {
        require(!limited.resource.is_empty(), "resource", "is required")?;
        limited.match_scopes = each("matchScopes", limited.match_scopes, |mut scope| {
            require(
                SCOPES.contains(&&*scope.scope_name),
                "scopeName",
                format_args!("must be one of {}", SCOPES.join(", ")),
            )?;
            if scope.operator.is_empty() && !scope.scope_name.ends_with("Class") {
                scope.operator = "Exists".into();
            }
            let is_known = ["In", "NotIn", "Exists", "DoesNotExist"].contains(&&*scope.operator);
            require(is_known, "operator", "must be In, NotIn, Exists or DoesNotExist").map(|()| scope)
        })?;
        Ok(limited)
    })
}

impl Scope {
    fn holds(&self, object: &dyn Object) -> bool {
        quota::is_within((&self.scope_name, &self.operator, &self.values), object)
    }
}

pub(crate) fn has_same_scopes(limited: &[LimitedResource], old: &dyn Object, new: &dyn Object) -> bool {
    limited.iter().flat_map(|it| &it.match_scopes).all(|scope| scope.holds(old) == scope.holds(new))
}

/// Refuses an object that uses something limited which none of its namespace's `quotas` covers.
pub(crate) fn check(
    limited: &[LimitedResource],
    quotas: &[Arc<ResourceQuota>],
    call: &Call,
    object: &dyn Object,
    basis: Basis,
) -> Result<()> {
    let resource = &call.resource.name;
    let own = || limited.iter().filter(|it| it.api_group == resource.group && it.resource == resource.resource);
    let is_limited = |entry: &str| own().flat_map(|it| &it.match_contains).any(|part| entry.contains(part));
    let has_quota =
        |entry: &str| quotas.iter().any(|it| it.status.hard.contains_key(entry) && quota::in_scope(&it.spec, object));
    let usage = quota::usage(resource, object, basis);
    let used = usage.iter().filter(|(_, amount)| amount.is_positive()).map(|(entry, _)| entry.as_str());
    let lacking: Vec<_> = used.filter(|entry| is_limited(entry) && !has_quota(entry)).collect();
    if !lacking.is_empty() {
        let why = format!("insufficient quota to consume: {}", lacking.join(","));
        return Err(ApiError::forbidden(resource, &object.meta().name, why));
    }

    let covers = |spec: &ResourceQuotaSpec, name: &str| {
        quota::scopes_of(spec).any(|scope @ (own, ..)| own == name && quota::is_within(scope, object))
    };
    let lacking = limited
        .iter()
        .flat_map(|it| &it.match_scopes)
        .filter(|it| it.holds(object) && !quotas.iter().any(|quota| covers(&quota.spec, &it.scope_name)));
    let lacking: Vec<_> =
        lacking.map(|it| format!("{{{} {} [{}]}}", it.scope_name, it.operator, it.values.join(" "))).collect();
    if lacking.is_empty() {
        return Ok(());
    }
    Err(ApiError::new(500, "", format!("insufficient quota to match these scopes: [{}]", lacking.join(" "))))
}
