//! What a creator owns. It is most of a new object, so it is written straight from the struct, with no tree between.
//!
//! The text is that of the set which [`Writer::track`] finds between the blank object and the new one.

use kelson_schema::{ListType, Schema};
use kelson_types::meta::v1::{ManagedFieldsEntry, ObjectMeta};
use kelson_types::{FieldsV1, Json};
use serde_json::Value;

use super::Writer;
use super::entries::UPDATE;
use crate::Scope;
use crate::fields::scope::{Path, SERVER_FIELDS};
use crate::fields::{element, shape};
use crate::json::same;

impl Writer<'_> {
    /// The managed fields of a new object that was sent with none, unless the write is to only a part of it.
    pub fn first_entries(&self, metadata: &ObjectMeta, rest: &dyn Json) -> Option<Vec<ManagedFieldsEntry>> {
        let Scope::AllBut(outside) = self.scope else { return None };
        let mut set = SetText { text: Vec::with_capacity(4 << 10), step: String::new() };
        let whole = Whole { metadata, rest };
        set.text.push(b'{');
        set.members(Some(self.blank), &whole, self.schema, &[outside, SERVER_FIELDS].concat());
        if set.text.pop() != Some(b',') {
            return Some(Vec::new());
        }
        set.text.push(b'}');
        Some(vec![ManagedFieldsEntry {
            manager: self.manager.to_owned(),
            operation: UPDATE.to_owned(),
            api_version: self.api_version.to_owned(),
            time: Json::from_value(self.time.into()),
            fields_type: "FieldsV1".to_owned(),
            fields_v1: Some(FieldsV1::from_text(str::from_utf8(&set.text).ok()?)),
            subresource: self.subresource.to_owned(),
        }])
    }
}

/// Each step that is written ends in a comma.
struct SetText {
    text: Vec<u8>,
    step: String,
}

impl SetText {
    fn members(&mut self, blank: Option<&Value>, new: &dyn Members, schema: &Schema, outside: &[Path]) -> bool {
        let mut has_any = false;
        new.each(&mut |name, member| {
            has_any = true;
            let outside = below(outside, name);
            if !outside.iter().any(|rest| rest.is_empty()) {
                self.step.clear();
                self.step.extend(["f:", name]);
                self.node(blank.and_then(|it| it.get(name)), member, shape::member(schema, name), &outside);
            }
        });
        has_any
    }

    fn items(&mut self, list: &dyn Json, schema: &Schema, outside: &[Path]) -> bool {
        let (start, outside, mut nodes) = (self.text.len(), below(outside, "*"), Vec::new());
        list.items(&mut |item| {
            let (step, from) = (element::item(item, schema), self.text.len() - start);
            self.step.clone_from(&step);
            self.node(None, item, shape::item(schema), &outside);
            nodes.push((step, from..self.text.len() - start));
        });
        if !nodes.is_sorted_by(|a, b| a.0 < b.0) {
            let unsorted = self.text.split_off(start);
            nodes.sort_by(|a, b| a.0.cmp(&b.0));
            for twins in nodes.chunk_by(|a, b| a.0 == b.0) {
                if let [(_, only)] = twins {
                    self.text.extend_from_slice(&unsorted[only.clone()]);
                } else {
                    // Items that share a key have no paths of their own.
                    twins[0].0.write(&mut self.text);
                    self.text.extend_from_slice(b":{},");
                }
            }
        }
        !nodes.is_empty()
    }

    /// Writes the step and what is owned at and below it, unless that is nothing.
    fn node(&mut self, blank: Option<&Value>, new: &dyn Json, schema: &Schema, outside: &[Path]) {
        let start = self.text.len();
        self.step.write(&mut self.text);
        self.text.extend_from_slice(b":{");
        let inside = self.text.len();
        if blank.is_none() {
            self.text.extend_from_slice(br#"".":{},"#);
        }
        let children = self.text.len();
        let has_parts = (!schema.atomic && self.members(blank, &new, schema, outside))
            || (schema.list_type != ListType::Atomic && self.items(new, schema, outside));
        if self.text.len() > children {
            self.text.pop();
        } else if blank.is_none_or(|blank| !has_parts && differs(blank, new)) {
            self.text.truncate(inside);
        } else {
            return self.text.truncate(start);
        }
        self.text.extend_from_slice(b"},");
    }
}

fn below<'a>(paths: &[Path<'a>], step: &str) -> Vec<Path<'a>> {
    paths.iter().filter_map(|path| path.split_first().filter(|(first, _)| **first == step)).map(|it| it.1).collect()
}

/// Spares a long list that is owned as one value from becoming a tree.
fn differs(blank: &Value, new: &dyn Json) -> bool {
    let mut has_items = false;
    new.items(&mut |_| has_items = true);
    (has_items && blank.is_null()) || !same(blank, &new.to_value())
}

trait Members {
    /// In the order of their names.
    fn each(&self, visit: &mut kelson_types::Visit);
}

impl Members for &dyn Json {
    fn each(&self, visit: &mut kelson_types::Visit) {
        self.members(visit);
    }
}

/// An object, whose other members may or may not have the metadata among them.
struct Whole<'a> {
    metadata: &'a ObjectMeta,
    rest: &'a dyn Json,
}

impl Members for Whole<'_> {
    fn each(&self, visit: &mut kelson_types::Visit) {
        self.rest.members(&mut |name, member| _ = (name < "metadata").then(|| visit(name, member)));
        visit("metadata", self.metadata);
        self.rest.members(&mut |name, member| _ = (name > "metadata").then(|| visit(name, member)));
    }
}
