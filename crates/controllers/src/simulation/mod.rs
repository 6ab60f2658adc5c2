//! Stand-ins for machines and a cloud: nodes on which pods run in name only, their volumes, and load balancers.
//!
//! The `kubelet` lets a pod in (`admission`), finds its `stage` from its `behaviour` and the time, and its `progress`
//! from that and the `checks`. What is new in the progress becomes a `pod_status` and `events`.

mod admission;
mod behaviour;
mod causes;
mod checks;
mod events;
mod image;
mod kubelet;
mod load_balancer;
mod nodes;
mod pod_status;
mod progress;
mod resize;
mod restarts;
mod rights;
mod settings;
mod sources;
mod stage;
mod sub_path;
#[cfg(test)]
mod tests;
mod usage;
mod volumes;

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::Arc,
    time::Duration,
};

pub use settings::Settings;
pub use usage::ContainerUsage;

use crate::{
    Config,
    runtime::{Controller, Plan, Ready, Setup, Spec},
};

pub const CONTROLLERS: &[Spec<Config>] = &[
    Spec { workers: 64, ready: Ready::OnceCaughtUp, ..Spec::new("simulated-nodes", "simulated-nodes", nodes::build) },
    Spec { workers: 128, component: "kubelet", ..Spec::new("simulated-kubelet", "simulated-kubelet", kubelet::build) },
    Spec::new("simulated-volumes", "simulated-volumes", volumes::build),
    // One worker, so that no two Services pick the same address.
    Spec { workers: 1, ..Spec::new("simulated-load-balancers", "simulated-load-balancers", load_balancer::build) },
];

/// What to simulate. With no nodes, nothing is.
#[derive(Clone, Debug, Default)]
pub struct Simulation {
    /// How many nodes there are beside the groups of the settings.
    pub nodes: u32,
    pub settings: Arc<Settings>,
    /// How long a load balancer takes to be released.
    pub load_balancer_delay: Duration,
    /// Whether each address of a pod or node is IPv6, the primary one first. If it is empty they get an IPv4 address.
    pub families_are_ipv6: Vec<bool>,
}

impl Simulation {
    /// As many as the range of node addresses holds.
    pub const MAX_NODES: u32 = 100_000;
    /// The controllers without which no pod would run on a simulated node.
    pub const NEEDS: [&str; 3] = ["simulated-nodes", "simulated-kubelet", "node-lifecycle"];

    pub fn node_count(&self) -> u64 {
        self.settings.nodes.iter().map(|group| u64::from(group.count)).sum::<u64>() + u64::from(self.nodes)
    }

    pub fn is_on(&self) -> bool {
        self.node_count() > 0
    }

    /// The addresses at one offset into a pair of ranges.
    fn addresses(&self, (v4, v6): (Ipv4Addr, Ipv6Addr), offset: u32) -> Vec<IpAddr> {
        let families = if self.families_are_ipv6.is_empty() { &[false][..] } else { &self.families_are_ipv6 };
        let address = |is_ipv6: &bool| match is_ipv6 {
            false => Ipv4Addr::from_bits(v4.to_bits() + offset).into(),
            true => Ipv6Addr::from_bits(v6.to_bits() + u128::from(offset)).into(),
        };
        families.iter().map(address).collect()
    }
}

/// Stands for a text in an annotation, and is the same in every release.
fn fingerprint(text: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    digest.as_ref().iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

/// Takes the place of a simulator that is turned off. It watches nothing, so it is never called.
fn off(setup: &Setup) -> Box<dyn Controller> {
    setup.planner(|_, _| Plan::new())
}
