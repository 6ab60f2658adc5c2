//! Joins the reflected Go types with their OpenAPI schemas into `types.txt`.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use crate::{Line, comma_separated, elements, text};

/// Kinds that the server reads or writes although no group version lists them in OpenAPI.
const UNLISTED: [&str; 9] = [
    "admission/v1.AdmissionReview",
    "apiextensions/v1.ConversionReview",
    "core/v1.PodLogOptions",
    "meta/v1.APIGroup",
    "meta/v1.APIGroupList",
    "meta/v1.APIVersions",
    "meta/v1.PartialObjectMetadata",
    "meta/v1.PartialObjectMetadataList",
    "meta/v1.Table",
];

pub fn render(go_types: &Value, schemas: &Value) -> Result<String> {
    let go_types = go_types.as_object().context("reflection gave no types")?;
    let schema_of = |name: &str| schemas.get(text(&go_types[name]["openAPIName"])).unwrap_or(&Value::Null);

    let is_root = |name: &&str| UNLISTED.contains(name) || name.ends_with("Options") || !schema_of(name).is_null();
    let mut pending: Vec<&str> = go_types.keys().map(String::as_str).filter(is_root).collect();
    let mut reached = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if reached.insert(name) {
            let types = elements(&go_types[name]["fields"]).iter().map(|field| text(&field["type"]));
            pending.extend(types.filter_map(|t| t.rsplit(['*', ']', ':']).next()).filter(|t| t.contains('.')));
        }
    }

    let mut table = String::new();
    for name in reached {
        // An inline struct has no schema of its own: its fields are described where it is used.
        let mut owner = name;
        while let Some(parent) = schema_of(owner).is_null().then(|| inlined_by(owner, go_types)).flatten() {
            owner = parent;
        }
        table += &type_line(name, &go_types[name], schema_of(name));
        for field in elements(&go_types[name]["fields"]) {
            table += &field_line(field, schema_of(owner));
        }
    }
    Ok(table)
}

fn inlined_by<'a>(name: &str, go_types: &'a Map<String, Value>) -> Option<&'a str> {
    let inlines = |field: &Value| field["name"] == "" && field["type"] == name;
    go_types.iter().find(|(_, parent)| elements(&parent["fields"]).iter().any(inlines)).map(|(name, _)| name.as_str())
}

fn type_line(name: &str, go_type: &Value, schema: &Value) -> String {
    let mut line = Line(name.to_owned());
    line.setting("apiVersion", text(&go_type["apiVersion"]));
    line.setting("map", text(&schema["x-kubernetes-map-type"]));
    line.setting("unions", &schema.get("x-kubernetes-unions").map(Value::to_string).unwrap_or_default());
    line.finish()
}

fn field_line(field: &Value, owner: &Value) -> String {
    let name = text(&field["name"]);
    let property = &owner["properties"][name];
    let shown_name = if name.is_empty() { "-" } else { name };
    let mut line = Line(format!("\t{} {shown_name} {}", field["number"], text(&field["type"])));
    line.flag("omitempty", field["omitempty"] == true);
    line.flag("omitzero", field["omitzero"] == true);
    line.flag("required", elements(&owner["required"]).contains(&field["name"]));
    line.setting("list", text(&property["x-kubernetes-list-type"]));
    line.setting("keys", &comma_separated(&property["x-kubernetes-list-map-keys"]));
    line.setting("map", text(&property["x-kubernetes-map-type"]));
    line.setting("patch", text(&field["patchStrategy"]));
    line.setting("patchKey", text(&field["patchMergeKey"]));
    let values = [property, &property["items"], &property["additionalProperties"]].map(|schema| schema.get("enum"));
    for (setting, json) in [("default", property.get("default")), ("enum", values.into_iter().flatten().next())] {
        // A plain space would start the next column.
        line.setting(setting, &json.map(Value::to_string).unwrap_or_default().replace(' ', "\\u0020"));
    }
    line.finish()
}
