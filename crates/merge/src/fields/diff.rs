//! Which fields differ between two objects, and which ones an applied body states.

use std::collections::BTreeMap;

use kelson_schema::Schema;
use serde_json::{Map, Value};

use super::set::{self, FieldSet};
use super::{element, shape};
use crate::json::same;

type Member<'v> = (&'v String, &'v Value);

#[derive(Default)]
pub(crate) struct Changes {
    /// Added, or given another value.
    pub written: FieldSet,
    pub removed: FieldSet,
}

/// The changes between two whole objects, apart from those to their type and managed fields.
pub(crate) fn changes(old: &Value, new: &Value, schema: &Schema) -> Changes {
    let mut changes = Changes::default();
    let content = |object| except(Some(object), &["apiVersion", "kind", "metadata"]);
    changes.compare_members(content(old), content(new), schema);
    let [old, new] = [old, new].map(|object| except(object.get("metadata"), &["managedFields"]));
    let mut metadata = Changes::default();
    metadata.compare_members(old, new, shape::member(schema, "metadata"));
    set::insert(&mut changes.written, || element::field("metadata"), false, metadata.written);
    set::insert(&mut changes.removed, || element::field("metadata"), false, metadata.removed);
    changes
}

fn except<'v>(object: Option<&'v Value>, names: &'static [&str]) -> impl Iterator<Item = Member<'v>> {
    object.and_then(Value::as_object).into_iter().flatten().filter(move |(key, _)| !names.contains(&key.as_str()))
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.written.is_empty() && self.removed.is_empty()
    }

    /// Records how one part of a container changed.
    fn compare(&mut self, element: impl Fn() -> String, old: Option<&Value>, new: Option<&Value>, schema: &Schema) {
        let mut below = Changes::default();
        below.compare_parts(old, new, schema);
        let written = match (old, new) {
            (_, None) => false,
            (None, Some(_)) => true,
            (Some(old), Some(new)) => is_rewritten(old, new, schema),
        };
        set::insert(&mut self.written, &element, written, below.written);
        set::insert(&mut self.removed, &element, new.is_none(), below.removed);
    }

    fn compare_parts(&mut self, old: Option<&Value>, new: Option<&Value>, schema: &Schema) {
        let members = |value| shape::members(value, schema);
        match (old.and_then(members), new.and_then(members)) {
            (None, None) => {}
            (old, new) => self.compare_members(old.into_iter().flatten(), new.into_iter().flatten(), schema),
        }
        let items = |value| shape::items(value, schema);
        match (old.and_then(items), new.and_then(items)) {
            (None, None) => {}
            (old, new) => self.compare_items(old.unwrap_or_default(), new.unwrap_or_default(), schema),
        }
    }

    fn compare_members<'v, Members: Iterator<Item = Member<'v>>>(
        &mut self,
        old: Members,
        new: Members,
        schema: &Schema,
    ) {
        // Both are sorted by name, so one pass pairs them.
        let mut old = old.peekable();
        let mut visit = |name: &str, old: Option<&Value>, new: Option<&Value>| {
            if old != new {
                self.compare(|| element::field(name), old, new, shape::member(schema, name));
            }
        };
        for (name, value) in new {
            while let Some((gone, value)) = old.next_if(|(earlier, _)| *earlier < name) {
                visit(gone, Some(value), None);
            }
            visit(name, old.next_if(|(same, _)| *same == name).map(|(_, value)| value), Some(value));
        }
        old.for_each(|(gone, value)| visit(gone, Some(value), None));
    }

    fn compare_items(&mut self, old: &[Value], new: &[Value], list: &Schema) {
        let mut pairs: BTreeMap<String, (Vec<&Value>, Vec<&Value>)> = BTreeMap::new();
        old.iter().for_each(|item| pairs.entry(element::item(item, list)).or_default().0.push(item));
        new.iter().for_each(|item| pairs.entry(element::item(item, list)).or_default().1.push(item));
        for (element, (old, new)) in pairs.into_iter().filter(|(_, (old, new))| old != new) {
            if old.len() <= 1 && new.len() <= 1 {
                self.compare(|| element.clone(), old.first().copied(), new.first().copied(), shape::item(list));
                continue;
            }
            // Items that share a key have no paths of their own, and are owned as one value.
            let mut below = Changes::default();
            below.compare_parts(single(&old), single(&new), shape::item(list));
            let removed = !old.is_empty() && (old.len() == 1 || new.len() <= 1);
            set::insert(&mut self.written, || element.clone(), !new.is_empty(), below.written);
            set::insert(&mut self.removed, || element, removed, below.removed);
        }
    }
}

fn single<'v>(items: &[&'v Value]) -> Option<&'v Value> {
    items.first().copied().filter(|_| items.len() == 1)
}

/// Whether a value changed in itself, and not just in its parts. Null counts as a container without parts.
fn is_rewritten(old: &Value, new: &Value, schema: &Schema) -> bool {
    let has_parts = |value| {
        shape::members(value, schema).is_some_and(|members| !members.is_empty())
            || shape::items(value, schema).is_some_and(|items| !items.is_empty())
    };
    if !has_parts(old) && !has_parts(new) {
        return !same(old, new);
    }
    !old.is_null() && !new.is_null() && std::mem::discriminant(old) != std::mem::discriminant(new)
}

/// The fields that a manager owns by applying `body`. It owns no struct for merely setting a field inside it.
pub(crate) fn stated(body: &Value, schema: &Schema) -> FieldSet {
    let mut fields = FieldSet::new();
    for (name, value) in shape::members(body, schema).into_iter().flatten() {
        let member = shape::member(schema, name);
        let is_empty = value.as_object().is_some_and(Map::is_empty);
        let owned = is_empty || shape::is_leaf(value, member) || schema.properties.get(name).is_none();
        set::insert(&mut fields, || element::field(name), owned, stated(value, member));
    }
    for item in shape::items(body, schema).unwrap_or_default() {
        set::insert(&mut fields, || element::item(item, schema), true, stated(item, shape::item(schema)));
    }
    fields
}
