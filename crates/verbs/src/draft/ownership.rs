//! Keeping the managed fields of a typed object, with as little of it in trees as will do.

use std::collections::BTreeMap;

use kelson_catalog::Form;
use kelson_merge::{Live, MAX_UPDATE_ENTRIES, Writer};
use kelson_object::Object;
use kelson_schema::{ListType, Type};
use kelson_types::Json;
use kelson_types::meta::v1::ManagedFieldsEntry;
use serde_json::Value;

use super::confine::set;
use super::entries::{SetAside, owned_members};
use super::patch::Reach;

/// Each member but the metadata, as JSON text.
type Texts = BTreeMap<String, Vec<u8>>;

/// Gives the writer what `object` changes. The typed form cannot tell an empty list of entries from none, so
/// `clears_fields` does.
pub(super) async fn track(
    form: &Form,
    writer: &Writer<'_>,
    live: Option<&dyn Object>,
    object: &mut dyn Object,
    reach: &Reach,
    clears_fields: bool,
) {
    let (stored, sent) = (live.map_or(&[][..], |live| &live.meta().managed_fields), &object.meta().managed_fields);
    if live.is_none()
        && sent.is_empty()
        && let Some(entries) = writer.first_entries(object.meta(), object.content())
    {
        return object.meta_mut().managed_fields = entries;
    }
    let (before, mut tree) = match live {
        // A conversion needs the whole object.
        Some(live) if is_converted(writer, stored) || is_converted(writer, sent) => {
            (live.tree_with(&|_| true), object.tree_with(&|_| true))
        }
        Some(live) => {
            let keeps_spec = !reach.includes("spec") && object.has_spec_of(live);
            let (old, new) = (texts(live, keeps_spec), texts(object, keeps_spec));
            (differing(form, live, &old, &new), differing(form, object, &new, &old))
        }
        None => (Value::Null, object.tree_with(&|_| true)),
    };
    let mut reach = Reach::All;
    if clears_fields || !sent.is_empty() && sent != stored {
        set(&mut tree, &["metadata", "managedFields"], Some(sent.iter().map(Json::to_value).collect()));
    } else if can_be_set_aside(form, writer, stored) {
        reach = Reach::Only(names(&before).chain(names(&tree)).collect());
    }
    let mut aside = SetAside::default();
    let managed_fields = aside.list_of(stored, &reach);
    writer.track(live.map(|_| Live { object: &before, managed_fields }), &mut tree).await;
    object.meta_mut().managed_fields = aside.take_entries(&mut tree);
}

/// An apply can change the members that it names, and those that its manager has applied before.
pub(super) fn reach_of_apply(form: &Form, writer: &Writer, stored: &[ManagedFieldsEntry], body: &Value) -> Reach {
    if !can_be_set_aside(form, writer, stored) {
        return Reach::All;
    }
    let own = stored.iter().filter(|entry| entry.manager == writer.manager && entry.operation == "Apply");
    let steps = own.filter_map(owned_members).flat_map(BTreeMap::into_keys);
    Reach::Only(steps.filter_map(|step| Some(step.strip_prefix("f:")?.to_owned())).chain(names(body)).collect())
}

/// Whether the entries are worked on member by member. They are not when a first one is made, when old ones are folded
/// together, or when they must follow another version or a changed schema.
fn can_be_set_aside(form: &Form, writer: &Writer, entries: &[ManagedFieldsEntry]) -> bool {
    let is_set = |entry: &ManagedFieldsEntry| entry.fields_v1.as_ref().is_some_and(|it| it.text().starts_with('{'));
    (1..MAX_UPDATE_ENTRIES).contains(&entries.len())
        && entries.iter().all(is_set)
        && !form.is_custom
        && !is_converted(writer, entries)
}

fn is_converted(writer: &Writer, entries: &[ManagedFieldsEntry]) -> bool {
    entries.iter().any(|entry| writer.converts_to(&entry.api_version))
}

fn names(tree: &Value) -> impl Iterator<Item = String> {
    tree.as_object().into_iter().flat_map(|members| members.keys().cloned())
}

/// Texts are compared, because structs take `1Ki` and `1024` for the same.
fn texts(object: &dyn Object, but_spec: bool) -> Texts {
    let mut texts = Texts::new();
    object.each_member(&mut |name, member| {
        if !(but_spec && name == "spec") {
            member.write(texts.entry(name.to_owned()).or_insert_with(|| Vec::with_capacity(2 << 10)));
        }
    });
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
