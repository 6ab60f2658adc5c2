//! Services, with the fields that names and load balancers need.

use crate::{
    networking::model::{SERVICE_NAME_LABEL, Slice},
    objects::{Meta, ServicePort},
    runtime::{Index, Key, kind},
};

view! {
    pub struct Service: core::v1::Service {
        pub metadata: Meta,
        pub spec: ServiceSpec,
        pub status: ServiceStatus,
    }

    pub struct ServiceSpec: core::v1::ServiceSpec {
        pub r#type: String,
        pub ports: Vec<ServicePort>,
        pub cluster_ips: Vec<String>,
        pub external_name: String,
        pub external_traffic_policy: String,
        pub load_balancer_class: Option<String>,
        pub load_balancer_ip: String,
    }

    pub struct ServiceStatus: core::v1::ServiceStatus {
        pub load_balancer: LoadBalancerStatus,
    }

    pub struct LoadBalancerStatus: core::v1::LoadBalancerStatus {
        pub ingress: Vec<Ingress>,
    }

    pub struct Ingress: core::v1::LoadBalancerIngress {
        pub ip: String,
    }
}
kind!(Service);

/// The term is the Service's key, as text.
pub const SLICES_BY_SERVICE: Index<Slice> =
    Index { name: "service-key", terms: |slice| service_of(slice).iter().map(Key::to_string).collect() };

pub fn service_of(slice: &Slice) -> Option<Key> {
    Some(Key::new(&slice.metadata.namespace, slice.metadata.label(SERVICE_NAME_LABEL)?))
}
