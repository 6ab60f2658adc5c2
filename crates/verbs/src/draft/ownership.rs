//! Keeping the managed fields of a typed object, with as little of it in trees as will do.

use std::collections::BTreeMap;

use kelson_catalog::Form;
use kelson_merge::{Live, Writer};
use kelson_object::Object;
use kelson_schema::{ListType, Type};
use kelson_types::Json;
use serde_json::Value;

use super::confine::set;

/// Each member but the metadata, as JSON text.
type Texts = BTreeMap<String, Vec<u8>>;

/// Gives the writer what `object` changes. The typed form cannot tell an empty list of entries from none, so
/// `clears_fields` does.
pub(super) async fn track(
    form: &Form,
    writer: &Writer<'_>,
    live: Option<&dyn Object>,
    object: &mut dyn Object,
    clears_fields: bool,
) {
    let is_converted =
        |object: &dyn Object| object.meta().managed_fields.iter().any(|entry| writer.converts_to(&entry.api_version));
    let (before, mut tree) = match live {
        // A conversion needs the whole object.
        Some(live) if is_converted(live) || is_converted(object) => {
            (live.tree_with(&|_| true), object.tree_with(&|_| true))
        }
        Some(live) => {
            let (old, new) = (texts(live), texts(object));
            (differing(form, live, &old, &new), differing(form, object, &new, &old))
        }
        None => (Value::Null, object.tree_with(&|_| true)),
    };
    let sent = if clears_fields { Some(Value::Array(Vec::new())) } else { managed_fields(object) };
    set(&mut tree, &["metadata", "managedFields"], sent);
    writer.track(live.map(|live| Live { object: &before, managed_fields: managed_fields(live) }), &mut tree).await;
    let entries = tree.pointer_mut("/metadata/managedFields").map(Value::take);
    object.meta_mut().managed_fields = entries.map(Json::from_value).unwrap_or_default();
}

pub(super) fn managed_fields(object: &dyn Object) -> Option<Value> {
    Some(object.meta().managed_fields.to_value()).filter(|list| !list.is_null())
}

/// Texts are compared, because structs take `1Ki` and `1024` for the same.
fn texts(object: &dyn Object) -> Texts {
    let mut texts = Texts::new();
    object.each_member(&mut |name, member| member.write(texts.entry(name.to_owned()).or_default()));
    texts
}

/// A tree of the metadata, and of the members that are not the same in the other object.
fn differing(form: &Form, object: &dyn Object, own: &Texts, other: &Texts) -> Value {
    let mut tree = object.tree_with(&|_| false);
    object.each_member(&mut |name, member| {
        let Some(text) = own.get(name).filter(|text| other.get(name) != Some(text)) else { return };
        // Of a list that is owned as one value only the difference counts, and its text shows that as well.
        let stands_in = text.starts_with(b"[") && is_atomic_list(form, name);
        tree[name] = if stands_in { str::from_utf8(text).unwrap_or_default().into() } else { member.to_value() };
    });
    tree
}

/// In a custom resource, equal numbers can have different texts.
fn is_atomic_list(form: &Form, name: &str) -> bool {
    let member = form.schema().member(name).filter(|_| !form.is_custom);
    member.is_some_and(|member| member.r#type == Type::Array && member.list_type == ListType::Atomic)
}
