//! The definitions of custom resources, from their structural schemas.

use serde_json::{Map, Value, json};

use crate::builtin::{Named, type_properties};
use crate::definitions::Definitions;
use crate::{Dialect, Kind};

type Keywords = Map<String, Value>;

const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

pub(crate) fn object(schema: &Value, definitions: &mut Definitions) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    let is_open = is_set(&root, PRESERVE_UNKNOWN);
    if definitions.dialect == Dialect::V2 && is_open {
        return json!({"type": "object"});
    }
    root.insert("type".to_owned(), "object".into());
    publish(&mut root, definitions);
    add_object_properties(&mut root, definitions);
    Value::Object(root)
}

pub(crate) fn list(item: &Kind, definitions: &mut Definitions) -> Value {
    let mut properties = type_properties(definitions);
    properties.insert("items".to_owned(), json!({"type": "array", "items": definitions.refer_to_kind(item)}));
    properties.insert("metadata".to_owned(), definitions.refer_to(Named("meta/v1.ListMeta")));
    json!({"type": "object", "required": ["items"], "properties": properties})
}

fn publish(schema: &mut Keywords, definitions: &mut Definitions) {
    match definitions.dialect {
        Dialect::V2 => restrict_to_v2(schema),
        Dialect::V3 => spell_out_int_or_string(schema),
    }
    for (keyword, value) in schema.iter_mut() {
        match (keyword.as_str(), value) {
            ("items" | "additionalProperties", Value::Object(child)) => publish(child, definitions),
            ("properties", Value::Object(children)) => {
                children.values_mut().filter_map(Value::as_object_mut).for_each(|child| publish(child, definitions));
            }
            _ => {}
        }
    }
    // In v2, naming some properties of an open object would forbid the rest.
    let is_left_open = definitions.dialect == Dialect::V2 && is_set(schema, PRESERVE_UNKNOWN);
    if is_set(schema, "x-kubernetes-embedded-resource") && !is_left_open {
        add_object_properties(schema, definitions);
        if let Value::Array(required) = schema.entry("required").or_insert(json!([])) {
            let missing: Vec<_> =
                ["kind", "apiVersion"].into_iter().filter(|name| required.iter().all(|r| r != name)).collect();
            required.extend(missing.into_iter().map(Value::from));
        }
    }
}

fn add_object_properties(schema: &mut Keywords, definitions: &mut Definitions) {
    let reference = definitions.refer_to(Named("meta/v1.ObjectMeta"));
    let metadata = definitions.annotated(reference, definitions.description(Named("core/v1.Pod"), "metadata"));
    if let Value::Object(properties) = schema.entry("properties").or_insert(json!({})) {
        properties.extend(type_properties(definitions));
        properties.insert("metadata".to_owned(), metadata);
    }
}

/// Clients validate against v2, so what it cannot express is dropped in such a way that no valid object is refused.
fn restrict_to_v2(schema: &mut Keywords) {
    let is_nullable = |schema: &Value| schema["nullable"] == true;
    if let Some(Value::Array(mut required)) = schema.remove("required") {
        let values = schema.get("additionalProperties");
        let property = |name: &Value| schema.get("properties")?.get(name.as_str()?);
        required.retain(|name| !property(name).or(values).is_some_and(is_nullable));
        if !required.is_empty() {
            schema.insert("required".to_owned(), required.into());
        }
    }
    let is_open = is_set(schema, "nullable") || is_set(schema, PRESERVE_UNKNOWN);
    let is_container = schema.get("type").is_some_and(|name| name == "object" || name == "array");
    let drops_type = is_set(schema, "nullable") || is_open && is_container;
    schema.retain(|keyword, _| match keyword.as_str() {
        "allOf" | "anyOf" | "oneOf" | "not" | "nullable" | "default" => false,
        "items" | "properties" => !is_open,
        "type" => !drops_type,
        _ => true,
    });
}

fn spell_out_int_or_string(schema: &mut Keywords) {
    let choice = json!([{"type": "integer"}, {"type": "string"}]);
    if is_set(schema, "x-kubernetes-int-or-string") && !schema.contains_key("allOf") {
        schema.entry("anyOf").or_insert(choice);
    }
}

fn is_set(schema: &Keywords, flag: &str) -> bool {
    schema.get(flag).is_some_and(|value| value == true)
}
