//! The objects of dynamic resource allocation.

use std::collections::BTreeMap;

use kelson_types::resource::v1::OpaqueDeviceConfiguration;

use super::{Meta, NodeSelectorTerms, Pod};
use crate::{runtime::kind, typed::Partial};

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
    }

    pub struct SubRequest: resource::v1::DeviceSubRequest {
        pub name: String,
        pub device_class_name: String,
        pub selectors: Vec<DeviceSelector>,
        pub allocation_mode: String,
        pub count: i64,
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
    }

    pub struct ClaimConfig: resource::v1::DeviceClaimConfiguration {
        pub requests: Vec<String>,
        pub opaque: Partial<OpaqueDeviceConfiguration>,
    }

    pub struct ClaimStatus: resource::v1::ResourceClaimStatus {
        pub allocation: Option<Allocation>,
        pub reserved_for: Vec<Consumer>,
    }

    pub struct Consumer: resource::v1::ResourceClaimConsumerReference {
        pub api_group: String,
        pub resource: String,
        pub name: String,
        pub uid: String,
    }

    pub struct Allocation: resource::v1::AllocationResult {
        pub devices: AllocatedDevices,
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
        pub devices: Vec<Device>,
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
    }

    pub struct Attribute: resource::v1::DeviceAttribute {
        pub int: Option<i64>,
        pub bool: Option<bool>,
        pub string: Option<String>,
        pub version: Option<String>,
    }

    pub struct DeviceCapacity: resource::v1::DeviceCapacity {
        pub value: String,
    }
}
kind!(ResourceClaim);
kind!(DeviceClass);
kind!(Slice);

impl ResourceClaim {
    /// Keeps an allocated claim until its devices are given back.
    pub const FINALIZER: &str = "resource.kubernetes.io/delete-protection";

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
