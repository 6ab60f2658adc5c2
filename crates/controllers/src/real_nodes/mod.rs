//! The controllers of a cluster whose nodes kelson runs. Those here run beside the server, and those of [`agent`] on
//! each node.
//!
//! A node says what it offers, and what it has done, on its own Node, which is all that it may write.

pub mod agent;
mod joining;
mod load_balancers;
mod name_service;
mod provisioning;
mod service;
mod usage;

use std::{
    net::{Ipv4Addr, SocketAddr},
    ops::RangeInclusive,
    sync::Arc,
};

use futures::future::BoxFuture;
use ipnet::Ipv4Net;
pub use usage::{Measured, NodeUsage, PodUsage, UsageSink};

use crate::runtime::{Environment, Running, Spec};

/// The group of the bootstrap tokens of `kelson join-token`.
pub const JOINING_GROUP: &str = "system:bootstrappers:kelson:nodes";
/// The group as which kube-proxy and kelson read the API on a node.
pub const AGENT_GROUP: &str = "kelson:nodes";
pub const AGENT_PREFIX: &str = "kelson:node:";
/// A label of a request for a certificate, and an annotation of a volume: the node that it is for.
pub const NODE: &str = "kelson.dev/node";
/// An annotation of a Node that kelson runs: the fingerprint of the key that holds its name.
pub const NODE_KEY: &str = "kelson.dev/node-key";
/// A label of a Node that can hold local volumes, and an annotation that says in which folder.
pub const LOCAL_VOLUMES: &str = "kelson.dev/local-volumes";
pub const PROVISIONER: &str = "kelson.dev/local";
pub const DNS_SERVICE: &str = "kube-dns";
/// Not 53, which a machine may well use itself.
pub const DNS_PORT: u16 = 10053;
pub const KUBELET_PORT: u16 = 10250;

/// Makes a TLS handshake, and gives the fingerprint of the key that the other side has proved to hold.
pub type KeyAt = Arc<dyn Fn(SocketAddr) -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

pub struct Settings {
    /// The hosts of the API's own certificate. Clients would take a node with one of them for the server.
    pub server_names: Vec<String>,
    pub domain: String,
    pub ranges: Ranges,
    pub api_port: u16,
    pub node_ports: RangeInclusive<u16>,
    pub key_at: KeyAt,
    pub has_dns: bool,
    pub has_load_balancers: bool,
    pub has_local_volumes: bool,
    /// Absent if kubelets are not to be asked what their pods use.
    pub usage: Option<Arc<dyn UsageSink>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ranges {
    pub pods: Ipv4Net,
    pub services: Ipv4Net,
}

impl Ranges {
    pub fn contain(&self, address: Ipv4Addr) -> bool {
        self.pods.contains(&address) || self.services.contains(&address)
    }

    /// Whether a machine could have this address, and be reached at it from others.
    pub fn suit_a_node(&self, address: Ipv4Addr) -> bool {
        let is_special = address.is_loopback()
            || address.is_link_local()
            || address.is_multicast()
            || address.is_broadcast()
            || address.is_unspecified();
        !is_special && !self.contain(address)
    }
}

/// Starts those that run beside the server, on the current tokio runtime.
pub fn start(environment: Environment, settings: Settings) -> Running {
    let specs = [
        (true, Spec::new("node-joining", "node-joining", joining::build)),
        (true, Spec::new("local-volumes", "local-volumes", provisioning::build)),
        (settings.has_dns, Spec::new("dns-endpoints", "dns-endpoints", name_service::build)),
        // One worker, so that no two Services get the same port.
        (
            settings.has_load_balancers,
            Spec { workers: 1, ..Spec::new("load-balancers", "load-balancers", load_balancers::build) },
        ),
        (settings.usage.is_some(), Spec { workers: 32, ..Spec::new("node-usage", "node-usage", usage::build) }),
    ];
    let (informers, settings, mut running) = (crate::informers(environment), Arc::new(settings), Running::default());
    specs.iter().filter(|(is_on, _)| *is_on).for_each(|(_, spec)| running.spawn(&informers, spec, &settings));
    running
}

#[cfg(test)]
fn example_ranges() -> Ranges {
    Ranges { pods: "10.244.0.0/16".parse().unwrap(), services: "10.96.0.0/16".parse().unwrap() }
}
