//! A change to part of an object.

use std::marker::PhantomData;

use kelson_meta::ApiError;
use kelson_types::{Described, HasConditions, HasMetadata, HasStatus, Member, Served, meta::v1::ObjectMeta};
use serde::Serialize;
use serde_json::Value;

use super::{Result, api::text_of};
use crate::{
    objects::{Meta, OwnerReference},
    typed::{Fits, Partial},
};

/// A patch to an object of the generated struct `S`. Sent through a [`Cache`](super::Cache) or a
/// [`Plan`](super::Plan), it fails with a conflict unless the object is still as it was read.
pub struct Patch<S> {
    pub(super) request: PatchRequest,
    kind: PhantomData<fn(S)>,
}

/// The part of a patch that does not depend on its kind.
#[derive(Hash)]
pub(super) struct PatchRequest {
    pub body: Value,
    /// A further member, as text: its name, a colon and its value.
    list: Option<String>,
    format: Format,
    subresource: &'static str,
    any_version: bool,
}

#[derive(Clone, Copy, Hash)]
enum Format {
    Merge,
    Strategic,
    Apply { manager: &'static str },
}

impl<S> Patch<S> {
    /// A JSON merge patch: `Null` removes a field, and a list replaces the old one.
    pub fn merge(body: Partial<S>) -> Self {
        Self::new(body.into_json(), Format::Merge)
    }

    /// A strategic merge patch, which merges lists such as conditions by their keys.
    pub fn strategic(body: Partial<S>) -> Self {
        Self::new(body.into_json(), Format::Strategic)
    }

    fn new(body: Value, format: Format) -> Self {
        let request = PatchRequest { body, list: None, format, subresource: "", any_version: false };
        Self { request, kind: PhantomData }
    }

    /// Sends it to a subresource.
    pub fn on(mut self, subresource: &'static str) -> Self {
        self.request.subresource = subresource;
        self
    }

    /// Lets it apply to any later version of the object too, though not to another object of that name.
    pub fn any_version(mut self) -> Self {
        self.request.any_version = true;
        self
    }
}

impl<S: Served> Patch<S> {
    /// A forced server-side apply.
    pub fn apply(manager: &'static str, body: Partial<S>) -> Self {
        Self::new(with_kind(body.into_json(), S::API_VERSION, S::KIND), Format::Apply { manager })
    }
}

impl<S: Described> Patch<S> {
    /// Also replaces a top-level list, or removes it if `items` is empty. A long one is spared becoming a tree.
    pub fn with_list<M>(
        mut self,
        list: fn(S::Members) -> Member<Vec<M>>,
        items: &[impl Fits<M> + Serialize],
    ) -> Result<Self> {
        let items = serde_json::to_string(&(!items.is_empty()).then_some(items)).map_err(ApiError::internal)?;
        self.request.list = Some(format!("\"{}\":{items}", list(S::MEMBERS).key));
        Ok(self)
    }
}

impl<S: HasStatus> Patch<S> {
    /// Merges these fields into the status.
    pub fn status(status: Partial<S::Status>) -> Self {
        Self::new(Value::from_iter([("status", status.into_json())]), Format::Merge).on("status")
    }

    /// Replaces the fields that a view of the status has, unless they are already as wanted.
    pub fn status_change<V: Fits<S::Status> + Serialize + PartialEq>(present: &V, wanted: &V) -> Option<Self> {
        (present != wanted).then(|| Self::status(Partial::replacing(present, wanted)))
    }

    /// Sets these conditions in the status, and leaves the others.
    pub fn conditions(conditions: &[impl Fits<<S::Status as HasConditions>::Condition> + Serialize]) -> Self
    where
        S::Status: HasConditions,
    {
        let status = Value::from_iter([("conditions", Partial::of(conditions).into_json())]);
        Self::new(Value::from_iter([("status", status)]), Format::Strategic).on("status")
    }
}

impl<S: HasMetadata> Patch<S> {
    pub fn metadata(metadata: Partial<ObjectMeta>) -> Self {
        Self::merge(Partial::object().with_metadata(metadata))
    }

    pub fn owners(owners: &[OwnerReference]) -> Self {
        Self::metadata(fields!(meta::v1::ObjectMeta { owner_references: (!owners.is_empty()).then_some(owners) }))
    }

    pub fn add_finalizer(meta: &Meta, finalizer: &str) -> Self {
        let finalizers: Vec<_> = meta.finalizers.iter().map(String::as_str).chain([finalizer]).collect();
        Self::metadata(fields!(meta::v1::ObjectMeta { finalizers: finalizers }))
    }

    pub fn remove_finalizer(meta: &Meta, finalizer: &str) -> Self {
        let finalizers: Vec<_> = meta.finalizers.iter().filter(|held| *held != finalizer).collect();
        Self::metadata(fields!(meta::v1::ObjectMeta { finalizers: finalizers }))
    }

    /// Removes a finalizer from whichever version the object has by then. Built-in kinds only.
    pub fn remove_finalizer_from_any_version(finalizer: &str) -> Self {
        let directive = format!("$deleteFromPrimitiveList/{}", ObjectMeta::MEMBERS.finalizers.key);
        let metadata = Value::from_iter([(directive, vec![finalizer])]);
        Self::new(Value::from_iter([("metadata", metadata)]), Format::Strategic).any_version()
    }
}

impl PatchRequest {
    pub fn text(&self) -> Vec<u8> {
        let mut text = text_of(&self.body);
        if let Some(list) = &self.list {
            text.pop();
            text.extend((text != b"{").then_some(b','));
            text.extend_from_slice(list.as_bytes());
            text.push(b'}');
        }
        text
    }

    /// Makes it name the object that it was derived from, which the server takes as a precondition.
    pub fn guarded(mut self, meta: &Meta) -> Self {
        let mut metadata = Partial::<ObjectMeta>::unchecked(self.body["metadata"].take());
        set!(metadata, name: meta.name, uid: meta.uid);
        if !self.any_version
            && let Some(version) = meta.version()
        {
            set!(metadata, resource_version: version);
        }
        self.body["metadata"] = metadata.into_json();
        self
    }

    pub fn content_type(&self) -> &'static str {
        match self.format {
            Format::Merge => "application/merge-patch+json",
            Format::Strategic => "application/strategic-merge-patch+json",
            Format::Apply { .. } => "application/apply-patch+yaml",
        }
    }

    pub fn path_suffix(&self) -> String {
        let slash = if self.subresource.is_empty() { "" } else { "/" };
        match self.format {
            Format::Apply { manager } => format!("{slash}{}?force=true&fieldManager={manager}", self.subresource),
            Format::Merge | Format::Strategic => format!("{slash}{}", self.subresource),
        }
    }
}

/// The generated structs leave these two members to whoever sends them.
pub(super) fn with_kind(mut body: Value, api_version: &str, kind: &str) -> Value {
    body["apiVersion"] = api_version.into();
    body["kind"] = kind.into();
    body
}

#[cfg(test)]
mod tests {
    use kelson_types::core::v1::NodeSpec;

    use super::*;

    #[test]
    fn a_list_joins_the_other_members() {
        let sent = |body: Partial<NodeSpec>, items: &[&str]| {
            Patch::merge(body).with_list(|members| members.pod_cidrs, items).unwrap().request.text()
        };
        let cordoned = fields!(core::v1::NodeSpec { unschedulable: true });
        assert_eq!(sent(cordoned, &["a", "b"]), br#"{"unschedulable":true,"podCIDRs":["a","b"]}"#);
        assert_eq!(sent(Partial::object(), &[]), br#"{"podCIDRs":null}"#);
    }
}
