//! What a pod's volumes mean for where it can go.

mod late;
mod limits;
mod model;

use std::{collections::HashSet, sync::Arc};

use kelson_table::Gate;
pub use late::Choice;
use late::LateClaim;
use limits::CsiVolume;
pub use model::{Capacity, CsiNode};

use crate::{
    objects::{Claim, ClaimVolume, Node, NodeSelector, Pod, Volume},
    scheduler::{
        objects::Objects,
        reasons::{Blocked, Obstacles, Reason},
        snapshot::{NodeId, NodeInfo, Snapshot},
    },
    volumes::{BIND_COMPLETED, storage},
};

const REGION: &str = "topology.kubernetes.io/region";
/// Each label by which a volume can say where it is, and the node's label that stands in for it.
const ZONE_LABELS: [(&str, &str); 4] = [
    ("failure-domain.beta.kubernetes.io/zone", Node::ZONE),
    ("failure-domain.beta.kubernetes.io/region", REGION),
    (Node::ZONE, Node::ZONE),
    (REGION, REGION),
];

pub struct Volumes<'a> {
    pod: &'a Pod,
    objects: &'a Objects,
    bound: Vec<(Arc<Volume>, Option<NodeSelector>)>,
    late: Vec<LateClaim>,
    /// The names of its `ReadWriteOncePod` claims, and how often other pods mount them.
    exclusive: Vec<String>,
    rivals: i64,
    attached: HashSet<CsiVolume>,
    /// The drivers of its volumes that keep pods off the nodes where they are not installed.
    required: Vec<&'a str>,
    /// The node that was held for the pod. Its limits were judged before the claims had volumes, and that stands.
    pub chosen_node: Option<NodeId>,
}

impl<'a> Volumes<'a> {
    pub fn of(pod: &'a Pod, snapshot: &Snapshot, objects: &'a Objects) -> Result<Self, Blocked> {
        let blocked = |why| Blocked { why, obstacles: Obstacles::CLAIMS };
        let (mut bound, mut late, mut exclusive, mut rivals) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let mut claims = Vec::<Arc<Claim>>::new();
        for (name, volume) in pod.claims().zip(pod.spec.volumes.claims()) {
            let claim = usable_claim(pod, &name, volume, objects).map_err(blocked)?;
            claims.extend(claims.iter().all(|known| known.metadata.name != name).then_some(claim));
        }
        claims.sort_by_cached_key(|claim| storage(&claim.spec.resources.requests));
        for claim in claims {
            if claim.spec.access_modes.iter().any(|mode| mode == "ReadWriteOncePod") {
                rivals += snapshot.users_of(&claim.metadata.key());
                exclusive.push(claim.metadata.name.clone());
            }
            let name = &claim.spec.volume_name;
            if !name.is_empty() && claim.metadata.annotation(BIND_COMPLETED).is_some() {
                let volume = objects.volumes.get("", name).ok_or_else(|| Blocked {
                    why: format!("persistentvolume {name:?} not found"),
                    obstacles: Obstacles::CLAIMS | Obstacles::VOLUMES,
                })?;
                bound.push((volume.clone(), volume.spec.node_affinity.required.as_ref().map(NodeSelector::parse)));
                continue;
            }
            match objects.classes.get("", claim.class()).filter(|class| class.waits_for_consumer() && name.is_empty()) {
                Some(class) => late.push(LateClaim::new(claim, class, objects)),
                None => return Err(blocked("pod has unbound immediate PersistentVolumeClaims".into())),
            }
        }
        let attached = CsiVolume::all_of(pod, objects).collect();
        let required = limits::required_drivers(&attached, objects);
        Ok(Self { pod, objects, bound, late, exclusive, rivals, attached, required, chosen_node: None })
    }

    pub fn suppose(&mut self, other: &Pod, change: i64) {
        if !self.exclusive.is_empty() && other.metadata.namespace == self.pod.metadata.namespace {
            self.rivals += change * other.claims().filter(|name| self.exclusive.contains(name)).count() as i64;
        }
    }

    /// Reports what keeps the pod off the node, and tells whether nothing does.
    pub fn filter(&self, info: &NodeInfo, report: &mut dyn FnMut(Reason<'a>)) -> bool {
        let (own, node) = (&self.pod.spec.volumes, &*info.node);
        let faults = if own.has_disks() && info.residents.iter().any(|it| own.contends_with(&it.pod.spec.volumes)) {
            [Some(Reason::DiskTaken), None]
        } else if self.bound.is_empty() && self.late.is_empty() {
            return true;
        } else if self.rivals > 0 {
            [Some(Reason::ClaimTaken), None]
        } else if let Some(driver) = self.required.iter().find(|it| !limits::has_driver(it, info, self.objects)) {
            [Some(Reason::NoDriver(driver)), None]
        } else if self.chosen_node != Some(info.id) && limits::would_exceed(&self.attached, info, self.objects) {
            [Some(Reason::TooManyVolumes), None]
        } else {
            let is_elsewhere = self.bound.iter().flat_map(|(_, reach)| reach).any(|reach| !reach.matches(node));
            match [is_elsewhere.then_some(Reason::VolumeElsewhere), self.choose(node).err()] {
                [None, None] => {
                    [self.bound.iter().any(|(it, _)| !shares_zone(it, node)).then_some(Reason::OtherZone), None]
                }
                faults => faults,
            }
        };
        faults.into_iter().flatten().for_each(report);
        faults == [None, None]
    }

    /// What becomes of the claims that are not bound yet, if the pod goes to this node.
    pub fn choose(&self, node: &Node) -> Result<Vec<Choice>, Reason<'static>> {
        late::choose(&self.late, node)
    }

    /// From 0 to 100 for each node, or nothing if the pod has no claim to bind.
    pub fn scores<'n>(&self, nodes: impl Iterator<Item = &'n NodeInfo>) -> Vec<i64> {
        if self.late.is_empty() || !self.objects.profile.is_on(Gate::StorageCapacityScoring) {
            return Vec::new();
        }
        nodes.map(|info| late::free_share(&self.late, &info.node)).collect()
    }

    pub fn are_bound(&self) -> bool {
        self.late.is_empty()
    }
}

fn usable_claim(pod: &Pod, name: &str, volume: &ClaimVolume, objects: &Objects) -> Result<Arc<Claim>, String> {
    let is_ephemeral = matches!(volume, ClaimVolume::Ephemeral(_));
    match objects.claims.get(&pod.metadata.namespace, name) {
        None if is_ephemeral => {
            Err(format!("waiting for ephemeral volume controller to create the persistentvolumeclaim {name:?}"))
        }
        None => Err(format!("persistentvolumeclaim {name:?} not found")),
        Some(claim) if claim.status.phase == "Lost" => Err(format!(
            "persistentvolumeclaim {name:?} bound to non-existent persistentvolume {:?}",
            claim.spec.volume_name
        )),
        Some(claim) if claim.metadata.is_deleting() => Err(format!("persistentvolumeclaim {name:?} is being deleted")),
        Some(claim) if is_ephemeral && !claim.metadata.is_controlled_by(&pod.metadata) => Err(format!(
            "PVC {} was not created for pod {} (pod is not owner)",
            claim.metadata.key(),
            pod.metadata.key()
        )),
        Some(claim) => Ok(claim),
    }
}

/// A node with none of the labels is taken to be in a cluster of one zone.
fn shares_zone(volume: &Volume, node: &Node) -> bool {
    let agrees = |(key, stand_in): &(&str, &str)| {
        let own = || node.metadata.label(key).or(node.metadata.label(stand_in));
        volume.metadata.label(key).is_none_or(|listed| own().is_some_and(|own| listed.split("__").any(|it| it == own)))
    };
    ZONE_LABELS.iter().all(agrees) || ZONE_LABELS.iter().all(|(key, _)| node.metadata.label(key).is_none())
}
