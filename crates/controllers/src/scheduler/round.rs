//! What one round does about the pods that are due. It does no I/O, and counts on its steps until told otherwise.

use std::{collections::HashMap, sync::Arc};

use kelson_clock::Instant;

use super::{
    NAME,
    objects::Objects,
    plugins::{
        devices::{self, Reservation},
        volumes::Choice,
    },
    queue::{Likeness, Queue},
    reasons::Obstacles,
    search::{self, Decision, Placement, Refusal, Remedy},
    snapshot::{PodInfo, Role, Snapshot},
};
use crate::{
    objects::{Claim, ClaimReference, Conditions, Pod, devices::Consumer},
    runtime::Key,
};

pub const SCHEDULED: &str = "PodScheduled";
/// The most pods that one round searches for or writes to, so that a pod of high priority never waits long.
pub const ROUND_SIZE: usize = 512;

pub enum Step {
    Bind(String, Vec<Reservation>),
    /// Starts the binding of the pod's claims. The pod is tried again when they change.
    BindVolumes(String, Vec<Choice>),
    Refuse(Refusal),
}

#[derive(Default)]
pub struct State {
    pub snapshot: Snapshot,
    pub objects: Objects,
    pub queue: Queue,
    cursor: usize,
}

pub fn is_waiting(pod: &Pod) -> bool {
    pod.spec.node_name.is_empty()
        && pod.is_active()
        && *pod.spec.scheduler_name == NAME
        && pod.spec.scheduling_gates.is_empty()
        && devices::claim_names(pod).all(|name| name.is_some())
}

pub fn nomination(pod: &Pod) -> Option<&str> {
    pod.status.nominated_node_name.as_ref().map(|name| name.as_str()).filter(|name| !name.is_empty())
}

impl State {
    pub fn new(objects: Objects) -> Self {
        Self { objects, ..Self::default() }
    }

    /// Takes in a pod as the cache has it.
    pub fn observe(&mut self, key: &Key, pod: Option<Arc<Pod>>) {
        let Some(pod) = pod.clone().filter(|pod| is_waiting(pod)) else {
            self.queue.remove(key);
            return match pod.filter(|pod| !pod.is_finished() && !pod.spec.node_name.is_empty()) {
                Some(pod) => self.snapshot.set_pod(key, PodInfo::new(pod.clone()), &pod.spec.node_name, Role::Resident),
                None => self.snapshot.remove_pod(key),
            };
        };
        self.queue.set(key, pod.clone());
        let place = self.snapshot.place_of(key);
        // A waiting pod that is a resident has its node held while its volumes are bound.
        if place.is_some_and(|(info, _)| info.residents.iter().any(|it| it.pod.metadata.uid == pod.metadata.uid)) {
            return;
        }
        let was_nominated = place.is_some();
        match nomination(&pod) {
            Some(node) => self.snapshot.set_pod(key, PodInfo::new(pod.clone()), node, Role::Nominee),
            None if was_nominated => {
                self.snapshot.remove_pod(key);
                self.queue.wake_pod(key);
            }
            None => {}
        }
    }

    /// Takes back what a step assumed, as it could not be written.
    pub fn undo(&mut self, key: &Key, now: Instant) {
        self.snapshot.remove_pod(key);
        self.queue.retry_later(key, now);
        self.snapshot.changes.objects.lift(Obstacles::VOLUMES | Obstacles::DEVICES);
    }

    /// Makes due the pods that the changes since the last call could help.
    pub fn wake(&mut self, now: Instant) {
        let changes = std::mem::take(&mut self.snapshot.changes);
        self.queue.wake(now, |parked| {
            let is_node_changed = |node: &String| {
                changes.lost_nodes.contains(node)
                    || (parked.obstacles.include(Obstacles::NODES) && changes.freed_nodes.contains(node))
            };
            parked.node.as_ref().is_some_and(is_node_changed)
                || changes.could_help(&parked.sample, parked.obstacles, &self.snapshot, &self.objects)
        });
    }

    pub fn plan(&mut self) -> Vec<(Arc<Pod>, Step)> {
        let (mut steps, mut searches) = (Vec::new(), 0);
        // If a later placement helps these after all, it wakes them for the next round.
        let mut refused = HashMap::<Arc<Likeness>, Refusal>::new();
        while searches.max(steps.len()) < ROUND_SIZE
            && let Some((key, pod)) = self.queue.take()
        {
            let info = PodInfo::new(pod.clone());
            let place = self.snapshot.place_of(&key).map(|(info, role)| (info.name().to_owned(), role));
            let known = (!refused.is_empty()).then(|| refused.get(&Likeness::of(&info, place.is_some())).cloned());
            let decision = known.flatten().map(Decision::Refuse).unwrap_or_else(|| {
                searches += 1;
                let held = place.as_ref().filter(|(_, role)| *role == Role::Resident).map(|(node, _)| node.as_str());
                if held.is_some() {
                    self.snapshot.remove_pod(&key);
                }
                search::decide(&info, held, &self.snapshot, &self.objects, &mut self.cursor)
            });
            let step = match decision {
                Decision::Place(placement) => self.place(&key, info, placement),
                Decision::Refuse(refusal) => {
                    let likeness = self.refuse(&key, info, &refusal);
                    if matches!(refusal.remedy, Remedy::None) && place.is_none() {
                        refused.entry(likeness).or_insert_with(|| refusal.clone());
                    }
                    is_news(&pod, &refusal).then_some(Step::Refuse(refusal))
                }
            };
            steps.extend(step.map(|step| (pod, step)));
        }
        steps
    }

    fn place(&mut self, key: &Key, info: PodInfo, Placement { node, mut volumes, devices }: Placement) -> Option<Step> {
        self.snapshot.set_pod(key, info.clone(), &node, Role::Resident);
        if volumes.is_empty() {
            devices.iter().for_each(|reservation| self.assume_reserved(reservation, &info.pod));
            return Some(Step::Bind(node, devices));
        }
        let takes_volume = volumes.iter().any(|(_, volume)| volume.is_some());
        let obstacles = if takes_volume { Obstacles::CLAIMS | Obstacles::VOLUMES } else { Obstacles::CLAIMS };
        self.queue.park(key, Likeness::of(&info, false), info, obstacles, Some(node.clone()));
        volumes.retain(|choice| self.assume_chosen(choice, &node));
        (!volumes.is_empty()).then_some(Step::BindVolumes(node, volumes))
    }

    fn refuse(&mut self, key: &Key, info: PodInfo, refusal: &Refusal) -> Arc<Likeness> {
        match &refusal.remedy {
            Remedy::Preempt(preemption) => {
                for displaced in preemption.displaced.iter().map(|pod| pod.metadata.key()) {
                    self.snapshot.remove_pod(&displaced);
                    self.queue.wake_pod(&displaced);
                }
                self.snapshot.set_pod(key, info.clone(), &preemption.node, Role::Nominee);
            }
            Remedy::Wait => {}
            Remedy::None | Remedy::Deallocate(_) => self.snapshot.remove_pod(key),
        }
        let node = self.snapshot.place_of(key).map(|(info, _)| info.name().to_owned());
        let likeness = Likeness::of(&info, node.is_some());
        self.queue.park(key, likeness.clone(), info, refusal.obstacles, node);
        likeness
    }

    /// Tells whether the choice has yet to be written.
    fn assume_chosen(&mut self, (claim, volume): &Choice, node: &str) -> bool {
        match volume {
            Some(volume) if volume.spec.claim_ref.is_none() => {
                let (meta, mut volume) = (claim.metadata.clone(), (**volume).clone());
                volume.spec.claim_ref =
                    Some(ClaimReference { namespace: meta.namespace, name: meta.name, uid: meta.uid });
                self.objects.volumes.assume(volume.into());
            }
            None if claim.metadata.annotation(Claim::SELECTED_NODE).is_none() => {
                let (mut annotations, mut claim) = ((*claim.metadata.annotations).clone(), (**claim).clone());
                annotations.insert(Claim::SELECTED_NODE.into(), node.into());
                claim.metadata.annotations = annotations.into();
                self.objects.claims.assume(claim.into());
            }
            _ => return false,
        }
        true
    }

    fn assume_reserved(&mut self, (claim, allocation): &Reservation, pod: &Pod) {
        let mut claim = (**claim).clone();
        if let Some(allocation) = allocation {
            self.objects.inventory.get_mut().into_iter().for_each(|inventory| inventory.take(allocation));
            claim.status.allocation = Some(allocation.clone());
        }
        if !claim.is_reserved_for(pod) {
            claim.status.reserved_for.push(Consumer::pod(&pod.metadata));
        }
        self.objects.resource_claims.assume(claim.into());
    }
}

fn is_news(pod: &Pod, refusal: &Refusal) -> bool {
    let is_told = pod.status.conditions.of_type(SCHEDULED).is_some_and(|told| told.message == refusal.message);
    match refusal.remedy {
        Remedy::None => !is_told || nomination(pod).is_some(),
        Remedy::Wait => !is_told,
        Remedy::Preempt(_) | Remedy::Deallocate(_) => true,
    }
}
