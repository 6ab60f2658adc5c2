//! Brings an object into the form in which it is compared and stored.

use std::fmt;

use base64::alphabet::STANDARD;
use base64::engine::{Engine, GeneralPurpose, GeneralPurposeConfig};
use kelson_meta::rfc3339::{self, Precision};
use kelson_meta::{FieldPath, Quantity};
use serde_json::{Map, Value};

use crate::{Repr, Schema, Type, builtin, custom};

/// Further unknown fields are dropped without being named.
pub(crate) const MAX_UNKNOWN_FIELDS: usize = 100;

const BASE64: GeneralPurpose =
    GeneralPurpose::new(&STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

/// A value that its field cannot hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeError {
    /// Empty for the object itself.
    pub path: String,
    pub expected: &'static str,
    /// The JSON type that was found. The value is left out, since it may be a secret.
    pub found: &'static str,
}

impl fmt::Display for TypeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = if self.path.is_empty() { "the object" } else { &self.path };
        write!(f, "cannot unmarshal this {} into {path}: it must be {}", self.found, self.expected)
    }
}

impl std::error::Error for TypeError {}

/// Checks types, writes quantities, times and base64 canonically, and drops unknown fields, whose paths it returns.
///
/// A null field is dropped, and a null element of a list or map becomes its zero value, as in Go. Of a custom
/// resource only the metadata is treated so; the rest is just pruned.
pub fn normalise(value: &mut Value, schema: &Schema) -> Result<Vec<String>, TypeError> {
    let mut unknown = Vec::new();
    let visit = if schema.embedded && value.is_object() { custom::prune } else { visit };
    visit(value, schema, &FieldPath::ROOT, &mut unknown)?;
    Ok(unknown)
}

pub(crate) fn visit(
    value: &mut Value,
    schema: &Schema,
    path: &FieldPath,
    unknown: &mut Vec<String>,
) -> Result<(), TypeError> {
    let fits = match (schema.r#type, schema.repr, &mut *value) {
        (Type::Object, _, Value::Object(members)) => return visit_members(members, schema, path, unknown),
        (Type::Array, _, Value::Array(elements)) => {
            let Some(items) = &schema.items else { return Ok(()) };
            return visit_elements(elements, items, path, unknown);
        }
        (_, Repr::SchemaOrArray | Repr::SchemaOrBool | Repr::SchemaOrStrings, Value::Object(members)) => {
            return visit_members(members, builtin::json_schema_props(), path, unknown);
        }
        (_, Repr::SchemaOrArray, Value::Array(elements)) => {
            return visit_elements(elements, builtin::json_schema_props(), path, unknown);
        }
        (_, Repr::SchemaOrStrings, Value::Array(elements)) => {
            return visit_elements(elements, &Schema::of(Type::String), path, unknown);
        }
        (_, Repr::SchemaOrBool, Value::Bool(_)) | (Type::Any, Repr::Plain | Repr::RawJson, _) => true,
        (Type::Boolean, _, Value::Bool(_)) | (Type::Number, _, Value::Number(_)) => true,
        (Type::IntOrString, _, Value::String(_)) | (Type::String, Repr::Plain, Value::String(_)) => true,
        (Type::Integer | Type::IntOrString, repr, Value::Number(number)) => {
            number.as_i64().is_some_and(|number| repr != Repr::Int32 || i32::try_from(number).is_ok())
        }
        (Type::String, Repr::Time, Value::String(text)) if is_canonical_time(text) => true,
        (Type::String, repr, _) => canonical(value, repr).map(|canonical| *value = canonical).is_some(),
        _ => false,
    };
    if fits {
        Ok(())
    } else {
        Err(TypeError { path: path.to_string(), expected: expected(schema), found: found(value) })
    }
}

fn visit_members(
    members: &mut Map<String, Value>,
    schema: &Schema,
    path: &FieldPath,
    unknown: &mut Vec<String>,
) -> Result<(), TypeError> {
    if let Some(values) = &schema.additional_properties {
        return members.iter_mut().try_for_each(|(key, value)| visit_element(value, values, &path.child(key), unknown));
    }
    let mut outcome = Ok(());
    members.retain(|name, value| {
        let Some(property) = schema.properties.get(name) else {
            if !schema.preserve_unknown && unknown.len() < MAX_UNKNOWN_FIELDS {
                unknown.push(path.child(name).to_string());
            }
            return schema.preserve_unknown;
        };
        if outcome.is_ok() && !value.is_null() {
            outcome = visit(value, &property.schema, &path.child(name), unknown);
        }
        !value.is_null()
    });
    outcome
}

fn visit_elements(
    elements: &mut [Value],
    items: &Schema,
    path: &FieldPath,
    unknown: &mut Vec<String>,
) -> Result<(), TypeError> {
    elements.iter_mut().enumerate().try_for_each(|(i, element)| visit_element(element, items, &path.index(i), unknown))
}

fn visit_element(
    element: &mut Value,
    schema: &Schema,
    path: &FieldPath,
    unknown: &mut Vec<String>,
) -> Result<(), TypeError> {
    if !element.is_null() {
        return visit(element, schema, path, unknown);
    }
    *element = match (schema.r#type, schema.repr) {
        (_, Repr::Quantity) => "0".into(),
        (Type::String, Repr::Plain | Repr::Bytes) => "".into(),
        (Type::Integer | Type::Number | Type::IntOrString, _) => 0.into(),
        (Type::Boolean, _) => false.into(),
        (Type::Object, _) => Map::new().into(),
        _ => Value::Null,
    };
    Ok(())
}

fn is_canonical_time(text: &str) -> bool {
    text.len() == "2006-01-02T15:04:05Z".len()
        && rfc3339::parse(text, Precision::Seconds).is_some_and(|time| time != rfc3339::ZERO)
}

fn canonical(value: &Value, repr: Repr) -> Option<Value> {
    let time = |text, precision| match rfc3339::parse(text, precision)? {
        rfc3339::ZERO => Some(Value::Null),
        time => rfc3339::format(time, precision).map(Value::String),
    };
    let quantity = |text: &str| Some(Quantity::parse(text.trim()).ok()?.to_string().into());
    match (repr, value) {
        (Repr::Time, Value::String(text)) => time(text, Precision::Seconds),
        (Repr::MicroTime, Value::String(text)) => time(text, Precision::Micros),
        (Repr::Quantity, Value::String(text)) => quantity(text),
        (Repr::Quantity, Value::Number(number)) => quantity(&number.to_string()),
        (Repr::Bytes, Value::String(text)) => {
            Some(BASE64.encode(BASE64.decode(text.replace(['\r', '\n'], "")).ok()?).into())
        }
        _ => None,
    }
}

fn expected(schema: &Schema) -> &'static str {
    match (schema.r#type, schema.repr) {
        (_, Repr::Bytes) => "valid base64 data",
        (_, Repr::Time) => "a time such as 2006-01-02T15:04:05Z",
        (_, Repr::MicroTime) => "a time with six decimals, such as 2006-01-02T15:04:05.000000Z",
        (_, Repr::Quantity) => "a quantity such as 250m or 1Gi",
        (_, Repr::SchemaOrArray) => "a schema or an array of schemas",
        (_, Repr::SchemaOrBool) => "a schema or a boolean",
        (_, Repr::SchemaOrStrings) => "a schema or an array of strings",
        (Type::Integer, Repr::Int32) => "an integer of 32 bits",
        (Type::Integer, _) => "an integer of 64 bits",
        (Type::IntOrString, _) => "a string or an integer of 32 bits",
        (Type::Boolean, _) => "true or false",
        (Type::Number, _) => "a number",
        (Type::String, _) => "a string",
        (Type::Array, _) => "an array",
        (Type::Object | Type::Any, _) => "an object",
    }
}

pub(crate) fn found(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_take_their_canonical_form() {
        let cases = [
            ("core/v1.ResourceQuotaSpec", json!({"hard": {"a": 0.5, "b": "1024Mi", "c": null}}), {
                json!({"hard": {"a": "500m", "b": "1Gi", "c": "0"}})
            }),
            ("core/v1.Secret", json!({"data": {"a": "YW\nJj"}, "type": null}), json!({"data": {"a": "YWJj"}})),
            ("core/v1.Taint", json!({"timeAdded": "2020-01-01T01:00:00.5+01:00"}), {
                json!({"timeAdded": "2020-01-01T00:00:00Z"})
            }),
            ("core/v1.Taint", json!({"timeAdded": "0001-01-01T00:00:00Z"}), json!({})),
            ("core/v1.Container", json!({"args": [null], "env": [null]}), json!({"args": [""], "env": [{}]})),
            ("apps/v1.ControllerRevision", json!({"data": {"any": [null]}}), json!({"data": {"any": [null]}})),
        ];
        for (name, mut value, expected) in cases {
            assert_eq!(
                normalise(&mut value, builtin::named(Default::default(), name).unwrap()),
                Ok(Vec::new()),
                "{name}"
            );
            assert_eq!(value, expected, "{name}");
        }
    }

    #[test]
    fn unknown_fields_are_dropped_and_named() {
        let mut pod = json!({"Spec": 1, "kind": "Pod", "spec": {"containers": [{"name": "a", "imag": "b"}]}});
        let unknown = normalise(&mut pod, builtin::schema(Default::default(), "v1", "Pod").unwrap()).unwrap();
        assert_eq!(unknown, ["Spec", "spec.containers[0].imag"]);
        assert_eq!(pod, json!({"kind": "Pod", "spec": {"containers": [{"name": "a"}]}}));
    }

    #[test]
    fn a_wrong_type_is_reported_with_its_path() {
        let cases = [
            ("apps/v1.Deployment", json!({"spec": {"replicas": 2_147_483_648_i64}}), "spec.replicas"),
            ("apps/v1.Deployment", json!({"spec": {"replicas": 1.5}}), "spec.replicas"),
            ("core/v1.ConfigMap", json!({"data": {"a": 1}}), "data.a"),
            ("core/v1.ConfigMap", json!({"binaryData": {"a": "!"}}), "binaryData.a"),
            ("core/v1.ConfigMap", json!([]), ""),
            ("apiextensions/v1.JSONSchemaProps", json!({"items": [{"type": 1}]}), "items[0].type"),
        ];
        for (name, mut value, path) in cases {
            assert_eq!(
                normalise(&mut value, builtin::named(Default::default(), name).unwrap()).unwrap_err().path,
                path
            );
        }
    }
}
