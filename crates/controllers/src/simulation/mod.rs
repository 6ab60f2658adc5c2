//! Stand-ins for machines and a cloud: nodes on which pods run in name only, their volumes, and load balancers.

mod behaviour;
mod kubelet;
mod load_balancer;
mod nodes;
mod pod_status;
mod volumes;

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use crate::{
    Config,
    runtime::{Controller, Plan, Setup, Spec},
};

pub const CONTROLLERS: &[Spec<Config>] = &[
    Spec { workers: 64, ..Spec::new("simulated-nodes", "simulated-nodes", nodes::build) },
    Spec { workers: 128, ..Spec::new("simulated-kubelet", "simulated-kubelet", kubelet::build) },
    Spec::new("simulated-volumes", "simulated-volumes", volumes::build),
    // One worker, so that no two Services pick the same address.
    Spec { workers: 1, ..Spec::new("simulated-load-balancers", "simulated-load-balancers", load_balancer::build) },
];

/// What to simulate. With no nodes, nothing is.
#[derive(Clone, Debug, Default)]
pub struct Simulation {
    pub nodes: u32,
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

/// Takes the place of a simulator that is turned off. It watches nothing, so it is never called.
fn off(setup: &Setup) -> Box<dyn Controller> {
    setup.planner(|_, _| Plan::new())
}
