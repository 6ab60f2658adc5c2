//! Nodes, their Leases, and taints.

use jiff::Timestamp;
use kelson_table::Gate;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Condition, Conditions, Meta, ResourceList, Shared};
use crate::{
    runtime::kind,
    typed::{Field, Fits},
};

view! {
    pub struct Node: core::v1::Node {
        pub metadata: Meta,
        pub spec: NodeSpec,
        pub status: NodeStatus,
    }

    pub struct NodeSpec: core::v1::NodeSpec {
        pub unschedulable: bool,
        pub taints: Vec<Taint>,
        pub pod_cidrs: Vec<String>,
        pub pod_preemption_policy: PodPreemptionPolicy,
    }

    pub struct PodPreemptionPolicy: core::v1::NodePodPreemptionPolicy {
        pub disable_resize_preemption: Box<[String]>,
    }

    pub struct AttachedVolume: core::v1::AttachedVolume {
        pub name: String,
        pub device_path: String,
    }

    pub struct NodeStatus: core::v1::NodeStatus {
        pub volumes_attached: Vec<AttachedVolume>,
        pub volumes_in_use: Vec<String>,
        pub allocatable: Shared<ResourceList>,
        pub conditions: Shared<Vec<Condition>>,
        pub addresses: Vec<NodeAddress>,
        pub images: Option<Shared<Vec<Image>>>,
        pub declared_features: Shared<Vec<String>>,
        pub node_info: Shared<NodeSystem>,
    }

    #[derive(Eq, Hash)]
    pub struct NodeSystem: core::v1::NodeSystemInfo {
        pub kubelet_version: String,
    }

    #[derive(Eq, Hash)]
    pub struct Image: core::v1::ContainerImage {
        pub names: Vec<Shared<String>>,
        pub size_bytes: i64,
    }

    pub struct NodeAddress: core::v1::NodeAddress {
        pub r#type: String,
        pub address: String,
    }
}
kind!(Node);

impl Node {
    /// The label, with the value `true`, of a node on which pods run in name only.
    pub const SIMULATED: &str = "kelson.dev/simulated";

    pub const HOSTNAME: &str = "kubernetes.io/hostname";
    pub const ZONE: &str = "topology.kubernetes.io/zone";

    /// Such a node has no Lease, and never stops reporting.
    pub fn is_simulated(&self) -> bool {
        self.metadata.label(Self::SIMULATED) == Some("true")
    }

    pub fn is_ready(&self) -> bool {
        self.status.conditions.is_true("Ready")
    }

    /// A kubelet declares a feature by the name of its gate.
    pub fn declares(&self, feature: Gate) -> bool {
        self.status.declared_features.iter().any(|name| name == feature.name())
    }

    /// The first internal IPv4 address that it reports.
    pub fn address(&self) -> Option<std::net::Ipv4Addr> {
        self.status.addresses.iter().filter(|it| it.r#type == "InternalIP").find_map(|it| it.address.parse().ok())
    }

    pub fn zone(&self) -> Option<&str> {
        self.metadata.label(Self::ZONE)
    }
}

view! {
    /// The Lease by which a node shows that it is alive. It has the node's name.
    pub struct NodeLease: coordination::v1::Lease {
        pub metadata: Meta,
        pub spec: LeaseSpec,
    }

    pub struct LeaseSpec: coordination::v1::LeaseSpec {
        pub renew_time: Option<MicroTime>,
        pub lease_duration_seconds: Option<i32>,
    }
}
kind!(NodeLease, "metadata.namespace=kube-node-lease");

/// A time that the API keeps in microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct MicroTime(pub Timestamp);

impl Fits<kelson_types::MicroTime> for MicroTime {}

impl Field for MicroTime {
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Timestamp::read(from).map(Self)
    }
}

impl Serialize for MicroTime {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{:.6}", self.0))
    }
}

impl NodeLease {
    pub const NAMESPACE: &str = "kube-node-lease";
}

view! {
    pub struct Taint: core::v1::Taint {
        pub key: String,
        pub value: String,
        pub effect: String,
        pub time_added: Option<Timestamp>,
    }

    #[derive(Eq, Hash)]
    pub struct Toleration: core::v1::Toleration {
        pub key: String,
        pub operator: String,
        pub value: String,
        pub effect: String,
        pub toleration_seconds: Option<i64>,
    }
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && (self.operator == "Exists" || self.value == taint.value)
    }
}
