//! The devices that drivers publish, and which of them are in use.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use kelson_cel::{DeviceSelector, DeviceValue};

use crate::{
    objects::{
        Node, NodeSelector,
        devices::{Allocation, Attribute, Device, Slice},
    },
    scheduler::objects::Objects,
};

const MAX_COMPILED: usize = 256;

#[derive(Default)]
pub struct Inventory {
    local: HashMap<String, Vec<Arc<Slice>>>,
    /// The slices that several nodes can reach. One without a selector is for all.
    shared: Vec<(Arc<Slice>, Option<NodeSelector>)>,
    /// By driver, pool and name.
    in_use: HashSet<[String; 3]>,
}

/// A device that a node can reach.
#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub slice: &'a Slice,
    pub device: &'a Device,
    pub is_in_use: bool,
}

pub struct Offers<'a> {
    pub devices: Vec<Offer<'a>>,
    /// False while a driver is in the middle of publishing a pool, or has named a device twice.
    pub are_complete: bool,
}

impl Inventory {
    pub fn of(objects: &Objects) -> Self {
        let mut this = Self::default();
        let mut newest = HashMap::new();
        for spec in objects.slices.all().iter().map(|slice| &slice.spec) {
            let generation = newest.entry((&spec.driver, &spec.pool.name)).or_insert(spec.pool.generation);
            *generation = spec.pool.generation.max(*generation);
        }
        for slice in objects.slices.all() {
            let spec = &slice.spec;
            if newest.get(&(&spec.driver, &spec.pool.name)) != Some(&spec.pool.generation) {
                continue;
            }
            if !spec.node_name.is_empty() {
                this.local.entry(spec.node_name.clone()).or_default().push(slice.clone());
            } else if spec.all_nodes || spec.node_selector.is_some() {
                this.shared.push((slice.clone(), spec.node_selector.as_ref().map(NodeSelector::parse)));
            }
        }
        objects.resource_claims.all().iter().flat_map(|claim| &claim.status.allocation).for_each(|it| this.take(it));
        this
    }

    /// Access for an administrator leaves a device free for others.
    pub fn take(&mut self, allocation: &Allocation) {
        let taken = allocation.devices.results.iter().filter(|result| result.admin_access != Some(true));
        self.in_use.extend(taken.map(|it| [it.driver.clone(), it.pool.clone(), it.device.clone()]));
    }

    pub fn offers(&self, node: &Node) -> Offers<'_> {
        let shared = self.shared.iter().filter(|(_, reach)| reach.as_ref().is_none_or(|reach| reach.matches(node)));
        let mut pools = BTreeMap::<_, Vec<&Slice>>::new();
        for slice in self.local.get(&node.metadata.name).into_iter().flatten().chain(shared.map(|(slice, _)| slice)) {
            pools.entry((&slice.spec.driver, &slice.spec.pool.name)).or_default().push(slice);
        }
        let mut offers = Offers { devices: Vec::new(), are_complete: true };
        for ((driver, pool), slices) in pools {
            let devices = || slices.iter().flat_map(|&slice| slice.spec.devices.iter().map(move |it| (slice, it)));
            let mut names = HashSet::new();
            let is_valid = devices().all(|(_, device)| names.insert(&device.name));
            offers.are_complete &= is_valid && slices[0].spec.pool.resource_slice_count == slices.len() as i64;
            offers.devices.extend(devices().filter(|_| is_valid).map(|(slice, device)| {
                let is_in_use = self.in_use.contains(&[driver.clone(), pool.clone(), device.name.clone()]);
                Offer { slice, device, is_in_use }
            }));
        }
        offers
    }
}

impl<'a> Offer<'a> {
    /// A device may leave out the domain if it is its driver's.
    pub fn attribute(self, name: &str) -> Option<&'a Attribute> {
        let short = name.split_once('/').filter(|(domain, _)| *domain == self.slice.spec.driver);
        self.device.attributes.get(name).or_else(|| self.device.attributes.get(short?.1))
    }

    pub fn matches(self, selectors: &[Arc<DeviceSelector>]) -> Result<bool, String> {
        let value = |it: &'a Attribute| {
            let text =
                it.string.as_deref().map(DeviceValue::String).or(it.version.as_deref().map(DeviceValue::Version));
            it.int.map(DeviceValue::Int).or(it.bool.map(DeviceValue::Bool)).or(text)
        };
        let Device { name, attributes, capacity } = self.device;
        let device = kelson_cel::Device {
            driver: &self.slice.spec.driver,
            attributes: attributes.iter().filter_map(|(name, it)| Some((name.as_str(), value(it)?))).collect(),
            capacity: capacity.iter().map(|(name, it)| (name.as_str(), DeviceValue::Quantity(&it.value))).collect(),
        };
        for selector in selectors {
            if !selector.matches(&device).map_err(|error| format!("CEL runtime error on device {name}: {error}"))? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Compiled selectors by their source. Compiling costs far more than running.
#[derive(Default)]
pub struct Selectors(RefCell<HashMap<String, Result<Arc<DeviceSelector>, String>>>);

impl Selectors {
    pub fn get(&self, source: &str) -> Result<Arc<DeviceSelector>, String> {
        let mut known = self.0.borrow_mut();
        if known.len() >= MAX_COMPILED {
            known.clear();
        }
        let compile = || DeviceSelector::compile(source).map(Arc::new).map_err(|error| error.to_string());
        known.entry(source.to_owned()).or_insert_with(compile).clone()
    }
}
