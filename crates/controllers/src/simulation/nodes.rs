//! Keeps the nodes `simulated-0`, `simulated-1` and so on in existence, and no more of them than were asked for.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, Ipv6Addr},
};

use jiff::Timestamp;

use super::Simulation;
use crate::{
    Config,
    objects::{Condition, Node},
    runtime::{Controller, Key, Plan, Setup},
    typed::Partial,
};

const PREFIX: &str = "simulated-";
const ZONES: [&str; 3] = ["zone-a", "zone-b", "zone-c"];
/// The ranges that are set aside for benchmarks, which no network routes.
const ADDRESSES: (Ipv4Addr, Ipv6Addr) = (Ipv4Addr::new(198, 18, 0, 1), Ipv6Addr::new(0x2001, 2, 0, 0, 0, 0, 0, 1));

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let (nodes, queue) = (setup.watch::<Node>(), setup.queue());
    (0..config.simulation.nodes).for_each(|number| queue.add(Key::cluster(&format!("{PREFIX}{number}"))));
    nodes.on_change(move |change| {
        if change.alters(Node::is_simulated) && change.key.name().starts_with(PREFIX) {
            queue.add(change.key.clone());
        }
    });
    let simulation = config.simulation.clone();
    setup.planner(move |key, now| plan(&simulation, key.name(), nodes.get(key).as_deref(), now))
}

fn plan(simulation: &Simulation, name: &str, present: Option<&Node>, now: Timestamp) -> Plan {
    let digits = name.strip_prefix(PREFIX).unwrap_or_default();
    let Some(number) = digits.parse().ok().filter(|number: &u32| number.to_string() == digits) else {
        return Plan::new();
    };
    match (present, number < simulation.nodes) {
        (None, true) => Plan::new().create::<Node>("", new_node(simulation, name, number, now)),
        (Some(node), false) if node.is_simulated() && !node.metadata.is_deleting() => Plan::new().delete(node),
        _ => Plan::new(),
    }
}

fn new_node(simulation: &Simulation, name: &str, number: u32, now: Timestamp) -> Partial<kelson_types::core::v1::Node> {
    let size = BTreeMap::from([("cpu", "32"), ("memory", "256Gi"), ("ephemeral-storage", "1Ti"), ("pods", "110")]);
    let addresses = simulation.addresses(ADDRESSES, number).into_iter();
    let addresses = addresses.map(|address| fields!(core::v1::NodeAddress { r#type: "InternalIP", address: address }));
    let hostname = fields!(core::v1::NodeAddress { r#type: "Hostname", address: name });
    let ready = Condition::new("Ready", true, "KubeletReady", "The node is simulated: its pods run in name only.");
    fields!(core::v1::Node {
        metadata.name: name,
        metadata.labels: BTreeMap::from([
            (Node::SIMULATED, "true"),
            ("kubernetes.io/hostname", name),
            ("kubernetes.io/os", "linux"),
            ("kubernetes.io/arch", "amd64"),
            ("node-role.kubernetes.io/simulated", ""),
            ("topology.kubernetes.io/region", "simulated"),
            ("topology.kubernetes.io/zone", ZONES[number as usize % ZONES.len()]),
        ]),
        status.capacity: size,
        status.allocatable: size,
        status.conditions: [ready.after(&[], now)],
        status.addresses: Vec::from_iter(addresses.chain([hostname])),
        status.node_info.operating_system: "linux",
        status.node_info.architecture: "amd64",
        status.node_info.kubelet_version: "v1.34.3+simulated",
        status.node_info.container_runtime_version: "simulated://0",
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    #[test]
    fn there_are_as_many_nodes_as_were_asked_for() {
        let cases = [
            // (name, its label if it exists, expected)
            ("simulated-1", None, "create name=simulated-1 zone=zone-b address:198.18.0.2"),
            ("simulated-1", Some("true"), ""),
            ("simulated-2", Some("true"), "delete"),
            ("simulated-2", Some("false"), ""),
            ("simulated-01", None, ""),
        ];
        for (name, label, expected) in cases {
            let present = label.map(|label| object(json!({"metadata": {"labels": {Node::SIMULATED: label}}})));
            let simulation = Simulation { nodes: 2, ..Simulation::default() };
            assert_plan(plan(&simulation, name, present.as_ref(), at("00:00:00")), expected, name);
        }
    }
}
