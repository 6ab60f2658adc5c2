//! Nodes, their Leases, and taints.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Condition, Conditions, Meta, ResourceList, Shared, meta::any_time};
use crate::runtime::kind;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub metadata: Meta,
    pub spec: NodeSpec,
    pub status: NodeStatus,
}
kind!(Node, "v1", "Node", "nodes");

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    pub unschedulable: bool,
    pub taints: Vec<Taint>,
    #[serde(rename = "podCIDRs")]
    pub pod_cidrs: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeStatus {
    pub allocatable: Shared<ResourceList>,
    pub conditions: Shared<Vec<Condition>>,
    pub addresses: Vec<NodeAddress>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeAddress {
    pub r#type: String,
    pub address: String,
}

impl Node {
    /// The label, with the value `true`, of a node on which pods run in name only.
    pub const SIMULATED: &str = "kelson.dev/simulated";

    /// Such a node has no Lease, and never stops reporting.
    pub fn is_simulated(&self) -> bool {
        self.metadata.label(Self::SIMULATED) == Some("true")
    }

    pub fn is_ready(&self) -> bool {
        self.status.conditions.is_true("Ready")
    }

    pub fn zone(&self) -> Option<&str> {
        self.metadata.label("topology.kubernetes.io/zone")
    }
}

/// The Lease by which a node shows that it is alive. It has the node's name.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeLease {
    pub metadata: Meta,
    pub spec: LeaseSpec,
}
kind!(NodeLease, "coordination.k8s.io/v1", "Lease", "leases", "metadata.namespace=kube-node-lease");

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LeaseSpec {
    #[serde(deserialize_with = "any_time")]
    pub renew_time: Option<Timestamp>,
    pub lease_duration_seconds: Option<i32>,
}

impl NodeLease {
    pub const NAMESPACE: &str = "kube-node-lease";
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Taint {
    pub key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    pub effect: String,
    #[serde(deserialize_with = "any_time", skip_serializing_if = "Option::is_none")]
    pub time_added: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Toleration {
    pub key: String,
    pub operator: String,
    pub value: String,
    pub effect: String,
    pub toleration_seconds: Option<i64>,
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && (self.operator == "Exists" || self.value == taint.value)
    }
}
