//! Sets of field paths, held in the FieldsV1 form itself so that a write neither decodes nor encodes them.
//!
//! A set maps each step to a node. An empty node is a member; a node with children is one if it also has `"."`.

use kelson_schema::{ListType, Schema, Type};
use serde_json::{Map, Value};

use super::element::{self, Malformed};

pub(crate) type FieldSet = Map<String, Value>;

const SELF: &str = ".";

pub(crate) fn is_member(node: &FieldSet) -> bool {
    node.is_empty() || node.contains_key(SELF)
}

pub(crate) fn child<'s>(set: &'s FieldSet, element: &str) -> Option<&'s FieldSet> {
    set.get(element)?.as_object()
}

pub(crate) fn children(set: &FieldSet) -> impl Iterator<Item = (&str, &FieldSet)> {
    let steps = set.iter().filter(|(element, _)| *element != SELF);
    steps.filter_map(|(element, node)| Some((element.as_str(), node.as_object()?)))
}

/// Adds a node, unless it would hold no path. `element` is called only if it is needed.
pub(crate) fn insert(set: &mut FieldSet, element: impl FnOnce() -> String, member: bool, mut below: FieldSet) {
    if seal(&mut below, member) {
        set.insert(element(), Value::Object(below));
    }
}

/// Turns a set of children into a node, and tells whether that holds any path.
fn seal(node: &mut FieldSet, member: bool) -> bool {
    if member && !node.is_empty() {
        node.insert(SELF.to_owned(), Value::Object(Map::new()));
    }
    member || !node.is_empty()
}

/// Lets `change` edit a node's children and decide its membership, and tells whether it still holds any path.
pub(crate) fn edit(node: &mut Value, change: impl FnOnce(&mut FieldSet, bool) -> bool) -> bool {
    let Value::Object(node) = node else { return false };
    let was_member = node.is_empty() || node.remove(SELF).is_some();
    let member = change(node, was_member);
    seal(node, member)
}

/// The set that holds just this path of member names.
pub(crate) fn of_path(path: &[&str]) -> FieldSet {
    let wrap = |below, name: &&str| FieldSet::from_iter([(element::field(name), Value::Object(below))]);
    path.iter().rev().fold(FieldSet::new(), wrap)
}

pub(crate) fn contains_path(set: &FieldSet, path: &[&str]) -> bool {
    path.iter().try_fold(set, |set, name| child(set, &element::field(name))).is_some_and(is_member)
}

pub(crate) fn unite(set: &mut FieldSet, other: FieldSet) {
    for (element, theirs) in other {
        match (set.get_mut(&element), theirs) {
            (Some(mine), Value::Object(mut theirs)) => {
                let their_member = theirs.is_empty() || theirs.remove(SELF).is_some();
                edit(mine, |below, member| {
                    unite(below, theirs);
                    member || their_member
                });
            }
            (_, theirs) => drop(set.insert(element, theirs)),
        }
    }
}

pub(crate) fn subtract(set: &mut FieldSet, other: &FieldSet) {
    if other.is_empty() {
        return;
    }
    set.retain(|element, mine| {
        child(other, element).is_none_or(|theirs| {
            edit(mine, |below, member| {
                subtract(below, theirs);
                member && !is_member(theirs)
            })
        })
    });
}

pub(crate) fn intersection(set: &FieldSet, other: &FieldSet) -> FieldSet {
    let mut shared = FieldSet::new();
    for (element, mine) in children(set) {
        if let Some(theirs) = child(other, element) {
            insert(
                &mut shared,
                || element.to_owned(),
                is_member(mine) && is_member(theirs),
                intersection(mine, theirs),
            );
        }
    }
    shared
}

/// Whoever owned parts of a list or map that the schema has since made atomic owns it as a whole.
pub(crate) fn collapse_atomic(set: &mut FieldSet, schema: &Schema) {
    for (element, node) in set {
        let Some(below) = node.as_object_mut().filter(|below| !below.is_empty()) else { continue };
        match element::field_name(element).map_or(schema.items.as_deref(), |name| schema.member(name)) {
            Some(part) if part.atomic || (part.r#type == Type::Array && part.list_type == ListType::Atomic) => {
                below.clear()
            }
            Some(part) => collapse_atomic(below, part),
            None => {}
        }
    }
}

/// Each path as messages show it, such as `.spec.ports[port=80].name`.
pub(crate) fn paths(set: &FieldSet) -> Vec<String> {
    fn collect(set: &FieldSet, prefix: &str, paths: &mut Vec<String>) {
        let path = |element| [prefix, &element::display(element)].concat();
        paths.extend(children(set).filter(|(_, node)| is_member(node)).map(|(element, _)| path(element)));
        for (element, node) in children(set).filter(|(_, node)| !node.is_empty()) {
            collect(node, &path(element), paths);
        }
    }
    let mut paths = Vec::new();
    collect(set, "", &mut paths);
    paths
}

/// Reads a set that a client wrote.
pub(crate) fn canonical(written: &Value) -> Result<FieldSet, Malformed> {
    let mut set = FieldSet::new();
    for (element, node) in written.as_object().ok_or(Malformed)?.iter().filter(|(element, _)| *element != SELF) {
        if let Some(element) = element::canonical(element)? {
            let below = canonical(node)?;
            let member = below.is_empty() || node.get(SELF).is_some();
            insert(&mut set, || element, member, below);
        }
    }
    Ok(set)
}

/// Replaces each step for which `respell` gives another.
pub(crate) fn respell(set: &mut FieldSet, respell: fn(&str) -> Option<String>) {
    set.values_mut().filter_map(Value::as_object_mut).for_each(|below| self::respell(below, respell));
    let changes: Vec<_> = set.keys().filter_map(|old| Some((respell(old)?, old.clone()))).collect();
    for (new, old) in changes {
        let node = set.remove(&old).unwrap_or_default();
        set.insert(new, node);
    }
}

/// A stored `fieldsV1` with no escapes for HTML in its steps, if it has any.
pub fn without_escapes(fields: &Value) -> Option<Value> {
    fn has_escapes(set: &FieldSet) -> bool {
        children(set).any(|(element, below)| element.contains('\\') || has_escapes(below))
    }
    let mut set = fields.as_object().filter(|set| has_escapes(set))?.clone();
    respell(&mut set, element::unescaped);
    Some(set.into())
}
