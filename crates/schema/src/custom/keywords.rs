//! Checks each node of an `openAPIV3Schema` by itself: which keywords it may use, and together with which.

use std::collections::HashSet;

use kelson_meta::{FieldErrors, FieldPath};
use serde_json::Value;

use super::read::{EMBEDDED, LIST_KEYS, LIST_TYPE, MAP_TYPE, Node, PRESERVE};

const TYPES: &[&str] = &["array", "boolean", "integer", "number", "object", "string"];
const UNSUPPORTED: &[&str] = &["id", "$ref", "additionalItems", "patternProperties", "definitions", "dependencies"];

/// Tells whether the schema keeps to the keywords that a [`crate::Schema`] can hold.
pub(super) fn check(root: &Value, path: &FieldPath, errors: &mut FieldErrors) -> bool {
    let mut checker = Checker { errors, is_readable: true };
    if Node(root).flag("nullable") {
        checker.errors.forbidden(&path.child("nullable"), "an object as a whole cannot be null");
    }
    checker.check(Node(root), path, Place { is_root: true, in_meta: false, no_defaults: None });
    checker.is_readable
}

#[derive(Clone, Copy)]
struct Place {
    is_root: bool,
    /// At or below a resource's `apiVersion`, `kind` or `metadata`.
    in_meta: bool,
    /// Why nothing here may have a default.
    no_defaults: Option<&'static str>,
}

struct Checker<'a> {
    errors: &'a mut FieldErrors,
    is_readable: bool,
}

impl Checker<'_> {
    fn check(&mut self, node: Node, path: &FieldPath, place: Place) {
        self.check_support(node, path);
        check_extensions(node, path, self.errors);
        if let Some(why) = place.no_defaults.filter(|_| node.has("default")) {
            self.errors.forbidden(&path.child("default"), why);
        }
        if place.in_meta && node.flag(EMBEDDED) {
            self.errors.forbidden(&path.child(EMBEDDED), "metadata cannot hold a resource");
        }

        let below = Place { is_root: false, ..place };
        for (name, property) in node.properties() {
            let is_meta = (place.is_root || node.flag(EMBEDDED)) && matches!(name, "apiVersion" | "kind" | "metadata");
            let why = (is_meta && place.is_root).then_some("an object's own type and metadata cannot have defaults");
            let place = Place { in_meta: place.in_meta || is_meta, no_defaults: why.or(place.no_defaults), ..below };
            self.check(property, &path.child("properties").key(name), place);
        }
        if let Some(values) = node.child("additionalProperties") {
            let why = place.in_meta.then_some("the values of a map in metadata cannot have defaults");
            let place = Place { no_defaults: why.or(place.no_defaults), ..below };
            self.check(values, &path.child("additionalProperties"), place);
        }
        for keyword in ["items", "not"] {
            node.child(keyword).into_iter().for_each(|child| self.check(child, &path.child(keyword), below));
        }
        for keyword in ["allOf", "anyOf", "oneOf"] {
            for (child, path) in path.child(keyword).items(node.list(keyword)) {
                self.check(Node(child), &path, below);
            }
        }
    }

    fn check_support(&mut self, node: Node, path: &FieldPath) {
        let before = self.errors.len();
        for keyword in UNSUPPORTED.iter().filter(|keyword| node.has(keyword)) {
            self.errors.forbidden(&path.child(keyword), format_args!("{keyword} is not supported"));
        }
        if node.get("items").is_some_and(Value::is_array) {
            self.errors.forbidden(&path.child("items"), "must be one schema, not a list of them");
        }
        if node.get(PRESERVE) == Some(&Value::Bool(false)) {
            self.errors.invalid(&path.child(PRESERVE), false, "must be true or left out");
        }
        self.is_readable &= self.errors.len() == before;

        if node.has("$schema") && self.is_readable {
            self.errors.forbidden(&path.child("$schema"), "$schema is not supported");
        }
        if node.has("type") {
            self.errors.check_one_of(&path.child("type"), node.text("type"), TYPES);
        }
        if node.text("type") == "null" {
            self.errors.forbidden(&path.child("type"), "use `nullable: true` to allow null");
        }
        if node.flag("uniqueItems") {
            self.errors.forbidden(&path.child("uniqueItems"), "is not supported; use `x-kubernetes-list-type: set`");
        }
        if node.has("properties") && node.has("additionalProperties") && !node.flag("additionalProperties") {
            self.errors.forbidden(&path.child("additionalProperties"), "cannot be used together with properties");
        }
    }
}

/// Reports a node whose `keyword` is absent or is not `wanted`.
pub(super) fn expect(node: Node, keyword: &str, wanted: &str, when: &str, path: &FieldPath, errors: &mut FieldErrors) {
    match node.text(keyword) {
        "" => errors.required(&path.child(keyword), format_args!("must be {wanted} {when}")),
        found if found != wanted => {
            errors.invalid(&path.child(keyword), found, format_args!("must be {wanted} {when}"))
        }
        _ => {}
    }
}

fn check_extensions(node: Node, path: &FieldPath, errors: &mut FieldErrors) {
    let extensions: [(_, _, &[&str]); 2] =
        [(MAP_TYPE, "object", &["atomic", "granular"]), (LIST_TYPE, "array", &["atomic", "set", "map"])];
    for (keyword, r#type, allowed) in extensions.into_iter().filter(|(keyword, ..)| node.has(keyword)) {
        expect(node, "type", r#type, &format!("where {keyword} is set"), path, errors);
        errors.check_one_of(&path.child(keyword), node.text(keyword), allowed);
    }
    if node.has(LIST_KEYS) {
        expect(node, LIST_TYPE, "map", &format!("where {LIST_KEYS} is set"), path, errors);
    }
    let list_type = node.text(LIST_TYPE);
    if list_type == "map" && !node.has(LIST_KEYS) {
        errors.required(&path.child(LIST_KEYS), "a list of type map needs keys");
    }
    let (items_path, items) = (path.child("items"), node.child("items"));
    match (list_type, items) {
        ("map", None) => errors.required(&items_path, "a list of type map needs a schema for its items"),
        ("map", Some(items)) => check_keys(node, items, path, errors),
        ("set", Some(items)) => check_set_items(items, &items_path, errors),
        _ => return,
    }
    if items.is_some_and(|items| items.flag("nullable")) {
        errors.forbidden(&items_path.child("nullable"), format_args!("a list of type {list_type} cannot hold null"));
    }
}

fn check_set_items(items: Node, path: &FieldPath, errors: &mut FieldErrors) {
    let keyword = match items.text("type") {
        "array" if items.has(LIST_TYPE) => LIST_TYPE,
        "object" => MAP_TYPE,
        _ => return,
    };
    if items.text(keyword) != "atomic" {
        errors.invalid(&path.child(keyword), items.get(keyword), "must be atomic for the items of a set");
    }
}

fn check_keys(list: Node, items: Node, path: &FieldPath, errors: &mut FieldErrors) {
    let items_path = path.child("items");
    if items.text("type") != "object" {
        return errors.invalid(&items_path.child("type"), items.text("type"), "must be object in a list of type map");
    }
    let required: HashSet<&str> = items.texts("required").collect();
    let mut seen = HashSet::new();
    for key in list.texts(LIST_KEYS) {
        let Some(property) = items.property(key).filter(|_| seen.insert(key)) else {
            errors.invalid(&path.child(LIST_KEYS), key, "each key must name a different property of the items");
            continue;
        };
        let properties = items_path.child("properties");
        let path = properties.key(key);
        if matches!(property.text("type"), "array" | "object") {
            errors.invalid(&path.child("type"), property.text("type"), "a list's key must be a scalar");
        }
        if !required.contains(key) && !property.has("default") {
            errors.required(&path.child("default"), "a list's key must be required or have a default");
        }
        if property.flag("nullable") {
            errors.forbidden(&path.child("nullable"), "a list's key cannot be null");
        }
    }
}
