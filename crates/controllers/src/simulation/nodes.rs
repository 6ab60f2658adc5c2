//! Keeps the nodes `simulated-0`, `simulated-1` and so on in existence, and no more of them than were asked for.

use std::net::{Ipv4Addr, Ipv6Addr};

use async_trait::async_trait;
use serde_json::{Value, json};

use super::Simulation;
use crate::{
    Config,
    objects::{Condition, Node, now},
    runtime::{Cache, Controller, Key, Result, Setup},
};

const PREFIX: &str = "simulated-";
const ZONES: [&str; 3] = ["zone-a", "zone-b", "zone-c"];
/// The ranges that are set aside for benchmarks, which no network routes.
const ADDRESSES: (Ipv4Addr, Ipv6Addr) = (Ipv4Addr::new(198, 18, 0, 1), Ipv6Addr::new(0x2001, 2, 0, 0, 0, 0, 0, 1));

struct Fleet {
    nodes: Cache<Node>,
    simulation: Simulation,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let (nodes, queue) = (setup.watch::<Node>(), setup.queue());
    (0..config.simulation.nodes).for_each(|number| queue.add(Key::cluster(&format!("{PREFIX}{number}"))));
    nodes.on_change(move |change| {
        if change.alters(Node::is_simulated) && change.key.name().starts_with(PREFIX) {
            queue.add(change.key.clone());
        }
    });
    Box::new(Fleet { nodes, simulation: config.simulation.clone() })
}

#[async_trait]
impl Controller for Fleet {
    async fn reconcile(&self, key: &Key) -> Result {
        let digits = key.name().strip_prefix(PREFIX).unwrap_or_default();
        let Some(number) = digits.parse().ok().filter(|number: &u32| number.to_string() == digits) else {
            return Ok(());
        };
        match (self.nodes.get(key), number < self.simulation.nodes) {
            (None, true) => self.nodes.create("", self.node(key.name(), number)).await.map(drop),
            (Some(node), false) if node.is_simulated() && !node.metadata.is_deleting() => {
                self.nodes.delete(&node).await
            }
            _ => Ok(()),
        }
    }
}

impl Fleet {
    fn node(&self, name: &str, number: u32) -> Value {
        let size = json!({"cpu": "32", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "110"});
        let addresses = self.simulation.addresses(ADDRESSES, number).into_iter();
        let addresses = addresses.map(|address| json!({"type": "InternalIP", "address": address}));
        let ready = Condition::new("Ready", true, "KubeletReady", "The node is simulated: its pods run in name only.");
        json!({
            "metadata": {
                "name": name,
                "labels": {
                    Node::SIMULATED: "true",
                    "kubernetes.io/hostname": name,
                    "kubernetes.io/os": "linux",
                    "kubernetes.io/arch": "amd64",
                    "node-role.kubernetes.io/simulated": "",
                    "topology.kubernetes.io/region": "simulated",
                    "topology.kubernetes.io/zone": ZONES[number as usize % ZONES.len()],
                },
            },
            "status": {
                "capacity": size,
                "allocatable": size,
                "conditions": [ready.after(&[], now())],
                "addresses": Vec::from_iter(addresses.chain([json!({"type": "Hostname", "address": name})])),
                "nodeInfo": {
                    "operatingSystem": "linux",
                    "architecture": "amd64",
                    "kubeletVersion": "v1.34.3+simulated",
                    "containerRuntimeVersion": "simulated://0",
                },
            },
        })
    }
}
