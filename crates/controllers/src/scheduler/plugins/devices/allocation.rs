//! The allocation that records the devices which were picked for a claim.

use kelson_clock::Random;
use kelson_table::{Gate, Profile};

use super::{allocator::Pick, request::Alternative};
use crate::{
    objects::{
        Node, NodeSelectorTerms,
        devices::{AllocatedConfig, AllocatedDevice, AllocatedDevices, Allocation, Amount, DeviceClass, ResourceClaim},
        whole_seconds,
    },
    scheduler::objects::Objects,
};

/// The most alternatives that a request can have.
const MAX_ALTERNATIVES: i64 = 8;

/// Its shares have empty IDs until it is [sealed](seal).
pub fn of(claim: &ResourceClaim, picks: &[&Pick], node: &Node, profile: Profile) -> Allocation {
    let is_local = |Pick { offer, .. }: &&Pick| {
        !offer.slice.spec.node_name.is_empty() || !offer.device.node_name.is_empty() || offer.device.binds_to_node
    };
    let selectors =
        picks.iter().flat_map(|it| it.offer.slice.spec.node_selector.iter().chain(&it.offer.device.node_selector));
    let results = picks.iter().map(|pick| result(pick, profile)).collect();
    Allocation {
        devices: AllocatedDevices { results, config: config(claim, picks) },
        node_selector: match picks.iter().any(is_local) {
            true => Some(NodeSelectorTerms::only(&node.metadata.name)),
            false => NodeSelectorTerms::intersection(selectors),
        },
        allocation_timestamp: None,
    }
}

/// Adds what only the allocation that is written needs.
pub fn seal(allocation: &mut Allocation, objects: &Objects, random: &Random) {
    allocation.devices.results.iter_mut().flat_map(|it| &mut it.share_id).for_each(|id| *id = random.uid());
    let is_dated = objects.profile.is_on(Gate::DRADeviceBindingConditions);
    allocation.allocation_timestamp = is_dated.then(|| whole_seconds(objects.now));
}

fn result(Pick { alternative, offer, shares, .. }: &Pick, profile: Profile) -> AllocatedDevice {
    let (spec, device, stated) = (&offer.slice.spec, offer.device, &alternative.stated);
    let consumed = shares.as_deref().unwrap_or_default().iter();
    AllocatedDevice {
        request: alternative.name.clone(),
        driver: spec.driver.clone(),
        pool: spec.pool.name.clone(),
        device: device.name.clone(),
        admin_access: stated.admin_access.then_some(true),
        tolerations: if profile.is_on(Gate::DRADeviceTaints) { stated.tolerations.clone() } else { Vec::new() },
        binding_conditions: device.binding_conditions.clone(),
        binding_failure_conditions: device.binding_failure_conditions.clone(),
        share_id: shares.as_ref().map(|_| String::new()),
        consumed_capacity: consumed.map(|it| (it.name.to_owned(), Amount(it.amount.clone()))).collect(),
        skip_node_operations: spec.skip_node_operations.clone(),
    }
}

fn config(claim: &ResourceClaim, picks: &[&Pick]) -> Vec<AllocatedConfig> {
    // A class's configuration is listed once, with all the requests that use the class.
    let mut by_class = Vec::<(&DeviceClass, Vec<String>)>::new();
    for Alternative { name, class, .. } in picks.iter().map(|pick| pick.alternative) {
        match by_class.iter_mut().find(|(known, _)| known.metadata.name == class.metadata.name) {
            Some((_, requests)) if requests.contains(name) => {}
            Some((_, requests)) => requests.push(name.clone()),
            None => by_class.push((&**class, vec![name.clone()])),
        }
    }
    let mut all = Vec::new();
    for (class, requests) in by_class {
        all.extend(class.spec.config.iter().map(|config| AllocatedConfig {
            source: "FromClass".into(),
            requests: requests.clone(),
            opaque: config.opaque.clone(),
        }));
    }
    for config in &claim.spec.devices.config {
        if config.requests.is_empty() || picks.iter().any(|pick| pick.alternative.is_among(&config.requests)) {
            let (requests, opaque) = (config.requests.clone(), config.opaque.clone());
            all.push(AllocatedConfig { source: "FromClaim".into(), requests, opaque });
        }
    }
    all
}

/// The earlier the alternatives that met the claim's requests, the higher.
pub fn preference(claim: &ResourceClaim, allocation: &Allocation) -> i64 {
    let is_met = |request: &str, way: &str| {
        allocation.devices.results.iter().any(|it| it.request.split_once('/') == Some((request, way)))
    };
    let requests = claim.spec.devices.requests.iter();
    let ranks = requests.filter_map(|it| it.first_available.iter().position(|way| is_met(&it.name, &way.name)));
    ranks.map(|rank| MAX_ALTERNATIVES - rank as i64).sum()
}
