//! What a pod's ResourceClaims mean for where it can go.

mod allocator;
mod inventory;

use std::{cell::OnceCell, sync::Arc};

use allocator::Allocator;
pub use inventory::{Inventory, Selectors};

use crate::{
    objects::{
        Node, NodeSelector, Pod,
        devices::{Allocation, ResourceClaim},
    },
    scheduler::{
        objects::Objects,
        reasons::{Blocked, Obstacles, Reason},
    },
};

const MAX_CONSUMERS: usize = 256;

/// A claim to reserve for a pod, with its allocation if it has had none.
pub type Reservation = (Arc<ResourceClaim>, Option<Allocation>);

pub struct Devices<'a> {
    pod: &'a Pod,
    objects: &'a Objects,
    allocated: Vec<(Arc<ResourceClaim>, Option<NodeSelector>)>,
    allocator: Allocator,
    /// The first allocated claim that a node could not reach, and that no other pod uses.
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
    pub fn of(pod: &'a Pod, objects: &'a Objects) -> Result<Self, Blocked> {
        let blocked = |why| Blocked { why, obstacles: Obstacles::RESOURCE_CLAIMS };
        let (mut allocated, mut allocator, mut seen) = (Vec::new(), Allocator::default(), Vec::new());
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
            match &claim.status.allocation {
                Some(it) => allocated.push((claim.clone(), it.node_selector.as_ref().map(NodeSelector::parse))),
                None => allocator
                    .add(claim, objects)
                    .map_err(|why| Blocked { why, obstacles: Obstacles::RESOURCE_CLAIMS | Obstacles::DEVICES })?,
            }
        }
        Ok(Self { pod, objects, allocated, allocator, stranded: OnceCell::new(), fault: OnceCell::new() })
    }

    pub fn filter(&self, node: &Node) -> Option<Reason<'static>> {
        if !self.allocator.claims.is_empty() && self.allocate(node).is_none() {
            return Some(Reason::NoDevices);
        }
        let mut elsewhere =
            self.allocated.iter().filter(|(_, reach)| reach.as_ref().is_some_and(|it| !it.matches(node)));
        elsewhere.clone().next()?;
        let is_ours =
            |claim: &ResourceClaim| claim.status.reserved_for.iter().all(|it| it.uid == self.pod.metadata.uid);
        if let Some((claim, _)) = elsewhere.find(|(claim, _)| is_ours(claim)) {
            self.stranded.get_or_init(|| claim.clone());
        }
        Some(Reason::DevicesElsewhere)
    }

    /// What to write if the pod goes to this node.
    pub fn reservations(&self, node: &Node) -> Option<Vec<Reservation>> {
        let allocations = if self.allocator.claims.is_empty() { Vec::new() } else { self.allocate(node)? };
        let new = self.allocator.claims.iter().cloned().zip(allocations.into_iter().map(Some));
        Some(self.allocated.iter().map(|(claim, _)| (claim.clone(), None)).chain(new).collect())
    }

    pub fn stranded(&self) -> Option<Arc<ResourceClaim>> {
        self.stranded.get().cloned()
    }

    pub fn fault(&self) -> Option<&str> {
        self.fault.get().map(String::as_str)
    }

    fn allocate(&self, node: &Node) -> Option<Vec<Allocation>> {
        if self.fault().is_some() {
            return None;
        }
        let offers = self.objects.inventory.get_or_init(|| Inventory::of(self.objects)).offers(node);
        self.allocator.allocate(&offers, node).map_err(|fault| self.fault.set(fault)).ok()?
    }
}
