//! Brings a custom resource into the form in which it is compared and stored.

use kelson_meta::FieldPath;
use serde_json::{Map, Value};

use crate::normalise::{MAX_UNKNOWN_FIELDS, found, visit};
use crate::{Repr, Schema, Type, TypeError, builtin};

/// Drops unknown fields and the nulls that mean nothing, and normalises all metadata. Other wrong types are left
/// for validation to report.
pub(crate) fn prune(
    value: &mut Value,
    schema: &Schema,
    path: &FieldPath,
    unknown: &mut Vec<String>,
) -> Result<(), TypeError> {
    Pruner { unknown, keeps_nulls: false }.prune(value, Some(schema), false, path)
}

/// Like [`crate::normalise`], for the result of a server-side apply. Its nulls stay, for validation to refuse.
pub fn normalise_applied(resource: &mut Value, schema: &Schema) -> Result<Vec<String>, TypeError> {
    let mut unknown = Vec::new();
    Pruner { unknown: &mut unknown, keeps_nulls: true }.prune(resource, Some(schema), false, &FieldPath::ROOT)?;
    Ok(unknown)
}

struct Pruner<'a> {
    unknown: &'a mut Vec<String>,
    keeps_nulls: bool,
}

impl Pruner<'_> {
    /// `preserve` tells that the value is an item of a list that keeps unknown fields.
    fn prune(
        &mut self,
        value: &mut Value,
        schema: Option<&Schema>,
        preserve: bool,
        path: &FieldPath,
    ) -> Result<(), TypeError> {
        let preserve = preserve || schema.is_some_and(|schema| schema.preserve_unknown);
        match value {
            Value::Object(members) => self.prune_members(members, schema, preserve, path),
            Value::Array(items) => {
                let schema = schema.and_then(|schema| schema.items.as_deref());
                let mut items = items.iter_mut().enumerate();
                items.try_for_each(|(position, item)| self.prune(item, schema, preserve, &path.index(position)))
            }
            _ => {
                respell_numbers(value);
                Ok(())
            }
        }
    }

    fn prune_members(
        &mut self,
        members: &mut Map<String, Value>,
        schema: Option<&Schema>,
        preserve: bool,
        path: &FieldPath,
    ) -> Result<(), TypeError> {
        let is_resource = schema.is_some_and(|schema| schema.embedded);
        let mut outcome = Ok(());
        members.retain(|name, value| {
            let path = path.child(name);
            let Some(member) = schema.and_then(|schema| schema.member(name)) else {
                if preserve {
                    respell_numbers(value);
                } else if self.unknown.len() < MAX_UNKNOWN_FIELDS {
                    self.unknown.push(path.to_string());
                }
                return preserve;
            };
            if value.is_null() {
                return self.keeps_nulls || member.nullable || member.default.is_some();
            }
            if outcome.is_ok() {
                outcome = match name.as_str() {
                    "metadata" if is_resource => self.normalise_metadata(value, &path),
                    "apiVersion" | "kind" if is_resource && !value.is_string() => {
                        Err(TypeError { path: path.to_string(), expected: "a string", found: found(value) })
                    }
                    _ => self.prune(value, Some(member), false, &path),
                };
            }
            true
        });
        outcome
    }

    fn normalise_metadata(&mut self, metadata: &mut Value, path: &FieldPath) -> Result<(), TypeError> {
        visit(metadata, builtin::object_meta(), path, self.unknown)?;
        // An empty list of managed fields is a request to clear them.
        let clears = metadata.get("managedFields").is_some_and(is_empty);
        omit_empty(metadata, builtin::object_meta());
        if let Some(metadata) = metadata.as_object_mut().filter(|_| clears) {
            metadata.insert("managedFields".to_owned(), Value::Array(Vec::new()));
        }
        Ok(())
    }
}

/// Writes each whole number without a fraction, as Go does, so that `1.0` is an integer and equal to `1`.
pub fn respell_numbers(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < i64::MAX as f64) {
                *number = (whole as i64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(respell_numbers),
        Value::Object(members) => members.values_mut().for_each(respell_numbers),
        _ => {}
    }
}

/// Drops from a normalised built-in value the empty fields that Go leaves out, where no struct does so.
pub fn omit_empty(value: &mut Value, schema: &Schema) {
    let holds_schemas = matches!(schema.repr, Repr::SchemaOrArray | Repr::SchemaOrBool | Repr::SchemaOrStrings);
    let schema = if holds_schemas { builtin::json_schema_props() } else { schema };
    match value {
        Value::Object(members) if schema.r#type == Type::Object => members.retain(|name, value| {
            let Some(member) = schema.member(name) else { return true };
            let is_struct = !member.properties.is_empty();
            let wire = schema.properties.get(name).map(|property| property.wire).unwrap_or_default();
            omit_empty(value, member);
            !wire.omit_empty || wire.pointer || is_struct || !is_empty(value)
        }),
        Value::Array(items) if holds_schemas || schema.items.is_some() => {
            items.iter_mut().for_each(|item| omit_empty(item, schema.items.as_deref().unwrap_or(schema)));
        }
        _ => respell_numbers(value),
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    }
}
