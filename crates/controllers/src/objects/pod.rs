//! Pods. There can be 150,000, so whatever replicas have in common is [`Shared`].

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Affinity, ClaimVolume, Condition, Conditions, Container, Identity, Labels, Meta, PodVolumes, ResourceList,
    Resources, Selector, Shared, Toleration,
};
use crate::{
    runtime::{Index, kind},
    typed::{Field, Fits, Ignored},
};

view! {
    pub struct Pod: core::v1::Pod {
        pub metadata: Meta,
        pub spec: PodSpec,
        pub status: PodStatus,
    }

    pub struct PodSpec: core::v1::PodSpec {
        pub node_name: String,
        pub hostname: String,
        pub subdomain: String,
        pub containers: Shared<Vec<Container>>,
        pub init_containers: Shared<Vec<Container>>,
        pub ephemeral_containers: Option<Shared<Vec<Container>>>,
        pub volumes: Shared<PodVolumes>,
        pub tolerations: Shared<Vec<Toleration>>,
        pub node_selector: Shared<Labels>,
        pub affinity: Shared<Affinity>,
        pub scheduling_gates: Shared<Vec<Ignored>>,
        pub topology_spread_constraints: Shared<Vec<SpreadConstraint>>,
        pub resource_claims: Shared<Vec<PodResourceClaim>>,
        pub readiness_gates: Shared<Vec<ReadinessGate>>,
        pub scheduler_name: Shared<String>,
        pub restart_policy: Shared<String>,
        pub priority_class_name: Shared<String>,
        pub priority: i32,
        pub preemption_policy: PreemptionPolicy,
        pub overhead: Shared<ResourceList>,
        pub resources: Shared<Resources>,
        pub active_deadline_seconds: Option<i64>,
        pub host_network: bool,
        pub service_account_name: Shared<String>,
        pub security_context: Option<Shared<Identity>>,
        pub image_pull_secrets: Option<Shared<Vec<SecretName>>>,
        pub os: Option<Shared<OperatingSystem>>,
    }

    #[derive(Eq, Hash)]
    pub struct SpreadConstraint: core::v1::TopologySpreadConstraint {
        pub when_unsatisfiable: String,
        pub topology_key: String,
        pub max_skew: i32,
        pub min_domains: Option<i32>,
        pub label_selector: Option<Selector>,
        pub match_label_keys: Vec<String>,
        pub node_affinity_policy: String,
        pub node_taints_policy: String,
    }

    #[derive(Eq, Hash)]
    pub struct PodResourceClaim: core::v1::PodResourceClaim {
        pub name: String,
        pub resource_claim_name: Option<String>,
        pub resource_claim_template_name: Option<String>,
    }

    #[derive(Eq, Hash)]
    pub struct ReadinessGate: core::v1::PodReadinessGate {
        pub condition_type: String,
    }

    #[derive(Eq, Hash)]
    pub struct SecretName: core::v1::LocalObjectReference {
        pub name: String,
    }

    #[derive(Eq, Hash)]
    pub struct OperatingSystem: core::v1::PodOS {
        pub name: String,
    }
}
kind!(Pod);

view! {
    pub struct PodStatus: core::v1::PodStatus {
        pub phase: Phase,
        pub conditions: Shared<Vec<Condition>>,
        pub pod_ips: Box<[PodIp]>,
        pub start_time: Option<Timestamp>,
        pub container_statuses: Shared<Vec<ContainerStatus>>,
        pub init_container_statuses: Shared<Vec<ContainerStatus>>,
        pub ephemeral_container_statuses: Option<Shared<Vec<ContainerStatus>>>,
        pub nominated_node_name: Option<Shared<String>>,
        pub resource_claim_statuses: Box<[PodResourceClaimStatus]>,
        pub extended_resource_claim_status: Option<Shared<ExtendedClaimStatus>>,
        /// Both include the overhead.
        pub resources: Option<Shared<Resources>>,
        pub allocated_resources: Option<Shared<ResourceList>>,
        pub observed_generation: i64,
    }

    #[derive(Eq, Hash)]
    pub struct ExtendedClaimStatus: core::v1::PodExtendedResourceClaimStatus {
        pub resource_claim_name: String,
        pub request_mappings: Vec<RequestMapping>,
    }

    #[derive(Eq, Hash)]
    pub struct RequestMapping: core::v1::ContainerExtendedResourceRequest {
        pub container_name: String,
        pub resource_name: String,
        pub request_name: String,
    }

    pub struct PodResourceClaimStatus: core::v1::PodResourceClaimStatus {
        pub name: String,
        pub resource_claim_name: Option<String>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum PreemptionPolicy {
    Never,
    #[default]
    #[serde(other)]
    PreemptLowerPriority,
}

impl Field for PreemptionPolicy {}
impl Fits<String> for PreemptionPolicy {}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}

impl Field for Phase {}
impl Fits<String> for Phase {}

view! {
    pub struct PodIp: core::v1::PodIP {
        pub ip: String,
    }

    #[derive(Eq, Hash)]
    pub struct ContainerStatus: core::v1::ContainerStatus {
        pub name: String,
        pub image: String,
        pub ready: bool,
        pub started: Option<bool>,
        pub restart_count: i32,
        pub state: Shared<ContainerState>,
        /// These two differ from the spec while the container is being resized.
        pub resources: Option<Shared<Resources>>,
        pub allocated_resources: Option<Shared<ResourceList>>,
    }

    #[derive(Eq, Hash)]
    pub struct ContainerState: core::v1::ContainerState {
        pub waiting: Option<Waiting>,
        pub running: Option<Running>,
        pub terminated: Option<Terminated>,
    }

    #[derive(Eq, Hash)]
    pub struct Waiting: core::v1::ContainerStateWaiting {
        pub reason: String,
        pub message: String,
    }

    #[derive(Eq, Hash)]
    pub struct Running: core::v1::ContainerStateRunning {
        pub started_at: Option<Timestamp>,
    }

    #[derive(Eq, Hash)]
    pub struct Terminated: core::v1::ContainerStateTerminated {
        pub exit_code: i32,
        pub reason: String,
        pub started_at: Option<Timestamp>,
        pub finished_at: Option<Timestamp>,
    }
}

impl Pod {
    pub const RESIZE_PENDING: &str = "PodResizePending";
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
        let sidecars = self.spec.init_containers.iter().filter(|container| container.is_sidecar());
        self.spec.containers.iter().chain(sidecars)
    }

    /// The ResourceClaim that the scheduler made for its extended resources.
    pub fn extended_claim_name(&self) -> Option<&str> {
        self.status.extended_resource_claim_status.as_ref().map(|status| status.resource_claim_name.as_str())
    }

    /// Whether a container has a rule that restarts the whole pod.
    pub fn may_restart_all(&self) -> bool {
        self.all_containers().flat_map(|it| &it.restart_policy_rules).any(|rule| rule.restarts_all())
    }

    /// Why its node has not granted a resize: `Deferred` or `Infeasible`.
    pub fn pending_resize(&self) -> Option<&str> {
        self.status.conditions.of_type(Self::RESIZE_PENDING).map(|condition| condition.reason.as_str())
    }

    pub fn ephemeral_containers(&self) -> &[Container] {
        self.spec.ephemeral_containers.as_deref().map_or(&[], Vec::as_slice)
    }

    pub fn ephemeral_statuses(&self) -> &[ContainerStatus] {
        self.status.ephemeral_container_statuses.as_deref().map_or(&[], Vec::as_slice)
    }

    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.spec.init_containers.iter().chain(&*self.spec.containers).chain(self.ephemeral_containers())
    }

    pub fn all_statuses(&self) -> impl Iterator<Item = &ContainerStatus> {
        let PodStatus { init_container_statuses, container_statuses, .. } = &self.status;
        init_container_statuses.iter().chain(&**container_statuses).chain(self.ephemeral_statuses())
    }

    /// The names of the PersistentVolumeClaims that it mounts.
    pub fn claims(&self) -> impl Iterator<Item = String> {
        self.spec.volumes.claims().map(|volume| match volume {
            ClaimVolume::Claim(name) => name.clone(),
            ClaimVolume::Ephemeral(volume) => format!("{}-{volume}", self.metadata.name),
        })
    }
}
