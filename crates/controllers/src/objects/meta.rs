//! Object metadata.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Shared;
use crate::{
    runtime::{Key, Object, Resource},
    typed::{Field, Fits, read_text},
};

pub type Labels = BTreeMap<String, String>;

view! {
    pub struct Meta: meta::v1::ObjectMeta {
        pub name: String,
        pub namespace: String,
        pub uid: String,
        pub resource_version: Version,
        pub generation: i64,
        pub creation_timestamp: Option<Timestamp>,
        pub deletion_timestamp: Option<Timestamp>,
        pub deletion_grace_period_seconds: Option<i64>,
        pub labels: Shared<Labels>,
        pub annotations: Shared<Labels>,
        pub owner_references: Shared<Vec<OwnerReference>>,
        pub finalizers: Shared<Vec<String>>,
    }

    #[derive(Eq, Hash)]
    pub struct OwnerReference: meta::v1::OwnerReference {
        pub api_version: String,
        pub kind: String,
        pub name: String,
        pub uid: String,
        pub controller: Option<bool>,
        pub block_owner_deletion: Option<bool>,
    }

    /// Each endpoint of a Service has one, hence the compact text.
    #[derive(Eq, PartialOrd, Ord, Hash)]
    pub struct ObjectReference: core::v1::ObjectReference {
        pub api_version: Box<str>,
        pub kind: Box<str>,
        pub namespace: Box<str>,
        pub name: Box<str>,
        pub uid: Box<str>,
        pub resource_version: Box<str>,
        pub field_path: Box<str>,
    }

    /// An object of any kind.
    pub struct Metadata: meta::v1::PartialObjectMetadata {
        pub metadata: Meta,
    }
}

impl Object for Metadata {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl Meta {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    /// The resource version as the API writes it.
    pub fn version(&self) -> Option<String> {
        (!self.resource_version.is_blank()).then(|| self.resource_version.0.to_string())
    }

    pub fn is_same_version(&self, other: &Self) -> bool {
        !self.resource_version.is_blank() && self.resource_version == other.resource_version
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// Whether only finalizers keep a deleted object. A grace period of zero does not show that by itself: the server
    /// writes it before it removes the object, and may have stopped in between.
    pub fn awaits_only_finalizers(&self) -> bool {
        self.deletion_grace_period_seconds == Some(0) && !self.finalizers.is_empty()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn has_labels(&self, labels: &Labels) -> bool {
        labels.iter().all(|(key, value)| self.labels.get(key) == Some(value))
    }

    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers.iter().any(|held| held == finalizer)
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    pub fn is_controlled_by(&self, owner: &Self) -> bool {
        self.controller().is_some_and(|controller| controller.uid == owner.uid)
    }

    /// What a child of this object carries in its owner references.
    pub fn as_controller(&self, resource: &Resource) -> OwnerReference {
        OwnerReference {
            api_version: resource.api_version.to_string(),
            kind: resource.kind.to_string(),
            name: self.name.clone(),
            uid: self.uid.clone(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        }
    }

    /// A reference to this version of the object.
    pub fn reference(&self, resource: &Resource) -> ObjectReference {
        ObjectReference {
            api_version: resource.api_version.as_ref().into(),
            kind: resource.kind.as_ref().into(),
            namespace: self.namespace.as_str().into(),
            name: self.name.as_str().into(),
            uid: self.uid.as_str().into(),
            resource_version: self.version().unwrap_or_default().into(),
            field_path: Box::default(),
        }
    }
}

impl OwnerReference {
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').unwrap_or_default().0
    }

    /// Whether it names this kind, in any version.
    pub fn is_a(&self, resource: &Resource) -> bool {
        self.kind == resource.kind && self.group() == resource.group()
    }
}

/// A time as the API keeps it, so that a status compares equal to its stored form.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or_default()
}

/// A resource version. It is zero if the server's versions are not numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u64);

impl Version {
    pub fn parse(text: &str) -> Self {
        Self(text.parse().unwrap_or(0))
    }
}

impl Fits<String> for Version {}

impl Field for Version {
    fn is_blank(&self) -> bool {
        self.0 == 0
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        read_text(from, Self::parse)
    }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&self.0)
    }
}
