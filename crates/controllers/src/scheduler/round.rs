//! What one round does about the pods that are due. It does no I/O, and counts on its steps until told otherwise.

use std::{collections::HashMap, sync::Arc};

use kelson_clock::{Instant, Random};
use kelson_table::{Gate, Profile};

use super::{
    NAME,
    hints::Changes,
    objects::Objects,
    plugins::{
        devices::{self, Reservation},
        volumes::Choice,
    },
    preemption::Preemption,
    queue::{Likeness, Queue, Retry},
    reasons::Obstacles,
    resizes::{Resizes, is_deferred},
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
/// Once a round has refused this many pods again, the rest of it goes to new pods.
pub const MAX_VAIN_RETRIES: usize = 64;

pub enum Step {
    Bind(String, Vec<Reservation>),
    /// Starts the binding of the pod's volumes, or the preparing of its devices. The pod is tried again when its claims
    /// change.
    Hold(Placement),
    Refuse(Refusal),
    /// For the resize of a pod that has a node.
    MakeRoom(Preemption),
}

impl Step {
    pub fn reserves_claims(&self) -> bool {
        matches!(self, Self::Bind(_, devices) | Self::Hold(Placement { devices, .. }) if !devices.is_empty())
    }
}

pub struct State {
    pub snapshot: Snapshot,
    pub objects: Objects,
    pub queue: Queue,
    /// For how many pods the last round looked through the nodes.
    pub searches: usize,
    /// The changes that woke pods for this round.
    causes: Changes,
    resizes: Resizes,
    cursor: usize,
    now: Instant,
    random: Random,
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

/// Whether the pod has yet to show the node that is held for it, so that an autoscaler does not remove that node.
pub fn lacks_nomination(pod: &Pod, node: &str, profile: Profile) -> bool {
    profile.is_on(Gate::NominatedNodeNameForExpectation) && nomination(pod) != Some(node)
}

impl State {
    pub fn new(objects: Objects, random: Random) -> Self {
        let (snapshot, queue, causes, resizes) = Default::default();
        Self { snapshot, objects, queue, searches: 0, causes, resizes, cursor: 0, now: Instant::START, random }
    }

    pub fn next_retry(&self) -> Option<Instant> {
        self.queue.next_retry().into_iter().chain(self.resizes.next_retry()).min()
    }

    /// Takes in a pod as the cache has it.
    pub fn observe(&mut self, key: &Key, pod: Option<Arc<Pod>>) {
        if self.objects.profile.is_on(Gate::InPlacePodVerticalScalingSchedulerPreemption) {
            self.resizes.set(key, pod.as_deref().is_some_and(is_deferred));
        }
        let Some(pod) = pod.clone().filter(|pod| is_waiting(pod)) else {
            self.queue.remove(key);
            return match pod.filter(|pod| !pod.is_finished() && !pod.spec.node_name.is_empty()) {
                Some(pod) => self.snapshot.set_pod(key, PodInfo::new(pod.clone()), &pod.spec.node_name, Role::Resident),
                None => self.snapshot.remove_pod(key),
            };
        };
        self.queue.set(key, pod.clone());
        let place = self.snapshot.place_of(key);
        // A waiting pod that is a resident has its node held while its volumes or devices are prepared.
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
        if self.resizes.retry_later(key, now) {
            return;
        }
        self.snapshot.remove_pod(key);
        self.queue.retry_later(key, now);
        self.snapshot.changes.objects.lift(Obstacles::VOLUMES | Obstacles::DEVICES);
    }

    /// Makes due the pods that the changes since the last call could help.
    pub fn wake(&mut self, now: Instant) {
        let changes = std::mem::take(&mut self.snapshot.changes);
        self.queue.wake(now, changes.lifted(), |parked| {
            let is_node_changed = |node: &String| {
                changes.lost_nodes.contains(node)
                    || (parked.obstacles.include(Obstacles::NODES) && changes.freed_nodes.contains(node))
            };
            parked.node.as_ref().is_some_and(is_node_changed)
                || changes.could_help(&parked.sample, parked.obstacles, &self.snapshot, &self.objects)
        });
        (self.causes, self.now) = (changes, now);
    }

    pub fn plan_resizes(&mut self) -> Vec<(Arc<Pod>, Step)> {
        let planned = self.resizes.plan(&self.causes, &self.snapshot, &self.objects, self.now);
        planned.into_iter().map(|(pod, preemption)| (pod, Step::MakeRoom(preemption))).collect()
    }

    pub fn plan(&mut self) -> Vec<(Arc<Pod>, Step)> {
        let (mut steps, mut vain_retries, causes) = (Vec::new(), 0, std::mem::take(&mut self.causes));
        // If a later placement helps these after all, it wakes them for the next round.
        let mut refused = HashMap::<Arc<Likeness>, Refusal>::new();
        self.searches = 0;
        while self.searches.max(steps.len()) < ROUND_SIZE
            && let Some((key, pod, retry)) = self.queue.take(vain_retries < MAX_VAIN_RETRIES)
        {
            let info = PodInfo::new(pod.clone());
            if let Some(retry) = retry.as_ref().filter(|retry| self.is_too_late(&info, retry, &causes)) {
                self.queue.park(&key, retry.likeness.clone(), info, retry.obstacles, None);
                continue;
            }
            self.queue.count_try(&key, self.now);
            let step = self.try_pod(&key, info, &mut refused);
            if let Some(retry) = retry {
                vain_retries +=
                    usize::from(matches!(step, None | Some(Step::Refuse(Refusal { remedy: Remedy::None, .. }))));
                if step.is_some() {
                    self.queue.pass_on(retry, &key, &pod);
                }
            }
            steps.extend(step.map(|step| (pod, step)));
        }
        steps
    }

    /// Whether pods before this one have taken the room that woke it. After a change to a node it is tried even so,
    /// since its message counts the nodes.
    fn is_too_late(&self, info: &PodInfo, retry: &Retry, causes: &Changes) -> bool {
        self.queue.is_recent(retry)
            && !retry.has_node
            && causes.nodes.is_empty()
            && !causes.could_help(info, retry.obstacles, &self.snapshot, &self.objects)
    }

    fn try_pod(&mut self, key: &Key, info: PodInfo, refused: &mut HashMap<Arc<Likeness>, Refusal>) -> Option<Step> {
        let place = self.snapshot.place_of(key).map(|(info, role)| (info.name().to_owned(), role));
        let known = (!refused.is_empty()).then(|| refused.get(&Likeness::of(&info, place.is_some())).cloned());
        let decision = known.flatten().map(Decision::Refuse).unwrap_or_else(|| {
            self.searches += 1;
            let held = place.as_ref().filter(|(_, role)| *role == Role::Resident).map(|(node, _)| node.as_str());
            if held.is_some() {
                self.snapshot.remove_pod(key);
            }
            search::decide(&info, held, &self.snapshot, &self.objects, &mut self.cursor)
        });
        match decision {
            Decision::Place(placement) => self.place(key, info, placement),
            Decision::Refuse(refusal) => {
                let (is_news, likeness) = (is_news(&info.pod, &refusal), self.refuse(key, info, &refusal));
                if matches!(refusal.remedy, Remedy::None) && place.is_none() {
                    refused.entry(likeness).or_insert_with(|| refusal.clone());
                }
                is_news.then_some(Step::Refuse(refusal))
            }
        }
    }

    fn place(
        &mut self,
        key: &Key,
        info: PodInfo,
        Placement { node, mut volumes, mut devices }: Placement,
    ) -> Option<Step> {
        self.snapshot.set_pod(key, info.clone(), &node, Role::Resident);
        let pod = info.pod.clone();
        let obstacles = if volumes.is_empty() {
            devices.iter_mut().for_each(|reservation| self.assume_reserved(reservation, &pod));
            let Some(wait) = devices.iter().filter_map(|it| it.wait(&self.objects)).min() else {
                return Some(Step::Bind(node, devices));
            };
            self.queue.wake_pod_at(key, self.now + wait);
            devices.retain(|it| it.allocation.is_some() || !it.claim.is_reserved_for(&pod));
            Obstacles::RESOURCE_CLAIMS
        } else {
            let takes_volume = volumes.iter().any(|(_, volume)| volume.is_some());
            devices.clear();
            volumes.retain(|choice| self.assume_chosen(choice, &node));
            if takes_volume { Obstacles::CLAIMS | Obstacles::VOLUMES } else { Obstacles::CLAIMS }
        };
        self.queue.park(key, Likeness::of(&info, true), info, obstacles, Some(node.clone()));
        let is_news = !volumes.is_empty() || !devices.is_empty() || lacks_nomination(&pod, &node, self.objects.profile);
        is_news.then_some(Step::Hold(Placement { node, volumes, devices }))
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

    fn assume_reserved(&mut self, Reservation { claim, allocation, mappings }: &mut Reservation, pod: &Pod) {
        let mut claim = (**claim).clone();
        if let Some(allocation) = allocation {
            devices::seal(allocation, &self.objects, &self.random);
            self.objects.inventory.get_mut().into_iter().for_each(|inventory| inventory.take(allocation));
            claim.status.allocation = Some(allocation.clone());
        }
        if !claim.is_reserved_for(pod) {
            claim.status.reserved_for.push(Consumer::pod(&pod.metadata));
        }
        // No other pod can name a claim that is yet to be made.
        if mappings.is_none() {
            self.objects.resource_claims.assume(claim.into());
        }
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
