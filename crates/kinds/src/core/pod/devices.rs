//! What a pod's status says about its devices: the claims that were made for it, and their health.

use std::collections::BTreeMap;

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::{Change, Profile};
use kelson_types::core::v1::{
    Container, ContainerStatus, Pod, PodExtendedResourceClaimStatus, PodSpec, ResourceHealth,
};

use crate::checks::{Checks, Seen};
use crate::workload::STATUS;

const MAX_MESSAGE_BYTES: usize = 1024;
const NAMES_THE_FIELD_OF_A_BAD_CLAIM_NAME: Change = Change::since("1.36");
const EXTENDED_CLAIMS_HAVE_HEALTH: Change = Change::since("1.37");

pub(super) fn validate(pod: &Pod, profile: Profile, errors: &mut FieldErrors) {
    validate_claims(pod, profile, errors);
    if let Some(claim) = &pod.status.extended_resource_claim_status {
        validate_extended_claim(claim, &pod.spec, &STATUS.child("extendedResourceClaimStatus"), errors);
    }
    let extended =
        pod.status.extended_resource_claim_status.iter().filter(|_| profile.has(EXTENDED_CLAIMS_HAVE_HEALTH));
    let extended: Seen<_> = extended
        .flat_map(|claim| {
            let name = &claim.resource_claim_name;
            claim.request_mappings.iter().map(move |it| (&it.container_name, health_name(name, &it.request_name)))
        })
        .collect();
    let lists = [
        ("containerStatuses", &pod.status.container_statuses, &pod.spec.containers),
        ("initContainerStatuses", &pod.status.init_container_statuses, &pod.spec.init_containers),
    ];
    for (field, statuses, containers) in lists {
        let containers: BTreeMap<_, _> = containers.iter().map(|it| (&it.name, it)).collect();
        for (status, path) in STATUS.child(field).items(statuses).filter(|(it, _)| reports_health(it)) {
            let own = containers.get(&status.name).map(|it| health_names(it));
            for (resource, path) in path.child("allocatedResourcesStatus").items(&status.allocated_resources_status) {
                let name = &resource.name;
                if own.as_ref().is_some_and(|own| !own.contains(name))
                    && !extended.contains(&(&status.name, name.clone()))
                {
                    errors.invalid(&path.child("name"), name, "must name one of the container's requests or claims");
                }
                validate_health(&resource.resources, &path.child("resources"), errors);
            }
        }
    }
    let path = STATUS.child("ephemeralContainerStatuses");
    for (_, path) in path.items(&pod.status.ephemeral_container_statuses).filter(|(it, _)| reports_health(it)) {
        errors.forbidden(&path.child("allocatedResourcesStatus"), "an ephemeral container has no resources");
    }
}

fn reports_health(status: &ContainerStatus) -> bool {
    !status.allocated_resources_status.is_empty()
}

fn health_name(claim: &str, request: &str) -> String {
    if request.is_empty() { format!("claim:{claim}") } else { format!("claim:{claim}/{request}") }
}

fn health_names(Container { resources, .. }: &Container) -> Seen<String> {
    let claims = resources.claims.iter().map(|it| health_name(&it.name, &it.request));
    resources.requests.keys().cloned().chain(claims).collect()
}

fn validate_health(devices: &[ResourceHealth], path: &FieldPath, errors: &mut FieldErrors) {
    let mut seen = Seen::new();
    for (device, path) in path.items(devices) {
        errors.one_of(&path.child("health"), &device.health, &["Healthy", "Unhealthy", "Unknown"]);
        errors.distinct(&path.child("resourceID"), &device.resource_id, &mut seen);
        errors.non_empty(&path.child("message"), &device.message);
        errors.max_bytes(&path.child("message"), device.message.as_ref().map_or(0, String::len), MAX_MESSAGE_BYTES);
    }
}

fn validate_claims(pod: &Pod, profile: Profile, errors: &mut FieldErrors) {
    let declared: Seen<&String> = pod.spec.resource_claims.iter().map(|claim| &claim.name).collect();
    let mut seen = Seen::new();
    for (claim, path) in STATUS.child("resourceClaimStatuses").items(&pod.status.resource_claim_statuses) {
        if !declared.contains(&&claim.name) {
            errors.invalid(&path.child("name"), &claim.name, "must name an entry of spec.resourceClaims");
        }
        errors.distinct(&path.child("name"), &claim.name, &mut seen);
        let field = if profile.has(NAMES_THE_FIELD_OF_A_BAD_CLAIM_NAME) { "resourceClaimName" } else { "name" };
        errors.matching(&path.child(field), &claim.resource_claim_name, names::dns_subdomain);
    }
}

/// Checks the claim that the scheduler made for extended resources.
fn validate_extended_claim(
    claim: &PodExtendedResourceClaimStatus,
    spec: &PodSpec,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    errors.required_matching(&path.child("resourceClaimName"), &claim.resource_claim_name, names::dns_subdomain);
    let list_path = path.child("requestMappings");
    errors.has_items(&list_path, &claim.request_mappings);
    let containers: BTreeMap<_, _> =
        spec.containers.iter().chain(&spec.init_containers).map(|it| (&it.name, it)).collect();
    let mut seen = Seen::new();
    for (mapping, item_path) in list_path.items(&claim.request_mappings) {
        let (container, resource, request) = (&mapping.container_name, &mapping.resource_name, &mapping.request_name);
        match containers.get(container) {
            None => errors.invalid(&item_path.child("containerName"), container, "the pod has no such container"),
            Some(it) if !it.resources.requests.contains_key(resource) => {
                errors.invalid(&item_path.child("resourceName"), resource, "the container does not request this");
            }
            Some(_) => {}
        }
        // Kubernetes leaves the mapping out of this path.
        errors.matching(&path.child("requestName"), request, names::dns_label);
        if !seen.insert((container, resource, request)) {
            for (field, value) in [("containerName", container), ("resourceName", resource), ("requestName", request)] {
                errors.duplicate(&item_path.child(field), value);
            }
        }
    }
}
