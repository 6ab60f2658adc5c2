//! What a pod costs.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use kelson_table::{Change, Profile};
use kelson_types::core::v1::{Pod, PodSpec};

use super::{Basis, is_device};
use crate::core::pod::is_finished;
use crate::pod_spec::{
    ResourceList, Side, add_resources, has_own_resources, is_huge_pages, pod_totals, raise_resources,
};

/// Before, a pod that stated any resource of its own was spared stating the others.
const CHECKS_EACH_POD_RESOURCE: Change = Change::since("1.38");
pub(super) const COMPUTE: &[&str] = &["cpu", "memory", "ephemeral-storage"];

pub(super) fn add_usage(pod: &Pod, basis: Basis, usage: &mut ResourceList) {
    if is_finished(pod) || is_overdue(pod, basis.now) {
        usage.remove("pods");
        return;
    }
    let spec = spec_as_held(pod);
    for (name, amount) in totals_with_overhead(&spec, Side::Requests) {
        let native = COMPUTE.contains(&name.as_str()) || is_huge_pages(&name);
        if native || is_device(&name, basis.profile) {
            usage.insert(format!("requests.{name}"), amount.clone());
        }
        if native {
            usage.insert(name, amount);
        }
    }
    let limits = totals_with_overhead(&spec, Side::Limits).into_iter();
    usage.extend(limits.filter(|it| COMPUTE.contains(&it.0.as_str())).map(|it| (format!("limits.{}", it.0), it.1)));
}

/// A pod that is stuck terminating, on a lost node say, must not keep its replacement out.
fn is_overdue(pod: &Pod, now: Timestamp) -> bool {
    let deletion = pod.metadata.deletion_timestamp.zip(pod.metadata.deletion_grace_period_seconds);
    deletion.is_some_and(|(at, grace)| now.duration_since(at.timestamp()) > SignedDuration::from_secs(grace))
}

/// Until a resize is done, a container may hold more than its spec asks for.
fn spec_as_held(pod: &Pod) -> Cow<'_, PodSpec> {
    let mut spec = Cow::Borrowed(&pod.spec);
    let statuses = pod.status.container_statuses.iter().chain(&pod.status.init_container_statuses);
    let held: BTreeMap<_, _> =
        statuses.filter_map(|it| Some((&it.name, (it.resources.as_ref()?, &it.allocated_resources)))).collect();
    if !held.is_empty() {
        let PodSpec { containers, init_containers, .. } = spec.to_mut();
        for container in containers.iter_mut().chain(init_containers) {
            if let Some((held, allocated)) = held.get(&container.name) {
                raise_resources(&mut container.resources.requests, &held.requests);
                raise_resources(&mut container.resources.requests, allocated);
                raise_resources(&mut container.resources.limits, &held.limits);
            }
        }
    }
    spec
}

fn totals_with_overhead(spec: &PodSpec, side: Side) -> ResourceList {
    let mut totals = pod_totals(spec, side);
    let mut overhead = spec.overhead.clone();
    // Without a limit there is none to raise.
    overhead.retain(|name, _| side == Side::Requests || totals.get(name).is_some_and(|limit| !limit.is_zero()));
    add_resources(&mut totals, &overhead);
    totals
}

/// The containers that leave open an amount of CPU or memory that the quota entry limits, and so cannot be charged.
pub fn containers_without<'a>(spec: &'a PodSpec, entry: &str, profile: Profile) -> Vec<&'a str> {
    let (side, name) = match entry.strip_prefix("limits.") {
        Some(name) => (Side::Limits, name),
        None => (Side::Requests, entry.strip_prefix("requests.").unwrap_or(entry)),
    };
    let has_own = spec.resources.as_ref().is_some_and(|own| match profile.has(CHECKS_EACH_POD_RESOURCE) {
        true => side.of(own).contains_key(name),
        false => has_own_resources(spec),
    });
    if has_own || !matches!(name, "cpu" | "memory") {
        return Vec::new();
    }
    let containers = spec.containers.iter().chain(&spec.init_containers);
    containers.filter(|it| !side.of(&it.resources).contains_key(name)).map(|it| it.name.as_str()).collect()
}
