//! The devices that one driver publishes under one name, and how much of them is in use.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use kelson_meta::Quantity;

use super::offer::short_name;
use crate::objects::devices::{AllocatedDevice, Device, Slice};

#[derive(Default)]
pub struct Pool {
    /// Those of its newest generation.
    pub slices: Vec<Arc<Slice>>,
    /// By the device's name.
    usage: HashMap<String, Usage>,
    is_valid: OnceCell<bool>,
    has_binding_conditions: OnceCell<bool>,
    /// What is left of each counter, by its set and its name.
    counters: OnceCell<BTreeMap<String, BTreeMap<String, Quantity>>>,
}

#[derive(Default)]
pub struct Usage {
    /// False if the claims have only shares of the device.
    pub is_whole: bool,
    /// By the capacity's name, without the driver's domain.
    pub consumed: BTreeMap<String, Quantity>,
}

impl Pool {
    pub fn publish(&mut self, slice: &Arc<Slice>) {
        let generation = slice.spec.pool.generation;
        match self.slices.first().map(|known| known.spec.pool.generation) {
            Some(known) if known > generation => {}
            Some(known) if known == generation => self.slices.push(slice.clone()),
            _ => self.slices = vec![slice.clone()],
        }
    }

    pub fn take(&mut self, result: &AllocatedDevice) {
        let usage = self.usage.entry(result.device.clone()).or_default();
        usage.is_whole |= result.share_id.is_none();
        for (name, amount) in &result.consumed_capacity {
            *usage.consumed.entry(short_name(name, &result.driver).to_owned()).or_default() += &amount.0;
        }
        self.counters.take();
    }

    pub fn usage(&self, device: &Device) -> Option<&Usage> {
        self.usage.get(&device.name)
    }

    /// False while its driver is in the middle of publishing it.
    pub fn is_complete(&self) -> bool {
        self.slices.first().is_some_and(|first| first.spec.pool.resource_slice_count == self.slices.len() as i64)
    }

    /// Whether it names no device and no set of counters twice, and has each counter that a device consumes.
    pub fn is_valid(&self) -> bool {
        *self.is_valid.get_or_init(|| {
            let (mut devices, mut sets) = (HashSet::new(), HashSet::new());
            let mut consumed = self.devices().flat_map(|device| &device.consumes_counters);
            self.devices().all(|device| devices.insert(&device.name))
                && self.slices.iter().flat_map(|it| &it.spec.shared_counters).all(|set| sets.insert(&set.name))
                && consumed.all(|it| it.counters.keys().all(|name| self.left(&it.counter_set, name).is_some()))
        })
    }

    pub fn has_binding_conditions(&self) -> bool {
        *self.has_binding_conditions.get_or_init(|| self.devices().any(|it| !it.binding_conditions.is_empty()))
    }

    /// What the devices in use have left of a counter.
    pub fn left(&self, set: &str, counter: &str) -> Option<&Quantity> {
        let counters = self.counters.get_or_init(|| {
            let mut sets = BTreeMap::<_, BTreeMap<_, _>>::new();
            for set in self.slices.iter().flat_map(|slice| &slice.spec.shared_counters) {
                let totals = set.counters.iter().map(|(name, it)| (name.clone(), it.value.0.clone()));
                sets.insert(set.name.clone(), totals.collect());
            }
            for consumed in self.devices().filter(|it| self.usage(it).is_some()).flat_map(|it| &it.consumes_counters) {
                for (name, counter) in &consumed.counters {
                    if let Some(left) = sets.get_mut(&consumed.counter_set).and_then(|set| set.get_mut(name)) {
                        *left -= &counter.value.0;
                    }
                }
            }
            sets
        });
        counters.get(set)?.get(counter)
    }

    fn devices(&self) -> impl Iterator<Item = &Device> {
        self.slices.iter().flat_map(|slice| &slice.spec.devices)
    }
}
