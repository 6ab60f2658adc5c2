//! A change to part of an object.

use kelson_meta::ApiError;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Result, api::text_of};
use crate::objects::{Condition, Labels, Meta};

/// Sent through a [`Cache`](super::Cache), a patch fails with a conflict unless the object is still as it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    body: Value,
    /// A further member, as text: its name, a colon and its value.
    list: Option<String>,
    format: Format,
    subresource: &'static str,
    any_version: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Merge,
    Strategic,
    Apply { manager: &'static str },
}

impl Patch {
    /// A JSON merge patch: `null` removes a field, and a list replaces the old one.
    pub fn merge(body: Value) -> Self {
        Self { body, list: None, format: Format::Merge, subresource: "", any_version: false }
    }

    /// A strategic merge patch, which merges lists such as conditions by their keys. Built-in kinds only.
    pub fn strategic(body: Value) -> Self {
        Self { format: Format::Strategic, ..Self::merge(body) }
    }

    /// A forced server-side apply.
    pub fn apply(manager: &'static str, body: Value) -> Self {
        Self { format: Format::Apply { manager }, ..Self::merge(body) }
    }

    /// Merges these fields into the status.
    pub fn status(status: Value) -> Self {
        Self::merge(Value::from_iter([("status", status)])).on("status")
    }

    /// Sets these conditions in the status, and leaves the others.
    pub fn conditions(conditions: &[Condition]) -> Self {
        let conditions: Value = conditions.iter().map(Condition::to_json).collect();
        Self::strategic(json!({"status": {"conditions": conditions}})).on("status")
    }

    pub fn add_finalizer(meta: &Meta, finalizer: &str) -> Self {
        let finalizers: Vec<_> = meta.finalizers.iter().map(String::as_str).chain([finalizer]).collect();
        Self::merge(json!({"metadata": {"finalizers": finalizers}}))
    }

    pub fn remove_finalizer(meta: &Meta, finalizer: &str) -> Self {
        let finalizers: Vec<_> = meta.finalizers.iter().filter(|held| *held != finalizer).collect();
        Self::merge(json!({"metadata": {"finalizers": finalizers}}))
    }

    /// Also replaces a top-level list, or removes it if `items` is empty. A long one is spared becoming a tree.
    pub fn with_list(self, name: &str, items: &[impl Serialize]) -> Result<Self> {
        let items = serde_json::to_string(&(!items.is_empty()).then_some(items)).map_err(ApiError::internal)?;
        Ok(Self { list: Some(format!("{}:{items}", Value::from(name))), ..self })
    }

    /// Sends it to a subresource.
    pub fn on(self, subresource: &'static str) -> Self {
        Self { subresource, ..self }
    }

    /// Lets it apply to any later version of the object too, though not to another object of that name.
    pub fn any_version(self) -> Self {
        Self { any_version: true, ..self }
    }

    pub fn body(&self) -> &Value {
        &self.body
    }

    pub(super) fn text(&self) -> Vec<u8> {
        let mut text = text_of(&self.body);
        if let Some(list) = &self.list {
            text.pop();
            text.extend((text != b"{").then_some(b','));
            text.extend_from_slice(list.as_bytes());
            text.push(b'}');
        }
        text
    }

    pub(super) fn guarded(mut self, meta: &Meta) -> Self {
        identify(&mut self.body, meta, !self.any_version);
        self
    }

    pub(super) fn content_type(&self) -> &'static str {
        match self.format {
            Format::Merge => "application/merge-patch+json",
            Format::Strategic => "application/strategic-merge-patch+json",
            Format::Apply { .. } => "application/apply-patch+yaml",
        }
    }

    pub(super) fn path_suffix(&self) -> String {
        let slash = if self.subresource.is_empty() { "" } else { "/" };
        match self.format {
            Format::Apply { manager } => format!("{slash}{}?force=true&fieldManager={manager}", self.subresource),
            Format::Merge | Format::Strategic => format!("{slash}{}", self.subresource),
        }
    }
}

/// Makes a body name the object it was derived from, which the server takes as a precondition.
pub(super) fn identify(body: &mut Value, meta: &Meta, with_version: bool) {
    body["metadata"]["name"] = meta.name.as_str().into();
    body["metadata"]["uid"] = meta.uid.as_str().into();
    if with_version && let Some(version) = meta.version() {
        body["metadata"]["resourceVersion"] = version.into();
    }
}

/// The merge patch that turns one set of labels or annotations into another.
pub fn replacing(present: &Labels, wanted: &Labels) -> Value {
    let removed = present.keys().map(|key| (key.as_str(), Value::Null));
    removed.chain(wanted.iter().map(|(key, value)| (key.as_str(), value.as_str().into()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_joins_the_other_members() {
        let sent = |body, items: &[u8]| Patch::merge(body).with_list("list", items).unwrap().text();
        assert_eq!(sent(json!({"a": {}}), &[1, 2]), br#"{"a":{},"list":[1,2]}"#);
        assert_eq!(sent(json!({}), &[]), br#"{"list":null}"#);
    }
}
