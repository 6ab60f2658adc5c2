//! Which changes could help a pod that did not fit.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use super::{
    objects::Objects,
    plugins::{affinity, devices, node, spread},
    preemption,
    reasons::{Obstacles, Reason},
    snapshot::{NodeInfo, PodInfo, Snapshot},
};
use crate::{
    objects::{NodeRules, Pod},
    runtime::Key,
};

#[derive(Default)]
pub struct Changes {
    /// The nodes that came or changed, and those that lost a pod.
    pub nodes: BTreeSet<String>,
    pub freed_nodes: BTreeSet<String>,
    pub lost_nodes: BTreeSet<String>,
    /// Whether the domains, or the nodes that count in them, may be others now.
    pub has_new_topology: bool,
    pub arrived: Vec<Arc<Pod>>,
    pub left: Vec<Arc<Pod>>,
    pub objects: ObjectChanges,
}

/// Changes to kinds other than nodes and pods.
#[derive(Default)]
pub struct ObjectChanges {
    pub claims: HashSet<Key>,
    pub resource_claims: HashSet<Key>,
    /// The obstacles that may have gone for any pod.
    pub lifted: Obstacles,
}

impl ObjectChanges {
    pub fn lift(&mut self, obstacles: Obstacles) {
        self.lifted = self.lifted | obstacles;
    }
}

impl Changes {
    pub fn moves_pods(&self) -> bool {
        !self.arrived.is_empty() || !self.left.is_empty()
    }

    /// Replicas come in runs, and one stands for all.
    pub fn arrive(&mut self, pod: &Arc<Pod>) {
        let meta = &pod.metadata;
        let is_like =
            |last: &Arc<Pod>| last.metadata.labels == meta.labels && last.metadata.namespace == meta.namespace;
        self.arrived.extend((!self.arrived.last().is_some_and(is_like)).then(|| pod.clone()));
    }

    pub fn could_help(&self, waiting: &PodInfo, obstacles: Obstacles, snapshot: &Snapshot, objects: &Objects) -> bool {
        let (pod, changed) = (&*waiting.pod, &self.objects);
        let key = |name: &str| Key::new(&pod.metadata.namespace, name);
        obstacles.include(changed.lifted)
            || (obstacles.include(Obstacles::CLAIMS)
                && !changed.claims.is_empty()
                && pod.claims().any(|name| changed.claims.contains(&key(&name))))
            || (obstacles.include(Obstacles::RESOURCE_CLAIMS)
                && devices::claim_names(pod).flatten().any(|(name, _)| changed.resource_claims.contains(&key(name))))
            || (obstacles.include(Obstacles::PODS) && self.moves_pods_for(pod, objects))
            || (obstacles.include(Obstacles::NODES) && self.opens_node_for(waiting, obstacles, snapshot))
    }

    fn moves_pods_for(&self, pod: &Pod, objects: &Objects) -> bool {
        let matters = |other: &Pod, has_left| {
            spread::depends_on(pod, other) || affinity::depends_on(pod, other, has_left, objects)
        };
        let shares_claim = |other: &Pod| {
            pod.metadata.namespace == other.metadata.namespace
                && pod.claims().any(|ours| other.claims().any(|theirs| theirs == ours))
        };
        self.has_new_topology
            || self.arrived.iter().any(|other| matters(other, false))
            || self.left.iter().any(|other| matters(other, true) || shares_claim(other))
    }

    fn opens_node_for(&self, waiting: &PodInfo, obstacles: Obstacles, snapshot: &Snapshot) -> bool {
        let needs_room = obstacles.include(Obstacles::ROOM);
        if self.nodes.is_empty() && (self.freed_nodes.is_empty() || !needs_room) {
            return false;
        }
        let rules = NodeRules::of(&waiting.pod.spec);
        let freed = self.freed_nodes.iter().filter(|_| needs_room);
        let mut changed = self.nodes.iter().chain(freed).filter_map(|name| snapshot.node(name));
        // A pod that never lacked room is tried even on a full node, so that it learns to wait for room.
        changed.any(|info| (!needs_room || has_prospects(waiting, info)) && node::admits(&rules, info).is_none())
    }
}

/// Whether the node has room for the pod, or preemption might make some.
fn has_prospects(waiting: &PodInfo, info: &NodeInfo) -> bool {
    let crowded = info.with_nominees_before(waiting);
    let (info, mut is_large_enough) = (crowded.as_ref().unwrap_or(info), true);
    let has_room =
        node::shortages(&waiting.demand, info, &mut |it: Reason| is_large_enough &= it.yields_to_preemption());
    (has_room && node::ports(&waiting.demand, info).is_none())
        || (is_large_enough
            && preemption::ineligibility(&waiting.pod).is_none()
            && info.residents.iter().any(|resident| resident.priority() < waiting.priority()))
}
