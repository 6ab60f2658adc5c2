//! The objects of dynamic resource allocation.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kelson_meta::Quantity;
use kelson_types::resource::v1::OpaqueDeviceConfiguration;
use serde::{Deserialize, Serialize};

use super::{Condition, Meta, NodeSelectorTerms, Pod, Taint, Toleration};
use crate::{
    runtime::kind,
    typed::{Field, Fits, Partial},
};

view! {
    pub struct ResourceClaim: resource::v1::ResourceClaim {
        pub metadata: Meta,
        pub spec: ClaimSpec,
        pub status: ClaimStatus,
    }

    pub struct ClaimSpec: resource::v1::ResourceClaimSpec {
        pub devices: DeviceClaim,
    }

    pub struct DeviceClaim: resource::v1::DeviceClaim {
        pub requests: Vec<Request>,
        pub constraints: Vec<Constraint>,
        pub config: Vec<ClaimConfig>,
    }

    pub struct Request: resource::v1::DeviceRequest {
        pub name: String,
        pub exactly: Option<ExactRequest>,
        pub first_available: Vec<SubRequest>,
    }

    pub struct ExactRequest: resource::v1::ExactDeviceRequest {
        pub device_class_name: String,
        pub selectors: Vec<DeviceSelector>,
        pub allocation_mode: String,
        pub count: i64,
        pub admin_access: bool,
        pub tolerations: Vec<Toleration>,
        pub capacity: CapacityRequests,
    }

    pub struct SubRequest: resource::v1::DeviceSubRequest {
        pub name: String,
        pub device_class_name: String,
        pub selectors: Vec<DeviceSelector>,
        pub allocation_mode: String,
        pub count: i64,
        pub tolerations: Vec<Toleration>,
        pub capacity: CapacityRequests,
    }

    pub struct CapacityRequests: resource::v1::CapacityRequirements {
        pub requests: BTreeMap<String, Amount>,
    }

    pub struct DeviceSelector: resource::v1::DeviceSelector {
        pub cel: CelSelector,
    }

    pub struct CelSelector: resource::v1::CELDeviceSelector {
        pub expression: String,
    }

    pub struct Constraint: resource::v1::DeviceConstraint {
        pub requests: Vec<String>,
        pub match_attribute: String,
        pub distinct_attribute: String,
    }

    pub struct ClaimConfig: resource::v1::DeviceClaimConfiguration {
        pub requests: Vec<String>,
        pub opaque: Partial<OpaqueDeviceConfiguration>,
    }

    pub struct ClaimStatus: resource::v1::ResourceClaimStatus {
        pub allocation: Option<Allocation>,
        pub reserved_for: Vec<Consumer>,
        pub devices: Vec<DeviceStatus>,
    }

    pub struct DeviceStatus: resource::v1::AllocatedDeviceStatus {
        pub driver: String,
        pub pool: String,
        pub device: String,
        pub share_id: Option<String>,
        pub conditions: Vec<Condition>,
    }

    pub struct Consumer: resource::v1::ResourceClaimConsumerReference {
        pub api_group: String,
        pub resource: String,
        pub name: String,
        pub uid: String,
    }

    pub struct Allocation: resource::v1::AllocationResult {
        pub devices: AllocatedDevices,
        pub allocation_timestamp: Option<Timestamp>,
        pub node_selector: Option<NodeSelectorTerms>,
    }

    pub struct AllocatedDevices: resource::v1::DeviceAllocationResult {
        pub results: Vec<AllocatedDevice>,
        pub config: Vec<AllocatedConfig>,
    }

    pub struct AllocatedDevice: resource::v1::DeviceRequestAllocationResult {
        pub request: String,
        pub driver: String,
        pub pool: String,
        pub device: String,
        pub admin_access: Option<bool>,
        pub tolerations: Vec<Toleration>,
        pub binding_conditions: Vec<String>,
        pub binding_failure_conditions: Vec<String>,
        /// Set if the device can be allocated several times.
        pub share_id: Option<String>,
        pub consumed_capacity: BTreeMap<String, Amount>,
        pub skip_node_operations: Vec<String>,
    }

    pub struct AllocatedConfig: resource::v1::DeviceAllocationConfiguration {
        pub source: String,
        pub requests: Vec<String>,
        pub opaque: Partial<OpaqueDeviceConfiguration>,
    }

    pub struct DeviceClass: resource::v1::DeviceClass {
        pub metadata: Meta,
        pub spec: ClassSpec,
    }

    pub struct ClassSpec: resource::v1::DeviceClassSpec {
        pub selectors: Vec<DeviceSelector>,
        pub config: Vec<ClassConfig>,
        pub extended_resource_name: String,
    }

    pub struct ClassConfig: resource::v1::DeviceClassConfiguration {
        pub opaque: Partial<OpaqueDeviceConfiguration>,
    }

    pub struct Slice: resource::v1::ResourceSlice {
        pub metadata: Meta,
        pub spec: SliceSpec,
    }

    pub struct SliceSpec: resource::v1::ResourceSliceSpec {
        pub driver: String,
        pub pool: Pool,
        pub node_name: String,
        pub node_selector: Option<NodeSelectorTerms>,
        pub all_nodes: bool,
        pub per_device_node_selection: bool,
        pub devices: Vec<Device>,
        pub shared_counters: Vec<CounterSet>,
        pub skip_node_operations: Vec<String>,
    }

    pub struct CounterSet: resource::v1::CounterSet {
        pub name: String,
        pub counters: BTreeMap<String, Counter>,
    }

    pub struct Counter: resource::v1::Counter {
        pub value: Amount,
    }

    pub struct CounterRequirement: resource::v1::CounterRequirement {
        pub value: Amount,
    }

    pub struct Consumption: resource::v1::DeviceCounterConsumption {
        pub counter_set: String,
        pub counters: BTreeMap<String, CounterRequirement>,
    }

    pub struct Pool: resource::v1::ResourcePool {
        pub name: String,
        pub generation: i64,
        pub resource_slice_count: i64,
    }

    pub struct Device: resource::v1::Device {
        pub name: String,
        pub attributes: BTreeMap<String, Attribute>,
        pub capacity: BTreeMap<String, DeviceCapacity>,
        pub consumes_counters: Vec<Consumption>,
        pub node_name: String,
        pub node_selector: Option<NodeSelectorTerms>,
        pub all_nodes: bool,
        pub taints: Vec<Taint>,
        pub binds_to_node: bool,
        pub binding_conditions: Vec<String>,
        pub binding_failure_conditions: Vec<String>,
        pub allow_multiple_allocations: bool,
    }

    pub struct Attribute: resource::v1::DeviceAttribute {
        pub int: Option<i64>,
        pub bool: Option<bool>,
        pub string: Option<String>,
        pub version: Option<String>,
        pub ints: Box<[i64]>,
        pub bools: Box<[bool]>,
        pub strings: Box<[String]>,
        pub versions: Box<[String]>,
    }

    pub struct DeviceCapacity: resource::v1::DeviceCapacity {
        pub value: Amount,
        pub request_policy: Option<RequestPolicy>,
    }

    pub struct RequestPolicy: resource::v1::CapacityRequestPolicy {
        pub default: Option<Amount>,
        pub valid_values: Vec<Amount>,
        pub valid_range: Option<ValidRange>,
    }

    pub struct ValidRange: resource::v1::CapacityRequestPolicyRange {
        pub min: Amount,
        pub max: Option<Amount>,
        pub step: Option<Amount>,
    }

    pub struct TaintRule: resource::v1::DeviceTaintRule {
        pub metadata: Meta,
        pub spec: RuleSpec,
        pub status: RuleStatus,
    }

    pub struct RuleSpec: resource::v1::DeviceTaintRuleSpec {
        pub device_selector: Option<RuleSelector>,
        pub taint: Taint,
    }

    pub struct RuleSelector: resource::v1::DeviceTaintSelector {
        driver: Option<String>,
        pool: Option<String>,
        device: Option<String>,
    }

    pub struct RuleStatus: resource::v1::DeviceTaintRuleStatus {
        pub conditions: Vec<RuleCondition>,
    }

    pub struct RuleCondition: meta::v1::Condition {
        pub r#type: String,
        pub status: String,
        pub reason: String,
        pub message: String,
        pub observed_generation: i64,
        pub last_transition_time: Option<Timestamp>,
    }
}
fits!(Taint: kelson_types::resource::v1::DeviceTaint { key, value, effect, time_added });
fits!(Toleration: kelson_types::resource::v1::DeviceToleration { key, operator, value, effect, toleration_seconds });
kind!(TaintRule);
kind!(ResourceClaim);
kind!(DeviceClass);
kind!(Slice);

/// A quantity that is parsed once, since the search for devices reads it often.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct Amount(pub Quantity);

impl Field for Amount {}
impl Fits<String> for Amount {}

impl TryFrom<String> for Amount {
    type Error = kelson_meta::QuantityError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Quantity::parse(&text).map(Self)
    }
}

impl TaintRule {
    pub fn selects(&self, driver: &str, pool: &str, device: &str) -> bool {
        let allows = |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|wanted| wanted == name);
        let selector = self.spec.device_selector.as_ref();
        selector.is_some_and(|it| allows(&it.driver, driver) && allows(&it.pool, pool) && allows(&it.device, device))
    }
}

impl SubRequest {
    pub fn to_exact(&self) -> ExactRequest {
        let Self { device_class_name, selectors, allocation_mode, count, tolerations, capacity, .. } = self.clone();
        ExactRequest {
            device_class_name,
            selectors,
            allocation_mode,
            count,
            tolerations,
            capacity,
            admin_access: false,
        }
    }
}

impl ResourceClaim {
    /// On the claim that the scheduler makes for a pod's extended resources.
    pub const FOR_EXTENDED_RESOURCES: &str = "resource.kubernetes.io/extended-resource-claim";
    /// Keeps an allocated claim until its devices are given back.
    pub const FINALIZER: &str = "resource.kubernetes.io/delete-protection";

    pub fn allocated_devices(&self) -> &[AllocatedDevice] {
        self.status.allocation.as_ref().map_or(&[], |allocation| &allocation.devices.results)
    }

    pub fn is_reserved_for(&self, pod: &Pod) -> bool {
        self.status.reserved_for.iter().any(|consumer| consumer.uid == pod.metadata.uid)
    }
}

impl Consumer {
    pub fn pod(pod: &Meta) -> Self {
        Self { api_group: String::new(), resource: "pods".into(), name: pod.name.clone(), uid: pod.uid.clone() }
    }

    pub fn is_pod(&self) -> bool {
        self.api_group.is_empty() && self.resource == "pods"
    }
}
