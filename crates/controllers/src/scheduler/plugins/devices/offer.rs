//! A device that a node can reach, as selectors and constraints see it.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use kelson_cel::{DeviceSelector, DeviceValue};

use super::pool::{Pool, Usage};
use crate::objects::{
    Taint,
    devices::{Attribute, Device, Slice, TaintRule},
};

const MAX_COMPILED: usize = 256;

#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub pool: &'a Pool,
    pub slice: &'a Slice,
    pub device: &'a Device,
    pub usage: Option<&'a Usage>,
    pub is_shareable: bool,
}

/// The name of an attribute or a capacity may leave out the domain if it is the driver's.
pub fn short_name<'a>(name: &'a str, driver: &str) -> &'a str {
    name.split_once('/').filter(|(domain, _)| *domain == driver).map_or(name, |(_, short)| short)
}

impl<'a> Offer<'a> {
    /// Whether no further claim can have it, or a share of it.
    pub fn is_taken(self) -> bool {
        self.usage.is_some_and(|usage| usage.is_whole || !self.is_shareable)
    }

    /// The values of an attribute: one unless it is a list, and none if the device lacks it.
    pub fn values(self, name: &str) -> impl Iterator<Item = DeviceValue<'a>> + Clone + use<'a> {
        let attributes = &self.device.attributes;
        let attribute = attributes.get(name).or_else(|| attributes.get(short_name(name, &self.slice.spec.driver)));
        attribute.into_iter().flat_map(|it| scalar(it).into_iter().chain(items(it)))
    }

    /// Its own taints, and those of the rules that select it.
    pub fn taints(self, rules: &'a [Arc<TaintRule>]) -> impl Iterator<Item = &'a Taint> {
        let spec = &self.slice.spec;
        let rules = rules.iter().filter(move |rule| rule.selects(&spec.driver, &spec.pool.name, &self.device.name));
        self.device.taints.iter().chain(rules.map(|rule| &rule.spec.taint))
    }

    pub fn matches(self, selectors: &[Arc<DeviceSelector>]) -> Result<bool, String> {
        let Device { name, attributes, capacity, .. } = self.device;
        let value = |it: &'a Attribute| scalar(it).unwrap_or_else(|| DeviceValue::List(items(it).collect()));
        let device = kelson_cel::Device {
            driver: &self.slice.spec.driver,
            attributes: attributes.iter().map(|(name, it)| (name.as_str(), value(it))).collect(),
            capacity: capacity.iter().map(|(name, it)| (name.as_str(), DeviceValue::Quantity(&it.value.0))).collect(),
            allows_multiple_allocations: self.is_shareable,
        };
        for selector in selectors {
            if !selector.matches(&device).map_err(|error| format!("CEL runtime error on device {name}: {error}"))? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn scalar(it: &Attribute) -> Option<DeviceValue<'_>> {
    let text = it.string.as_deref().map(DeviceValue::String).or(it.version.as_deref().map(DeviceValue::Version));
    it.int.map(DeviceValue::Int).or(it.bool.map(DeviceValue::Bool)).or(text)
}

fn items(it: &Attribute) -> impl Iterator<Item = DeviceValue<'_>> + Clone {
    let plain = it.ints.iter().copied().map(DeviceValue::Int).chain(it.bools.iter().copied().map(DeviceValue::Bool));
    let strings = it.strings.iter().map(|text| DeviceValue::String(text));
    plain.chain(strings).chain(it.versions.iter().map(|text| DeviceValue::Version(text)))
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
