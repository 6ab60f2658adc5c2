//! The definitions of built-in types, from the type table.

use kelson_table::{Change, Field, Gate, GoType, Struct, Version};
use serde_json::{Map, Value, json};

use crate::definitions::Definitions;
use crate::{Dialect, Kind};

const ELEMENTS_HAVE_NO_DEFAULT: Change = Change::since("1.37");
const V3_NAMES_ONLY_ITS_OWN_GROUP: Change = Change::since("1.36");

/// A type with a definition of its own, as `package.Type` in the table's notation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Named(pub &'static str);

/// The types that have a JSON form of their own, or are not in the table.
const LEAVES: [&str; 12] = [
    "apiextensions/v1.JSON",
    "apiextensions/v1.JSONSchemaPropsOrArray",
    "apiextensions/v1.JSONSchemaPropsOrBool",
    "apiextensions/v1.JSONSchemaPropsOrStringArray",
    "api/resource.Quantity",
    "meta/v1.FieldsV1",
    "meta/v1.MicroTime",
    "meta/v1.Patch",
    "meta/v1.Time",
    "runtime.RawExtension",
    "util/intstr.IntOrString",
    "version.Info",
];

impl Named {
    pub fn of_kind(version: Version, kind: &Kind) -> Option<Self> {
        let api_version = kind.api_version();
        let matches = |s: &&Struct| s.short_name() == kind.kind && s.tags.get("apiVersion") == Some(&api_version);
        kelson_table::structs(version).iter().find(matches).map(|structure| Self(structure.name))
    }

    fn short_name(self) -> &'static str {
        self.0.rsplit('.').next().unwrap_or(self.0)
    }

    /// Its Go import path, reversed and dotted.
    pub fn definition_name(self) -> String {
        let module = match self.0.split(['/', '.']).next() {
            Some("meta") => "apimachinery.pkg.apis",
            Some("api" | "runtime" | "util" | "version") => "apimachinery.pkg",
            Some("apiextensions") => "apiextensions-apiserver.pkg.apis",
            Some("apiregistration") => "kube-aggregator.pkg.apis",
            _ => "api",
        };
        format!("io.k8s.{module}.{}", self.0.replace('/', "."))
    }
}

pub(crate) fn is_definition_name(version: Version, name: &str) -> bool {
    let mut all = kelson_table::structs(version).iter().map(|structure| structure.name).chain(LEAVES);
    name.starts_with("io.k8s.") && all.any(|builtin| Named(builtin).definition_name() == name)
}

pub(crate) fn definition(named: Named, definitions: &mut Definitions) -> Value {
    let schema = match kelson_table::find_struct(definitions.version(), named.0) {
        Some(structure) => struct_definition(structure, definitions),
        None => leaf_definition(named.short_name(), definitions.dialect),
    };
    definitions.annotated(schema, definitions.description(named, ""))
}

fn leaf_definition(name: &str, dialect: Dialect) -> Value {
    match (name, dialect) {
        ("Time" | "MicroTime", _) => json!({"type": "string", "format": "date-time"}),
        ("FieldsV1" | "Patch" | "RawExtension", _) => json!({"type": "object"}),
        ("Quantity", Dialect::V2) => json!({"type": "string"}),
        ("Quantity", Dialect::V3) => json!({"oneOf": [{"type": "string"}, {"type": "number"}]}),
        ("IntOrString", Dialect::V2) => json!({"type": "string", "format": "int-or-string"}),
        ("IntOrString", Dialect::V3) => {
            json!({"oneOf": [{"type": "integer"}, {"type": "string"}], "format": "int-or-string"})
        }
        ("Info", _) => version_info(dialect),
        _ => json!({}),
    }
}

fn version_info(dialect: Dialect) -> Value {
    let required =
        ["major", "minor", "gitVersion", "gitCommit", "gitTreeState", "buildDate", "goVersion", "compiler", "platform"];
    let optional = ["emulationMajor", "emulationMinor", "minCompatibilityMajor", "minCompatibilityMinor"];
    let property = |name| match dialect == Dialect::V3 && required.contains(&name) {
        true => (name, json!({"type": "string", "default": ""})),
        false => (name, json!({"type": "string"})),
    };
    let properties: Value = required.into_iter().chain(optional).map(property).collect();
    json!({"type": "object", "required": required, "properties": properties})
}

fn struct_definition(structure: &'static Struct, definitions: &mut Definitions) -> Value {
    let mut schema = json!({"type": "object"});
    if let Some(api_version) = structure.tags.get("apiVersion") {
        if structure.short_name() != "WatchEvent" {
            schema["properties"] = type_properties(definitions).into();
        }
        schema["x-kubernetes-group-version-kind"] = kinds(structure, api_version, definitions);
    }
    let fields = json_fields(structure);
    for (name, field) in &fields {
        let description = definitions.description(Named(structure.name), name);
        schema["properties"][name] = property(field, description, definitions);
    }
    let required: Vec<_> =
        fields.iter().filter(|(_, field)| field.tags.has("required")).map(|(name, _)| *name).collect();
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    if let Some(map_type) = structure.tags.get("map") {
        schema["x-kubernetes-map-type"] = map_type.into();
    }
    if let Some(unions) = structure.tags.get("unions") {
        schema["x-kubernetes-unions"] = parsed(unions);
    }
    schema
}

/// `apiVersion` and `kind`, which every kind describes alike.
pub(crate) fn type_properties(definitions: &Definitions) -> Map<String, Value> {
    let property = |name: &str| {
        let description = definitions.description(Named("core/v1.Pod"), name);
        (name.to_owned(), definitions.annotated(json!({"type": "string"}), description))
    };
    ["apiVersion", "kind"].map(property).into_iter().collect()
}

fn kinds(structure: &Struct, api_version: &str, definitions: &Definitions) -> Value {
    let kind = |(group, version)| Kind::new(group, version, structure.short_name()).to_value();
    match structure.name {
        "meta/v1.DeleteOptions" | "meta/v1.WatchEvent" => {
            let mut served: Vec<_> =
                kelson_table::resources(structure.version).iter().map(|r| (r.group, r.version)).collect();
            served.dedup();
            if definitions.dialect == Dialect::V3 && definitions.profile.has(V3_NAMES_ONLY_ITS_OWN_GROUP) {
                let is_own =
                    |group: &str, version: &str| definitions.group_versions.contains(&(group.into(), version.into()));
                served.retain(|(group, version)| group.is_empty() || is_own(group, version));
            }
            served.into_iter().map(kind).collect()
        }
        _ if structure.package() == "meta/v1" => json!([kind(("", "v1"))]),
        _ => json!([kind(api_version.split_once('/').unwrap_or(("", api_version)))]),
    }
}

fn json_fields(structure: &Struct) -> Vec<(&'static str, Field)> {
    let expand = |field: Field| match (field.name, &field.go_type) {
        (None, GoType::Struct(inline)) => json_fields(inline),
        (name, _) => vec![(name.unwrap_or_default(), field)],
    };
    structure.fields().flat_map(expand).collect()
}

fn property(
    Field { go_type, tags, .. }: &Field,
    mut keywords: Map<String, Value>,
    definitions: &mut Definitions,
) -> Value {
    let settings = [
        ("default", tags.get("default").map(parsed)),
        ("x-kubernetes-list-type", tags.get("list").map(Value::from)),
        ("x-kubernetes-list-map-keys", tags.get("keys").map(|keys| keys.split(',').collect())),
        ("x-kubernetes-map-type", tags.get("map").map(Value::from)),
        ("x-kubernetes-patch-strategy", tags.get("patch").map(Value::from)),
        ("x-kubernetes-patch-merge-key", tags.get("patchKey").map(Value::from)),
    ];
    keywords.extend(settings.into_iter().filter_map(|(keyword, value)| Some((keyword.to_owned(), value?))));
    let allowed = tags.get("enum").filter(|_| definitions.profile.is_on(Gate::OpenAPIEnums));
    let schema = type_schema(go_type, allowed, definitions);
    definitions.annotated(schema, keywords)
}

/// `allowed` is the enum of the innermost values.
fn type_schema(go_type: &GoType, allowed: Option<&str>, definitions: &mut Definitions) -> Value {
    let mut element = |of: &GoType| {
        let zero = match of {
            _ if definitions.profile.has(ELEMENTS_HAVE_NO_DEFAULT) => None,
            GoType::Struct(_) => Some(json!({})),
            GoType::Leaf("string") => Some(json!("")),
            GoType::Leaf("int32" | "int64") => Some(json!(0)),
            _ => None,
        };
        let schema = type_schema(of, allowed, definitions);
        definitions.annotated(schema, zero.map(|zero| ("default".to_owned(), zero)).into_iter().collect())
    };
    match go_type {
        GoType::Slice(of) | GoType::WrappedSlice(of) => json!({"type": "array", "items": element(of)}),
        GoType::Map(of) => json!({"type": "object", "additionalProperties": element(of)}),
        GoType::Pointer(to) => type_schema(to, allowed, definitions),
        GoType::Struct(structure) => definitions.refer_to(Named(structure.name)),
        GoType::Leaf(leaf) => match (*leaf, allowed) {
            ("string", Some(allowed)) => json!({"type": "string", "enum": parsed(allowed)}),
            ("string", None) => json!({"type": "string"}),
            ("bool", _) => json!({"type": "boolean"}),
            ("bytes", _) => json!({"type": "string", "format": "byte"}),
            ("int32" | "int64", _) => json!({"type": "integer", "format": leaf}),
            ("float64", _) => json!({"type": "number", "format": "double"}),
            _ => {
                let named = LEAVES.map(Named).into_iter().find(|named| named.short_name() == *leaf);
                named.map_or_else(|| json!({}), |named| definitions.refer_to(named))
            }
        },
    }
}

fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}
