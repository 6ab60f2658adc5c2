//! The apply configurations of mutating admission policies.

use kelson_meta::FieldPath;
use kelson_schema::Schema;
use serde_json::Value;

use crate::fields::{check, overlay::overlay, shape};

/// Merges as server-side apply does, but without owners. An atomic list, map or struct is refused, since it would
/// replace parts that the configuration does not mention.
pub fn apply_configuration(object: &mut Value, configuration: Value, schema: &Schema) -> Result<(), String> {
    let problems = check::problems(&configuration, schema);
    if !problems.is_empty() {
        return Err(problems.join("; "));
    }
    if let Some(path) = first_atomic(&configuration, schema, &FieldPath::ROOT) {
        return Err(format!("may not mutate atomic arrays, maps or structs: .{path}"));
    }
    overlay(object, configuration, schema);
    Ok(())
}

fn first_atomic(value: &Value, schema: &Schema, path: &FieldPath) -> Option<String> {
    if let Some(members) = shape::members(value, schema) {
        members.iter().find_map(|(name, value)| first_atomic(value, shape::member(schema, name), &path.child(name)))
    } else if let Some(items) = shape::items(value, schema) {
        items.iter().enumerate().find_map(|(at, item)| first_atomic(item, shape::item(schema), &path.index(at)))
    } else {
        (value.is_object() || value.is_array()).then(|| path.to_string())
    }
}
