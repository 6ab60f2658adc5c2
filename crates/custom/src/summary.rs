//! Reads the parts of a stored definition separately. Its schemas are nearly all of it, and are seldom needed.

use kelson_store::Object;
use kelson_types::Json;
use kelson_types::apiextensions::v1::CustomResourceDefinition;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) const GROUP: &str = "apiextensions.k8s.io";
pub(crate) const API_VERSION: &str = "apiextensions.k8s.io/v1";
pub(crate) const PLURAL: &str = "customresourcedefinitions";

#[derive(Deserialize, Serialize)]
struct Stored<Version> {
    metadata: Metadata,
    spec: Spec<Version>,
    #[serde(default)]
    status: Value,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    uid: String,
    generation: i64,
    deletion_timestamp: Value,
    finalizers: Vec<String>,
    annotations: Annotations,
}

/// kubectl keeps a copy of the whole definition in another annotation.
#[derive(Default, Deserialize, Serialize)]
struct Annotations {
    #[serde(default, rename = "api-approved.kubernetes.io")]
    approval: String,
}

#[derive(Deserialize, Serialize)]
struct Spec<Version> {
    group: String,
    names: Value,
    scope: String,
    #[serde(default)]
    conversion: Value,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct VersionSummary {
    name: String,
    served: bool,
    storage: bool,
    deprecated: bool,
    deprecation_warning: Value,
    subresources: Value,
    additional_printer_columns: Value,
    selectable_fields: Value,
}

#[derive(Deserialize)]
struct VersionSchema<'a> {
    name: String,
    #[serde(borrow)]
    schema: &'a RawValue,
}

/// The definition without its schemas, and with only the metadata that decides how it is served.
pub(super) fn summary(object: &Object) -> serde_json::Result<CustomResourceDefinition> {
    let summary: Stored<VersionSummary> = serde_json::from_slice(object.body().json())?;
    serde_json::to_value(summary).map(CustomResourceDefinition::from_value)
}

/// One version's `openAPIV3Schema`.
pub(super) fn schema(object: &Object, version: &str) -> Option<Value> {
    let body = object.body();
    let stored: Stored<VersionSchema> = serde_json::from_slice(body.json()).ok()?;
    let schema = stored.spec.versions.into_iter().find(|found| found.name == version)?.schema;
    let mut reader = serde_json::Deserializer::from_str(schema.get());
    // What is stored has passed the server's own limit on nesting, which is above the parser's.
    reader.disable_recursion_limit();
    Value::deserialize(&mut reader).ok()?.get_mut("openAPIV3Schema").map(Value::take)
}
