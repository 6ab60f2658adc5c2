//! Resources that are embedded in a custom resource.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_schema::{Schema, custom};
use kelson_types::Json;
use kelson_types::meta::v1::ObjectMeta;
use serde_json::Value;

use super::names::kind_name;
use crate::Profile;
use crate::common::validate_metadata;

/// Checks the type and metadata of each resource inside `value`, which is itself one unless `path` is the root.
pub(super) fn validate(value: &Value, schema: &Schema, path: &FieldPath, profile: Profile, errors: &mut FieldErrors) {
    custom::for_each_value(value, schema, path, &mut |value, schema, path| {
        if schema.embedded && value.is_object() && !path.is_root() {
            validate_resource(value, path, profile, errors);
        }
    });
}

fn validate_resource(resource: &Value, path: &FieldPath, profile: Profile, errors: &mut FieldErrors) {
    let fields: [(_, names::Rule); 2] = [("apiVersion", api_version), ("kind", kind_name)];
    for (field, rule) in fields {
        match resource.get(field) {
            Some(text) => drop(errors.check(&path.child(field), text.as_str().unwrap_or_default(), rule)),
            None => errors.required(&path.child(field), "an embedded resource must state it"),
        }
    }
    if let Some(metadata) = resource.get("metadata") {
        let mut metadata = ObjectMeta::from_value(metadata.clone());
        // A template need not have a name.
        if metadata.name.is_empty() {
            metadata.name.push('a');
        }
        validate_metadata(
            &metadata,
            names::path_segment,
            !metadata.namespace.is_empty(),
            &path.child("metadata"),
            profile,
            errors,
        );
    }
}

fn api_version(text: &str) -> Result<(), &'static str> {
    if text.is_empty() || text.matches('/').count() > 1 { Err("must be VERSION or GROUP/VERSION") } else { Ok(()) }
}
