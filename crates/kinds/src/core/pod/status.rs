//! What the kubelet and the scheduler report about a pod.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names, net};
use kelson_table::{Change, Gate, Profile};
use kelson_types::core::v1::{Container, ContainerStatus, Pod, PodCondition, PodIP, PodStatus, ResourceRequirements};

use super::devices;
use crate::checks::{Checks, Seen};
use crate::common::LegacyAddresses;
use crate::pod_spec::{self, ResourceList};
use crate::workload::STATUS;

const KEEPS_CLAIMS_THAT_ARE_LEFT_OUT: Change = Change::since("1.37");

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
    let round_up = |allocated: &mut ResourceList, applied: &mut Option<Box<ResourceRequirements>>| {
        pod_spec::round_up(allocated);
        if let Some(resources) = applied {
            pod_spec::round_up(&mut resources.limits);
            pod_spec::round_up(&mut resources.requests);
        }
    };
    round_up(&mut status.allocated_resources, &mut status.resources);
    container_statuses(status).for_each(|it| round_up(&mut it.allocated_resources, &mut it.resources));
}

/// Keeps what a writer that predates a field would erase.
pub(super) fn prepare(status: &mut PodStatus, old: &PodStatus, profile: Profile) {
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
    if profile.has(KEEPS_CLAIMS_THAT_ARE_LEFT_OUT) {
        if status.resource_claim_statuses.is_empty() {
            status.resource_claim_statuses.clone_from(&old.resource_claim_statuses);
        }
        if status.extended_resource_claim_status.is_none() {
            status.extended_resource_claim_status.clone_from(&old.extended_resource_claim_status);
        }
    }
}

pub(super) fn validate(pod: &Pod, old: &Pod, profile: Profile, errors: &mut FieldErrors) {
    let (status, old_status) = (&pod.status, &old.status);
    errors.at_least(&STATUS.child("observedGeneration"), status.observed_generation, 0);
    for (condition, path) in STATUS.child("conditions").items(&status.conditions) {
        errors.matching(&path.child("Type"), &condition.r#type, names::qualified_name);
        errors.at_least(&path.child("observedGeneration"), condition.observed_generation, 0);
    }
    let (path, nominated) = (STATUS.child("nominatedNodeName"), &status.nominated_node_name);
    errors.empty_or_matching(&path, nominated, names::dns_subdomain);
    let is_nominating = !nominated.is_empty() && *nominated != old_status.nominated_node_name;
    if is_nominating && !old.spec.node_name.is_empty() && profile.is_on(Gate::ClearingNominatedNodeNameAfterBinding) {
        errors.forbidden(&path, "cannot be set once the pod is bound to a node");
    }
    if status.qos_class != old_status.qos_class {
        errors.immutable(&STATUS.child("qosClass"), &status.qos_class);
    }

    let rule = LegacyAddresses::new(profile).sparing(old_status.pod_ips.iter().map(|it| &it.ip));
    validate_addresses(status.pod_ips.iter().map(|it| it.ip.as_str()), &rule, &STATUS.child("podIPs"), errors);
    let rule = LegacyAddresses::new(profile).sparing(old_status.host_ips.iter().map(|it| &it.ip));
    validate_addresses(status.host_ips.iter().map(|it| it.ip.as_str()), &rule, &STATUS.child("hostIPs"), errors);
    if let Some(first) = status.host_ips.first().filter(|first| first.ip != status.host_ip) {
        errors.invalid(&STATUS.child("hostIPs").index(0).child("ip"), &first.ip, "must equal hostIP");
    }

    validate_containers(pod, old, profile, errors);
    devices::validate(pod, profile, errors);
}

fn validate_containers(Pod { spec, status, .. }: &Pod, old: &Pod, profile: Profile, errors: &mut FieldErrors) {
    let policy = spec.restart_policy.as_str();
    let lists: [(_, _, _, &[Container], _); 3] = [
        ("containerStatuses", &status.container_statuses, &old.status.container_statuses, &spec.containers, policy),
        (
            "initContainerStatuses",
            &status.init_container_statuses,
            &old.status.init_container_statuses,
            &spec.init_containers,
            policy,
        ),
        (
            "ephemeralContainerStatuses",
            &status.ephemeral_container_statuses,
            &old.status.ephemeral_container_statuses,
            &[],
            "Never",
        ),
    ];
    for (field, statuses, old_statuses, containers, policy) in lists {
        let starts_over = !containers.is_empty() && pod_spec::can_restart_all(spec);
        let containers: BTreeMap<_, _> = containers.iter().map(|it| (&it.name, it)).collect();
        let is_done_for_good = |old: &&ContainerStatus| {
            let Some(ended) = old.state.terminated.as_ref().filter(|_| !starts_over) else { return false };
            let container = containers.get(&old.name).copied();
            (container.is_none() && profile.is_on(Gate::ContainerRestartRules))
                || !pod_spec::restarts_after(ended.exit_code, container, policy)
        };
        let done: Seen<&String> = old_statuses.iter().filter(is_done_for_good).map(|it| &it.name).collect();
        for (container, path) in STATUS.child(field).items(statuses) {
            if container.state.terminated.is_none() && done.contains(&&container.name) {
                errors.forbidden(&path.child("state"), "the container has ended, and its policy does not restart it");
            }
            validate_user(container, pod_spec::is_windows(spec), &path.child("user.linux"), errors);
        }
    }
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

fn validate_addresses<'a>(
    addresses: impl Iterator<Item = &'a str>,
    rule: &LegacyAddresses,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let mut families = Seen::new();
    for (i, text) in addresses.enumerate() {
        match rule.ip(text) {
            Ok(address) if families.insert(address.is_ipv4()) => {}
            Ok(_) => errors.invalid(path, text, "may hold only one address of each IP family"),
            Err(why) => errors.invalid(&path.index(i), text, why),
        }
    }
}

pub(super) fn warnings(status: &PodStatus) -> Vec<String> {
    let pod = status.pod_ips.iter().map(|it| ("podIPs", &it.ip));
    let host = status.host_ips.iter().map(|it| ("hostIPs", &it.ip));
    pod.chain(host).filter_map(|(field, ip)| Some(format!("status.{field}: {}", net::ip_warning(ip)?))).collect()
}
