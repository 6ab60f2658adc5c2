//! Reads an `openAPIV3Schema` as a [`Schema`].

use serde_json::Value;

use super::constraints::{Bound, Constraints, Count, LazyPattern};
use super::formats;
use super::prune::respell_numbers;
use crate::{ListType, Property, Schema, Type, builtin};

pub(super) const EMBEDDED: &str = "x-kubernetes-embedded-resource";
pub(super) const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
pub(super) const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
pub(super) const LIST_TYPE: &str = "x-kubernetes-list-type";
pub(super) const MAP_TYPE: &str = "x-kubernetes-map-type";
pub(super) const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

/// A node with none of these needs no [`Constraints`].
const LIMITING: &[&str] = &[
    "allOf",
    "anyOf",
    "format",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "not",
    "oneOf",
    "pattern",
    "required",
];

/// One node of an `openAPIV3Schema`.
#[derive(Clone, Copy)]
pub(super) struct Node<'a>(pub &'a Value);

impl<'a> Node<'a> {
    pub fn get(self, keyword: &str) -> Option<&'a Value> {
        self.0.get(keyword)
    }

    pub fn has(self, keyword: &str) -> bool {
        self.get(keyword).is_some()
    }

    pub fn flag(self, keyword: &str) -> bool {
        self.get(keyword) == Some(&Value::Bool(true))
    }

    /// Empty if absent.
    pub fn text(self, keyword: &str) -> &'a str {
        self.get(keyword).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn list(self, keyword: &str) -> &'a [Value] {
        self.get(keyword).and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default()
    }

    pub fn texts(self, keyword: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.list(keyword).iter().filter_map(Value::as_str)
    }

    pub fn child(self, keyword: &str) -> Option<Self> {
        self.get(keyword).filter(|child| child.is_object()).map(Self)
    }

    pub fn property(self, name: &str) -> Option<Self> {
        self.child("properties")?.child(name)
    }

    pub fn properties(self) -> impl Iterator<Item = (&'a str, Self)> {
        let properties = self.get("properties").and_then(Value::as_object).into_iter().flatten();
        properties.map(|(name, property)| (name.as_str(), Self(property)))
    }
}

/// The schema of a whole custom resource, with its `apiVersion`, `kind` and `metadata`.
pub fn resource_schema(root: &Value) -> Schema {
    Schema { r#type: Type::Object, ..read(Node(root), true) }
}

fn nested(node: Node) -> Schema {
    read(node, node.flag(EMBEDDED))
}

fn read(node: Node, is_resource: bool) -> Schema {
    let property = |name: &str, schema| Property { name: name.to_owned(), schema, ..Property::default() };
    let declared = node.properties().filter(|(name, _)| !is_resource || *name != "metadata");
    let mut properties: Vec<Property> = declared.map(|(name, child)| property(name, nested(child))).collect();
    if is_resource {
        let implied = ["apiVersion", "kind"].into_iter().filter(|name| node.property(name).is_none());
        properties.extend(implied.map(|name| property(name, Schema::of(Type::String))));
        properties.push(property("metadata", builtin::object_meta().clone()));
    }
    let values = |values: &Value| match values {
        Value::Object(_) => nested(Node(values)),
        _ => Schema { nullable: true, ..Schema::default() },
    };
    Schema {
        r#type: json_type(node),
        properties: properties.into_iter().collect(),
        additional_properties: node.get("additionalProperties").map(values).map(Box::new),
        items: node.child("items").map(nested).map(Box::new),
        list_type: match node.text(LIST_TYPE) {
            "set" => ListType::Set,
            "map" => ListType::Map(node.texts(LIST_KEYS).map(str::to_owned).collect()),
            _ => ListType::Atomic,
        },
        atomic: node.text(MAP_TYPE) == "atomic",
        default: node.get("default").filter(|default| !default.is_null()).map(respelled),
        r#enum: node.list("enum").iter().map(respelled).collect(),
        nullable: node.flag("nullable"),
        preserve_unknown: node.flag(PRESERVE),
        embedded: is_resource,
        constraints: constraints(node, is_resource).map(Box::new),
        ..Schema::default()
    }
}

fn respelled(value: &Value) -> Value {
    let mut value = value.clone();
    respell_numbers(&mut value);
    value
}

fn json_type(node: Node) -> Type {
    match node.text("type") {
        _ if node.flag(INT_OR_STRING) => Type::IntOrString,
        "array" => Type::Array,
        "boolean" => Type::Boolean,
        "integer" => Type::Integer,
        "number" => Type::Number,
        "object" => Type::Object,
        "string" => Type::String,
        _ => Type::Any,
    }
}

fn constraints(node: Node, is_resource: bool) -> Option<Constraints> {
    let closed = node.get("additionalProperties") == Some(&Value::Bool(false));
    if !is_resource && !closed && !LIMITING.iter().any(|keyword| node.has(keyword)) {
        return None;
    }
    let number = |keyword| node.get(keyword).and_then(Value::as_f64);
    let bound = |keyword, exclusive| Some(Bound { limit: number(keyword)?, exclusive: node.flag(exclusive) });
    let size = |keyword| node.get(keyword).and_then(Value::as_i64).map(|size| usize::try_from(size).unwrap_or(0));
    let count = |min, max| Count { min: size(min), max: size(max) };
    let schemas = |keyword| node.list(keyword).iter().map(Node).map(nested).collect();
    Some(Constraints {
        minimum: bound("minimum", "exclusiveMinimum"),
        maximum: bound("maximum", "exclusiveMaximum"),
        multiple_of: number("multipleOf"),
        length: count("minLength", "maxLength"),
        pattern: node.has("pattern").then(|| LazyPattern::new(node.text("pattern"))),
        format: formats::find(node.text("format")),
        number_format: formats::NumberFormat::named(node.text("type"), node.text("format")),
        items: count("minItems", "maxItems"),
        properties: count("minProperties", "maxProperties"),
        required: node.texts("required").map(str::to_owned).collect(),
        closed,
        all_of: schemas("allOf"),
        any_of: schemas("anyOf"),
        one_of: schemas("oneOf"),
        not: node.child("not").map(nested).map(Box::new),
        metadata: node.property("metadata").filter(|_| is_resource).map(nested).map(Box::new),
    })
}
