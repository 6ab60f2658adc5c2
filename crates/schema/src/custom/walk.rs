//! Visits a value together with its schema.

use kelson_meta::FieldPath;
use serde_json::Value;

use crate::Schema;

/// Calls `visit` for the value and each part of it that the schema describes, outside metadata.
pub fn for_each_value(
    value: &Value,
    schema: &Schema,
    path: &FieldPath,
    visit: &mut dyn FnMut(&Value, &Schema, &FieldPath),
) {
    visit(value, schema, path);
    match (value, &schema.items) {
        (Value::Object(members), _) => {
            for (name, value) in members.iter().filter(|(name, _)| !schema.embedded || *name != "metadata") {
                match (schema.properties.get(name), &schema.additional_properties) {
                    (Some(property), _) => for_each_value(value, &property.schema, &path.child(name), visit),
                    (None, Some(values)) => for_each_value(value, values, &path.key(name), visit),
                    (None, None) => {}
                }
            }
        }
        (Value::Array(items), Some(schema)) => {
            path.items(items).for_each(|(item, path)| for_each_value(item, schema, &path, visit));
        }
        _ => {}
    }
}
