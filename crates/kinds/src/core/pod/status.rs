//! What the kubelet and the scheduler report about a pod.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names, net};
use kelson_types::core::v1::{ContainerStatus, Pod, PodCondition, PodIP, PodStatus};

use crate::checks::{Checks, Seen};
use crate::pod_spec;

const STATUS: FieldPath<'static> = FieldPath::new("status");

pub fn is_finished(pod: &Pod) -> bool {
    matches!(pod.status.phase.as_str(), "Succeeded" | "Failed")
}

pub fn condition_is_true(pod: &Pod, kind: &str) -> bool {
    pod.status.conditions.iter().any(|condition| condition.r#type == kind && condition.status == "True")
}

/// Adds or replaces a condition. Its transition time moves only if its status does.
pub fn set_condition(status: &mut PodStatus, mut condition: PodCondition, now: Timestamp) {
    condition.last_transition_time = now.into();
    match status.conditions.iter_mut().find(|existing| existing.r#type == condition.r#type) {
        Some(existing) => {
            if existing.status == condition.status {
                condition.last_transition_time = existing.last_transition_time;
            }
            *existing = condition;
        }
        None => status.conditions.push(condition),
    }
}

fn container_statuses(status: &mut PodStatus) -> impl Iterator<Item = &mut ContainerStatus> {
    let PodStatus { container_statuses, init_container_statuses, ephemeral_container_statuses, .. } = status;
    container_statuses.iter_mut().chain(init_container_statuses).chain(ephemeral_container_statuses)
}

pub(super) fn set_defaults(status: &mut PodStatus) {
    // Old kubelets write only `podIP`, so it wins over the list.
    match status.pod_ips.first() {
        Some(first) if status.pod_ip.is_empty() || status.pod_ip == first.ip => status.pod_ip = first.ip.clone(),
        None if status.pod_ip.is_empty() => {}
        _ => status.pod_ips = vec![PodIP { ip: status.pod_ip.clone() }],
    }
    for container in container_statuses(status) {
        pod_spec::round_up(&mut container.allocated_resources);
        if let Some(resources) = &mut container.resources {
            pod_spec::round_up(&mut resources.limits);
            pod_spec::round_up(&mut resources.requests);
        }
    }
}

/// Keeps what a writer that predates a field would erase, and drops the fields of disabled features.
pub(super) fn prepare(status: &mut PodStatus, old: &PodStatus) {
    if status.qos_class.is_empty() {
        status.qos_class.clone_from(&old.qos_class);
    }
    if status.observed_generation == 0 {
        status.observed_generation = old.observed_generation;
    }
    let observed: BTreeMap<_, _> = old.conditions.iter().map(|it| (&it.r#type, it.observed_generation)).collect();
    for condition in status.conditions.iter_mut().filter(|condition| condition.observed_generation == 0) {
        condition.observed_generation = observed.get(&condition.r#type).copied().unwrap_or(0);
    }
    status.extended_resource_claim_status = None;
    container_statuses(status).for_each(|container| container.allocated_resources_status.clear());
}

pub(super) fn validate(pod: &Pod, old: &Pod, errors: &mut FieldErrors) {
    let (status, old_status) = (&pod.status, &old.status);
    errors.at_least(&STATUS.child("observedGeneration"), status.observed_generation, 0);
    for (condition, path) in STATUS.child("conditions").items(&status.conditions) {
        errors.matching(&path.child("Type"), &condition.r#type, names::qualified_name);
        errors.at_least(&path.child("observedGeneration"), condition.observed_generation, 0);
    }
    errors.empty_or_matching(&STATUS.child("nominatedNodeName"), &status.nominated_node_name, names::dns_subdomain);
    if status.qos_class != old_status.qos_class {
        errors.immutable(&STATUS.child("qosClass"), &status.qos_class);
    }

    validate_addresses(status.pod_ips.iter().map(|it| it.ip.as_str()), &STATUS.child("podIPs"), errors);
    validate_addresses(status.host_ips.iter().map(|it| it.ip.as_str()), &STATUS.child("hostIPs"), errors);
    if let Some(first) = status.host_ips.first().filter(|first| first.ip != status.host_ip) {
        errors.invalid(&STATUS.child("hostIPs").index(0).child("ip"), &first.ip, "must equal hostIP");
    }

    let policy = old.spec.restart_policy.as_str();
    let sidecars = old.spec.init_containers.iter().filter(|container| pod_spec::is_sidecar(container));
    let sidecars: Seen<&String> = sidecars.map(|container| &container.name).collect();
    let lists = [
        ("containerStatuses", &status.container_statuses, &old_status.container_statuses, policy),
        ("initContainerStatuses", &status.init_container_statuses, &old_status.init_container_statuses, policy),
        (
            "ephemeralContainerStatuses",
            &status.ephemeral_container_statuses,
            &old_status.ephemeral_container_statuses,
            "Never",
        ),
    ];
    for (field, containers, old_containers, policy) in lists {
        let done = old_containers.iter().filter(|it| is_done_for_good(it, policy) && !sidecars.contains(&&it.name));
        let done: Seen<&String> = done.map(|container| &container.name).collect();
        for (container, path) in STATUS.child(field).items(containers) {
            if container.state.terminated.is_none() && done.contains(&&container.name) {
                errors.forbidden(&path.child("state"), "the container has ended, and its policy does not restart it");
            }
            validate_user(container, pod_spec::is_windows(&pod.spec), &path.child("user.linux"), errors);
        }
    }
    validate_claim_statuses(pod, errors);
}

fn is_done_for_good(container: &ContainerStatus, restart_policy: &str) -> bool {
    let ended = container.state.terminated.as_ref();
    ended.is_some_and(|ended| restart_policy == "Never" || (restart_policy == "OnFailure" && ended.exit_code == 0))
}

fn validate_user(container: &ContainerStatus, windows: bool, path: &FieldPath, errors: &mut FieldErrors) {
    let Some(user) = container.user.as_ref().and_then(|user| user.linux.as_ref()) else { return };
    if windows {
        return errors.forbidden(path, "cannot be set for a Windows pod");
    }
    let ids = 0..=i32::MAX.into();
    errors.within(&path.child("uid"), user.uid, ids.clone());
    errors.within(&path.child("gid"), user.gid, ids.clone());
    for (group, path) in path.child("supplementalGroups").items(&user.supplemental_groups) {
        errors.within(&path, *group, ids.clone());
    }
}

fn validate_addresses<'a>(addresses: impl Iterator<Item = &'a str>, path: &FieldPath, errors: &mut FieldErrors) {
    let mut families = Seen::new();
    for (i, text) in addresses.enumerate() {
        match net::parse_legacy_ip(text) {
            Ok(address) if families.insert(address.is_ipv4()) => {}
            Ok(_) => errors.invalid(path, text, "may hold only one address of each IP family"),
            Err(why) => errors.invalid(&path.index(i), text, why),
        }
    }
}

fn validate_claim_statuses(pod: &Pod, errors: &mut FieldErrors) {
    let declared: Seen<&String> = pod.spec.resource_claims.iter().map(|claim| &claim.name).collect();
    let mut seen = Seen::new();
    for (claim, path) in STATUS.child("resourceClaimStatuses").items(&pod.status.resource_claim_statuses) {
        if !declared.contains(&&claim.name) {
            errors.invalid(&path.child("name"), &claim.name, "must name an entry of spec.resourceClaims");
        }
        if !seen.insert(&claim.name) {
            errors.duplicate(&path.child("name"), &claim.name);
        }
        errors.matching(&path.child("name"), &claim.resource_claim_name, names::dns_subdomain);
    }
}

pub(super) fn warnings(status: &PodStatus) -> Vec<String> {
    let pod = status.pod_ips.iter().map(|it| ("podIPs", &it.ip));
    let host = status.host_ips.iter().map(|it| ("hostIPs", &it.ip));
    pod.chain(host).filter_map(|(field, ip)| Some(format!("status.{field}: {}", net::ip_warning(ip)?))).collect()
}
