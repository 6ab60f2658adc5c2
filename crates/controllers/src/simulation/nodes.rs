//! Keeps the simulated nodes in existence, and no more of them than were asked for.

use std::{
    collections::{BTreeMap, HashMap},
    net::{Ipv4Addr, Ipv6Addr},
};

use jiff::Timestamp;
use kelson_table::{Gate, Profile};
use kelson_types::core::v1::NodeStatus;

use super::{Simulation, fingerprint, settings::NodeGroup};
use crate::{
    Config,
    objects::{Condition, Node, Taint},
    runtime::{Controller, Key, Patch, Plan, Setup},
    typed::Partial,
};

const PREFIX: &str = "simulated-";
/// On a group's node, a fingerprint of what it was made from.
const MADE_FROM: &str = "kelson.dev/node-settings";
const ZONES: [&str; 3] = ["zone-a", "zone-b", "zone-c"];
const CAPACITY: [(&str, &str); 4] = [("cpu", "32"), ("memory", "256Gi"), ("ephemeral-storage", "1Ti"), ("pods", "110")];
/// The ranges that are set aside for benchmarks, which no network routes.
const ADDRESSES: (Ipv4Addr, Ipv6Addr) = (Ipv4Addr::new(198, 18, 0, 1), Ipv6Addr::new(0x2001, 2, 0, 0, 0, 0, 0, 1));

/// The features that a kubelet declares while their gates are on, in order. Those that are still alpha are left out.
const FEATURES: [Gate; 7] = [
    Gate::DRAOptionalNodeOperations,
    Gate::ExtendWebSocketsToKubelet,
    Gate::InPlacePodLevelResourcesVerticalScaling,
    Gate::InPlacePodVerticalScalingInitContainers,
    Gate::InPlacePodVerticalScalingMemoryBackedVolumes,
    Gate::PodCertificateMLDSA,
    Gate::RestartAllContainersOnContainerExits,
];

/// The nodes that were asked for.
struct Fleet {
    simulation: Simulation,
    kubelet_version: String,
    features: Vec<String>,
    /// Those of `--simulated-nodes`, whose name is empty.
    plain: NodeGroup,
    /// By name, each group's position in the settings and the offset of its first address.
    groups: HashMap<String, (usize, u32)>,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let (nodes, queue, fleet) =
        (setup.watch::<Node>(), setup.queue(), Fleet::new(config.simulation.clone(), setup.profile()));
    fleet.names().for_each(|name| queue.add(Key::cluster(&name)));
    nodes.on_change(move |change| {
        if change.alters(Node::is_simulated) && change.key.name().starts_with(PREFIX) {
            queue.add(change.key.clone());
        }
    });
    setup.planner(move |key, now| fleet.plan(key.name(), nodes.get(key).as_deref(), now))
}

fn node_name(group: &str, number: u32) -> String {
    if group.is_empty() { format!("{PREFIX}{number}") } else { format!("{PREFIX}{group}-{number}") }
}

fn group_and_number(name: &str) -> Option<(&str, u32)> {
    let rest = name.strip_prefix(PREFIX)?;
    let (group, digits) = rest.rsplit_once('-').unwrap_or(("", rest));
    Some((group, digits.parse().ok().filter(|number| node_name(group, *number) == name)?))
}

impl Fleet {
    fn new(simulation: Simulation, profile: Profile) -> Self {
        let (mut groups, mut offset) = (HashMap::new(), simulation.nodes);
        for (position, group) in simulation.settings.nodes.iter().enumerate() {
            groups.insert(group.name.clone(), (position, offset));
            offset += group.count;
        }
        let features =
            FEATURES.iter().filter(|gate| profile.is_on(**gate) && profile.is_on(Gate::NodeDeclaredFeatures));
        Self {
            plain: NodeGroup { count: simulation.nodes, ..NodeGroup::default() },
            kubelet_version: format!("v{}+simulated", profile.version().release()),
            features: features.map(|gate| gate.name().to_owned()).collect(),
            groups,
            simulation,
        }
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let groups = [&self.plain].into_iter().chain(&self.simulation.settings.nodes);
        groups.flat_map(|group| (0..group.count).map(|number| node_name(&group.name, number)))
    }

    fn group(&self, name: &str) -> Option<(&NodeGroup, u32)> {
        let named =
            self.groups.get(name).map(|&(position, offset)| (&self.simulation.settings.nodes[position], offset));
        named.or(name.is_empty().then_some((&self.plain, 0)))
    }

    fn plan(&self, name: &str, present: Option<&Node>, now: Timestamp) -> Plan {
        let Some((group_name, number)) = group_and_number(name) else { return Plan::new() };
        let wanted = self.group(group_name).filter(|(group, _)| number < group.count);
        let Some(node) = present else {
            let create = |(group, offset)| Plan::new().create::<Node>("", self.new_node(group, offset, number, now));
            return wanted.map_or_else(Plan::new, create);
        };
        let stamp = node.metadata.annotation(MADE_FROM);
        let is_ours = node.is_simulated() && (group_name.is_empty() || stamp.is_some());
        // One whose group has changed is made anew.
        let is_current = wanted.is_some_and(|(group, offset)| made_from(group, offset).as_deref() == stamp);
        match is_ours && !node.metadata.is_deleting() {
            true if is_current => Plan::new().patch(node, self.upgrade(node).map(Patch::status)),
            true => Plan::new().delete(node),
            false => Plan::new(),
        }
    }

    /// A node keeps its pods when the cluster's version or gates change.
    fn upgrade(&self, Node { status, .. }: &Node) -> Option<Partial<NodeStatus>> {
        (status.node_info.kubelet_version != self.kubelet_version || *status.declared_features != self.features).then(|| {
            fields!(core::v1::NodeStatus { node_info.kubelet_version: self.kubelet_version, declared_features: self.features })
        })
    }

    fn new_node(
        &self,
        group: &NodeGroup,
        offset: u32,
        number: u32,
        now: Timestamp,
    ) -> Partial<kelson_types::core::v1::Node> {
        let name = node_name(&group.name, number);
        let mut capacity = BTreeMap::from(CAPACITY.map(|(resource, amount)| (resource, amount.to_owned())));
        capacity.extend(group.capacity.iter().map(|(resource, amount)| (resource.as_str(), amount.0.to_string())));
        let zone = match group.zones.len() {
            0 => ZONES[number as usize % ZONES.len()],
            count => &group.zones[number as usize % count],
        };
        let mut labels = BTreeMap::from([
            (Node::SIMULATED, "true"),
            (Node::HOSTNAME, &name),
            (Node::ZONE, zone),
            ("kubernetes.io/os", "linux"),
            ("kubernetes.io/arch", "amd64"),
            ("node-role.kubernetes.io/simulated", ""),
            ("topology.kubernetes.io/region", "simulated"),
        ]);
        labels.extend(group.labels.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        let addresses = self.simulation.addresses(ADDRESSES, offset + number).into_iter();
        let addresses =
            addresses.map(|address| fields!(core::v1::NodeAddress { r#type: "InternalIP", address: address }));
        let hostname = fields!(core::v1::NodeAddress { r#type: "Hostname", address: name });
        let ready = Condition::new("Ready", true, "KubeletReady", "The node is simulated: its pods run in name only.");
        let mut node = fields!(core::v1::Node {
            metadata.name: name,
            metadata.labels: labels,
            status.capacity: capacity,
            status.allocatable: capacity,
            status.conditions: [ready.after(&[], now)],
            status.addresses: Vec::from_iter(addresses.chain([hostname])),
            status.node_info.operating_system: labels.get("kubernetes.io/os"),
            status.node_info.architecture: labels.get("kubernetes.io/arch"),
            status.node_info.kubelet_version: self.kubelet_version,
            status.node_info.container_runtime_version: "simulated://0",
        });
        if !self.features.is_empty() {
            set!(node, status.declared_features: self.features);
        }
        if let Some(stamp) = made_from(group, offset) {
            let taints = group.taints.iter().map(|it| Taint {
                key: it.key.clone(),
                value: it.value.clone(),
                effect: it.effect.clone(),
                time_added: None,
            });
            set!(node,
                metadata.labels[NodeGroup::LABEL]: group.name,
                metadata.annotations[MADE_FROM]: stamp,
                spec.taints: Vec::from_iter(taints),
            );
        }
        node
    }
}

fn made_from(group: &NodeGroup, offset: u32) -> Option<String> {
    (!group.name.is_empty()).then(|| fingerprint(&serde_json::json!([group, offset]).to_string()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        simulation::Settings,
        testing::{assert_plan, at, object},
    };

    fn fleet(version: &str) -> Fleet {
        let gpu = json!({
            "name": "gpu-1", "count": 2, "capacity": {"cpu": 4, "a.b/gpu": 1}, "zones": ["x", "y"],
            "labels": {"kubernetes.io/arch": "arm64"}, "taints": [{"key": "gpu", "effect": "NoSchedule"}],
        });
        let settings = Settings::from_document(json!({"nodes": [gpu]})).unwrap().into();
        Fleet::new(Simulation { nodes: 2, settings, ..Simulation::default() }, Profile::of(version.parse().unwrap()))
    }

    #[test]
    fn a_node_has_the_version_and_the_features_of_its_cluster() {
        let older = object(json!({"metadata": {"labels": {Node::SIMULATED: "true"}}}));
        let cases = [
            ("1.35", None, "create kubeletVersion=v1.35."),
            ("1.35", Some(&older), "patch a/status kubeletVersion=v1.35. declaredFeatures=[]"),
            (
                "1.36",
                None,
                "create declaredFeatures=[ExtendWebSocketsToKubelet, ,RestartAllContainersOnContainerExits]",
            ),
            ("1.38", Some(&older), "patch a/status kubeletVersion=v1.38. declaredFeatures=[DRAOptionalNodeOperations,"),
        ];
        for (version, present, expected) in cases {
            assert_plan(fleet(version).plan("simulated-0", present, at("00:00:00")), expected, version);
        }
    }

    #[test]
    fn there_are_as_many_nodes_as_were_asked_for() {
        let fleet = fleet("1.34");
        let current = made_from(&fleet.simulation.settings.nodes[0], 2).unwrap();
        let node = |label: &str, annotations| {
            let status = json!({"nodeInfo": {"kubeletVersion": "v1.34.3+simulated"}});
            Some(object(
                json!({"metadata": {"labels": {Node::SIMULATED: label}, "annotations": annotations}, "status": status}),
            ))
        };
        let of_group = "create node-group=gpu-1 zone=y address:198.18.0.4 allocatable.cpu=4 allocatable.a.b/gpu=1 \
                        allocatable.pods=110 architecture=arm64 effect:NoSchedule";
        let cases = [
            ("simulated-1", None, "create name=simulated-1 zone=zone-b address:198.18.0.2"),
            ("simulated-1", node("true", json!({})), ""),
            ("simulated-2", node("true", json!({})), "delete"),
            ("simulated-2", node("false", json!({})), ""),
            ("simulated-01", None, ""),
            ("simulated-gpu-1-1", None, of_group),
            ("simulated-gpu-1-1", node("true", json!({MADE_FROM: current})), ""),
            ("simulated-gpu-1-1", node("true", json!({MADE_FROM: "older"})), "delete"),
            ("simulated-gpu-1-2", node("true", json!({MADE_FROM: current})), "delete"),
            ("simulated-gone-0", node("true", json!({MADE_FROM: current})), "delete"),
            ("simulated-mine-0", node("true", json!({})), ""),
        ];
        for (name, present, expected) in cases {
            assert_plan(fleet.plan(name, present.as_ref(), at("00:00:00")), expected, name);
        }
        assert_eq!(
            Vec::from_iter(fleet.names()),
            ["simulated-0", "simulated-1", "simulated-gpu-1-0", "simulated-gpu-1-1"]
        );
    }
}
