//! Checks an applied body against its schema without changing it: an applier owns just what it sent.

use std::collections::HashSet;

use kelson_meta::FieldPath;
use kelson_schema::{ListType, Repr, Schema, Type};
use serde_json::Value;

use super::{element, shape};
use crate::json::describe;

const MAX_PROBLEMS: usize = 20;

/// What keeps `body` from being merged, each with its path.
pub(crate) fn problems(body: &Value, schema: &Schema) -> Vec<String> {
    let mut problems = Problems(Vec::new());
    problems.check(body, schema, &FieldPath::ROOT, false);
    problems.0
}

struct Problems(Vec<String>);

impl Problems {
    fn report(&mut self, path: &FieldPath, problem: impl std::fmt::Display) {
        if self.0.len() < MAX_PROBLEMS {
            self.0.push(format!(".{path}: {problem}"));
        }
    }

    /// `open` tells that a schema above keeps unknown fields.
    fn check(&mut self, value: &Value, schema: &Schema, path: &FieldPath, open: bool) {
        if let Some(expected) = expected_instead(value, schema) {
            return self.report(path, format_args!("expected {expected}, got {}", describe(value)));
        }
        let open = open || schema.preserve_unknown;
        match value {
            Value::Object(members) => {
                for (name, value) in members {
                    match schema.member(name) {
                        Some(member) => self.check(value, member, &path.child(name), open),
                        None if open || schema.properties.is_empty() => {}
                        None => self.report(&path.child(name), "field not declared in schema"),
                    }
                }
            }
            Value::Array(items) => {
                for (position, item) in items.iter().enumerate() {
                    self.check(item, shape::item(schema), &path.index(position), open);
                }
                if schema.list_type != ListType::Atomic {
                    self.check_identities(items, schema, path);
                }
            }
            _ => {}
        }
    }

    fn check_identities(&mut self, items: &[Value], list: &Schema, path: &FieldPath) {
        let mut seen = HashSet::with_capacity(items.len());
        for (position, item) in items.iter().enumerate() {
            let element = element::item(item, list);
            match &list.list_type {
                _ if item.is_null() => self.report(&path.index(position), "an item of this list cannot be null"),
                ListType::Map(keys) if keys.iter().all(|key| element::key_value(item, key, list).is_none()) => {
                    self.report(&path.index(position), format_args!("the item needs its key: {}", keys.join(", ")));
                }
                _ => {
                    if let Some(repeated) = seen.replace(element) {
                        self.report(path, format_args!("duplicate entries for key {}", element::display(&repeated)));
                    }
                }
            }
        }
    }
}

fn expected_instead(value: &Value, schema: &Schema) -> Option<&'static str> {
    let (fits, expected) = match schema.r#type {
        _ if value.is_null() => return None,
        Type::Any => return None,
        Type::IntOrString => (value.is_string() || value.is_number(), "a string or a number"),
        _ if schema.repr == Repr::Quantity => (value.is_string() || value.is_number(), "a quantity"),
        Type::Boolean => (value.is_boolean(), "a boolean"),
        Type::Integer | Type::Number => (value.is_number(), "a number"),
        Type::String => (value.is_string(), "a string"),
        Type::Array => (value.is_array(), "a list"),
        Type::Object => (value.is_object(), "an object"),
    };
    (!fits).then_some(expected)
}
