//! One device of a slice, and the counters that devices share.

use std::collections::BTreeMap;

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Change;
use kelson_types::Json;
use kelson_types::resource::v1::{CounterSet, Device, DeviceAttribute, DeviceCounterConsumption};

use super::capacity::validate_request_policy;
use super::shared::{
    Keys, MAX_ENTRIES, validate_amount, validate_attribute_names, validate_binding_conditions, validate_list,
};
use super::taints::validate_taint;
use crate::Profile;
use crate::checks::Checks;

const EMPTY_ATTRIBUTE_IS_INVALID: Change = Change::since("1.35");
const MAX_ATTRIBUTE_BYTES: usize = 64;
/// Counts each item of a list.
const MAX_ATTRIBUTE_VALUES: usize = 48;
const MAX_TAINTS: usize = 16;
const MAX_CONSUMED_SETS: usize = 2;

/// Whether the device uses something that halves the number of devices in its slice.
pub(super) fn is_large(device: &Device) -> bool {
    let has_lists = device.attributes.values().any(|attribute| list_lengths(attribute) != [0; 4]);
    has_lists || !device.taints.is_empty() || !device.consumes_counters.is_empty()
}

pub(super) fn validate_device(device: &Device, path: &FieldPath, profile: Profile, errors: &mut FieldErrors) {
    errors.matching(&path.child("name"), &device.name, names::dns_label);
    let count = device.attributes.len() + device.capacity.len();
    if count > MAX_ENTRIES {
        errors.invalid(path, count, format_args!("may have at most {MAX_ENTRIES} attributes and capacities together"));
    }
    let values: usize = device.attributes.values().map(|it| list_lengths(it).iter().sum::<usize>().max(1)).sum();
    if values > MAX_ATTRIBUTE_VALUES && device.attributes.len() <= MAX_ATTRIBUTE_VALUES {
        errors.invalid(path, values, format_args!("may have at most {MAX_ATTRIBUTE_VALUES} values in its attributes"));
    }
    let (attributes, capacities) = (path.child("attributes"), path.child("capacity"));
    validate_attribute_names(&device.attributes, &attributes, profile, errors);
    for (name, attribute) in &device.attributes {
        validate_attribute(attribute, &attributes.key(name), profile, errors);
    }
    validate_attribute_names(&device.capacity, &capacities, profile, errors);
    for (name, capacity) in &device.capacity {
        let (Some(policy), path) = (&capacity.request_policy, capacities.key(name)) else { continue };
        if device.allow_multiple_allocations == Some(true) {
            validate_request_policy(policy, &capacity.value, &path.child("requestPolicy"), profile, errors);
        } else {
            errors.forbidden(&path.child("requestPolicy"), "needs allowMultipleAllocations to be true");
        }
    }
    validate_list(&device.taints, MAX_TAINTS, &path.child("taints"), profile, errors, validate_taint);
    validate_consumption(&device.consumes_counters, &path.child("consumesCounters"), profile, errors);
    validate_binding_conditions(&device.binding_conditions, &device.binding_failure_conditions, path, errors);
}

fn list_lengths(DeviceAttribute { ints, bools, strings, versions, .. }: &DeviceAttribute) -> [usize; 4] {
    [ints.len(), bools.len(), strings.len(), versions.len()]
}

fn validate_attribute(attribute: &DeviceAttribute, path: &FieldPath, profile: Profile, errors: &mut FieldErrors) {
    let DeviceAttribute { int, bool, string, version, strings, versions, .. } = attribute;
    let (strings_path, versions_path) = (path.child("strings"), path.child("versions"));
    for (text, path) in string.iter().map(|it| (it, path.child("string"))).chain(strings_path.items(strings)) {
        errors.max_bytes(&path, text.len(), MAX_ATTRIBUTE_BYTES);
    }
    for (text, path) in version.iter().map(|it| (it, path.child("version"))).chain(versions_path.items(versions)) {
        errors.max_bytes(&path, text.len(), MAX_ATTRIBUTE_BYTES);
        errors.check(&path, text, |text| {
            semver::Version::parse(text).map_err(|_| "must be a semantic version, such as 1.2.3")
        });
    }
    const CHOICE: &str = "must have exactly one value, such as int, bool, string or version";
    let scalars = [int.is_some(), bool.is_some(), string.is_some(), version.is_some()];
    match scalars.into_iter().chain(list_lengths(attribute).map(|length| length > 0)).filter(|is_set| *is_set).count() {
        0 if !profile.has(EMPTY_ATTRIBUTE_IS_INVALID) => errors.required(path, CHOICE),
        1 => {}
        _ => errors.invalid(path, attribute.to_value(), CHOICE),
    }
}

fn validate_consumption(
    sets: &[DeviceCounterConsumption],
    path: &FieldPath,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    let mut keys = Keys::named("counterSet", profile);
    validate_list(sets, MAX_CONSUMED_SETS, path, profile, errors, |set, path, errors| {
        errors.required_matching(&path.child("counterSet"), &set.counter_set, names::dns_label);
        keys.add(&set.counter_set, path, errors);
        let path = path.child("counters");
        validate_counter_names(&set.counters, &path, errors);
        for (name, counter) in &set.counters {
            match &counter.value {
                Some(value) => validate_amount(value, &path.key(name).child("value"), profile, errors),
                None => errors.invalid(&path.key(name), name, "needs a value"),
            }
        }
    });
}

pub(super) fn validate_counter_set(set: &CounterSet, path: &FieldPath, profile: Profile, errors: &mut FieldErrors) {
    errors.required_matching(&path.child("name"), &set.name, names::dns_label);
    let path = path.child("counters");
    validate_counter_names(&set.counters, &path, errors);
    for (name, counter) in &set.counters {
        validate_amount(&counter.value, &path.key(name).child("value"), profile, errors);
    }
}

fn validate_counter_names<T>(counters: &BTreeMap<String, T>, path: &FieldPath, errors: &mut FieldErrors) {
    if counters.is_empty() {
        errors.required(path, "needs at least one counter");
    } else if errors.max_items(path, counters.len(), MAX_ENTRIES) {
        counters.keys().for_each(|name| _ = errors.matching(path, name, names::dns_label));
    }
}
