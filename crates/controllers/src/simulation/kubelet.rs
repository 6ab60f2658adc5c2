//! Reports on the pods of simulated nodes as a kubelet would, and lets them go when they are deleted.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    sync::atomic::{AtomicU32, Ordering},
};

use jiff::Timestamp;

use super::{
    Simulation,
    behaviour::Behaviour,
    off,
    pod_status::{self, Stage},
};
use crate::{
    Config,
    objects::{Node, Pod, whole_seconds},
    runtime::{Cache, Controller, DeleteOptions, Index, Key, Patch, Plan, Setup},
};

const ADDRESSES: (Ipv4Addr, Ipv6Addr) = (Ipv4Addr::new(10, 128, 0, 1), Ipv6Addr::new(0xfd10, 0x128, 0, 0, 0, 0, 0, 1));
/// 10.128.0.0/10, without its ends.
const ADDRESS_COUNT: u32 = (1 << 22) - 2;
const BY_ADDRESS: Index<Pod> =
    Index { name: "address", terms: |pod| pod.status.pod_ips.iter().take(1).map(|it| it.ip.clone()).collect() };

/// Gives out the addresses of pods.
struct Allocator {
    pods: Cache<Pod>,
    simulation: Simulation,
    next: AtomicU32,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    if config.simulation.nodes == 0 {
        return off(setup);
    }
    let (pods, nodes, queue) = (setup.watch::<Pod>(), setup.watch::<Node>(), setup.queue());
    pods.on_change(move |change| {
        if change.new.is_some_and(|pod| !pod.spec.node_name.is_empty()) {
            queue.add(change.key.clone());
        }
    });
    let (residents, queue) = (pods.clone(), setup.queue());
    nodes.on_change(move |change| {
        if change.alters(Node::is_simulated) {
            residents.lookup(&Pod::BY_NODE, change.key.name()).iter().for_each(|pod| queue.add(pod.metadata.key()));
        }
    });
    let allocator = Allocator { pods: pods.clone(), simulation: config.simulation.clone(), next: AtomicU32::new(0) };
    setup.planner(move |key, now| {
        let Some(pod) = pods.get(key) else { return Plan::new() };
        let node = nodes.get(&Key::cluster(&pod.spec.node_name)).filter(|node| node.is_simulated());
        node.map_or_else(Plan::new, |node| plan(&pod, &node, || allocator.unused_addresses(), whole_seconds(now)))
    })
}

fn plan(pod: &Pod, node: &Node, allocate: impl Fn() -> Vec<String>, now: Timestamp) -> Plan {
    let meta = &pod.metadata;
    // Nobody would see the last status of a pod that no finalizer holds.
    let is_vanishing = meta.is_deleting() && meta.finalizers.is_empty();
    let plan = if pod.is_finished() || is_vanishing { Plan::new() } else { report(pod, node, allocate, now) };
    if meta.is_deleting() && !meta.awaits_only_finalizers() {
        return plan.delete_with(pod, DeleteOptions::without_grace());
    }
    plan
}

fn report(pod: &Pod, node: &Node, allocate: impl Fn() -> Vec<String>, now: Timestamp) -> Plan {
    let mut plan = Plan::new();
    let (stage, next) = match Behaviour::of(pod) {
        _ if pod.metadata.is_deleting() => (Stage::KILLED, None),
        Ok(behaviour) => pod_status::stage(pod, behaviour, now),
        Err(why) => {
            plan = plan.warn(pod, "InvalidSimulation", why);
            (Stage::Starting("CreateContainerConfigError"), None)
        }
    };
    if let Some(mut status) = pod_status::render(pod, &stage, now) {
        if pod.status.pod_ips.is_empty() {
            let internal = node.status.addresses.iter().filter(|address| address.r#type == "InternalIP");
            let host: Vec<String> = internal.map(|it| it.address.clone()).collect();
            let own = if pod.spec.host_network { host.clone() } else { allocate() };
            set!(status,
                host_ip: host.first(),
                host_ips: Vec::from_iter(host.iter().map(|ip| fields!(core::v1::HostIP { ip: ip }))),
                pod_ip: own.first(),
                pod_ips: Vec::from_iter(own.iter().map(|ip| fields!(core::v1::PodIP { ip: ip }))),
            );
        }
        plan = plan.patch(pod, Patch::status(status));
    }
    plan.wake_at(next)
}

impl Allocator {
    /// The counter keeps concurrent pods apart, and the cache knows those from before a restart.
    fn unused_addresses(&self) -> Vec<String> {
        loop {
            let offset = self.next.fetch_add(1, Ordering::Relaxed) % ADDRESS_COUNT;
            let addresses: Vec<_> =
                self.simulation.addresses(ADDRESSES, offset).iter().map(ToString::to_string).collect();
            if addresses.iter().all(|address| self.pods.lookup(&BY_ADDRESS, address).is_empty()) {
                return addresses;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    #[test]
    fn a_pod_is_reported_on_and_let_go() {
        let simulating = |what: &str| json!({"metadata": {"annotations": {"kelson.dev/simulate": what}}});
        let deleted =
            |finalizers: &[&str]| json!({"metadata": {"deletionTimestamp": at("00:00:00"), "finalizers": finalizers}});
        let cases = [
            ("a new pod", json!({}), "patch a/status phase=Running podIP=10.128.0.1 hostIP=198.18.0.1"),
            ("on the host's network", json!({"spec": {"hostNetwork": true}}), "patch podIP=198.18.0.1"),
            ("a slow one", simulating("slow=5s"), "patch phase=Pending; wake 00:00:05"),
            ("a mistyped one", simulating("sloe"), "warn InvalidSimulation; patch phase=Pending"),
            ("a finished one", json!({"status": {"phase": "Succeeded"}}), ""),
            ("a deleted one", deleted(&[]), "delete a gracePeriodSeconds=0"),
            ("that a finalizer holds", deleted(&["x"]), "patch phase=Failed; delete a"),
        ];
        let node = object(json!({"status": {"addresses": [{"type": "InternalIP", "address": "198.18.0.1"}]}}));
        for (rule, pod, expected) in cases {
            assert_plan(plan(&object(pod), &node, || vec!["10.128.0.1".into()], at("00:00:00")), expected, rule);
        }
    }
}
