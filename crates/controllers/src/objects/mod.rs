//! Views of the objects that several controllers read. A kind that only one reads is declared beside it.
//!
//! They hold only what is read, so they are never written back whole: controllers send patches, or bodies that they
//! build. Add a field when a controller needs it.

mod condition;
mod container;
pub mod devices;
mod meta;
mod namespace;
mod node;
mod node_rules;
mod pod;
mod pod_volumes;
mod selector;
mod service;
mod shared;
mod volume;

pub use condition::{Condition, Conditions, set_condition};
pub use container::{Container, Identity, Mount, Resources, RestartRule};
pub use meta::{Labels, Meta, Metadata, ObjectReference, OwnerReference, Version, whole_seconds};
pub use namespace::{Namespace, ServiceAccount};
pub use node::{AttachedVolume, Node, NodeLease, Taint, Toleration};
pub use node_rules::{Affinity, NodeRules, NodeSelector, NodeSelectorTerms, PodAffinityTerm};
pub use pod::{
    ContainerState, ContainerStatus, Phase, Pod, PodSpec, PreemptionPolicy, RequestMapping, Running, SpreadConstraint,
    Terminated, Waiting,
};
pub use pod_volumes::{BundleSource, ClaimVolume, Credential, PodVolumes, Projection, SourceKind};
pub use selector::{PlainSelector, Selector};
use serde::{Deserialize, Deserializer, Serialize};
pub use service::{Service, ServicePort};
pub use shared::Shared;
pub use volume::{Claim, ClaimReference, ClaimTemplate, StorageClass, Volume};

use crate::typed::{Field, Fits};

/// Quantities by resource name, as text.
pub type ResourceList = std::collections::BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(untagged)]
pub enum IntOrString {
    Int(i32),
    String(String),
}

impl Field for IntOrString {}
impl Fits<kelson_types::IntOrString> for IntOrString {}

impl IntOrString {
    /// The number, or that percentage of `total`. Text that is no percentage gives nothing.
    pub fn share_of(&self, total: i32, round_up: bool) -> Option<i32> {
        match self {
            Self::Int(count) => Some(*count),
            Self::String(text) => {
                let percent: i32 = text.strip_suffix('%')?.parse().ok()?;
                let share = (i64::from(percent) * i64::from(total) + if round_up { 99 } else { 0 }) / 100;
                Some(share.try_into().unwrap_or(i32::MAX))
            }
        }
    }
}

/// For `deserialize_with`, on a list or map that the server writes as `null` when it is empty.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}
