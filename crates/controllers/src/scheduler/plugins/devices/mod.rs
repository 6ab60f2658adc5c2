//! What a pod's ResourceClaims mean for where it can go.

mod allocation;
mod allocator;
mod binding;
mod capacity;
mod extended;
mod inventory;
mod offer;
mod pool;
mod request;

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeSet, HashMap},
    rc::Rc,
    sync::Arc,
    time::Duration,
};

pub use allocation::seal;
use allocator::Budget;
use binding::{Readiness, readiness};
pub use extended::Backed;
pub use inventory::Inventory;
use kelson_table::Gate;
pub use offer::Selectors;
use request::Wanted;

use crate::{
    objects::{
        NodeSelector, Pod, RequestMapping,
        devices::{Allocation, ResourceClaim},
    },
    scheduler::{
        objects::Objects,
        reasons::{Blocked, Obstacles, Reason},
        snapshot::{NodeId, NodeInfo, PodInfo},
    },
};

const MAX_CONSUMERS: usize = 256;

/// A claim to reserve for a pod.
#[derive(Clone)]
pub struct Reservation {
    pub claim: Arc<ResourceClaim>,
    /// Set if it has had none.
    pub allocation: Option<Allocation>,
    /// Set if the claim has yet to be made, for the pod's extended resources.
    pub mappings: Option<Vec<RequestMapping>>,
}

impl Reservation {
    /// How much longer the pod may have to wait for the devices to be prepared.
    pub fn wait(&self, objects: &Objects) -> Option<Duration> {
        let allocation = self.allocation.as_ref().or(self.claim.status.allocation.as_ref())?;
        match readiness_of(&self.claim, allocation, objects) {
            Readiness::Waiting(left) => Some(left),
            Readiness::Ready | Readiness::Failed => None,
        }
    }
}

fn readiness_of(claim: &ResourceClaim, allocation: &Allocation, objects: &Objects) -> Readiness {
    match objects.profile.is_on(Gate::DRADeviceBindingConditions) {
        true => readiness(allocation, &claim.status.devices, objects.now),
        false => Readiness::Ready,
    }
}

/// A claim that has its devices.
struct Allocated {
    claim: Arc<ResourceClaim>,
    reach: Option<NodeSelector>,
    has_failed: bool,
}

impl Allocated {
    fn of(claim: &Arc<ResourceClaim>, objects: &Objects) -> Option<Self> {
        let allocation = claim.status.allocation.as_ref()?;
        let has_failed = readiness_of(claim, allocation, objects) == Readiness::Failed;
        Some(Self {
            claim: claim.clone(),
            reach: allocation.node_selector.as_ref().map(NodeSelector::parse),
            has_failed,
        })
    }

    fn serves(&self, NodeInfo { node, .. }: &NodeInfo) -> bool {
        let skips = self.claim.allocated_devices().iter().any(|it| !it.skip_node_operations.is_empty());
        !self.has_failed
            && self.reach.as_ref().is_none_or(|reach| reach.matches(node))
            && (!skips || node.declares(Gate::DRAOptionalNodeOperations))
    }
}

/// The claim that would be made for some extended resources.
type Draft = Rc<(Wanted, Vec<RequestMapping>)>;

pub struct Devices<'a> {
    pod: &'a Pod,
    objects: &'a Objects,
    allocated: Vec<Allocated>,
    wanted: Vec<Wanted>,
    pub backed: Backed<'a>,
    /// The claim that an earlier try made for the extended resources.
    extended: Option<Allocated>,
    /// By the resources and their classes, which depend on the node.
    drafts: RefCell<HashMap<Vec<(&'a str, &'a str)>, Draft>>,
    budget: Budget,
    /// The new allocations on each node that has the devices.
    found: RefCell<HashMap<NodeId, Vec<Reservation>>>,
    /// The first allocated claim that did not serve on some node, and that the pod can give up.
    stranded: OnceCell<Arc<ResourceClaim>>,
    /// A fault in a claim or a class that came up on some node. It stops the pod, as in Kubernetes.
    fault: OnceCell<String>,
}

/// The name of each of the pod's claims, and whether it was made from a template. `None` for one yet to be made.
pub fn claim_names(pod: &Pod) -> impl Iterator<Item = Option<(&str, bool)>> {
    pod.spec.resource_claims.iter().filter_map(|entry| {
        let status = pod.status.resource_claim_statuses.iter().find(|status| status.name == entry.name);
        match (&entry.resource_claim_name, status) {
            (Some(name), _) => Some(Some((name.as_str(), false))),
            // A status without a name says that no claim is needed.
            (None, Some(status)) => status.resource_claim_name.as_deref().map(|name| Some((name, true))),
            (None, None) => Some(None),
        }
    })
}

impl<'a> Devices<'a> {
    pub fn of(PodInfo { pod, demand }: &'a PodInfo, objects: &'a Objects) -> Result<Self, Blocked> {
        let blocked = |why| Blocked { why, obstacles: Obstacles::RESOURCE_CLAIMS };
        let (mut allocated, mut wanted, mut seen) = (Vec::new(), Vec::new(), Vec::new());
        for entry in claim_names(pod) {
            let (name, is_generated) = entry.ok_or_else(|| blocked("a ResourceClaim is not created yet".into()))?;
            if seen.contains(&name) {
                continue;
            }
            seen.push(name);
            let problem = |problem: &str| blocked(format!("resourceclaim {name:?} {problem}"));
            let claim =
                objects.resource_claims.get(&pod.metadata.namespace, name).ok_or_else(|| problem("not found"))?;
            if claim.metadata.is_deleting() {
                return Err(problem("is being deleted"));
            }
            if is_generated && !claim.metadata.is_controlled_by(&pod.metadata) {
                return Err(problem("was not created for this pod"));
            }
            if claim.status.reserved_for.len() >= MAX_CONSUMERS && !claim.is_reserved_for(pod) {
                return Err(blocked("resourceclaim in use".into()));
            }
            match Allocated::of(&claim, objects) {
                Some(it) => allocated.push(it),
                None => wanted.push(
                    Wanted::of(claim, objects)
                        .map_err(|why| Blocked { why, obstacles: Obstacles::RESOURCE_CLAIMS | Obstacles::DEVICES })?,
                ),
            }
        }
        let extended =
            pod.extended_claim_name().and_then(|name| objects.resource_claims.get(&pod.metadata.namespace, name));
        let extended = extended.filter(|it| it.metadata.is_controlled_by(&pod.metadata) && !it.metadata.is_deleting());
        Ok(Self {
            pod,
            objects,
            allocated,
            wanted,
            backed: Backed::of(demand, objects),
            extended: extended.and_then(|claim| Allocated::of(&claim, objects)),
            drafts: RefCell::default(),
            budget: Budget::default(),
            found: RefCell::default(),
            stranded: OnceCell::new(),
            fault: OnceCell::new(),
        })
    }

    /// Whether the pod has any claim, or may need one.
    pub fn are_needed(&self) -> bool {
        !(self.allocated.is_empty() && self.wanted.is_empty() && self.backed.is_empty() && self.extended.is_none())
    }

    pub fn filter(&self, info: &NodeInfo) -> Option<Reason<'static>> {
        if !self.are_needed() {
            return None;
        }
        if let Err(reason) = self.allocate(info) {
            return Some(reason);
        }
        let extended = self.extended.iter().filter(|it| !it.serves(info) || !self.has_mappings_for(info));
        let mut useless = self.allocated.iter().filter(|it| !it.serves(info)).chain(extended).peekable();
        useless.peek()?;
        let can_give_up = |it: &&Allocated| {
            it.claim.status.reserved_for.iter().all(|user| user.uid == self.pod.metadata.uid)
                || (it.has_failed && it.claim.is_reserved_for(self.pod))
        };
        if let Some(it) = useless.find(can_give_up) {
            self.stranded.get_or_init(|| it.claim.clone());
        }
        Some(Reason::DevicesElsewhere)
    }

    /// What to write if the pod goes to this node, which has passed the filter.
    pub fn reservations(&self, node: NodeId) -> Vec<Reservation> {
        let kept = self.allocated.iter().chain(&self.extended);
        let kept = kept.map(|it| Reservation { claim: it.claim.clone(), allocation: None, mappings: None });
        kept.chain(self.found.borrow_mut().remove(&node).unwrap_or_default()).collect()
    }

    /// For each node, how early the alternatives come that it can meet. Nothing if the pod has no claims.
    pub fn preferences(&self, nodes: &[NodeId]) -> Vec<i64> {
        let preference = |claim: &ResourceClaim, new: Option<&Allocation>| {
            new.or(claim.status.allocation.as_ref()).map_or(0, |it| allocation::preference(claim, it))
        };
        let (kept, found) =
            (self.allocated.iter().map(|it| preference(&it.claim, None)).sum::<i64>(), self.found.borrow());
        let new = |node| found.get(node).into_iter().flatten().map(|it| preference(&it.claim, it.allocation.as_ref()));
        if found.is_empty() { Vec::new() } else { nodes.iter().map(|node| kept + new(node).sum::<i64>()).collect() }
    }

    pub fn stranded(&self) -> Option<Arc<ResourceClaim>> {
        self.stranded.get().cloned()
    }

    pub fn fault(&self) -> Option<&str> {
        self.fault.get().map(String::as_str)
    }

    /// Whether the claim for extended resources covers just those that take devices on this node.
    fn has_mappings_for(&self, info: &NodeInfo) -> bool {
        let mappings = self.pod.status.extended_resource_claim_status.iter().flat_map(|it| &it.request_mappings);
        let covered = BTreeSet::from_iter(mappings.map(|it| it.resource_name.as_str()));
        self.backed.on(info).map(|(resource, _)| resource).eq(covered)
    }

    fn draft(&self, info: &NodeInfo) -> Result<Option<Draft>, String> {
        let (resources, mut drafts) = (Vec::from_iter(self.backed.on(info)), self.drafts.borrow_mut());
        if resources.is_empty() || self.extended.is_some() {
            return Ok(None);
        }
        if !drafts.contains_key(&resources) {
            let (claim, mappings) = extended::claim(self.pod, &resources);
            drafts.insert(resources.clone(), Rc::new((Wanted::of(claim.into(), self.objects)?, mappings)));
        }
        Ok(drafts.get(&resources).cloned())
    }

    fn allocate(&self, info: &NodeInfo) -> Result<(), Reason<'static>> {
        if self.fault().is_some() {
            return Err(Reason::NoDevices);
        }
        let stop = |fault| {
            self.fault.get_or_init(|| fault);
            Reason::NoDevices
        };
        let (objects, draft) = (self.objects, self.draft(info).map_err(stop)?);
        let claims = Vec::from_iter(self.wanted.iter().chain(draft.as_deref().map(|(wanted, _)| wanted)));
        if claims.is_empty() || self.found.borrow().contains_key(&info.id) {
            return Ok(());
        }
        let offers = objects.inventory.get_or_init(|| Inventory::of(objects)).offers(&info.node);
        let picks = allocator::search(&claims, &offers, objects, &self.budget).map_err(stop)?;
        let picks = picks.ok_or(if offers.has_invalid_pool { Reason::InvalidPool } else { Reason::NoDevices })?;
        let reservations = claims.iter().enumerate().map(|(position, Wanted { claim, .. })| {
            let own = Vec::from_iter(picks.iter().filter(|pick| pick.claim == position));
            Reservation {
                claim: claim.clone(),
                allocation: Some(allocation::of(claim, &own, &info.node, objects.profile)),
                mappings: draft.as_deref().filter(|_| position == self.wanted.len()).map(|(_, it)| it.clone()),
            }
        });
        self.found.borrow_mut().insert(info.id, reservations.collect());
        Ok(())
    }
}
