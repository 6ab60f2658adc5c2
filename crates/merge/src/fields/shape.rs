//! How a schema divides a value into separately owned parts.

use std::sync::LazyLock;

use kelson_schema::{ListType, Schema};
use serde_json::{Map, Value};

/// Where no schema speaks, objects are granular and lists atomic.
static UNDECLARED: LazyLock<Schema> = LazyLock::new(|| Schema { preserve_unknown: true, ..Schema::default() });

pub(crate) fn member<'s>(schema: &'s Schema, name: &str) -> &'s Schema {
    schema.member(name).unwrap_or_else(|| &UNDECLARED)
}

pub(crate) fn item(schema: &Schema) -> &Schema {
    schema.items.as_deref().unwrap_or_else(|| &UNDECLARED)
}

/// The members of an object, if each can have its own owners.
pub(crate) fn members<'v>(value: &'v Value, schema: &Schema) -> Option<&'v Map<String, Value>> {
    value.as_object().filter(|_| !schema.atomic)
}

/// The items of a list, if each can have its own owners.
pub(crate) fn items<'v>(value: &'v Value, schema: &Schema) -> Option<&'v [Value]> {
    value.as_array().filter(|_| schema.list_type != ListType::Atomic).map(Vec::as_slice)
}

/// Whether the value is owned as a whole, whatever it holds.
pub(crate) fn is_leaf(value: &Value, schema: &Schema) -> bool {
    members(value, schema).is_none() && items(value, schema).is_none()
}
