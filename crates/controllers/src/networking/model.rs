//! EndpointSlices and Endpoints. Their contents are read and written whole.

use crate::{
    objects::{Meta, ObjectReference, Shared},
    runtime::kind,
};

pub const SERVICE_NAME_LABEL: &str = "kubernetes.io/service-name";
pub const MANAGED_BY_LABEL: &str = "endpointslice.kubernetes.io/managed-by";

view! {
    pub struct Slice: discovery::v1::EndpointSlice {
        pub metadata: Meta,
        pub address_type: String,
        pub ports: Vec<Port>,
        pub endpoints: Vec<Endpoint>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    pub struct Port: discovery::v1::EndpointPort {
        pub name: String,
        pub port: i32,
        pub protocol: String,
        pub app_protocol: Option<String>,
    }

    pub struct Endpoint: discovery::v1::Endpoint {
        pub addresses: Box<[String]>,
        pub conditions: Readiness,
        pub hostname: Option<String>,
        pub node_name: Option<String>,
        pub zone: Option<String>,
        pub target_ref: Option<Shared<ObjectReference>>,
        pub hints: Option<Shared<Hints>>,
    }

    #[derive(Copy)]
    pub struct Readiness: discovery::v1::EndpointConditions {
        pub ready: Option<bool>,
        pub serving: Option<bool>,
        pub terminating: Option<bool>,
    }

    #[derive(Eq, Hash)]
    pub struct Hints: discovery::v1::EndpointHints {
        pub for_zones: Vec<Hint>,
        pub for_nodes: Vec<Hint>,
    }

    #[derive(Eq, Hash)]
    pub struct Hint: discovery::v1::ForZone {
        pub name: String,
    }
}
kind!(Slice);

fits!(Hint: kelson_types::discovery::v1::ForNode { name });
fits!(Port: kelson_types::core::v1::EndpointPort { name, port, protocol, app_protocol });

impl Endpoint {
    /// The name of the pod behind it, or nothing.
    pub fn target_name(&self) -> &str {
        self.target_ref.as_ref().map_or("", |target| &target.name)
    }
}

view! {
    pub struct Endpoints: core::v1::Endpoints {
        pub metadata: Meta,
        pub subsets: Vec<Subset>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    pub struct Subset: core::v1::EndpointSubset {
        pub ports: Vec<Port>,
        pub addresses: Vec<Address>,
        pub not_ready_addresses: Vec<Address>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    pub struct Address: core::v1::EndpointAddress {
        pub ip: String,
        pub hostname: Option<String>,
        pub node_name: Option<String>,
        pub target_ref: Option<Shared<ObjectReference>>,
    }
}
kind!(Endpoints);
