//! Completing `spec.resources`, the budget that a pod's containers share, from what they ask for.

use kelson_table::{Change, Gate, Profile};
use kelson_types::core::v1::PodSpec;

use crate::pod_spec::{ResourceList, Side, container_totals, has_own_resources, is_huge_pages, is_pod_level};

const A_ZERO_LIMIT_IS_NO_LIMIT: Change = Change::since("1.38");

pub(super) fn fill_missing(list: &mut ResourceList, source: &ResourceList, wanted: impl Fn(&str) -> bool) {
    for (name, amount) in source {
        if !list.contains_key(name) && wanted(name) {
            list.insert(name.clone(), amount.clone());
        }
    }
}

/// The older way, as a default: only a pod with limits gets requests, and only huge pages get limits.
pub(super) fn complete_as_sent(spec: &mut PodSpec, profile: Profile) {
    if profile.is_on(Gate::PodLevelResources) && !profile.is_on(Gate::PodLevelResourcesFixDefaulting) {
        complete_requests(spec, true);
    }
}

/// Admission may give the containers resources. The newer way waits for that, and the older one runs again.
pub(super) fn complete_after_admission(spec: &mut PodSpec, profile: Profile) {
    if profile.is_on(Gate::PodLevelResourcesFixDefaulting) {
        complete_requests(spec, false);
        complete_limits(spec, profile);
    } else {
        complete_as_sent(spec, profile);
    }
}

/// A client that predates the field leaves it out of what it writes back.
pub(super) fn keep_if_left_out(spec: &mut PodSpec, old: &PodSpec, profile: Profile) {
    if spec.resources.is_none() && profile.is_on(Gate::PodLevelResourcesFixDefaulting) {
        spec.resources.clone_from(&old.resources);
    }
}

/// A pod requests what its containers do, or else its limits.
fn complete_requests(spec: &mut PodSpec, needs_limits: bool) {
    if !has_own_resources(spec) {
        return;
    }
    let (requests, limits) = (container_totals(spec, Side::Requests), container_totals(spec, Side::Limits));
    let Some(own) = spec.resources.as_deref_mut() else { return };
    fill_missing(&mut own.limits, &limits, |name| is_huge_pages(name) && !own.requests.contains_key(name));
    if !needs_limits || !own.limits.is_empty() {
        fill_missing(&mut own.requests, &requests, |name| name == "cpu" || name == "memory");
        fill_missing(&mut own.requests, &own.limits, is_pod_level);
    }
}

/// Where every container has a limit, the pod has their total, or its own request if that is more.
fn complete_limits(spec: &mut PodSpec, profile: Profile) {
    if !has_own_resources(spec) {
        return;
    }
    let mut totals = container_totals(spec, Side::Limits);
    totals.retain(|name, _| {
        let mut limits = spec.containers.iter().chain(&spec.init_containers).map(|it| it.resources.limits.get(name));
        is_pod_level(name)
            && limits.all(|it| it.is_some_and(|it| !it.is_zero() || !profile.has(A_ZERO_LIMIT_IS_NO_LIMIT)))
    });
    let Some(own) = spec.resources.as_deref_mut() else { return };
    for (name, request) in &own.requests {
        if let Some(total) = totals.get(name) {
            own.limits.entry(name.clone()).or_insert_with(|| total.max(request).clone());
        }
    }
}
