//! A definition's `spec.versions`.

use std::collections::{BTreeSet, HashSet};

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_schema::custom;
use kelson_table::Profile;
use kelson_types::Json;
use kelson_types::apiextensions::v1::{
    CustomResourceDefinitionSpec as Spec, CustomResourceDefinitionVersion as Version, JSONSchemaProps,
};
use serde_json::Value;

use super::{embedded, printer, scale};

const MAX_WARNING_BYTES: usize = 256;
const MAX_SELECTABLE_FIELDS: usize = 8;

/// With a status subresource the status is validated by itself, which these would make impossible.
const NOT_BESIDE_STATUS: &[&str] = &[
    "additionalProperties",
    "allOf",
    "anyOf",
    "default",
    "enum",
    "maxProperties",
    "minProperties",
    "not",
    "nullable",
    "oneOf",
    "x-kubernetes-embedded-resource",
    "x-kubernetes-int-or-string",
    "x-kubernetes-map-type",
];

fn root(version: &Version) -> Option<&JSONSchemaProps> {
    version.schema.as_ref()?.open_apiv3_schema.as_deref()
}

pub(super) fn validate(spec: &Spec, old: Option<&Spec>, profile: Profile, errors: &mut FieldErrors) {
    let (versions, path) = (spec.versions.as_slice(), FieldPath::new("spec.versions"));
    let names: Vec<&str> = versions.iter().map(|version| version.name.as_str()).collect();
    if HashSet::<&&str>::from_iter(&names).len() < names.len() {
        errors.invalid(&path, &names, "must contain unique version names");
    }
    if versions.iter().filter(|version| version.storage).count() != 1 {
        errors.invalid(&path, &names, "must have exactly one version marked as storage version");
    }
    if let Some(first) = names.first().filter(|first| !first.is_empty()) {
        errors.check(&FieldPath::new("spec.version"), first, names::dns_1035_label);
    }
    for (version, path) in path.items(versions) {
        errors.check(&path.child("name"), &version.name, names::dns_1035_label);
        validate_deprecation(version, &path.child("deprecationWarning"), errors);
        if root(version).is_none() {
            errors.required(&path.child("schema.openAPIV3Schema"), "each version needs a schema");
        }
    }

    let old = old.map(|old| old.versions.as_slice()).unwrap_or_default();
    let stored = old.iter().filter_map(root).map(Json::to_value).collect::<Vec<_>>();
    for_each_setting(
        versions,
        |version| &version.schema,
        ("validation", "schema"),
        |sharers, path| {
            validate_schema(sharers, &stored, profile, &path.child("openAPIV3Schema"), errors);
        },
    );
    for_each_setting(
        versions,
        |version| &version.subresources,
        ("subresources", "subresources"),
        |sharers, path| {
            if let Some(paths) = sharers.first().and_then(|version| version.subresources.as_ref()?.scale.as_ref()) {
                scale::validate_paths(paths, &path.child("scale"), errors);
            }
        },
    );
    let field = ("additionalPrinterColumns", "additionalPrinterColumns");
    for_each_setting(
        versions,
        |version| &version.additional_printer_columns,
        field,
        |sharers, path| {
            let columns =
                sharers.first().map(|version| version.additional_printer_columns.as_slice()).unwrap_or_default();
            path.items(columns).for_each(|(column, path)| printer::validate(column, &path, errors));
        },
    );
    let field = ("selectableFields", "selectableFields");
    for_each_setting(
        versions,
        |version| &version.selectable_fields,
        field,
        |sharers, path| {
            sharers.iter().for_each(|version| validate_selectable_fields(version, path, errors));
        },
    );
}

/// Kubernetes reports a setting that all versions share once, on a field of the spec, and any other on its version.
/// `check` gets the versions that share the setting.
fn for_each_setting<T: PartialEq>(
    versions: &[Version],
    setting: fn(&Version) -> &T,
    (shared_field, field): (&str, &str),
    mut check: impl FnMut(&[Version], &FieldPath),
) {
    let spec = FieldPath::new("spec");
    match versions.split_first() {
        Some((first, rest)) if rest.iter().all(|other| setting(other) == setting(first)) => {
            check(versions, &spec.child(shared_field));
        }
        _ => spec
            .child("versions")
            .items(versions)
            .for_each(|(version, path)| check(std::slice::from_ref(version), &path.child(field))),
    }
}

fn validate_deprecation(version: &Version, path: &FieldPath, errors: &mut FieldErrors) {
    let Some(warning) = &version.deprecation_warning else { return };
    if !version.deprecated {
        errors.invalid(path, warning, "can only be set for deprecated versions");
    } else if warning.is_empty() || warning.len() > MAX_WARNING_BYTES || warning.contains(char::is_control) {
        errors.invalid(path, warning, format_args!("must be 1 to {MAX_WARNING_BYTES} bytes of printable text"));
    }
}

/// `stored` are the schemas that the definition had before.
fn validate_schema(
    sharers: &[Version],
    stored: &[Value],
    profile: Profile,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let Some(schema) = sharers.first().and_then(root).map(Json::to_value) else { return };
    let with_status =
        sharers.iter().any(|version| version.subresources.as_ref().is_some_and(|sub| sub.status.is_some()));
    if let Some(keyword) = NOT_BESIDE_STATUS.iter().find(|keyword| with_status && schema.get(keyword).is_some()) {
        errors.invalid(path, keyword, "cannot be used at the root of a schema whose version has a status subresource");
    }
    if stored.contains(&schema) {
        return;
    }
    let before = errors.len();
    custom::check_schema(
        &schema,
        path,
        &|value, schema, path, errors| embedded::validate(value, schema, path, profile, errors),
        profile,
        errors,
    );
    if errors.len() == before {
        kelson_cel::check_rules(&schema, path, &stored.iter().collect::<Vec<_>>(), profile, errors);
    }
}

fn validate_selectable_fields(version: &Version, path: &FieldPath, errors: &mut FieldErrors) {
    let Some(schema) = root(version).filter(|_| !version.selectable_fields.is_empty()).map(Json::to_value) else {
        return;
    };
    let mut seen = HashSet::new();
    for (field, path) in path.items(&version.selectable_fields) {
        let (text, path) = (field.json_path.as_str(), path.child("jsonPath"));
        if text.is_empty() {
            errors.required(&path, "");
        } else if errors.check(&path, text, |text| selectable(text, &schema)) && !seen.insert(text) {
            errors.duplicate(&path, text);
        }
    }
    if seen.len() > MAX_SELECTABLE_FIELDS {
        errors.too_many(path, seen.len(), MAX_SELECTABLE_FIELDS);
    }
}

fn selectable(path: &str, root: &Value) -> Result<(), &'static str> {
    let names = path.strip_prefix('.').filter(|names| !names.contains(['[', ']']));
    let mut names =
        names.ok_or("must be field names that each follow a dot, such as .spec.colour")?.split('.').peekable();
    if names.peek() == Some(&"metadata") {
        return Err("must not point to fields in metadata");
    }
    let field =
        names.try_fold(root, |schema, name| schema["properties"].get(name).or(schema.get("additionalProperties")));
    match field.ok_or("must point to a field that the schema declares")?["type"].as_str() {
        Some("string" | "boolean" | "integer") => Ok(()),
        _ => Err("must point to a field of type string, boolean or integer"),
    }
}

/// The formats of strings that nothing checks.
pub(super) fn unknown_formats(spec: &Spec, profile: Profile) -> BTreeSet<String> {
    fn visit_raw(schema: &Value, note: &mut dyn FnMut(&str, &str)) {
        note(schema["type"].as_str().unwrap_or_default(), schema["format"].as_str().unwrap_or_default());
        let properties = schema["properties"].as_object().into_iter().flat_map(|properties| properties.values());
        let children = properties.chain(schema.get("items")).chain(schema.get("additionalProperties"));
        children.for_each(|child| visit_raw(child, note));
    }
    fn visit(schema: &JSONSchemaProps, note: &mut dyn FnMut(&str, &str)) {
        note(&schema.r#type, &schema.format);
        schema.properties.values().for_each(|child| visit(child, note));
        schema.items.iter().chain(&schema.additional_properties).for_each(|child| visit_raw(child, note));
    }
    let mut formats = BTreeSet::new();
    let mut note = |r#type: &str, format: &str| {
        if custom::is_unknown_format(r#type, format, profile) {
            formats.insert(format.to_owned());
        }
    };
    spec.versions.iter().filter_map(root).for_each(|schema| visit(schema, &mut note));
    formats
}
