//! Which changes could help a pod that did not fit.

use std::{
    cell::LazyCell,
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use super::{
    objects::Objects,
    plugins::{
        affinity,
        devices::{self, Backed},
        node, spread,
    },
    preemption,
    reasons::Obstacles,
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
    arrived: Vec<Arc<Pod>>,
    left: Vec<Arc<Pod>>,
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

    pub fn arrive(&mut self, pod: &Arc<Pod>) {
        note(&mut self.arrived, pod);
    }

    pub fn leave(&mut self, pod: &Arc<Pod>) {
        note(&mut self.left, pod);
    }

    /// The obstacles that may have gone for some pod.
    pub fn lifted(&self) -> Obstacles {
        let kinds = [
            (Obstacles::NODES, !self.nodes.is_empty() || !self.lost_nodes.is_empty()),
            (Obstacles::ROOM, !self.freed_nodes.is_empty()),
            (Obstacles::PODS, self.has_new_topology || !self.left.is_empty()),
            (Obstacles::MISSING_PODS, !self.arrived.is_empty()),
            (Obstacles::CLAIMS, !self.objects.claims.is_empty()),
            (Obstacles::RESOURCE_CLAIMS, !self.objects.resource_claims.is_empty()),
        ];
        kinds.into_iter().filter(|(_, is_lifted)| *is_lifted).fold(self.objects.lifted, |all, (kind, _)| all | kind)
    }

    pub fn could_help(&self, waiting: &PodInfo, obstacles: Obstacles, snapshot: &Snapshot, objects: &Objects) -> bool {
        let (pod, changed) = (&*waiting.pod, &self.objects);
        let key = |name: &str| Key::new(&pod.metadata.namespace, name);
        let mut resource_claims =
            devices::claim_names(pod).flatten().map(|(name, _)| name).chain(pod.extended_claim_name());
        obstacles.include(changed.lifted)
            || (obstacles.include(Obstacles::CLAIMS)
                && !changed.claims.is_empty()
                && pod.claims().any(|name| changed.claims.contains(&key(&name))))
            || (obstacles.include(Obstacles::RESOURCE_CLAIMS)
                && resource_claims.any(|name| changed.resource_claims.contains(&key(name))))
            || (obstacles.include(Obstacles::PODS) && self.moves_pods_for(pod, objects))
            || (obstacles.include(Obstacles::NODES) && self.opens_node_for(waiting, obstacles, snapshot, objects))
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

    fn opens_node_for(&self, waiting: &PodInfo, obstacles: Obstacles, snapshot: &Snapshot, objects: &Objects) -> bool {
        let freed = self.freed_nodes.iter().filter(|_| obstacles.include(Obstacles::ROOM));
        let changed = self.nodes.iter().chain(freed).filter_map(|name| snapshot.node(name));
        // A pod that never lacked room is tried even on a full node, so that it learns to wait for room.
        let needs_room = obstacles.include(Obstacles::ROOM | Obstacles::SIZE);
        let rules = LazyCell::new(|| NodeRules::of(&waiting.pod.spec));
        changed
            .filter(|info| !needs_room || has_prospects(waiting, info, objects))
            .any(|info| node::admits(&rules, info).is_none())
    }
}

/// Replicas come and go in runs, and one stands for all.
fn note(pods: &mut Vec<Arc<Pod>>, pod: &Arc<Pod>) {
    let is_like = |last: &Arc<Pod>| {
        (last.metadata.labels == pod.metadata.labels && last.metadata.namespace == pod.metadata.namespace)
            && (last.spec.affinity == pod.spec.affinity && last.claims().eq(pod.claims()))
    };
    pods.extend((!pods.last().is_some_and(is_like)).then(|| pod.clone()));
}

/// Whether the node has room for the pod, or preemption might make enough.
fn has_prospects(waiting: &PodInfo, info: &NodeInfo, objects: &Objects) -> bool {
    let crowded = info.with_nominees_before(waiting);
    let (info, demand) = (crowded.as_ref().unwrap_or(info), &*waiting.demand);
    let backed = Backed::of(demand, objects);
    let has_room =
        |info: &NodeInfo| node::shortages(demand, &backed, info, &mut drop) && node::ports(demand, info).is_none();
    has_room(info)
        || (preemption::ineligibility(&waiting.pod).is_none()
            && info.without_pods_below(waiting.priority()).is_some_and(|(cleared, _)| has_room(&cleared)))
}
