//! The `default` keyword.

use kelson_meta::{FieldErrors, FieldPath};
use kelson_table::Profile;
use serde_json::Value;

use super::{EmbeddedCheck, prune, validate};
use crate::Schema;

/// A large default in each item of a long list could fill memory. Defaulting stops here, where the object is
/// already too large to be stored.
const MAX_ADDED_BYTES: usize = 2 << 20;

/// Fills in each absent field that has a default, and each null that may not be one. Tells whether it did.
pub fn fill_defaults(value: &mut Value, schema: &Schema) -> bool {
    let mut added_bytes = 0;
    fill(value, schema, &mut added_bytes);
    added_bytes > 0
}

fn fill(value: &mut Value, schema: &Schema, added_bytes: &mut usize) {
    if value.is_null() && !schema.nullable {
        *value = default(schema, added_bytes).unwrap_or_default();
    }
    match value {
        Value::Object(members) => {
            let metadata = schema.declared("metadata").filter(|_| schema.embedded).map(|schema| ("metadata", schema));
            let properties = schema.properties.iter().map(|property| (property.name.as_str(), &property.schema));
            for (name, member) in properties.filter(|(name, _)| !schema.embedded || *name != "metadata").chain(metadata)
            {
                if member.default.is_some() && !members.contains_key(name) {
                    members.extend(default(member, added_bytes).map(|default| (name.to_owned(), default)));
                }
            }
            for (name, value) in members {
                if let Some(member) = schema.declared(name) {
                    fill(value, member, added_bytes);
                }
            }
        }
        Value::Array(items) => {
            if let Some(schema) = &schema.items {
                items.iter_mut().for_each(|item| fill(item, schema, added_bytes));
            }
        }
        _ => {}
    }
}

fn default(schema: &Schema, added_bytes: &mut usize) -> Option<Value> {
    let default = schema.default.as_ref().filter(|_| *added_bytes < MAX_ADDED_BYTES)?;
    *added_bytes += least_bytes(default);
    Some(default.clone())
}

/// A lower bound of the value's size as JSON, counting the comma after it.
fn least_bytes(value: &Value) -> usize {
    2 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(least_bytes).sum(),
        Value::Object(members) => members.iter().map(|(name, value)| name.len() + least_bytes(value)).sum(),
        _ => 0,
    }
}

/// Each default must fit the schema that states it. As in Kubernetes, those of a map's values are not checked.
pub(super) fn check(
    schema: &Schema,
    path: &FieldPath,
    embedded: EmbeddedCheck,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    if let Some(default) = &schema.default {
        check_default(default, schema, &path.child("default"), embedded, profile, errors);
    }
    if let Some(items) = &schema.items {
        check(items, &path.child("items"), embedded, profile, errors);
    }
    for property in &schema.properties {
        let path = path.child("properties");
        let path = path.key(&property.name);
        match schema.declared(&property.name) {
            Some(metadata) if schema.embedded && property.name == "metadata" => {
                // Any field of the metadata is known, whether or not it is declared.
                check(&Schema { preserve_unknown: true, ..metadata.clone() }, &path, embedded, profile, errors);
            }
            Some(declared) => check(declared, &path, embedded, profile, errors),
            None => {}
        }
    }
}

fn check_default(
    default: &Value,
    schema: &Schema,
    path: &FieldPath,
    embedded: EmbeddedCheck,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    let mut unknown = Vec::new();
    if let Err(error) = prune(&mut default.clone(), schema, &FieldPath::ROOT, &mut unknown) {
        return errors.invalid(path, default, error);
    }
    if !unknown.is_empty() {
        errors.invalid(path, default, format_args!("must not have unknown fields: {}", unknown.join(", ")));
    }
    embedded(default, schema, path, errors);
    // Kubernetes spells the path of an item here as `default.[0]`.
    let list = path.child("");
    validate(default, None, schema, if default.is_array() { &list } else { path }, profile, errors);
}
