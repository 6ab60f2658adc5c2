//! The nodes and the pods on them, indexed for scheduling. It is changed one object at a time, and does no I/O.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{
    amounts::{Amounts, Demand, HostPort},
    census::Census,
    hints::Changes,
    topology::Topology,
};
use crate::{
    objects::{Node, Pod, Shared},
    runtime::Key,
};

/// A node's position in the snapshot. It holds until a node is removed.
pub type NodeId = usize;

/// Pods choose the keys, so the topologies that are kept need a bound.
const MAX_TOPOLOGIES: usize = 64;

#[derive(Clone)]
pub struct PodInfo {
    pub pod: Arc<Pod>,
    pub demand: Shared<Demand>,
}

impl PodInfo {
    pub fn new(pod: Arc<Pod>) -> Self {
        Self { demand: Demand::of(&pod).into(), pod }
    }

    pub fn priority(&self) -> i32 {
        self.pod.spec.priority
    }

    pub fn is(&self, key: &Key) -> bool {
        self.pod.metadata.name == key.name() && self.pod.metadata.namespace == key.namespace()
    }

    fn counts_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.pod.metadata, &other.pod.metadata);
        ours.uid == theirs.uid
            && ours.labels == theirs.labels
            && ours.is_deleting() == theirs.is_deleting()
            && self.demand == other.demand
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Bound to the node, or about to be.
    Resident,
    /// Waiting for the pods that it preempted there to go.
    Nominee,
}

#[derive(Clone, Default)]
pub struct NodeInfo {
    pub id: NodeId,
    pub node: Arc<Node>,
    /// Whether anything runs pods there.
    pub is_usable: bool,
    /// Whether it is cordoned or tainted. Few are, and this spares a search the look at each Node.
    pub is_guarded: bool,
    pub allocatable: Amounts,
    pub max_pods: usize,
    pub requested: Amounts,
    pub assumed: Amounts,
    pub ports: Vec<HostPort>,
    pub residents: Vec<PodInfo>,
    pub nominees: Vec<PodInfo>,
}

impl NodeInfo {
    pub fn name(&self) -> &str {
        &self.node.metadata.name
    }

    /// The nominees whose room the pod must leave free.
    pub fn nominees_before<'a>(&'a self, pod: &'a PodInfo) -> impl Iterator<Item = &'a PodInfo> {
        let is_other = |it: &&PodInfo| it.pod.metadata.uid != pod.pod.metadata.uid;
        self.nominees.iter().filter(|it| it.priority() >= pod.priority()).filter(is_other)
    }

    /// The node as it will be with those nominees, if there are any.
    pub fn with_nominees_before(&self, pod: &PodInfo) -> Option<Self> {
        self.nominees_before(pod).next()?;
        let mut crowded = self.clone();
        self.nominees_before(pod).for_each(|nominee| crowded.admit(nominee.clone()));
        Some(crowded)
    }

    /// The node as it would be without its pods of a lower priority, and those pods, if there are any.
    pub fn without_pods_below(&self, priority: i32) -> Option<(Self, Vec<PodInfo>)> {
        let positions = (0..self.residents.len()).rev().filter(|at| self.residents[*at].priority() < priority);
        positions.clone().next()?;
        let mut cleared = self.clone();
        let lower = positions.map(|position| cleared.release(position)).collect();
        Some((cleared, lower))
    }

    pub fn admit(&mut self, resident: PodInfo) {
        self.requested.add(&resident.demand.requests, 1);
        self.assumed.add(&resident.demand.assumed, 1);
        self.ports.extend_from_slice(&resident.demand.ports);
        self.residents.push(resident);
    }

    pub fn release(&mut self, position: usize) -> PodInfo {
        let resident = self.residents.swap_remove(position);
        self.requested.add(&resident.demand.requests, -1);
        self.assumed.add(&resident.demand.assumed, -1);
        for port in &resident.demand.ports {
            if let Some(position) = self.ports.iter().position(|taken| taken == port) {
                self.ports.swap_remove(position);
            }
        }
        resident
    }
}

/// What a node's status offers to pods.
pub fn offer(node: &Node) -> impl PartialEq {
    (&node.status.allocatable, &node.status.declared_features)
}

#[derive(Default)]
pub struct Snapshot {
    pub nodes: Vec<NodeInfo>,
    pub census: Census,
    /// What has happened since the waiting pods were last looked over.
    pub changes: Changes,
    ids: HashMap<String, NodeId>,
    places: HashMap<Key, (NodeId, Role)>,
    /// How many residents mount each claim.
    claim_users: HashMap<Key, i64>,
    /// The size of each image on each node that has it.
    images: HashMap<String, BTreeMap<NodeId, i64>>,
    topologies: RefCell<HashMap<String, Arc<Topology>>>,
    order: OnceCell<Vec<NodeId>>,
}

impl Snapshot {
    pub fn node(&self, name: &str) -> Option<&NodeInfo> {
        self.ids.get(name).map(|id| &self.nodes[*id])
    }

    pub fn place_of(&self, pod: &Key) -> Option<(&NodeInfo, Role)> {
        self.places.get(pod).map(|&(id, role)| (&self.nodes[id], role))
    }

    pub fn users_of(&self, claim: &Key) -> i64 {
        self.claim_users.get(claim).copied().unwrap_or(0)
    }

    pub fn image(&self, name: &str) -> Option<&BTreeMap<NodeId, i64>> {
        self.images.get(name)
    }

    pub fn topology(&self, key: &str) -> Arc<Topology> {
        let mut known = self.topologies.borrow_mut();
        if let Some(topology) = known.get(key) {
            return topology.clone();
        }
        if known.len() == MAX_TOPOLOGIES {
            known.clear();
        }
        known.entry(key.to_owned()).or_insert(Arc::new(Topology::of(&self.nodes, key))).clone()
    }

    /// The nodes with their zones taking turns, so that a search that ends early still sees every zone.
    pub fn order(&self) -> &[NodeId] {
        self.order.get_or_init(|| {
            let (mut seen, mut order) = (HashMap::<_, usize>::new(), Vec::from_iter(0..self.nodes.len()));
            order
                .sort_by_cached_key(|id| *seen.entry(self.nodes[*id].node.zone()).and_modify(|n| *n += 1).or_default());
            order
        })
    }

    /// Tells whether the node is new, in which case the caller adds its pods.
    pub fn set_node(&mut self, node: Arc<Node>) -> bool {
        let (name, count) = (&node.metadata.name, self.nodes.len());
        let id = *self.ids.entry(name.clone()).or_insert(count);
        let is_new = id == count;
        self.nodes.extend(is_new.then(|| NodeInfo { id, ..NodeInfo::default() }));
        let old = std::mem::replace(&mut self.nodes[id].node, node.clone());
        if old.status.images != node.status.images {
            self.index_images(&old, id, false);
            self.index_images(&node, id, true);
        }
        let is_relabelled = is_new || old.metadata.labels != node.metadata.labels;
        if is_relabelled {
            self.forget_topologies();
        }
        self.changes.has_new_topology |= old.spec.taints != node.spec.taints;
        if is_relabelled || old.spec != node.spec || offer(&old) != offer(&node) {
            let info = &mut self.nodes[id];
            info.is_guarded = node.spec.unschedulable || !node.spec.taints.is_empty();
            info.allocatable = Amounts::parse(&node.status.allocatable);
            info.max_pods = info.allocatable.other("pods").try_into().unwrap_or(0);
            self.changes.nodes.insert(name.clone());
        }
        is_new
    }

    pub fn remove_node(&mut self, name: &str) {
        let Some(&id) = self.ids.get(name) else { return };
        let last = self.nodes.len() - 1;
        let (gone, moved) = (self.unindex(id), (id != last).then(|| self.unindex(last)));
        self.nodes.pop();
        gone.residents.iter().for_each(|resident| self.changes.leave(&resident.pod));
        self.changes.lost_nodes.insert(name.to_owned());
        if let Some(NodeInfo { node, is_usable, is_guarded, allocatable, max_pods, residents, nominees, .. }) = moved {
            self.ids.insert(node.metadata.name.clone(), id);
            self.index_images(&node, id, true);
            self.nodes[id] = NodeInfo { id, node, is_usable, is_guarded, allocatable, max_pods, ..NodeInfo::default() };
            residents.into_iter().for_each(|pod| self.insert(pod, id, Role::Resident));
            nominees.into_iter().for_each(|pod| self.insert(pod, id, Role::Nominee));
        }
        self.forget_topologies();
    }

    /// Tells whether any node is usable.
    pub fn mark_usable(&mut self, mut is_usable: impl FnMut(&Node) -> bool) -> bool {
        for info in &mut self.nodes {
            let was_usable = std::mem::replace(&mut info.is_usable, is_usable(&info.node));
            if info.is_usable && !was_usable {
                self.changes.nodes.insert(info.name().to_owned());
            }
        }
        self.nodes.iter().any(|info| info.is_usable)
    }

    /// Puts a pod on a node, or on none if the node is not known.
    pub fn set_pod(&mut self, key: &Key, pod: PodInfo, node: &str, role: Role) {
        let Some(&id) = self.ids.get(node) else { return self.remove_pod(key) };
        if self.places.get(key) == Some(&(id, role)) {
            let info = &mut self.nodes[id];
            let pods = if role == Role::Resident { &mut info.residents } else { &mut info.nominees };
            if let Some(known) = pods.iter_mut().find(|known| known.is(key) && known.counts_like(&pod)) {
                return *known = pod;
            }
        }
        self.remove_pod(key);
        if role == Role::Resident {
            self.changes.arrive(&pod.pod);
        }
        self.insert(pod, id, role);
    }

    pub fn remove_pod(&mut self, key: &Key) {
        let Some((id, role)) = self.places.remove(key) else { return };
        let info = &mut self.nodes[id];
        self.changes.freed_nodes.insert(info.name().to_owned());
        let removed = match role {
            Role::Resident => info.residents.iter().position(|it| it.is(key)).map(|at| info.release(at)),
            Role::Nominee => info.nominees.iter().position(|it| it.is(key)).map(|at| info.nominees.swap_remove(at)),
        };
        let Some(PodInfo { pod, .. }) = removed else { return };
        if role == Role::Resident {
            self.count(&pod, id, -1);
        }
        self.changes.leave(&pod);
    }

    fn insert(&mut self, pod: PodInfo, id: NodeId, role: Role) {
        self.places.insert(pod.pod.metadata.key(), (id, role));
        match role {
            Role::Resident => {
                self.count(&pod.pod, id, 1);
                self.nodes[id].admit(pod);
            }
            Role::Nominee => self.nodes[id].nominees.push(pod),
        }
    }

    fn count(&mut self, pod: &Pod, id: NodeId, change: i64) {
        self.census.count(pod, id, change);
        for claim in pod.claims().map(|name| Key::new(&pod.metadata.namespace, &name)) {
            match self.users_of(&claim) + change {
                0 => self.claim_users.remove(&claim),
                users => self.claim_users.insert(claim, users),
            };
        }
    }

    /// Takes a node out of its position and out of every index.
    fn unindex(&mut self, id: NodeId) -> NodeInfo {
        let info = std::mem::take(&mut self.nodes[id]);
        self.ids.remove(info.name());
        self.index_images(&info.node, id, false);
        info.residents.iter().for_each(|resident| self.count(&resident.pod, id, -1));
        for PodInfo { pod, .. } in info.residents.iter().chain(&info.nominees) {
            self.places.remove(&pod.metadata.key());
        }
        info
    }

    fn index_images(&mut self, node: &Node, id: NodeId, is_present: bool) {
        for image in node.status.images.iter().flat_map(|images| images.iter()) {
            for name in &image.names {
                let sizes = self.images.entry(name.to_string()).or_default();
                match is_present {
                    true => sizes.insert(id, image.size_bytes),
                    false => sizes.remove(&id),
                };
                if sizes.is_empty() {
                    self.images.remove(name.as_str());
                }
            }
        }
    }

    fn forget_topologies(&mut self) {
        self.topologies.get_mut().clear();
        self.order.take();
        self.changes.has_new_topology = true;
    }
}
