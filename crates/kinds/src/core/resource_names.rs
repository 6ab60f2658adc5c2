//! The resource names that quotas and limit ranges may use.

use kelson_meta::{FieldErrors, FieldPath, names};

use crate::checks::Checks;

pub(super) const COMPUTE: [&str; 6] =
    ["cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"];
const STORAGE: [&str; 4] =
    ["ephemeral-storage", "requests.ephemeral-storage", "limits.ephemeral-storage", "requests.storage"];
const COUNTS: [&str; 9] = [
    "pods",
    "resourcequotas",
    "services",
    "replicationcontrollers",
    "secrets",
    "configmaps",
    "persistentvolumeclaims",
    "services.nodeports",
    "services.loadbalancers",
];

/// Whether a quota may use the name without a domain.
pub(super) fn is_standard_quota_resource(name: &str) -> bool {
    COMPUTE.iter().chain(&STORAGE).chain(&COUNTS).any(|standard| *standard == name)
        || name.strip_prefix("requests.").unwrap_or(name).starts_with("hugepages-")
}

pub(super) fn validate_any_resource_name(name: &str, path: &FieldPath, errors: &mut FieldErrors) {
    if name != "storage" {
        validate_quota_resource_name(name, path, errors);
    }
}

pub(super) fn validate_quota_resource_name(name: &str, path: &FieldPath, errors: &mut FieldErrors) {
    if errors.matching(path, name, names::qualified_name) && !name.contains('/') && !is_standard_quota_resource(name) {
        errors.invalid(path, name, "must be a standard resource, or have a prefix as count/deployments.apps does");
    }
}
