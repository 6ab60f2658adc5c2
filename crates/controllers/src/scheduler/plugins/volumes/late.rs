//! Claims that wait for their first consumer. Each takes an existing volume if it can, and a new one otherwise.

use std::{collections::HashMap, sync::Arc};

use kelson_meta::Quantity;

use super::Capacity;
use crate::{
    objects::{Claim, Node, NodeSelector, StorageClass, Volume},
    scheduler::{objects::Objects, reasons::Reason},
    volumes::{misfit, storage},
};

pub struct LateClaim {
    pub claim: Arc<Claim>,
    class: Arc<StorageClass>,
    /// The volumes that it may take, smallest first.
    candidates: Vec<(Arc<Volume>, Option<NodeSelector>)>,
    /// The positions of the candidates that name their hosts, so that a node need not try every local volume.
    by_host: HashMap<String, Vec<usize>>,
    anywhere: Vec<usize>,
    /// The storage that has room for it, if its driver reports any.
    room: Option<Vec<Arc<Capacity>>>,
}

/// The volume that a claim takes, or `None` if one is to be made.
pub type Choice = (Arc<Claim>, Option<Arc<Volume>>);

impl LateClaim {
    pub fn new(claim: Arc<Claim>, class: Arc<StorageClass>, objects: &Objects) -> Self {
        let is_under_way = claim.metadata.annotation(Claim::SELECTED_NODE).is_some();
        let volumes = if is_under_way { &[] } else { objects.volumes.all() };
        let of_class = || volumes.iter().filter(|volume| volume.class() == claim.class());
        let is_free = |volume: &&Arc<Volume>| {
            volume.spec.claim_ref.is_none()
                && volume.status.phase == "Available"
                && claim.spec.selector.as_ref().is_none_or(|selector| selector.matches(&volume.metadata.labels))
                && misfit(volume, &claim).is_none()
        };
        let mut suitable = match of_class().find(|it| it.is_for(&claim) && misfit(it, &claim).is_none()) {
            Some(reserved) => vec![reserved],
            None => of_class().filter(is_free).collect(),
        };
        suitable.sort_by_cached_key(|volume| storage(&volume.spec.capacity));
        let (mut candidates, mut by_host, mut anywhere) = (Vec::new(), HashMap::<_, Vec<_>>::new(), Vec::new());
        for (position, volume) in suitable.into_iter().enumerate() {
            let reach = volume.spec.node_affinity.required.as_ref();
            match reach.and_then(|terms| terms.values_of(Node::HOSTNAME)) {
                Some(hosts) => {
                    hosts.into_iter().for_each(|it| by_host.entry(it.to_owned()).or_default().push(position))
                }
                None => anywhere.push(position),
            }
            candidates.push((volume.clone(), reach.map(NodeSelector::parse)));
        }
        let is_reported = objects.csi_drivers.get("", &class.provisioner).is_some_and(|it| it.spec.storage_capacity);
        // A volume that is being made may already be missing from the reported capacity.
        let room = storage(&claim.spec.resources.requests).filter(|_| is_reported && !is_under_way).map(|size| {
            let has_room = |it: &&Arc<Capacity>| {
                let limit = it.maximum_volume_size.as_ref().or(it.capacity.as_ref());
                it.storage_class_name == class.metadata.name
                    && limit.and_then(|limit| Quantity::parse(limit).ok()).is_some_and(|limit| limit >= size)
            };
            objects.capacities.all().iter().filter(has_room).cloned().collect()
        });
        Self { claim, class, candidates, by_host, anywhere, room }
    }

    fn volume_on(&self, node: &Node, taken: &[Choice]) -> Option<Arc<Volume>> {
        let is_usable = |position: &&usize| {
            let (volume, reach) = &self.candidates[**position];
            reach.as_ref().is_none_or(|reach| reach.matches(node))
                && !taken.iter().flat_map(|(_, taken)| taken).any(|taken| Arc::ptr_eq(taken, volume))
        };
        let local = node.metadata.label(Node::HOSTNAME).and_then(|host| self.by_host.get(host));
        let first = local.into_iter().chain([&self.anywhere]).filter_map(|list| list.iter().find(is_usable)).min()?;
        Some(self.candidates[*first].0.clone())
    }

    fn provisioning_fault(&self, node: &Node) -> Option<Reason<'static>> {
        let allowed = &self.class.allowed_topologies;
        let is_allowed = allowed.iter().map(|term| &term.match_label_expressions).any(|all| {
            !all.is_empty()
                && all.iter().all(|it| node.metadata.labels.get(&it.key).is_some_and(|own| it.values.contains(own)))
        });
        if !self.class.can_provision() || !(allowed.is_empty() || is_allowed) {
            return Some(Reason::NoVolume);
        }
        (self.room.is_some() && self.room_on(node).is_none()).then_some(Reason::NoStorage)
    }

    fn room_on(&self, node: &Node) -> Option<&Arc<Capacity>> {
        let is_reached =
            |it: &&Arc<Capacity>| it.node_topology.as_ref().is_some_and(|it| it.matches(&node.metadata.labels));
        self.room.iter().flatten().find(is_reached)
    }
}

/// The claims come smallest first, so that a large one leaves the small volumes to the others.
pub fn choose(claims: &[LateClaim], node: &Node) -> Result<Vec<Choice>, Reason<'static>> {
    let mut selected = claims.iter().filter_map(|late| late.claim.metadata.annotation(Claim::SELECTED_NODE));
    if selected.any(|selected| selected != node.metadata.name) {
        return Err(Reason::NoVolume);
    }
    let mut choices = Vec::new();
    for late in claims {
        let volume = late.volume_on(node, &choices);
        if volume.is_none()
            && let Some(fault) = late.provisioning_fault(node)
        {
            return Err(fault);
        }
        choices.push((late.claim.clone(), volume));
    }
    Ok(choices)
}

/// How many hundredths the claims would leave free of the volumes that they take or, if they take none, of the storage
/// that is reported. It is the mean over their classes.
pub fn free_share(claims: &[LateClaim], node: &Node) -> i64 {
    let choices = choose(claims, node).unwrap_or_default();
    let takes_volumes = choices.iter().any(|(_, volume)| volume.is_some());
    let bytes = |size: Option<Quantity>| i128::from(size.map_or(0, |size| size.value()));
    let mut by_class = HashMap::<&str, (i128, i128)>::new();
    for (late, (claim, volume)) in claims.iter().zip(&choices) {
        let room = late.room_on(node).filter(|_| !takes_volumes);
        if volume.is_some() || room.is_some() {
            let (wanted, total) = by_class.entry(claim.class()).or_default();
            *wanted += bytes(storage(&claim.spec.resources.requests));
            *total = match volume {
                Some(volume) => *total + bytes(storage(&volume.spec.capacity)),
                None => bytes(room.and_then(|it| Quantity::parse(it.capacity.as_ref()?).ok())),
            };
        }
    }
    let free = by_class.values().map(|&(wanted, total)| if wanted < total { 100 - 100 * wanted / total } else { 0 });
    (free.sum::<i128>() as f64 / by_class.len().max(1) as f64).round() as i64
}
