//! A custom resource's `x-kubernetes-validations`.

mod check;
mod field_path;
mod rule;
mod run;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use check::check_rules;
use kelson_meta::{FieldErrorKind, FieldErrors, FieldPath};
use serde_json::Value as Json;

use self::{rule::Rule, run::Run};
use crate::types::{ListType, Shape};

const KEYWORD: &str = "x-kubernetes-validations";

/// The rules of one version's schema. Each is compiled when a value first reaches it.
pub struct Rules(Option<Node>);

impl Rules {
    /// `schema` is an `openAPIV3Schema` that has passed [`check_rules`].
    pub fn compile(schema: &Json) -> Self {
        Self(Node::root(schema))
    }

    /// Adds the failures of an object's rules to the `errors` of its schema. A value that is the same in `old` is
    /// let off rules other than transition rules; those failures are returned, as warnings.
    pub fn validate(&self, object: &Json, old: Option<&Json>, errors: &mut FieldErrors) -> Vec<String> {
        use FieldErrorKind::{NotSupported, Required, TooLong, TooMany, TypeInvalid};
        let Some(root) = &self.0 else { return Vec::new() };
        // Rules rely on the types and bounds that the schema promises.
        if errors.iter().any(|error| matches!(error.kind, NotSupported | Required | TooLong | TooMany | TypeInvalid)) {
            let why = "some validation rules were not checked; fix the other errors first";
            errors.invalid(&FieldPath::ROOT, (), why);
            return Vec::new();
        }
        let mut run = Run::new(errors);
        run.start(root, object, old, &FieldPath::ROOT);
        run.into_warnings()
    }
}

/// A place in the schema that has rules, or leads to some.
struct Node {
    rules: Vec<Rule>,
    /// `None` where the schema gives no type.
    shape: Option<Arc<Shape>>,
    /// The schema's `type`, which a failure shows in place of the value.
    type_name: String,
    list_type: ListType,
    properties: Vec<(String, Node)>,
    /// A list's items, or a map's values.
    element: Option<Box<Node>>,
}

impl Node {
    fn root(schema: &Json) -> Option<Self> {
        has_rules(schema).then(|| Self::new(schema, Shape::of(schema, true)))
    }

    fn new(schema: &Json, shape: Option<Arc<Shape>>) -> Self {
        let child = |schema: &Json, known: Option<&Arc<Shape>>| {
            has_rules(schema).then(|| Self::new(schema, known.cloned().or_else(|| Shape::nested(schema))))
        };
        let properties = properties(schema).filter_map(|(name, property)| {
            Some((name.clone(), child(property, shape.as_ref().and_then(|shape| shape.member(name)))?))
        });
        Self {
            rules: schema[KEYWORD].as_array().into_iter().flatten().map(|rule| Rule::new(rule, schema)).collect(),
            type_name: schema["type"].as_str().unwrap_or_default().into(),
            list_type: ListType::of(schema),
            properties: properties.collect(),
            element: child(element(schema), shape.as_ref().and_then(|shape| shape.element())).map(Box::new),
            shape,
        }
    }
}

fn properties(schema: &Json) -> impl Iterator<Item = (&String, &Json)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// The schema of a list's items or of a map's values, or else null.
fn element(schema: &Json) -> &Json {
    schema.get("items").unwrap_or(&schema["additionalProperties"])
}

fn has_rules(schema: &Json) -> bool {
    schema.is_object()
        && (schema[KEYWORD].as_array().is_some_and(|rules| !rules.is_empty())
            || properties(schema).any(|(_, property)| has_rules(property))
            || has_rules(element(schema)))
}
