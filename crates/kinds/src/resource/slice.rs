//! ResourceSlice.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Change;
use kelson_types::Json;
use kelson_types::core::v1::NodeSelector;
use kelson_types::resource::v1::{ResourceSlice, ResourceSliceSpec};
use serde_json::Value;

use super::device::{is_large, validate_counter_set, validate_device};
use super::shared::{
    Keys, validate_driver_name, validate_list, validate_one_set, validate_pool_name, validate_skipped_operations,
};
use crate::checks::{Checks, text_of};
use crate::common::table::{age, row};
use crate::pod_spec::validate_node_selector;
use crate::{Column, Context, Generation, Profile, Rules, Strategy};

const SPEC: FieldPath = FieldPath::new("spec");
const WARNS_OF_CAPITALS: Change = Change::since("1.35");
const OMITS_NO_DEVICES: Change = Change::since("1.35");
/// Before, a counter that a device consumes had a plain value.
const CONSUMES_OPTIONAL_VALUES: Change = Change::since("1.38");
const GIVES_A_DEVICE_ONE_TERM: Change = Change::since("1.38");
const MAX_DEVICES: usize = 128;
const MAX_COUNTER_SETS: usize = 8;

impl Strategy for ResourceSlice {
    const RULES: Rules = Rules {
        generation: Generation::Content,
        selectable_fields: &[("spec.nodeName", "spec.nodeName", ""), ("spec.driver", "spec.driver", "")],
        ..super::RULES
    };
    const COLUMNS: &'static [Column] =
        &[Column::NAME, Column::string("Node"), Column::string("Driver"), Column::string("Pool"), Column::AGE];

    fn set_defaults(&mut self, profile: Profile) {
        let mut devices = self.spec.devices.take().unwrap_or_default();
        if !profile.has(CONSUMES_OPTIONAL_VALUES) {
            let sets = devices.iter_mut().flat_map(|device| &mut device.consumes_counters);
            sets.flat_map(|set| set.counters.values_mut())
                .for_each(|counter| _ = counter.value.get_or_insert_default());
        }
        self.spec.devices = (!devices.is_empty() || !profile.has(OMITS_NO_DEVICES)).then_some(devices);
    }

    fn prepare_create(&mut self, context: &Context) {
        for taint in self.spec.devices.iter_mut().flatten().flat_map(|device| &mut device.taints) {
            taint.time_added.get_or_insert(context.now.into());
        }
    }

    fn prepare_update(&mut self, _: &Self, context: &Context) {
        self.prepare_create(context);
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        validate_driver_name(&spec.driver, &SPEC.child("driver"), errors);
        validate_pool_name(&spec.pool.name, &SPEC.child("pool.name"), errors);
        errors.at_least(&SPEC.child("pool.resourceSliceCount"), spec.pool.resource_slice_count, 1);
        errors.at_least(&SPEC.child("pool.generation"), spec.pool.generation, 0);
        validate_nodes(spec, errors);
        validate_contents(spec, context.profile, errors);
        validate_skipped_operations(&spec.skip_node_operations, &SPEC, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        errors.unchanged(&SPEC.child("pool.name"), &self.spec.pool.name, &old.spec.pool.name);
        errors.unchanged(&SPEC.child("driver"), &self.spec.driver, &old.spec.driver);
        errors.unchanged(&SPEC.child("nodeName"), &self.spec.node_name, &old.spec.node_name);
    }

    fn warnings(&self, _: Option<&Self>, profile: Profile) -> Vec<String> {
        let is_odd = profile.has(WARNS_OF_CAPITALS) && self.spec.driver.contains(char::is_uppercase);
        is_odd.then(|| "spec.driver: the name of a driver should be in lower case".to_owned()).into_iter().collect()
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let spec = &self.spec;
        row![self.metadata.name, text_of(&spec.node_name), spec.driver, spec.pool.name, age(&self.metadata, now)]
    }
}

fn validate_contents(spec: &ResourceSliceSpec, profile: Profile, errors: &mut FieldErrors) {
    let devices = spec.devices.as_deref().unwrap_or_default();
    if !devices.is_empty() && !spec.shared_counters.is_empty() {
        errors.invalid(&SPEC, "", "a slice has devices or sharedCounters, not both");
    }
    let max = if devices.iter().any(is_large) { MAX_DEVICES / 2 } else { MAX_DEVICES };
    let mut keys = Keys::named("name", profile);
    validate_list(devices, max, &SPEC.child("devices"), profile, errors, |device, path, errors| {
        keys.add(&device.name, path, errors);
        validate_device(device, path, profile, errors);
        let nodes = Nodes { name: &device.node_name, selector: device.node_selector.as_deref(), all: device.all_nodes };
        if spec.per_device_node_selection == Some(true) {
            validate_one_set(&nodes.validate(path, errors), path, errors);
            validate_one_term(nodes.selector.filter(|_| profile.has(GIVES_A_DEVICE_ONE_TERM)), path, errors);
        } else if nodes.name.is_some() || nodes.selector.is_some() || nodes.all.is_some() {
            errors.invalid(path, &device.name, "a device names its nodes only if perDeviceNodeSelection is true");
        }
    });
    let (mut keys, path) = (Keys::named("name", profile), SPEC.child("sharedCounters"));
    validate_list(&spec.shared_counters, MAX_COUNTER_SETS, &path, profile, errors, |set, path, errors| {
        keys.add(&set.name, path, errors);
        validate_counter_set(set, path, profile, errors);
    });
}

fn validate_nodes(spec: &ResourceSliceSpec, errors: &mut FieldErrors) {
    let nodes = Nodes { name: &spec.node_name, selector: spec.node_selector.as_deref(), all: spec.all_nodes };
    let [name, selector, all] = nodes.validate(&SPEC, errors);
    validate_one_term(nodes.selector, &SPEC, errors);
    let per_device = validate_flag("perDeviceNodeSelection", spec.per_device_node_selection, &SPEC, errors);
    validate_one_set(&[name, selector, all, per_device], &SPEC, errors);
}

/// Where the devices of a slice, or one of them, can be reached from.
struct Nodes<'a> {
    name: &'a Option<String>,
    selector: Option<&'a NodeSelector>,
    all: Option<bool>,
}

impl Nodes<'_> {
    /// Tells which of the fields are set.
    fn validate(&self, path: &FieldPath, errors: &mut FieldErrors) -> [(&'static str, bool); 3] {
        errors.matching(&path.child("nodeName"), self.name, names::dns_subdomain);
        if let Some(selector) = self.selector {
            validate_node_selector(selector, &path.child("nodeSelector"), errors);
        }
        let all = validate_flag("allNodes", self.all, path, errors);
        [("nodeName", !text_of(self.name).is_empty()), ("nodeSelector", self.selector.is_some()), all]
    }
}

fn validate_one_term(selector: Option<&NodeSelector>, parent: &FieldPath, errors: &mut FieldErrors) {
    if let Some(terms) = selector.map(|selector| &selector.node_selector_terms).filter(|terms| terms.len() != 1) {
        errors.invalid(&parent.child("nodeSelector.nodeSelectorTerms"), terms.to_value(), "must have exactly one term");
    }
}

fn validate_flag(
    field: &'static str,
    flag: Option<bool>,
    parent: &FieldPath,
    errors: &mut FieldErrors,
) -> (&'static str, bool) {
    if flag == Some(false) {
        errors.invalid(&parent.child(field), false, "must be true, or left out");
    }
    (field, flag == Some(true))
}
