//! Managed-fields entries as the trees that `kelson_merge` works on, and back.
//!
//! What is owned in a member that a write cannot reach is not parsed. In the tree, a number stands in for that text.

use std::collections::BTreeMap;

use kelson_types::meta::v1::ManagedFieldsEntry;
use kelson_types::{FieldsV1, Json, parse_written};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::patch::Reach;

const FIELDS: &str = "fieldsV1";

/// The texts that have stand-ins.
#[derive(Default)]
pub(super) struct SetAside<'a>(Vec<&'a str>);

impl<'a> SetAside<'a> {
    pub fn list_of(&mut self, entries: &'a [ManagedFieldsEntry], reach: &Reach) -> Option<Value> {
        (!entries.is_empty()).then(|| entries.iter().map(|entry| self.tree_of(entry, reach)).collect())
    }

    fn tree_of(&mut self, entry: &'a ManagedFieldsEntry, reach: &Reach) -> Value {
        let Some(members) = matches!(reach, Reach::Only(_)).then(|| owned_members(entry)).flatten() else {
            return entry.to_value();
        };
        let mut fields = Map::new();
        for (step, text) in members {
            let is_reached = step.strip_prefix("f:").is_some_and(|name| name == "metadata" || reach.includes(name));
            // Only objects are parsed, so that every number is a stand-in.
            if is_reached && text.get().starts_with('{') {
                fields.insert(step, parse_written(text.get()));
            } else {
                fields.insert(step, self.0.len().into());
                self.0.push(text.get());
            }
        }
        let mut tree = Map::from_iter([(FIELDS.to_owned(), fields.into())]);
        entry.members(&mut |name, member| {
            if name != FIELDS {
                tree.insert(name.to_owned(), member.to_value());
            }
        });
        tree.into()
    }

    /// Takes the entries out of an object's tree.
    pub fn take_entries(&self, object: &mut Value) -> Vec<ManagedFieldsEntry> {
        let metadata = object.get_mut("metadata").and_then(Value::as_object_mut);
        let Some(Value::Array(list)) = metadata.and_then(|it| it.remove("managedFields")) else { return Vec::new() };
        let entry = |mut tree: Value| {
            let fields = tree.as_object_mut().and_then(|entry| entry.remove(FIELDS));
            ManagedFieldsEntry { fields_v1: fields.map(|fields| self.text_of(&fields)), ..Json::from_value(tree) }
        };
        list.into_iter().map(entry).collect()
    }

    fn text_of(&self, fields: &Value) -> FieldsV1 {
        let mut text = Vec::with_capacity(4 << 10);
        text.push(b'{');
        for (step, node) in fields.as_object().into_iter().flatten() {
            text.extend((text.len() > 1).then_some(b','));
            step.write(&mut text);
            text.push(b':');
            match node.as_u64().and_then(|position| self.0.get(position as usize)) {
                Some(aside) => text.extend_from_slice(aside.as_bytes()),
                None => node.write(&mut text),
            }
        }
        text.push(b'}');
        FieldsV1::from_text(str::from_utf8(&text).unwrap_or("{}"))
    }
}

/// The first step of each of an entry's paths, such as `f:spec`, with the text of what is below it.
pub(super) fn owned_members(entry: &ManagedFieldsEntry) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(entry.fields_v1.as_ref()?.text()).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_reached_is_parsed_and_all_comes_back() {
        let owned = json!({"f:data": 0, "f:metadata": {"f:labels": {}}, "f:spec": {"k:{\"a\":1}": {}}, "f:status": {}});
        let entries: Vec<ManagedFieldsEntry> = Json::from_value(json!([{"manager": "a", "fieldsV1": owned}, {}]));
        let partly = json!({"f:data": 0, "f:metadata": {"f:labels": {}}, "f:spec": 1, "f:status": {}});
        for (reach, fields) in [(Reach::Only(["data".into(), "status".into()].into()), partly), (Reach::All, owned)] {
            let mut aside = SetAside::default();
            let list = aside.list_of(&entries, &reach);
            assert_eq!(list, Some(json!([{"manager": "a", "fieldsV1": fields}, {}])));
            assert_eq!(aside.take_entries(&mut json!({"metadata": {"managedFields": list}})), entries);
        }
    }
}
