//! The lists, names, selectors and driver settings that the group's kinds have in common.

use std::collections::BTreeMap;

use kelson_meta::{FieldErrors, FieldPath, Quantity, names};
use kelson_table::Change;
use kelson_types::resource::v1::{DeviceConfiguration, DeviceSelector};
use serde_json::Value;

use crate::Profile;
use crate::checks::{Checks, Seen};
pub(super) use crate::pod_spec::validate_csi_driver_name as validate_driver_name;

/// A list that is too long is not read further, and a repeat is reported on the item and not on its key.
pub(super) const REPORTS_WHOLE_ITEMS: Change = Change::since("1.35");
/// A bad key is reported on its map.
const REPORTS_KEYS_ON_MAPS: Change = Change::since("1.36");
const EMPTY_NAME_IS_INVALID: Change = Change::since("1.35");
const REFUSES_SECOND_SLASH: Change = Change::since("1.38");
const CHECKS_AMOUNTS: Change = Change::since("1.38");

/// The length of most of the group's lists.
pub(super) const MAX_ENTRIES: usize = 32;
pub(super) const MAX_CONDITIONS: usize = 8;
const MAX_BINDING_CONDITIONS: usize = 4;
const MAX_EXPRESSION_BYTES: usize = 10 * 1024;
const MAX_OPAQUE_BYTES: usize = 10 * 1024;
const MAX_POOL_NAME_BYTES: usize = 253;
const MAX_IDENTIFIER_BYTES: usize = 32;

/// Checks each item, and the list's length.
pub(super) fn validate_list<'a, T>(
    list: &'a [T],
    max: usize,
    path: &FieldPath,
    profile: Profile,
    errors: &mut FieldErrors,
    mut validate: impl FnMut(&'a T, &FieldPath, &mut FieldErrors),
) {
    if errors.max_items(path, list.len(), max) || !profile.has(REPORTS_WHOLE_ITEMS) {
        path.items(list).for_each(|(item, path)| validate(item, &path, errors));
    }
}

/// Finds the items of a list that repeat the value of a key.
pub(super) struct Keys<'a> {
    field: Option<&'static str>,
    seen: Seen<&'a str>,
}

impl<'a> Keys<'a> {
    pub fn named(field: &'static str, profile: Profile) -> Self {
        Self { field: (!profile.has(REPORTS_WHOLE_ITEMS)).then_some(field), seen: Seen::new() }
    }

    pub fn add(&mut self, key: &'a str, item: &FieldPath, errors: &mut FieldErrors) {
        errors.distinct(&self.field.map_or(*item, |field| item.child(field)), key, &mut self.seen);
    }
}

/// `choices` says of each field whether it is set.
pub(super) fn validate_one_set(choices: &[(&str, bool)], path: &FieldPath, errors: &mut FieldErrors) {
    let set: Vec<_> = choices.iter().filter(|(_, is_set)| *is_set).map(|(field, _)| field).collect();
    let why = || format!("set exactly one of {}", choices.iter().map(|it| it.0).collect::<Vec<_>>().join(", "));
    match set.len() {
        0 => errors.required(path, why()),
        1 => {}
        _ => errors.invalid(path, set, why()),
    }
}

pub(super) fn validate_pool_name(name: &str, path: &FieldPath, errors: &mut FieldErrors) {
    errors.max_bytes(path, name.len(), MAX_POOL_NAME_BYTES);
    errors.required_matching(path, name, |name| name.split('/').try_for_each(names::dns_subdomain));
}

/// The name of an attribute or capacity: an identifier, with or without a domain before it.
pub(super) fn validate_attribute_name(name: &str, path: &FieldPath, profile: Profile, errors: &mut FieldErrors) {
    if name.matches('/').nth(1).is_some() {
        if profile.has(REFUSES_SECOND_SLASH) {
            errors.invalid(path, name, "may have at most one slash");
        }
        return;
    }
    let (domain, identifier) = name.split_once('/').map_or((None, name), |(domain, rest)| (Some(domain), rest));
    if (domain == Some("") || identifier.is_empty()) && profile.has(EMPTY_NAME_IS_INVALID) {
        return errors.invalid(path, name, "neither the name nor its domain may be empty");
    }
    domain.inspect(|domain| validate_driver_name(domain, path, errors));
    errors.max_bytes(path, identifier.len(), MAX_IDENTIFIER_BYTES);
    errors.required_matching(path, identifier, names::c_identifier);
}

/// The keys of a map of attributes or capacities.
pub(super) fn validate_attribute_names<T>(
    map: &BTreeMap<String, T>,
    path: &FieldPath,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    for name in map.keys() {
        let path = if profile.has(REPORTS_KEYS_ON_MAPS) { *path } else { path.key(name) };
        validate_attribute_name(name, &path, profile, errors);
    }
}

/// Amounts of a device's capacities, as they are asked for or consumed.
pub(super) fn validate_amounts(
    amounts: &BTreeMap<String, Quantity>,
    path: &FieldPath,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    if profile.has(CHECKS_AMOUNTS) && errors.max_items(path, amounts.len(), MAX_ENTRIES) {
        validate_attribute_names(amounts, path, profile, errors);
        amounts.iter().for_each(|(name, amount)| validate_amount(amount, &path.key(name), profile, errors));
    }
}

pub(super) fn validate_amount(amount: &Quantity, path: &FieldPath, profile: Profile, errors: &mut FieldErrors) {
    if amount.is_negative() && profile.has(CHECKS_AMOUNTS) {
        errors.invalid(path, amount, "must be greater than or equal to 0");
    }
}

pub(super) fn validate_selectors(
    selectors: &[DeviceSelector],
    path: &FieldPath,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    validate_list(selectors, MAX_ENTRIES, path, profile, errors, |selector, path, errors| {
        let Some(cel) = &selector.cel else { return errors.required(&path.child("cel"), "") };
        let path = path.child("cel.expression");
        if errors.max_bytes(&path, cel.expression.len(), MAX_EXPRESSION_BYTES)
            && let Err(error) = kelson_cel::check_device_selector(&cel.expression, profile)
        {
            errors.invalid(&path, &cel.expression, error);
        }
    });
}

pub(super) fn validate_configuration(configuration: &DeviceConfiguration, path: &FieldPath, errors: &mut FieldErrors) {
    let path = path.child("opaque");
    let Some(opaque) = &configuration.opaque else { return errors.required(&path, "") };
    validate_driver_name(&opaque.driver, &path.child("driver"), errors);
    validate_opaque_data(&opaque.parameters, &path.child("parameters"), errors);
}

pub(super) fn validate_opaque_data(data: &Value, path: &FieldPath, errors: &mut FieldErrors) {
    if data.is_null() {
        errors.required(path, "");
    } else if errors.max_bytes(path, data.to_string().len(), MAX_OPAQUE_BYTES) && !data.is_object() {
        errors.invalid(path, "<value omitted>", "must be a JSON object");
    }
}

/// The conditions that let a pod bind, and those that make it give up. `path` is their parent's.
pub(super) fn validate_binding_conditions(
    ready: &[String],
    failed: &[String],
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let mut earlier = Seen::new();
    for (field, list, other) in [("bindingConditions", ready, failed), ("bindingFailureConditions", failed, ready)] {
        if list.is_empty() && !other.is_empty() {
            errors.invalid(&path.child(field), list, "bindingConditions and bindingFailureConditions go together");
        }
        let mut seen = Seen::new();
        errors.max_items(&path.child(field), list.len(), MAX_BINDING_CONDITIONS);
        for (kind, path) in path.child(field).items(list) {
            errors.matching(&path, kind, names::qualified_name);
            errors.distinct(&path, kind, &mut seen);
            if earlier.contains(&kind.as_str()) {
                errors.invalid(&path, kind, "is also one of the bindingConditions");
            }
        }
        earlier = seen;
    }
}

/// The calls to the driver that a kubelet leaves out. `path` is their parent's.
pub(super) fn validate_skipped_operations(skipped: &[String], path: &FieldPath, errors: &mut FieldErrors) {
    const PREPARE: &str = "NodePrepareResources";
    const UNPREPARE: &str = "NodeUnprepareResources";
    let (path, mut seen) = (path.child("skipNodeOperations"), Seen::new());
    for (operation, path) in path.items(skipped) {
        errors.one_of(&path, operation, &["*", PREPARE, UNPREPARE]);
        errors.distinct(&path, operation, &mut seen);
    }
    if seen.contains(&PREPARE) && !seen.contains(&UNPREPARE) && !seen.contains(&"*") {
        errors.invalid(&path, PREPARE, format_args!("can be skipped only together with {UNPREPARE}"));
    }
}
