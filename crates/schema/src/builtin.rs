//! The built-in resources and their schemas. A type's fields are read from the table when they are first used.

use std::collections::HashMap;
use std::sync::OnceLock;

use kelson_table::{Field, GoType, PerVersion};
pub use kelson_table::{Resource, Subresource, Version, resources};
use serde_json::Value;

use crate::schema::{LazyStruct, Struct};
use crate::{ListType, Property, Repr, Schema, Slot, Type, Wire};

/// The schema of a kind. `Status`, `DeleteOptions` and the other kinds of `meta.k8s.io` are found under any version.
pub fn schema(version: Version, api_version: &str, kind: &str) -> Option<&'static Schema> {
    static KINDS: PerVersion<HashMap<(&str, &str), &Schema>> = PerVersion::new();
    let kinds: &HashMap<(&str, &str), &'static Schema> = KINDS.get(version, || {
        let kind = |structure: &kelson_table::Struct| {
            Some(((structure.tags.get("apiVersion")?, structure.short_name()), named(version, structure.name)?))
        };
        kelson_table::structs(version).iter().filter_map(kind).collect()
    });
    kinds.get(&(api_version, kind)).or_else(|| kinds.get(&("meta.k8s.io/v1", kind))).copied()
}

/// The schema of any struct of the table, such as `meta/v1.ObjectMeta`.
pub fn named(version: Version, name: &str) -> Option<&'static Schema> {
    static STRUCTS: PerVersion<Vec<LazyStruct>> = PerVersion::new();
    static SCHEMAS: PerVersion<Vec<Schema>> = PerVersion::new();
    let lazy = |source| LazyStruct { source, read, fields: OnceLock::new() };
    let structs = STRUCTS.get(version, || kelson_table::structs(version).iter().map(lazy).collect());
    let schema = |lazy: &'static LazyStruct| Schema {
        properties: lazy.into(),
        atomic: lazy.source.tags.get("map") == Some("atomic"),
        ..Schema::of(Type::Object)
    };
    let schemas = SCHEMAS.get(version, || structs.iter().map(schema).collect());
    schemas.get(structs.binary_search_by(|lazy| lazy.source.name.cmp(name)).ok()?)
}

// These three serve every version: a test holds them to that.

pub fn object_meta() -> &'static Schema {
    named(Version::DEFAULT, "meta/v1.ObjectMeta").expect("the table has ObjectMeta")
}

pub fn list_meta() -> &'static Schema {
    named(Version::DEFAULT, "meta/v1.ListMeta").expect("the table has ListMeta")
}

/// The schema of a custom resource's schema.
pub fn json_schema_props() -> &'static Schema {
    named(Version::DEFAULT, "apiextensions/v1.JSONSchemaProps").expect("the table has JSONSchemaProps")
}

fn read(structure: &kelson_table::Struct) -> Struct {
    let mut properties = Vec::new();
    collect_properties(structure, &mut properties);
    if structure.tags.get("apiVersion").is_some() {
        properties.extend(["apiVersion", "kind"].map(|name| Property {
            name: name.to_owned(),
            schema: Schema::of(Type::String),
            wire: Wire { omit_empty: true, ..Wire::default() },
            required: false,
        }));
    }
    properties.sort_by(|a, b| a.name.cmp(&b.name));
    Struct::new(slots(structure, &properties), properties)
}

fn collect_properties(structure: &kelson_table::Struct, properties: &mut Vec<Property>) {
    for field in structure.fields() {
        match (field.name, &field.go_type) {
            (None, GoType::Struct(inline)) => collect_properties(inline, properties),
            (name, _) => properties.push(Property {
                name: name.unwrap_or_default().to_owned(),
                schema: field_schema(&field),
                required: field.tags.has("required"),
                wire: Wire {
                    pointer: matches!(field.go_type, GoType::Pointer(_)),
                    omit_empty: field.tags.has("omitempty"),
                    omit_zero: field.tags.has("omitzero"),
                },
            }),
        }
    }
}

fn slots(structure: &kelson_table::Struct, properties: &[Property]) -> Vec<Slot> {
    let slot = |Field { number, name, go_type, .. }| match (name, go_type) {
        _ if number == 0 => None,
        (None, GoType::Struct(inline)) => Some(Slot::Inline { number, slots: slots(inline, properties) }),
        _ => Some(Slot::Field { number, property: properties.iter().position(|p| Some(p.name.as_str()) == name)? }),
    };
    let mut slots: Vec<_> = structure.fields().filter_map(slot).collect();
    slots.sort_by_key(Slot::number);
    slots
}

fn field_schema(Field { go_type, tags, .. }: &Field) -> Schema {
    let json = |setting| tags.get(setting).and_then(|text| serde_json::from_str::<Value>(text).ok());
    let mut schema = type_schema(go_type);
    let strategies = tags.list("patch");
    schema.patch_merge = strategies.contains(&"merge");
    schema.patch_retain_keys = strategies.contains(&"retainKeys");
    schema.patch_replace = strategies.contains(&"replace");
    schema.patch_merge_key = tags.get("patchKey").map(str::to_owned);
    schema.list_type = match (tags.get("list"), &schema.patch_merge_key) {
        (Some("map"), _) => ListType::Map(tags.list("keys").into_iter().map(str::to_owned).collect()),
        (Some("set"), _) => ListType::Set,
        (None, Some(key)) if schema.patch_merge => ListType::Map(vec![key.clone()]),
        (None, None) if schema.patch_merge => ListType::Set,
        _ => ListType::Atomic,
    };
    schema.atomic = tags.get("map").map_or(schema.atomic, |map_type| map_type == "atomic");
    schema.default = json("default");
    if let Some(Value::Array(values)) = json("enum") {
        match schema.items.as_mut().or(schema.additional_properties.as_mut()) {
            Some(element) => element.r#enum = values,
            None => schema.r#enum = values,
        }
    }
    schema
}

fn type_schema(go_type: &GoType) -> Schema {
    let child = |of| Some(Box::new(type_schema(of)));
    match go_type {
        GoType::Struct(structure) => named(structure.version, structure.name).cloned().unwrap_or_default(),
        GoType::Pointer(to) => type_schema(to),
        GoType::Slice(of) => Schema { items: child(of), ..Schema::of(Type::Array) },
        GoType::WrappedSlice(of) => Schema { items: child(of), repr: Repr::WrappedList, ..Schema::of(Type::Array) },
        GoType::Map(of) => Schema { additional_properties: child(of), ..Schema::of(Type::Object) },
        GoType::Leaf(name) => leaf_schema(name),
    }
}

fn leaf_schema(name: &str) -> Schema {
    let (r#type, repr) = match name {
        "bool" => (Type::Boolean, Repr::Plain),
        "int32" => (Type::Integer, Repr::Int32),
        "int64" => (Type::Integer, Repr::Plain),
        "float64" => (Type::Number, Repr::Plain),
        "string" => (Type::String, Repr::Plain),
        "bytes" => (Type::String, Repr::Bytes),
        "Time" => (Type::String, Repr::Time),
        "MicroTime" => (Type::String, Repr::MicroTime),
        "Quantity" => (Type::String, Repr::Quantity),
        "IntOrString" => (Type::IntOrString, Repr::Int32),
        "JSONSchemaPropsOrArray" => (Type::Any, Repr::SchemaOrArray),
        "JSONSchemaPropsOrBool" => (Type::Any, Repr::SchemaOrBool),
        "JSONSchemaPropsOrStringArray" => (Type::Any, Repr::SchemaOrStrings),
        _ => (Type::Any, Repr::RawJson),
    };
    let is_opaque = r#type == Type::Any;
    Schema { r#type, repr, atomic: is_opaque, preserve_unknown: is_opaque, ..Schema::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_served_kind_has_a_schema() {
        assert_eq!(resources(Version::OLDEST).len(), 66);
        let served = Version::all().flat_map(|version| resources(version).iter().map(move |it| (version, it)));
        for (version, resource) in served {
            assert!(schema(version, resource.api_version, resource.kind).is_some(), "{}", resource.kind);
            for subresource in &resource.subresources {
                let own = resource.api_version.to_owned();
                let api_version =
                    subresource.group_version.map_or(own, |(group, version)| format!("{group}/{version}"));
                assert!(schema(version, &api_version, subresource.kind).is_some(), "{}", subresource.kind);
            }
        }
    }

    /// A newer table must not bring a type that would silently pass for raw JSON.
    #[test]
    fn every_leaf_type_is_known() {
        for field in Version::all().flat_map(kelson_table::structs).flat_map(kelson_table::Struct::fields) {
            let mut go_type = &field.go_type;
            while let GoType::Pointer(of) | GoType::Slice(of) | GoType::WrappedSlice(of) | GoType::Map(of) = go_type {
                go_type = of;
            }
            if let GoType::Leaf(name) = go_type {
                let is_raw = ["FieldsV1", "JSON", "RawExtension"].contains(name);
                assert_eq!(leaf_schema(name).repr == Repr::RawJson, is_raw, "{name}");
            }
        }
    }

    #[test]
    fn a_version_has_only_its_own_fields() {
        let has_it = |version: &str| {
            named(version.parse().unwrap(), "core/v1.NodeStatus").unwrap().member("declaredFeatures").is_some()
        };
        assert_eq!(["1.34", "1.35"].map(has_it), [false, true]);
    }

    #[test]
    fn the_shared_schemas_fit_every_version() {
        let names = |schema: &Schema| schema.properties.iter().map(|it| it.name.clone()).collect::<Vec<_>>();
        for (version, shared) in Version::all().flat_map(|it| [(it, object_meta()), (it, json_schema_props())]) {
            assert_eq!(names(named(version, shared.properties.type_name().unwrap()).unwrap()), names(shared));
        }
        // Only the server writes a list's metadata, so there it is enough that no field is missing.
        for version in Version::all() {
            let own = names(named(version, "meta/v1.ListMeta").unwrap());
            assert!(own.iter().all(|name| list_meta().member(name).is_some()), "{version}");
        }
    }

    #[test]
    fn fields_carry_their_merge_rules() {
        let container = named(Version::DEFAULT, "core/v1.Container").unwrap();
        let ports = container.member("ports").unwrap();
        assert_eq!(ports.list_type, ListType::Map(vec!["containerPort".into(), "protocol".into()]));
        assert_eq!(ports.patch_merge_key.as_deref(), Some("containerPort"));
        assert_eq!(ports.items.as_ref().unwrap().member("protocol").unwrap().default, Some("TCP".into()));
        assert!(container.member("livenessProbe").unwrap().member("httpGet").is_some(), "inline fields are flattened");
        assert!(named(Version::DEFAULT, "core/v1.PodSpec").unwrap().member("nodeSelector").unwrap().atomic);
    }
}
