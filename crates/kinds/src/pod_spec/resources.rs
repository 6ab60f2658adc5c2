//! Names and amounts of compute resources, for containers and for the pod as a whole.

use std::collections::BTreeMap;

use kelson_meta::{FieldErrors, FieldPath, Quantity, names};
use kelson_table::Gate;
use kelson_types::core::v1::{ResourceClaim, ResourceRequirements};

use super::containers::Surroundings;
use super::{Side, container_totals};
use crate::checks::{Checks, Seen};

pub type ResourceList = BTreeMap<String, Quantity>;

const CONTAINER_RESOURCES: &[&str] = &["cpu", "memory", "ephemeral-storage"];
const COUNTED_RESOURCES: &[&str] = &[
    "configmaps",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
    "services.loadbalancers",
    "services.nodeports",
];

pub fn is_huge_pages(name: &str) -> bool {
    name.starts_with("hugepages-")
}

/// Whether Kubernetes itself defines the resource.
pub fn is_native(name: &str) -> bool {
    !name.contains('/') || name.contains("kubernetes.io/")
}

/// Whether a device plugin or an operator defines the resource. Its name must leave room for a quota's prefix.
pub fn is_extended(name: &str) -> bool {
    !is_native(name) && !name.starts_with("requests.") && names::qualified_name(&format!("requests.{name}")).is_ok()
}

/// Whether the pod as a whole can ask for the resource.
pub(crate) fn is_pod_level(name: &str) -> bool {
    name == "cpu" || name == "memory" || is_huge_pages(name)
}

/// Checks the name of a resource that a container can ask for.
pub fn validate_resource_name(name: &str, path: &FieldPath, errors: &mut FieldErrors) {
    if CONTAINER_RESOURCES.contains(&name) || !errors.matching(path, name, names::qualified_name) {
        return;
    }
    if !name.contains('/') && !is_huge_pages(name) {
        errors.invalid(path, name, "must be cpu, memory, ephemeral-storage, hugepages-<size> or a name with a domain");
    } else if !is_native(name) && !is_extended(name) {
        errors.invalid(path, name, "is not a valid name for an extended resource");
    }
}

pub fn validate_resource_quantity(name: &str, amount: &Quantity, path: &FieldPath, errors: &mut FieldErrors) {
    if amount.is_negative() {
        errors.invalid(path, amount.to_string(), "must be greater than or equal to 0");
    }
    if !amount.is_integer() && (COUNTED_RESOURCES.contains(&name) || is_extended(name)) {
        errors.invalid(path, amount.to_string(), "must be an integer");
    }
}

pub fn validate_overhead(overhead: &ResourceList, path: &FieldPath, errors: &mut FieldErrors) {
    validate_amounts(overhead, &ResourceList::new(), validate_resource_name, path, errors);
}

pub(super) fn validate_container_resources(
    resources: &ResourceRequirements,
    pod_claims: &Seen<&str>,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    validate_amounts(&resources.limits, &resources.requests, validate_resource_name, path, errors);
    validate_claims(&resources.claims, pod_claims, &path.child("claims"), errors);
}

fn validate_amounts(
    limits: &ResourceList,
    requests: &ResourceList,
    validate_name: fn(&str, &FieldPath, &mut FieldErrors),
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    for (field, list) in [("limits", limits), ("requests", requests)] {
        let list_path = path.child(field);
        for (name, amount) in list {
            let path = list_path.key(name);
            validate_name(name, &path, errors);
            validate_resource_quantity(name, amount, &path, errors);
            if name.strip_prefix("hugepages-").is_some_and(|size| !is_whole_pages(amount, size)) {
                errors.invalid(&path, amount.to_string(), "must be a whole number of pages of this size");
            }
        }
    }
    for (name, request) in requests {
        let exclusive = !is_native(name) || is_huge_pages(name);
        let relation = match limits.get(name) {
            Some(limit) if exclusive && request != limit => Some(("equal to", limit)),
            Some(limit) if request > limit => Some(("less than or equal to", limit)),
            None if exclusive => {
                errors.required(&path.child("limits"), format_args!("{name} cannot be overcommitted: set a limit"));
                None
            }
            _ => None,
        };
        if let Some((relation, limit)) = relation {
            let why = format_args!("must be {relation} {name} limit of {limit}");
            errors.invalid(&path.child("requests"), request.to_string(), why);
        }
    }
    let mut names = limits.keys().chain(requests.keys());
    if names.clone().any(|name| is_huge_pages(name)) && !names.any(|name| name == "cpu" || name == "memory") {
        errors.forbidden(path, "huge pages need a request or limit of cpu or memory beside them");
    }
}

fn is_whole_pages(amount: &Quantity, page_size: &str) -> bool {
    let size = Quantity::parse(page_size).ok().and_then(|size| size.as_i64());
    size.is_some_and(|size| size > 0 && amount.value() % size == 0)
}

fn validate_claims(claims: &[ResourceClaim], pod_claims: &Seen<&str>, path: &FieldPath, errors: &mut FieldErrors) {
    let (mut named, mut used) = (Seen::new(), Seen::new());
    for (i, ResourceClaim { name, request }) in claims.iter().enumerate() {
        let (path, name, request) = (path.index(i), name.as_str(), request.as_str());
        if !errors.non_empty(&path, name) {
            continue;
        }
        // A claim is used either whole, or request by request.
        let overlaps = (!named.insert(name) && request.is_empty()) || used.contains(&(name, ""));
        if !used.insert((name, request)) || overlaps {
            errors.duplicate(&path, name);
        }
        errors.empty_or_matching(&path.child("request"), request, names::dns_label);
        if !pod_claims.contains(&name) {
            errors.not_found(&path, name);
        }
    }
}

/// Checks `spec.resources`, the budget that all containers share.
pub(super) fn validate_pod_resources(pod: &Surroundings, spec_path: &FieldPath, errors: &mut FieldErrors) {
    let (spec, pod_claims) = (pod.spec, &pod.claims);
    let Some(resources) = &spec.resources else { return };
    let path = spec_path.child("resources");
    if super::is_windows(spec) {
        return errors.forbidden(&path, "a Windows pod cannot have resources of its own");
    }
    if !resources.claims.is_empty() {
        errors.forbidden(&path.child("claims"), "only containers can use claims");
    }
    validate_claims(&resources.claims, pod_claims, &path.child("claims"), errors);
    validate_amounts(&resources.limits, &resources.requests, validate_pod_level_name, &path, errors);

    let mut limit_totals = container_totals(spec, Side::Limits);
    limit_totals.retain(|name, _| is_huge_pages(name));
    let sums = [
        ("requests", &resources.requests, container_totals(spec, Side::Requests)),
        ("limits", &resources.limits, limit_totals),
    ];
    for (field, own, totals) in &sums {
        for (name, total) in totals {
            if let Some(amount) = own.get(name).filter(|amount| *amount < total) {
                let why = format_args!("must cover the {total} that the containers add up to");
                errors.invalid(&path.child(field).key(name), amount.to_string(), why);
            }
        }
    }
    let within_pod = |name: &str, limit: &Quantity, path: &FieldPath, errors: &mut FieldErrors| {
        if let Some(own) = resources.limits.get(name).filter(|own| *own < limit) {
            errors.invalid(path, limit, format_args!("may not exceed the pod's limit of {own}"));
        }
    };
    for (container, path) in path.child("containers").items(&spec.containers) {
        for (name, limit) in &container.resources.limits {
            within_pod(name, limit, &path.key(name).child("limits"), errors);
        }
    }
    if pod.profile.is_on(Gate::PodLevelResourcesFixInitContainerLimits) {
        for (container, path) in spec_path.child("initContainers").items(&spec.init_containers) {
            for (name, limit) in &container.resources.limits {
                within_pod(name, limit, &path.child("resources.limits").key(name), errors);
            }
        }
    }
}

fn validate_pod_level_name(name: &str, path: &FieldPath, errors: &mut FieldErrors) {
    let known = name.contains('/') || is_pod_level(name) || matches!(name, "ephemeral-storage" | "storage");
    if !errors.matching(path, name, names::qualified_name) {
        return;
    }
    if !known && !COUNTED_RESOURCES.contains(&name) {
        errors.invalid(path, name, "is not a known resource");
    } else if !is_pod_level(name) {
        errors.not_supported(path, name, &["cpu", "hugepages-<size>", "memory"]);
    }
}
