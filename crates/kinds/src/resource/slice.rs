//! ResourceSlice.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Change;
use kelson_types::Json;
use kelson_types::resource::v1::{Device, DeviceAttribute, ResourceSlice, ResourceSliceSpec};
use serde_json::Value;

use super::shared::{MAX_ENTRIES, validate_attribute_name, validate_driver_name, validate_list, validate_pool_name};
use crate::checks::{Checks, Seen, text_of};
use crate::common::table::{age, row};
use crate::pod_spec::validate_node_selector;
use crate::{Column, Context, Generation, Profile, Rules, Strategy};

const SPEC: FieldPath = FieldPath::new("spec");
const OMITS_NO_DEVICES: Change = Change::since("1.35");
const MAX_DEVICES: usize = 128;
const MAX_ATTRIBUTE_BYTES: usize = 64;

impl Strategy for ResourceSlice {
    const RULES: Rules = Rules {
        generation: Generation::Content,
        selectable_fields: &[("spec.nodeName", "spec.nodeName", ""), ("spec.driver", "spec.driver", "")],
        ..super::RULES
    };
    const COLUMNS: &'static [Column] =
        &[Column::NAME, Column::string("Node"), Column::string("Driver"), Column::string("Pool"), Column::AGE];

    fn set_defaults(&mut self, profile: Profile) {
        let devices = self.spec.devices.take().unwrap_or_default();
        self.spec.devices = (!devices.is_empty() || !profile.has(OMITS_NO_DEVICES)).then_some(devices);
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        validate_driver_name(&spec.driver, &SPEC.child("driver"), errors);
        validate_pool_name(&spec.pool.name, &SPEC.child("pool.name"), errors);
        errors.at_least(&SPEC.child("pool.resourceSliceCount"), spec.pool.resource_slice_count, 1);
        errors.at_least(&SPEC.child("pool.generation"), spec.pool.generation, 0);
        validate_nodes(spec, errors);
        let mut seen = Seen::new();
        validate_list(
            spec.devices.as_deref().unwrap_or_default(),
            MAX_DEVICES,
            &SPEC.child("devices"),
            errors,
            |device, path, errors| {
                errors.distinct(&path.child("name"), &device.name, &mut seen);
                validate_device(device, path, errors);
            },
        );
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        errors.unchanged(&SPEC.child("pool.name"), &self.spec.pool.name, &old.spec.pool.name);
        errors.unchanged(&SPEC.child("driver"), &self.spec.driver, &old.spec.driver);
        errors.unchanged(&SPEC.child("nodeName"), &self.spec.node_name, &old.spec.node_name);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let spec = &self.spec;
        row![self.metadata.name, text_of(&spec.node_name), spec.driver, spec.pool.name, age(&self.metadata, now)]
    }
}

fn validate_nodes(spec: &ResourceSliceSpec, errors: &mut FieldErrors) {
    errors.matching(&SPEC.child("nodeName"), &spec.node_name, names::dns_subdomain);
    if let Some(selector) = &spec.node_selector {
        validate_node_selector(selector, &SPEC.child("nodeSelector"), errors);
        if selector.node_selector_terms.len() != 1 {
            let terms = selector.node_selector_terms.to_value();
            errors.invalid(&SPEC.child("nodeSelector.nodeSelectorTerms"), terms, "must have exactly one term");
        }
    }
    if spec.all_nodes == Some(false) {
        errors.invalid(&SPEC.child("allNodes"), false, "must be true, or left out");
    }
    const CHOICE: &str = "set exactly one of nodeName, nodeSelector and allNodes";
    let chosen = [!text_of(&spec.node_name).is_empty(), spec.node_selector.is_some(), spec.all_nodes == Some(true)];
    match chosen.into_iter().filter(|is_set| *is_set).count() {
        0 => errors.required(&SPEC, CHOICE),
        1 => {}
        _ => errors.invalid(&SPEC, (), CHOICE),
    }
}

fn validate_device(device: &Device, path: &FieldPath, errors: &mut FieldErrors) {
    errors.matching(&path.child("name"), &device.name, names::dns_label);
    let count = device.attributes.len() + device.capacity.len();
    if count > MAX_ENTRIES {
        errors.invalid(path, count, format_args!("may have at most {MAX_ENTRIES} attributes and capacities together"));
    }
    for (name, attribute) in &device.attributes {
        validate_attribute_name(name, &path.child("attributes").key(name), errors);
        validate_attribute(attribute, &path.child("attributes").key(name), errors);
    }
    for name in device.capacity.keys() {
        validate_attribute_name(name, &path.child("capacity").key(name), errors);
    }
}

fn validate_attribute(attribute: &DeviceAttribute, path: &FieldPath, errors: &mut FieldErrors) {
    let DeviceAttribute { int, bool, string, version, .. } = attribute;
    errors.max_bytes(&path.child("string"), text_of(string).len(), MAX_ATTRIBUTE_BYTES);
    errors.max_bytes(&path.child("version"), text_of(version).len(), MAX_ATTRIBUTE_BYTES);
    errors.matching(&path.child("version"), version, |text| {
        semver::Version::parse(text).map(drop).map_err(|_| "must be a semantic version, such as 1.2.3")
    });
    const CHOICE: &str = "set exactly one of int, bool, string and version";
    match [int.is_some(), bool.is_some(), string.is_some(), version.is_some()]
        .into_iter()
        .filter(|is_set| *is_set)
        .count()
    {
        0 => errors.required(path, CHOICE),
        1 => {}
        _ => errors.invalid(path, attribute.to_value(), CHOICE),
    }
}
