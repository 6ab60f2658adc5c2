//! Topology spread constraints: those that a pod must keep, those that it prefers, and the default ones.

use std::sync::Arc;

use kelson_table::Gate;

use crate::{
    objects::{Node, NodeRules, Pod, Selector, Service, SpreadConstraint},
    runtime::{Kind, label_terms},
    scheduler::{
        objects::{Listed, Objects},
        reasons::Reason,
        snapshot::{NodeId, Snapshot},
        topology::{DomainCounts, Topology},
    },
    workloads::Owner,
};

/// The key and the skew of each constraint that a pod without any prefers.
const DEFAULTS: [(&str, i32); 2] = [(Node::HOSTNAME, 3), (Node::ZONE, 5)];

fn stated(pod: &Pod, is_hard: bool) -> impl Iterator<Item = &SpreadConstraint> {
    let all = pod.spec.topology_spread_constraints.iter();
    all.filter(move |constraint| (constraint.when_unsatisfiable == "DoNotSchedule") == is_hard)
}

fn selector_of(constraint: &SpreadConstraint, pod: &Pod, objects: &Objects) -> Option<Selector> {
    let mut selector = constraint.label_selector.clone()?;
    let keys =
        constraint.match_label_keys.iter().filter(|_| objects.profile.is_on(Gate::MatchLabelKeysInPodTopologySpread));
    let own = keys.filter_map(|key| pod.metadata.labels.get_key_value(key));
    selector.match_labels.extend(own.map(|(key, value)| (key.clone(), value.clone())));
    Some(selector)
}

/// Tells whether the constraint's policies let a node and its pods count. Most need no look at the node.
fn inclusion<'a>(
    constraint: &SpreadConstraint,
    rules: &'a NodeRules<'a>,
    snapshot: &'a Snapshot,
) -> impl Fn(NodeId) -> bool + use<'a> {
    let honours_affinity = !rules.selects_all() && constraint.node_affinity_policy != "Ignore";
    let honours_taints = constraint.node_taints_policy == "Honor";
    move |id| {
        (!honours_affinity || rules.selects(&snapshot.nodes[id].node))
            && !(honours_taints && rules.is_repelled_by(&snapshot.nodes[id].node))
    }
}

/// Calls `count` with a node and a number of pods there. As in Kubernetes, an empty selector counts none.
fn each_match(selector: Option<&Selector>, pod: &Pod, snapshot: &Snapshot, mut count: impl FnMut(NodeId, i64)) {
    let selected = selector.filter(|it| !it.is_empty()).map_or_else(Vec::new, |it| snapshot.census.selected(&[it]));
    for (cohort, nodes) in selected {
        if cohort.namespace == pod.metadata.namespace && !cohort.is_deleting {
            nodes.iter().for_each(|(node, pods)| count(*node, *pods));
        }
    }
}

fn in_all(topologies: &[Arc<Topology>], node: NodeId) -> bool {
    topologies.iter().all(|topology| topology.domain(node).is_some())
}

pub struct HardSpread<'a> {
    pod: &'a Pod,
    constraints: Vec<Hard>,
}

struct Hard {
    selector: Option<Selector>,
    /// For each node, whether its pods count.
    is_eligible: Vec<bool>,
    counts: DomainCounts,
    /// How many eligible domains have each count, so that the least one is known after any change.
    domains_with: Vec<usize>,
    least: usize,
    has_enough_domains: bool,
    /// How far a domain may already be above the least one.
    headroom: i64,
}

impl<'a> HardSpread<'a> {
    pub fn of(pod: &'a Pod, rules: &NodeRules, snapshot: &Snapshot, objects: &Objects) -> Self {
        let topologies: Vec<_> = stated(pod, true).map(|it| snapshot.topology(&it.topology_key)).collect();
        let prepare = |(constraint, topology): (&SpreadConstraint, &Arc<Topology>)| {
            let includes = inclusion(constraint, rules, snapshot);
            let is_eligible =
                Vec::from_iter((0..snapshot.nodes.len()).map(|id| in_all(&topologies, id) && includes(id)));
            let (selector, mut counts) = (selector_of(constraint, pod, objects), DomainCounts::new(topology.clone()));
            each_match(selector.as_ref(), pod, snapshot, |node, pods| {
                counts.add(node, pods * is_eligible[node] as i64)
            });
            let (mut is_seen, mut domains_with) = (vec![false; topology.size], Vec::new());
            for domain in (0..is_eligible.len()).filter(|node| is_eligible[*node]).filter_map(|it| topology.domain(it))
            {
                if !std::mem::replace(&mut is_seen[domain], true) {
                    *slot(&mut domains_with, counts.by_domain[domain] as usize) += 1;
                }
            }
            let is_own_match = selector.as_ref().is_some_and(|it| it.matches(&pod.metadata.labels));
            Hard {
                least: domains_with.iter().position(|domains| *domains > 0).unwrap_or(0),
                has_enough_domains: domains_with.iter().sum::<usize>() >= constraint.min_domains.unwrap_or(1) as usize,
                headroom: i64::from(constraint.max_skew) - i64::from(is_own_match),
                selector,
                is_eligible,
                counts,
                domains_with,
            }
        };
        Self { pod, constraints: stated(pod, true).zip(&topologies).map(prepare).collect() }
    }

    pub fn suppose(&mut self, other: &Pod, node: NodeId, change: i64) {
        if other.metadata.namespace != self.pod.metadata.namespace || other.metadata.is_deleting() {
            return;
        }
        for hard in self.constraints.iter_mut().filter(|hard| hard.is_eligible[node]) {
            if let Some(before) = hard.counts.at(node)
                && hard.selector.as_ref().is_some_and(|it| !it.is_empty() && it.matches(&other.metadata.labels))
            {
                hard.counts.add(node, change);
                let (before, after) = (before as usize, (before + change) as usize);
                hard.domains_with[before] -= 1;
                *slot(&mut hard.domains_with, after) += 1;
                if after < hard.least || hard.domains_with[hard.least] == 0 {
                    hard.least = after;
                }
            }
        }
    }

    pub fn filter(&self, node: NodeId) -> Option<Reason<'static>> {
        self.constraints.iter().find_map(|hard| {
            let Some(count) = hard.counts.at(node) else { return Some(Reason::NoTopologyLabel) };
            let least = if hard.has_enough_domains { hard.least as i64 } else { 0 };
            (count - least > hard.headroom).then_some(Reason::Skew)
        })
    }
}

fn slot(list: &mut Vec<usize>, position: usize) -> &mut usize {
    list.resize(list.len().max(position + 1), 0);
    &mut list[position]
}

/// Whether the coming or going of `other` can change where the pod fits.
pub fn depends_on(pod: &Pod, other: &Pod) -> bool {
    let mut selectors = stated(pod, true).filter_map(|constraint| constraint.label_selector.as_ref());
    pod.metadata.namespace == other.metadata.namespace && selectors.any(|it| it.matches(&other.metadata.labels))
}

/// The default constraints count the pods that share this one's Services and its controller.
fn default_selector(pod: &Pod, objects: &Objects) -> Option<Selector> {
    fn of_owner<T: Owner + Kind>(pod: &Pod, owners: &Listed<T>) -> Option<Selector> {
        let owner = pod.metadata.controller().filter(|owner| owner.is_a(T::RESOURCE))?;
        Some(owners.get(&pod.metadata.namespace, &owner.name)?.selector().clone())
    }
    let mut selector = of_owner(pod, &objects.replica_sets)
        .or_else(|| of_owner(pod, &objects.stateful_sets))
        .or_else(|| of_owner(pod, &objects.replications))
        .unwrap_or_default();
    let labels = label_terms(&pod.metadata.namespace, &pod.metadata.labels);
    for service in labels.iter().flat_map(|label| objects.services.lookup(&Service::BY_SELECTOR, label)) {
        if pod.metadata.has_labels(&service.spec.selector) {
            selector.match_labels.extend(service.spec.selector.clone());
        }
    }
    Some(selector).filter(|selector| !selector.is_empty())
}

/// From 0 to 100 for each node, or nothing if the pod prefers no spreading.
pub fn scores(pod: &Pod, rules: &NodeRules, nodes: &[NodeId], snapshot: &Snapshot, objects: &Objects) -> Vec<i64> {
    let is_default = pod.spec.topology_spread_constraints.is_empty();
    let selector = if is_default { default_selector(pod, objects) } else { None };
    let default =
        |(key, max_skew): (&str, i32)| SpreadConstraint { topology_key: key.into(), max_skew, ..<_>::default() };
    let defaults = selector.as_ref().map(|_| DEFAULTS.map(default));
    let constraints: Vec<_> = defaults.iter().flatten().chain(stated(pod, false)).collect();
    if constraints.is_empty() {
        return Vec::new();
    }
    let topologies: Vec<_> = constraints.iter().map(|it| snapshot.topology(&it.topology_key)).collect();
    // The defaults must also work on nodes without a zone.
    let is_scored = |node: NodeId| is_default || in_all(&topologies, node);
    let scored = || nodes.iter().copied().filter(|node| is_scored(*node));
    let mut crowding = vec![0.0; nodes.len()];
    for (constraint, topology) in constraints.iter().zip(&topologies) {
        let (own_selector, is_by_node) =
            (selector_of(constraint, pod, objects), constraint.topology_key == Node::HOSTNAME);
        // The last place is for the nodes that lack the label.
        let size = if is_by_node { snapshot.nodes.len() } else { topology.size + 1 };
        let place = |node| if is_by_node { node } else { topology.domain(node).unwrap_or(topology.size) };
        let (mut counts, mut is_seen) = (vec![0; size], vec![false; size]);
        let includes = inclusion(constraint, rules, snapshot);
        each_match(selector.as_ref().or(own_selector.as_ref()), pod, snapshot, |node, pods| {
            if is_by_node || (is_scored(node) && includes(node)) {
                counts[place(node)] += pods;
            }
        });
        let domains = scored().filter(|node| !std::mem::replace(&mut is_seen[place(*node)], true)).count();
        let weight = ((domains + 2) as f64).ln();
        for (sum, node) in crowding.iter_mut().zip(nodes).filter(|(_, node)| topology.domain(**node).is_some()) {
            *sum += counts[place(*node)] as f64 * weight + f64::from(constraint.max_skew - 1);
        }
    }
    let rounded =
        Vec::from_iter(crowding.iter().zip(nodes).map(|(sum, node)| is_scored(*node).then(|| sum.round() as i64)));
    let (least, most) =
        rounded.iter().flatten().fold((i64::MAX, 0), |(least, most), it| (least.min(*it), most.max(*it)));
    rounded
        .into_iter()
        .map(|it| it.map_or(0, |it| if most == 0 { 100 } else { 100 * (most + least - it) / most }))
        .collect()
}
