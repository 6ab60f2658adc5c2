//! Picks nodes for a batch of pods. It does no I/O, and looks only at the nodes that it needs to.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::Arc,
};

use super::{
    amounts::Amounts,
    needs::{HostPort, Needs},
};
use crate::objects::{Node, Pod, Taint};

/// The search ends at this many nodes that fit, so that its cost does not grow with the cluster.
const ENOUGH_CANDIDATES: usize = 100;

/// The pods that are already placed.
pub trait BoundPods {
    fn on_node(&self, node: &str) -> Vec<Arc<Pod>>;
    fn of_owner(&self, uid: &str) -> Vec<Arc<Pod>>;
}

pub struct Placer<'a> {
    /// Sorted by name.
    nodes: &'a [Arc<Node>],
    bound: &'a dyn BoundPods,
    /// For each node, once it has been looked at.
    info: Vec<Option<NodeInfo<'a>>>,
    /// By the UID of the pods' controller.
    spreads: HashMap<&'a str, Spread<'a>>,
    /// Where the next search starts, so that searches that end early still cover every node.
    pub cursor: usize,
}

struct NodeInfo<'a> {
    free: Amounts<'a>,
    host_ports: Vec<HostPort>,
    pods: usize,
}

/// How many pods of one controller each node and zone has.
#[derive(Default)]
struct Spread<'a> {
    by_node: HashMap<usize, usize>,
    by_zone: HashMap<Option<&'a str>, usize>,
}

/// Why a node does not fit, in the phrases that people search for.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum FilterFailure<'a> {
    Lacks(&'a str),
    NotSelected,
    PortTaken,
    Tainted(&'a str, &'a str),
    VolumeElsewhere,
    Cordoned,
}

impl fmt::Display for FilterFailure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lacks("pods") => f.write_str("Too many pods"),
            Self::Lacks(resource) => write!(f, "Insufficient {resource}"),
            Self::NotSelected => f.write_str("node(s) didn't match Pod's node affinity/selector"),
            Self::PortTaken => f.write_str("node(s) didn't have free ports"),
            Self::Tainted(key, value) => write!(f, "node(s) had untolerated taint {{{key}: {value}}}"),
            Self::VolumeElsewhere => f.write_str("node(s) had volume node affinity conflict"),
            Self::Cordoned => f.write_str("node(s) were unschedulable"),
        }
    }
}

impl<'a> Placer<'a> {
    pub fn new(nodes: &'a [Arc<Node>], bound: &'a dyn BoundPods, cursor: usize) -> Self {
        Self { nodes, bound, info: nodes.iter().map(|_| None).collect(), spreads: HashMap::new(), cursor }
    }

    /// Reserves the best node for a pod, or says why none fits.
    pub fn place(&mut self, needs: &Needs<'a>) -> Result<&'a Node, String> {
        let (nodes, total) = (self.nodes, self.nodes.len());
        let (start, reach) = match needs.pod.spec.pinned_node() {
            Some(name) => self.position(name).map_or((0, 0), |index| (index, 1)),
            None => (self.cursor, total),
        };
        let mut failures: BTreeMap<FilterFailure, usize> = BTreeMap::new();
        failures.extend((reach < total).then_some((FilterFailure::NotSelected, total - reach)));
        let mut candidates = Vec::new();
        for index in (start..start + reach).map(|index| index % total) {
            match self.filter(index, needs) {
                Some(failure) => *failures.entry(failure).or_default() += 1,
                None => candidates.push(index),
            }
            if candidates.len() == ENOUGH_CANDIDATES {
                self.cursor = index + 1;
                break;
            }
        }

        let owner = needs.pod.metadata.controller().map_or("", |owner| &owner.uid);
        let mut spread = self.spreads.remove(owner).unwrap_or_else(|| self.spread_of(owner));
        let best = candidates.into_iter().min_by_key(|index| {
            let node = &nodes[*index];
            let score = (-needs.rules.preference(node), needs.rules.untolerated(node, "PreferNoSchedule").count());
            (score, spread.by_node.get(index), spread.by_zone.get(&node.zone()), self.info(*index).pods)
        });
        if let Some(index) = best {
            self.info(index).admit(&needs.amounts, needs.host_ports.iter().cloned());
            spread.add(index, &nodes[index]);
        }
        // Pods without a controller have no siblings to keep away from.
        self.spreads.extend((!owner.is_empty()).then_some((owner, spread)));
        best.map(|index| &*nodes[index]).ok_or_else(|| {
            let reasons: Vec<String> = failures.iter().map(|(failure, count)| format!("{count} {failure}")).collect();
            format!("0/{total} nodes are available: {}.", reasons.join(", "))
        })
    }

    fn filter(&mut self, index: usize, needs: &Needs<'a>) -> Option<FilterFailure<'a>> {
        let node: &'a Node = &self.nodes[index];
        let cordon = || Taint {
            key: "node.kubernetes.io/unschedulable".into(),
            effect: "NoSchedule".into(),
            ..Taint::default()
        };
        if node.spec.unschedulable && !needs.rules.tolerates(&cordon()) {
            return Some(FilterFailure::Cordoned);
        }
        if let Some(taint) = ["NoSchedule", "NoExecute"].iter().find_map(|it| needs.rules.untolerated(node, it).next())
        {
            return Some(FilterFailure::Tainted(&taint.key, &taint.value));
        }
        if !needs.rules.selects(node) {
            return Some(FilterFailure::NotSelected);
        }
        if !needs.volume_reach.iter().all(|reach| reach.matches(node)) {
            return Some(FilterFailure::VolumeElsewhere);
        }
        let info = self.info(index);
        if needs.host_ports.iter().any(|port| info.host_ports.iter().any(|taken| taken.clashes_with(port))) {
            return Some(FilterFailure::PortTaken);
        }
        needs.amounts.lacking_in(&info.free).map(FilterFailure::Lacks)
    }

    fn info(&mut self, index: usize) -> &mut NodeInfo<'a> {
        let node: &'a Node = &self.nodes[index];
        self.info[index].get_or_insert_with(|| {
            let mut info = NodeInfo { free: Amounts::parse(&node.status.allocatable), host_ports: Vec::new(), pods: 0 };
            for pod in self.bound.on_node(&node.metadata.name).iter().filter(|pod| !pod.is_finished()) {
                info.admit(&Amounts::needed_by(&pod.spec), HostPort::all_of(pod));
            }
            info
        })
    }

    fn spread_of(&self, owner: &str) -> Spread<'a> {
        let mut spread = Spread::default();
        let siblings = self.bound.of_owner(owner);
        for index in siblings.iter().filter(|pod| pod.is_active()).filter_map(|pod| self.position(&pod.spec.node_name))
        {
            spread.add(index, &self.nodes[index]);
        }
        spread
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.nodes.binary_search_by(|node| node.metadata.name.as_str().cmp(name)).ok()
    }
}

impl NodeInfo<'_> {
    fn admit(&mut self, amounts: &Amounts, host_ports: impl Iterator<Item = HostPort>) {
        self.free.subtract(amounts);
        self.host_ports.extend(host_ports);
        self.pods += 1;
    }
}

impl<'a> Spread<'a> {
    fn add(&mut self, index: usize, node: &'a Node) {
        *self.by_node.entry(index).or_default() += 1;
        *self.by_zone.entry(node.zone()).or_default() += 1;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// One pod of one CPU on the node `a`.
    struct OnePod;

    impl BoundPods for OnePod {
        fn on_node(&self, node: &str) -> Vec<Arc<Pod>> {
            Vec::from_iter((node == "a").then(|| Arc::new(pod(json!({"containers": [cpu("1")]})))))
        }

        fn of_owner(&self, _: &str) -> Vec<Arc<Pod>> {
            Vec::new()
        }
    }

    fn cpu(amount: &str) -> Value {
        json!({"resources": {"requests": {"cpu": amount}}})
    }

    fn pod(spec: Value) -> Pod {
        let owner = json!({"uid": "1", "controller": true});
        serde_json::from_value(json!({"metadata": {"ownerReferences": [owner]}, "spec": spec})).unwrap()
    }

    #[test]
    fn replicas_go_where_they_fit_and_apart() {
        let nodes = [("a", "x", json!({})), ("b", "x", json!({})), ("c", "y", json!({}))].into_iter().chain([
            ("d", "z", json!({"taints": [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]})),
            ("e", "z", json!({"unschedulable": true})),
        ]);
        let node = |(name, zone, spec)| {
            let metadata = json!({"name": name, "labels": {"topology.kubernetes.io/zone": zone}});
            let node =
                json!({"metadata": metadata, "spec": spec, "status": {"allocatable": {"cpu": "2", "pods": "3"}}});
            serde_json::from_value(node).unwrap()
        };
        let nodes: Vec<Arc<Node>> = nodes.map(node).collect();
        let in_y =
            json!({"matchExpressions": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["y"]}]});
        let prefers = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": in_y}]});
        let pinned = json!({"nodeSelectorTerms": [{"matchFields": [{"operator": "In", "values": ["a"]}]}]});
        let pinned = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": pinned}});
        let cases = [
            (json!({}), "b c a c", ""),
            (json!({"affinity": {"nodeAffinity": prefers}}), "c c c b", ""),
            (
                json!({"tolerations": [{"operator": "Exists"}], "nodeSelector": {"topology.kubernetes.io/zone": "z"}}),
                "d e d e",
                "",
            ),
            (json!({"affinity": pinned}), "a a", "1 Too many pods, 4 node(s) didn't match"),
            (json!({"containers": [{"ports": [{"hostPort": 80}]}]}), "b c a", "3 node(s) didn't have free ports"),
            (
                json!({"containers": [cpu("1500m")]}),
                "b c",
                "0/5 nodes are available: 3 Insufficient cpu, 1 node(s) had untolerated taint {gpu: yes}, 1 node(s) were unschedulable.",
            ),
        ];
        for (spec, expected, refusal) in cases {
            let pod = pod(spec.clone());
            let (mut placer, needs) = (Placer::new(&nodes, &OnePod, 0), Needs::of(&pod, Vec::new()));
            let results: Vec<_> = (0..4).map(|_| placer.place(&needs)).collect();
            let placed: Vec<_> = results.iter().flatten().map(|node| node.metadata.name.as_str()).collect();
            assert_eq!(placed.join(" "), expected, "{spec}");
            assert!(
                results.iter().all(|result| result.as_ref().err().is_none_or(|why| why.contains(refusal))),
                "{results:?}"
            );
        }
    }
}
