//! Object metadata.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::Shared;
use crate::runtime::{Key, Object, Resource};

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    /// Zero if the server's versions are not numbers.
    #[serde(deserialize_with = "revision")]
    pub resource_version: u64,
    pub generation: i64,
    #[serde(deserialize_with = "any_time")]
    pub creation_timestamp: Option<Timestamp>,
    #[serde(deserialize_with = "any_time")]
    pub deletion_timestamp: Option<Timestamp>,
    pub deletion_grace_period_seconds: Option<i64>,
    pub labels: Shared<Labels>,
    pub annotations: Shared<Labels>,
    pub owner_references: Shared<Vec<OwnerReference>>,
    pub finalizers: Shared<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_owner_deletion: Option<bool>,
}

/// An object of any kind.
#[derive(Debug, Deserialize)]
pub struct Metadata {
    pub metadata: Meta,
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
        (self.resource_version != 0).then(|| self.resource_version.to_string())
    }

    pub fn is_same_version(&self, other: &Self) -> bool {
        self.resource_version != 0 && self.resource_version == other.resource_version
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

    /// An `ObjectReference` to this version of the object.
    pub fn reference(&self, resource: &Resource) -> Value {
        json!({
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "namespace": self.namespace,
            "name": self.name,
            "uid": self.uid,
            "resourceVersion": self.version().unwrap_or_default(),
        })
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

/// The present, in the whole seconds that the API keeps, so that a status compares equal to its stored form.
pub fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

/// A time as the API keeps it, in whole seconds.
pub fn time_json(time: Timestamp) -> Value {
    format!("{time:.0}").into()
}

fn revision<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    Ok(String::deserialize(from)?.parse().unwrap_or(0))
}

/// The API takes later times than `jiff` does, such as the end of a huge grace period. They read as the last one.
pub fn any_time<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Option::<String>::deserialize(from)?.map(|text| text.parse().unwrap_or(Timestamp::MAX)))
}
