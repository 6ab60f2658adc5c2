//! The few fields of slices and pods that a report reads. They parse much faster than the whole types, and do not
//! change with the Kubernetes version that the user of this crate picks.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::State;
use crate::facts::protocol_or_default;

#[derive(Deserialize)]
pub(super) struct Page<T> {
    pub metadata: PageMetadata,
    pub items: Option<Vec<T>>,
}

#[derive(Deserialize)]
pub(super) struct PageMetadata {
    #[serde(default, rename = "continue")]
    pub next: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub name: String,
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
    pub deletion_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Slice {
    pub metadata: Metadata,
    pub address_type: String,
    endpoints: Option<Vec<Endpoint>>,
    ports: Option<Vec<NamedPort>>,
}

impl Slice {
    pub fn endpoints(&self) -> &[Endpoint] {
        self.endpoints.as_deref().unwrap_or_default()
    }

    pub fn ports(&self) -> &[NamedPort] {
        self.ports.as_deref().unwrap_or_default()
    }
}

/// A port of a slice or of a container.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct NamedPort {
    name: Option<String>,
    protocol: Option<String>,
    pub port: Option<i32>,
}

impl NamedPort {
    /// The name and the protocol, which together are what a Service port matches.
    pub fn identity(&self) -> (&str, &str) {
        (self.name.as_deref().unwrap_or_default(), protocol_or_default(self.protocol.as_deref()))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Endpoint {
    /// Only the first is ever used.
    pub addresses: Vec<String>,
    conditions: Conditions,
    pub node_name: Option<String>,
    pub zone: Option<String>,
    target_ref: Reference,
}

impl Endpoint {
    pub fn state(&self) -> State {
        // An unknown readiness counts as ready.
        match (self.conditions.ready, self.conditions.terminating) {
            (None | Some(true), _) => State::Ready,
            (Some(false), Some(true)) => State::Terminating,
            (Some(false), _) => State::NotReady,
        }
    }

    pub fn pod(&self) -> Option<&str> {
        (self.target_ref.kind == "Pod").then_some(&self.target_ref.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Conditions {
    ready: Option<bool>,
    terminating: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    kind: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Pod {
    pub metadata: Metadata,
    pub spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodSpec {
    pub node_name: String,
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Container {
    pub ports: Vec<NamedPort>,
    pub restart_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodStatus {
    pub phase: String,
    #[serde(rename = "podIPs")]
    pub pod_ips: Vec<PodIp>,
    pub conditions: Vec<PodCondition>,
    pub init_container_statuses: Vec<ContainerStatus>,
    pub container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PodIp {
    pub ip: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PodCondition {
    pub r#type: String,
    pub status: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ContainerStatus {
    pub state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ContainerState {
    pub waiting: Waiting,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Waiting {
    pub reason: Option<String>,
}
