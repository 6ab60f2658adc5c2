//! What a pod asks for in all, and the quality of service that follows from it.

use kelson_table::{Gate, Profile};
use kelson_types::core::v1::{PodSpec, ResourceRequirements};

use super::{ResourceList, is_pod_level, is_sidecar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Requests,
    Limits,
}

impl Side {
    pub fn of(self, resources: &ResourceRequirements) -> &ResourceList {
        match self {
            Self::Requests => &resources.requests,
            Self::Limits => &resources.limits,
        }
    }
}

pub fn add_resources(total: &mut ResourceList, more: &ResourceList) {
    for (name, amount) in more {
        total.entry(name.clone()).and_modify(|sum| *sum += amount).or_insert_with(|| amount.clone());
    }
}

/// Makes each amount at least that of `floor`.
pub fn raise_resources(total: &mut ResourceList, floor: &ResourceList) {
    for (name, amount) in floor {
        if total.get(name).is_none_or(|most| most < amount) {
            total.insert(name.clone(), amount.clone());
        }
    }
}

/// The most that the containers need at any one time. Each init container runs beside the sidecars before it.
pub fn container_totals(spec: &PodSpec, side: Side) -> ResourceList {
    let (mut running, mut startup_peak) = (ResourceList::new(), ResourceList::new());
    for container in &spec.init_containers {
        let own = side.of(&container.resources);
        if is_sidecar(container) {
            add_resources(&mut running, own);
            continue;
        }
        // Sidecars only add up, so a resource that this container does not name cannot peak here.
        let beside_sidecars = own.iter().map(|(name, amount)| {
            (name.clone(), running.get(name).map_or_else(|| amount.clone(), |sidecars| amount + sidecars))
        });
        raise_resources(&mut startup_peak, &beside_sidecars.collect());
    }
    for container in &spec.containers {
        add_resources(&mut running, side.of(&container.resources));
    }
    raise_resources(&mut running, &startup_peak);
    running
}

/// The containers' totals, overruled by the pod's own resources, without the runtime's overhead.
pub fn pod_totals(spec: &PodSpec, side: Side) -> ResourceList {
    let mut totals = container_totals(spec, side);
    let own = spec.resources.iter().flat_map(|resources| side.of(resources));
    totals.extend(own.filter(|(name, _)| is_pod_level(name)).map(|(name, amount)| (name.clone(), amount.clone())));
    totals
}

/// Whether `spec.resources` holds an amount.
pub(crate) fn has_own_resources(spec: &PodSpec) -> bool {
    spec.resources.as_ref().is_some_and(|own| !own.requests.is_empty() || !own.limits.is_empty())
}

pub fn qos_class(spec: &PodSpec, profile: Profile) -> &'static str {
    let containers = spec.containers.iter().chain(&spec.init_containers).map(|container| &container.resources);
    let own_count = has_own_resources(spec) || !profile.is_on(Gate::PodLevelResourcesFixKubeletQOSClass);
    match spec.resources.as_deref().filter(|_| own_count) {
        Some(own) => classify(std::iter::once(own)),
        None => classify(containers),
    }
}

fn classify<'a>(all: impl Iterator<Item = &'a ResourceRequirements>) -> &'static str {
    let positive = |list: &'a ResourceList, name| list.get(name).filter(|amount| amount.is_positive());
    let (mut asks, mut pinned) = (false, true);
    for resources in all {
        for name in ["cpu", "memory"] {
            let (request, limit) = (positive(&resources.requests, name), positive(&resources.limits, name));
            asks |= request.is_some() || limit.is_some();
            pinned &= limit.is_some() && request == limit;
        }
    }
    match (asks, pinned) {
        (false, _) => "BestEffort",
        (true, false) => "Burstable",
        (true, true) => "Guaranteed",
    }
}
