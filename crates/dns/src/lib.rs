//! A cluster's name server: the records of Kubernetes' DNS specification, and forwarding for all other names.
//!
//! `zone` finds records in a [`Directory`], `resolver` turns a query into an answer, `upstream` asks other servers, and
//! `server` has the sockets.

mod resolver;
mod server;
#[cfg(test)]
mod tests;
mod upstream;
mod zone;

use std::net::IpAddr;

pub use resolver::Resolver;
pub use server::Server;
pub use upstream::{Upstream, name_servers};

/// What is known of the cluster. All names are in lower case.
pub trait Directory: Send + Sync {
    fn service(&self, namespace: &str, name: &str) -> Option<Service>;

    /// The ready endpoints of a Service.
    fn endpoints(&self, namespace: &str, service: &str) -> Vec<Endpoint>;

    fn has_services(&self, namespace: &str) -> bool;

    /// The namespace and name of each Service that may have this address, as its own or as an endpoint's.
    fn services_at(&self, address: IpAddr) -> Vec<(String, String)>;

    /// Whether it is in the range of pods or of Services, about which no other server knows anything.
    fn is_internal(&self, address: IpAddr) -> bool;

    /// Whether it is the address of a pod or a node.
    fn is_client(&self, address: IpAddr) -> bool;
}

#[derive(Clone, Debug)]
pub enum Service {
    ClusterIp { addresses: Vec<IpAddr>, ports: Vec<Port> },
    Headless,
    ExternalName(String),
}

#[derive(Clone, Debug)]
pub struct Port {
    pub name: String,
    pub protocol: String,
    pub number: u16,
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub address: IpAddr,
    pub hostname: Option<String>,
    pub ports: std::sync::Arc<[Port]>,
}
