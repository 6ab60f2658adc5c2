//! Pods. There can be 150,000, so whatever replicas have in common is [`Shared`].

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{Condition, Conditions, Labels, Meta, ResourceList, Shared, Toleration, meta::any_time};
use crate::runtime::{Index, kind};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Meta,
    pub spec: PodSpec,
    pub status: PodStatus,
}
kind!(Pod, "v1", "Pod", "pods");

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: String,
    pub hostname: String,
    pub subdomain: String,
    pub containers: Shared<Vec<Container>>,
    pub init_containers: Shared<Vec<Container>>,
    #[serde(rename = "volumes", deserialize_with = "claim_volumes")]
    pub claim_volumes: Shared<Vec<ClaimVolume>>,
    pub tolerations: Shared<Vec<Toleration>>,
    pub node_selector: Shared<Labels>,
    /// Null if there is none.
    pub affinity: Shared<Value>,
    pub scheduling_gates: Shared<Vec<Value>>,
    pub topology_spread_constraints: Shared<Vec<Value>>,
    pub resource_claims: Shared<Vec<Value>>,
    pub readiness_gates: Shared<Vec<Value>>,
    pub scheduler_name: Shared<String>,
    pub restart_policy: Shared<String>,
    pub priority_class_name: Shared<String>,
    pub priority: i32,
    pub overhead: Shared<ResourceList>,
    pub resources: Shared<Resources>,
    pub active_deadline_seconds: Option<i64>,
    pub host_network: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub image: String,
    pub ports: Vec<ContainerPort>,
    pub resources: Resources,
    pub restart_policy: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerPort {
    pub name: String,
    pub container_port: i32,
    pub host_port: i32,
    #[serde(rename = "hostIP")]
    pub host_ip: String,
    pub protocol: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub requests: ResourceList,
    pub limits: ResourceList,
}

/// A volume that a PersistentVolumeClaim backs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ClaimVolume {
    Claim(String),
    /// The claim is named after the pod and this volume.
    Ephemeral(String),
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: Phase,
    pub conditions: Shared<Vec<Condition>>,
    #[serde(rename = "podIPs")]
    pub pod_ips: Box<[PodIp]>,
    #[serde(deserialize_with = "any_time")]
    pub start_time: Option<Timestamp>,
    pub container_statuses: Shared<Vec<ContainerStatus>>,
    pub init_container_statuses: Shared<Vec<ContainerStatus>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct PodIp {
    pub ip: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    pub image: String,
    pub ready: bool,
    pub restart_count: i32,
    pub state: Shared<Value>,
}

impl Pod {
    /// Unscheduled pods are under the empty name.
    pub const BY_NODE: Index<Self> = Index { name: "node", terms: |pod| vec![pod.spec.node_name.clone()] };

    pub fn is_ready(&self) -> bool {
        self.status.conditions.is_true("Ready")
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase, Phase::Succeeded | Phase::Failed)
    }

    /// Neither finished nor being deleted.
    pub fn is_active(&self) -> bool {
        !self.is_finished() && !self.metadata.is_deleting()
    }

    /// The containers that run for the pod's whole life, sidecars last.
    pub fn lasting_containers(&self) -> impl Iterator<Item = &Container> {
        let sidecars = self.spec.init_containers.iter().filter(|container| container.restart_policy == "Always");
        self.spec.containers.iter().chain(sidecars)
    }

    /// The names of the PersistentVolumeClaims that it mounts.
    pub fn claims(&self) -> impl Iterator<Item = String> {
        self.spec.claim_volumes.iter().map(|volume| match volume {
            ClaimVolume::Claim(name) => name.clone(),
            ClaimVolume::Ephemeral(volume) => format!("{}-{volume}", self.metadata.name),
        })
    }
}

/// Leaves out the other volumes, as the token volume's name differs in every pod.
fn claim_volumes<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Shared<Vec<ClaimVolume>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Volume {
        name: String,
        persistent_volume_claim: Option<Source>,
        ephemeral: Option<serde::de::IgnoredAny>,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Source {
        claim_name: String,
    }

    let claimed =
        Vec::<Volume>::deserialize(from)?.into_iter().filter_map(|volume| match volume.persistent_volume_claim {
            Some(source) => Some(ClaimVolume::Claim(source.claim_name)),
            None => volume.ephemeral.map(|_| ClaimVolume::Ephemeral(volume.name)),
        });
    Ok(claimed.collect::<Vec<_>>().into())
}
