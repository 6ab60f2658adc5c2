//! The pools of devices, indexed by the nodes that can reach them.

use std::{collections::HashMap, sync::Arc};

use kelson_table::{Change, Gate, Profile};

use super::{offer::Offer, pool::Pool};
use crate::{
    objects::{
        Node, NodeSelector, NodeSelectorTerms,
        devices::{Allocation, Device, Slice},
    },
    scheduler::objects::Objects,
};

const SKIPS_INCOMPLETE_POOLS: Change = Change::since("1.35");

#[derive(Default)]
pub struct Inventory {
    profile: Profile,
    pools: Vec<Pool>,
    /// The position of each pool, by its driver and its name.
    positions: HashMap<[String; 2], usize>,
    local: HashMap<String, Vec<Published>>,
    /// What several nodes can reach. One without a selector is for all.
    shared: Vec<(Published, Option<NodeSelector>)>,
}

/// Some devices of a slice that the same nodes can reach.
struct Published {
    pool: usize,
    slice: Arc<Slice>,
    devices: std::ops::Range<usize>,
}

pub struct Offers<'a> {
    /// In the order in which they are tried.
    pub devices: Vec<Offer<'a>>,
    /// False if the node reaches a pool that is partly published or not valid.
    pub are_complete: bool,
    pub has_invalid_pool: bool,
}

impl Inventory {
    pub fn of(objects: &Objects) -> Self {
        let mut this = Self { profile: objects.profile, ..Self::default() };
        for slice in objects.slices.all() {
            let name = [slice.spec.driver.clone(), slice.spec.pool.name.clone()];
            let position = *this.positions.entry(name).or_insert(this.pools.len());
            this.pools.resize_with(this.positions.len(), Pool::default);
            this.pools[position].publish(slice);
        }
        for pool in 0..this.pools.len() {
            this.pools[pool].slices.clone().iter().for_each(|slice| this.index(pool, slice));
        }
        objects.resource_claims.all().iter().flat_map(|claim| &claim.status.allocation).for_each(|it| this.take(it));
        this
    }

    fn index(&mut self, pool: usize, slice: &Arc<Slice>) {
        let mut file = |devices, node: &String, selector: &Option<NodeSelectorTerms>, is_for_all| {
            let published = Published { pool, slice: slice.clone(), devices };
            if !node.is_empty() {
                self.local.entry(node.clone()).or_default().push(published);
            } else if is_for_all || selector.is_some() {
                self.shared.push((published, selector.as_ref().map(NodeSelector::parse)));
            }
        };
        let spec = &slice.spec;
        if !spec.per_device_node_selection {
            file(0..spec.devices.len(), &spec.node_name, &spec.node_selector, spec.all_nodes);
        } else if self.profile.is_on(Gate::DRAPartitionableDevices) {
            for (at, device) in spec.devices.iter().enumerate() {
                file(at..at + 1, &device.node_name, &device.node_selector, device.all_nodes);
            }
        }
    }

    /// Access for an administrator leaves a device free for others.
    pub fn take(&mut self, allocation: &Allocation) {
        for result in allocation.devices.results.iter().filter(|result| result.admin_access != Some(true)) {
            if let Some(position) = self.positions.get(&[result.driver.clone(), result.pool.clone()]) {
                self.pools[*position].take(result);
            }
        }
    }

    pub fn offers(&self, node: &Node) -> Offers<'_> {
        let shared = self.shared.iter().filter(|(_, reach)| reach.as_ref().is_none_or(|reach| reach.matches(node)));
        let local = self.local.get(&node.metadata.name).into_iter().flatten();
        let mut reached = Vec::from_iter(local.chain(shared.map(|(published, _)| published)));
        // Devices that a pod would have to wait for come last.
        reached.sort_by_key(|Published { pool, slice, devices }| {
            let is_slow = self.pools[*pool].has_binding_conditions();
            (is_slow, &slice.spec.driver, &slice.spec.pool.name, &slice.metadata.name, devices.start)
        });
        let mut offers = Offers { devices: Vec::new(), are_complete: true, has_invalid_pool: false };
        let (skips_incomplete, may_share) =
            (self.profile.has(SKIPS_INCOMPLETE_POOLS), self.profile.is_on(Gate::DRAConsumableCapacity));
        for Published { pool, slice, devices } in reached {
            let pool = &self.pools[*pool];
            offers.are_complete &= pool.is_complete() && pool.is_valid();
            offers.has_invalid_pool |= skips_incomplete && pool.is_complete() && !pool.is_valid();
            if !pool.is_valid() || (skips_incomplete && !pool.is_complete()) {
                continue;
            }
            if !slice.spec.skip_node_operations.is_empty() && !node.declares(Gate::DRAOptionalNodeOperations) {
                continue;
            }
            let usable = slice.spec.devices[devices.clone()].iter().filter(|device| self.understands(device));
            offers.devices.extend(usable.map(|device| {
                let is_shareable = may_share && device.allow_multiple_allocations;
                Offer { pool, slice, device, usage: pool.usage(device), is_shareable }
            }));
        }
        offers
    }

    /// A device that was published while a gate was on cannot be used safely with that gate off.
    fn understands(&self, device: &Device) -> bool {
        (device.consumes_counters.is_empty() || self.profile.is_on(Gate::DRAPartitionableDevices))
            && (device.binding_conditions.is_empty() || self.profile.is_on(Gate::DRADeviceBindingConditions))
    }
}
