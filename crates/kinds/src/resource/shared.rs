//! The names, selectors and driver settings that the group's kinds have in common.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::resource::v1::{DeviceConfiguration, DeviceSelector};
use serde_json::Value;

use crate::checks::Checks;
pub(super) use crate::pod_spec::validate_csi_driver_name as validate_driver_name;

/// The length of most of the group's lists.
pub(super) const MAX_ENTRIES: usize = 32;
pub(super) const MAX_CONDITIONS: usize = 8;
const MAX_EXPRESSION_BYTES: usize = 10 * 1024;
const MAX_OPAQUE_BYTES: usize = 10 * 1024;
const MAX_POOL_NAME_BYTES: usize = 253;
const MAX_IDENTIFIER_BYTES: usize = 32;

/// Checks each item, and the list's length.
pub(super) fn validate_list<'a, T>(
    list: &'a [T],
    max: usize,
    path: &FieldPath,
    errors: &mut FieldErrors,
    mut validate: impl FnMut(&'a T, &FieldPath, &mut FieldErrors),
) {
    errors.max_items(path, list.len(), max);
    list.iter().enumerate().for_each(|(index, item)| validate(item, &path.index(index), errors));
}

pub(super) fn validate_pool_name(name: &str, path: &FieldPath, errors: &mut FieldErrors) {
    errors.max_bytes(path, name.len(), MAX_POOL_NAME_BYTES);
    errors.required_matching(path, name, |name| name.split('/').try_for_each(names::dns_subdomain));
}

/// The name of an attribute or capacity: an identifier, with or without a domain before it.
pub(super) fn validate_attribute_name(name: &str, path: &FieldPath, errors: &mut FieldErrors) {
    let identifier = match name.split_once('/') {
        // Kubernetes lets a name with several slashes pass.
        Some((_, rest)) if rest.contains('/') => return,
        Some((domain, identifier)) => {
            validate_driver_name(domain, path, errors);
            identifier
        }
        None => name,
    };
    errors.max_bytes(path, identifier.len(), MAX_IDENTIFIER_BYTES);
    errors.required_matching(path, identifier, names::c_identifier);
}

pub(super) fn validate_selectors(selectors: &[DeviceSelector], path: &FieldPath, errors: &mut FieldErrors) {
    validate_list(selectors, MAX_ENTRIES, path, errors, |selector, path, errors| {
        let Some(cel) = &selector.cel else { return errors.required(&path.child("cel"), "") };
        let path = path.child("cel.expression");
        if errors.non_empty(&path, &cel.expression)
            && errors.max_bytes(&path, cel.expression.len(), MAX_EXPRESSION_BYTES)
            && let Err(error) = kelson_cel::check_device_selector(&cel.expression)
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
