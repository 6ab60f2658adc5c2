//! Reports on the pods of simulated nodes as a kubelet would, and lets them go when they are deleted.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    sync::atomic::{AtomicU32, Ordering},
};

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{
    Off, Simulation,
    behaviour::Behaviour,
    pod_status::{self, Stage},
};
use crate::{
    Config,
    objects::{Node, Pod, now},
    runtime::{Cache, Controller, Index, Key, Patch, Queue, Result, Setup},
};

const ADDRESSES: (Ipv4Addr, Ipv6Addr) = (Ipv4Addr::new(10, 128, 0, 1), Ipv6Addr::new(0xfd10, 0x128, 0, 0, 0, 0, 0, 1));
/// 10.128.0.0/10, without its ends.
const ADDRESS_COUNT: u32 = (1 << 22) - 2;
const BY_ADDRESS: Index<Pod> =
    Index { name: "address", terms: |pod| pod.status.pod_ips.iter().take(1).map(|it| it.ip.clone()).collect() };

struct Kubelet {
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    queue: Queue,
    simulation: Simulation,
    next_address: AtomicU32,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    if config.simulation.nodes == 0 {
        return Box::new(Off);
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
    let simulation = config.simulation.clone();
    Box::new(Kubelet { pods, nodes, queue: setup.queue(), simulation, next_address: AtomicU32::new(0) })
}

#[async_trait]
impl Controller for Kubelet {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(pod) = self.pods.get(key) else { return Ok(()) };
        let node = self.nodes.get(&Key::cluster(&pod.spec.node_name));
        let Some(node) = node.filter(|node| node.is_simulated()) else { return Ok(()) };
        // Nobody would see the last status of a pod that no finalizer holds.
        let is_vanishing = pod.metadata.is_deleting() && pod.metadata.finalizers.is_empty();
        if !pod.is_finished() && !is_vanishing {
            self.report(&pod, &node).await?;
        }
        if pod.metadata.is_deleting() && !pod.metadata.awaits_only_finalizers() {
            self.pods.delete_with(&pod, json!({"gracePeriodSeconds": 0})).await?;
        }
        Ok(())
    }
}

impl Kubelet {
    async fn report(&self, pod: &Pod, node: &Node) -> Result {
        let now = now();
        let (stage, next) = match Behaviour::of(pod) {
            _ if pod.metadata.is_deleting() => (Stage::KILLED, None),
            Ok(behaviour) => pod_status::stage(pod, behaviour, now),
            Err(why) => {
                self.pods.warn(pod, "InvalidSimulation", why);
                (Stage::Starting("CreateContainerConfigError"), None)
            }
        };
        if let Some(mut status) = pod_status::render(pod, &stage, now) {
            if pod.status.pod_ips.is_empty() {
                self.add_addresses(&mut status, pod, node);
            }
            self.pods.patch(pod, Patch::status(status)).await?;
        }
        if let Some(next) = next {
            self.queue.add_at(pod.metadata.key(), next);
        }
        Ok(())
    }

    fn add_addresses(&self, status: &mut Value, pod: &Pod, node: &Node) {
        let internal = node.status.addresses.iter().filter(|address| address.r#type == "InternalIP");
        let host: Vec<String> = internal.map(|it| it.address.clone()).collect();
        let own = if pod.spec.host_network { host.clone() } else { self.unused_addresses() };
        for (first, all, addresses) in [("hostIP", "hostIPs", host), ("podIP", "podIPs", own)] {
            status[first] = json!(addresses.first());
            status[all] = addresses.iter().map(|address| json!({"ip": address})).collect();
        }
    }

    /// The counter keeps concurrent pods apart, and the cache knows those from before a restart.
    fn unused_addresses(&self) -> Vec<String> {
        loop {
            let offset = self.next_address.fetch_add(1, Ordering::Relaxed) % ADDRESS_COUNT;
            let addresses: Vec<_> =
                self.simulation.addresses(ADDRESSES, offset).iter().map(ToString::to_string).collect();
            if addresses.iter().all(|address| self.pods.lookup(&BY_ADDRESS, address).is_empty()) {
                return addresses;
            }
        }
    }
}
