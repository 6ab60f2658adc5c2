//! Checks that a schema is structural: every field has one declared type, and `allOf`, `anyOf`, `oneOf` and `not`
//! only add constraints. Pruning, defaulting and apply all rely on that.

use std::collections::HashSet;

use kelson_meta::{FieldErrors, FieldPath};
use serde_json::{Value, json};

use super::keywords::expect;
use super::read::{EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE, Node, PRESERVE};
use crate::Pattern;

/// What only the structure may say.
const STRUCTURAL: &[&str] = &[
    "additionalProperties",
    "default",
    "description",
    "nullable",
    "title",
    "type",
    EMBEDDED,
    INT_OR_STRING,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    PRESERVE,
    "x-kubernetes-validations",
];

pub(super) fn check(root: &Value, path: &FieldPath, errors: &mut FieldErrors) {
    let root = Node(root);
    if root.has("type") {
        expect(root, "type", "object", "at the root", path, errors);
    }
    if root.has("additionalProperties") {
        errors.forbidden(&path.child("additionalProperties"), "must not be used at the root");
    }
    if root.property("metadata").is_some_and(|metadata| !limits_only_names(metadata)) {
        errors.forbidden(&path.child("properties").key("metadata"), "may describe only name and generateName");
    }
    for_each_alternative(root, path, &mut |alternative, _, _| check_declared(alternative, root, path, errors));
    Checker { errors, patterns: HashSet::new() }.check(root, path, true);
}

fn limits_only_names(metadata: Node) -> bool {
    let mut keywords = metadata.0.as_object().into_iter().flatten().map(|(keyword, _)| keyword.as_str());
    keywords.all(|keyword| matches!(keyword, "type" | "properties" | "default"))
        && metadata.properties().all(|(name, _)| matches!(name, "name" | "generateName"))
}

/// Calls `visit` with each of the node's alternatives, the keyword that holds it, and its path.
fn for_each_alternative<'a>(node: Node<'a>, path: &FieldPath, visit: &mut dyn FnMut(Node<'a>, &str, &FieldPath)) {
    for keyword in ["allOf", "anyOf", "oneOf"] {
        path.child(keyword).items(node.list(keyword)).for_each(|(child, path)| visit(Node(child), keyword, &path));
    }
    if let Some(child) = node.child("not") {
        visit(child, "not", &path.child("not"));
    }
}

/// Whatever one of the root's alternatives constrains must be declared in the structure, at `path`.
fn check_declared(alternative: Node, structure: Node, path: &FieldPath, errors: &mut FieldErrors) {
    let mut descend = |constrained, declared: Option<Node>, path: &FieldPath| match declared {
        Some(declared) => check_declared(constrained, declared, path, errors),
        None => errors.required(path, "must be declared, because allOf, anyOf, oneOf or not constrains it"),
    };
    if let Some(items) = alternative.child("items") {
        descend(items, structure.child("items"), &path.child("items"));
    }
    for (name, property) in alternative.properties() {
        let declared = structure.property(name).or(structure.child("additionalProperties"));
        descend(property, declared, &path.child("properties").key(name));
    }
    for_each_alternative(alternative, path, &mut |inner, _, _| check_declared(inner, structure, path, errors));
}

struct Checker<'a, 'e> {
    errors: &'e mut FieldErrors,
    /// Those that have compiled. Generated schemas repeat a few patterns hundreds of times.
    patterns: HashSet<&'a str>,
}

impl<'a> Checker<'a, '_> {
    fn check(&mut self, node: Node<'a>, path: &FieldPath, is_root: bool) {
        check_type(node, path, self.errors);
        if is_root || node.flag(EMBEDDED) {
            for (name, wanted) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
                let found = node.property(name).map(|property| property.text("type"));
                if let Some(found) = found.filter(|found| *found != wanted) {
                    let why = format_args!("must be {wanted}");
                    self.errors.invalid(&path.child("properties").key(name).child("type"), found, why);
                }
            }
        }
        self.check_constraints(node, path, true);
        for keyword in ["items", "additionalProperties"] {
            node.child(keyword).into_iter().for_each(|child| self.check(child, &path.child(keyword), false));
        }
        node.properties().for_each(|(name, child)| self.check(child, &path.child("properties").key(name), false));
    }

    /// With `allow_pair`, `anyOf` may spell out integer-or-string, here or in the first of `allOf`.
    fn check_constraints(&mut self, node: Node<'a>, path: &FieldPath, allow_pair: bool) {
        let pattern = node.text("pattern");
        if !pattern.is_empty() && !self.patterns.contains(pattern) {
            match Pattern::new(pattern) {
                Ok(_) => drop(self.patterns.insert(pattern)),
                Err(why) => {
                    let why = format_args!("must be a valid regular expression: {why}");
                    self.errors.invalid(&path.child("pattern"), pattern, why);
                }
            }
        }
        let is_pair = allow_pair
            && node.get("anyOf").is_some_and(|pair| *pair == json!([{"type": "integer"}, {"type": "string"}]));
        let mut is_first = allow_pair;
        for_each_alternative(node, path, &mut |alternative, keyword, path| {
            if !(is_pair && keyword == "anyOf") {
                self.check_alternative(alternative, path, std::mem::take(&mut is_first) && keyword == "allOf");
            }
        });
    }

    fn check_alternative(&mut self, node: Node<'a>, path: &FieldPath, allow_pair: bool) {
        let is_closed = node.get("additionalProperties") == Some(&Value::Bool(false));
        for keyword in STRUCTURAL.iter().filter(|keyword| node.has(keyword)) {
            if !(is_closed && *keyword == "additionalProperties") {
                let why = "must not be set inside allOf, anyOf, oneOf or not, for the schema to be structural";
                self.errors.forbidden(&path.child(keyword), why);
            }
        }
        if node.property("metadata").is_some() {
            let why = "must not be constrained inside allOf, anyOf, oneOf or not";
            self.errors.forbidden(&path.child("properties").key("metadata"), why);
        }
        self.check_constraints(node, path, allow_pair);
        if let Some(items) = node.child("items") {
            self.check_alternative(items, &path.child("items"), false);
        }
        for (name, property) in node.properties() {
            self.check_alternative(property, &path.child("properties").key(name), false);
        }
    }
}

fn check_type(node: Node, path: &FieldPath, errors: &mut FieldErrors) {
    if node.text("type") == "array" && !node.has("items") {
        errors.required(&path.child("items"), "an array needs a schema for its items");
    }
    for keyword in [PRESERVE, EMBEDDED].into_iter().filter(|keyword| node.flag(INT_OR_STRING) && node.flag(keyword)) {
        errors.invalid(&path.child(keyword), true, format_args!("cannot be used together with {INT_OR_STRING}"));
    }
    if node.flag(EMBEDDED) {
        expect(node, "type", "object", "for an embedded resource", path, errors);
        if node.has("additionalProperties") {
            errors.forbidden(&path.child("additionalProperties"), "must not be used for an embedded resource");
        }
        if !node.flag(PRESERVE) && !node.has("properties") {
            errors.required(&path.child("properties"), format_args!("an embedded resource needs them, or {PRESERVE}"));
        }
    } else if !node.has("type") && !node.flag(INT_OR_STRING) && !node.flag(PRESERVE) {
        errors.required(
            &path.child("type"),
            format_args!("must not be empty, unless {INT_OR_STRING} or {PRESERVE} is set"),
        );
    }
}
