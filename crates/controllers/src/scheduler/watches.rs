//! The caches that the scheduler reads, and the notes of what has changed in them since the last round.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use kelson_table::Gate;
use parking_lot::Mutex;

use super::{
    hints::ObjectChanges,
    objects::Objects,
    plugins::volumes::{Capacity, CsiNode},
    reasons::Obstacles,
    resizes::is_deferred,
    round::is_waiting,
    round_key,
    snapshot::offer,
};
use crate::{
    nodes::Renewals,
    objects::{
        Claim, Namespace, Node, Pod, StorageClass, Volume,
        devices::{DeviceClass, ResourceClaim, Slice, TaintRule},
    },
    runtime::{Cache, Change, Key, Kind, Setup},
    volumes::{Attachment, Driver},
};

/// How soon a change that can help no pod reaches the snapshot, which until then keeps the old object alive.
const LEISURE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Notes {
    pub pods: BTreeSet<Key>,
    pub nodes: BTreeSet<Key>,
    pub objects: ObjectChanges,
}

impl Notes {
    fn lift(&mut self, obstacles: Obstacles, is_lifted: bool) -> Option<Duration> {
        is_lifted.then(|| self.objects.lift(obstacles)).map(|()| Duration::ZERO)
    }
}

/// It holds nothing until a pod first waits, so that a cluster that schedules none keeps no snapshot.
#[derive(Clone, Default)]
pub struct Inbox {
    notes: Arc<Mutex<Option<Notes>>>,
    has_seen_resize: Arc<AtomicBool>,
}

impl Inbox {
    /// `None` the first time, when the caller must read everything.
    pub fn take(&self) -> Option<Notes> {
        self.notes.lock().replace(Notes::default())
    }

    /// Whether a snapshot is kept already, or a deferred resize needs one.
    pub fn is_wanted(&self) -> bool {
        self.notes.lock().is_some() || self.has_seen_resize.load(Ordering::Relaxed)
    }

    /// `note` tells how soon a round is needed, if at all.
    fn watch<T: Kind>(&self, setup: &Setup, note: fn(&Change<T>, &mut Notes) -> Option<Duration>) -> Cache<T> {
        let (cache, queue, inbox) = (setup.watch::<T>(), setup.queue(), self.clone());
        cache.on_change(move |change| {
            let delay = inbox.notes.lock().as_mut().and_then(|notes| note(&change, notes));
            if let Some(delay) = delay {
                queue.add_after(round_key(), delay);
            }
        });
        cache
    }

    pub fn watch_pods(&self, setup: &Setup) -> Cache<Pod> {
        let pods = self.watch::<Pod>(setup, |change, notes| {
            notes.pods.insert(change.key.clone());
            let is_urgent = change.alters(|pod| (pod.is_finished(), pod.is_active(), &pod.metadata.labels, &pod.spec));
            Some(if is_urgent { Duration::ZERO } else { LEISURE })
        });
        let (queue, has_seen_resize) = (setup.queue(), self.has_seen_resize.clone());
        let preempts_for_resizes = setup.profile().is_on(Gate::InPlacePodVerticalScalingSchedulerPreemption);
        pods.on_change(move |change| {
            if preempts_for_resizes && change.new.is_some_and(is_deferred) {
                has_seen_resize.store(true, Ordering::Relaxed);
                queue.add(round_key());
            } else if change.new.is_some_and(is_waiting) {
                queue.add(round_key());
            }
        });
        pods
    }

    pub fn watch_nodes(&self, setup: &Setup) -> Cache<Node> {
        let nodes = self.watch::<Node>(setup, |change, notes| {
            notes.nodes.insert(change.key.clone());
            Some(LEISURE)
        });
        let queue = setup.queue();
        nodes.on_change(move |change| {
            if change.alters(|node| (&node.metadata.labels, &node.spec, offer(node))) {
                queue.add(round_key());
            }
        });
        nodes
    }

    pub fn watch_leases(&self, setup: &Setup) -> Renewals {
        let (inbox, queue) = (self.clone(), setup.queue());
        Renewals::watch(setup, move |node| {
            if let Some(notes) = inbox.notes.lock().as_mut() {
                notes.nodes.insert(Key::cluster(node));
            }
            queue.add(round_key());
        })
    }

    pub fn watch_objects(&self, setup: &Setup) -> Objects {
        let claims = self.watch::<Claim>(setup, |change, notes| {
            notes.objects.claims.insert(change.key.clone());
            Some(Duration::ZERO)
        });
        let volumes = self.watch::<Volume>(setup, |change, notes| {
            let is_just_taken = change.old.is_some() && change.new.is_some_and(|it| it.spec.claim_ref.is_some());
            let is_moved = change.alters(|it| (&it.metadata.labels, &it.spec.node_affinity, &it.spec.capacity));
            notes.lift(Obstacles::VOLUMES, !is_just_taken || is_moved)
        });
        let namespaces = self.watch::<Namespace>(setup, |change, notes| {
            notes.lift(Obstacles::PODS, change.new.is_some() && change.alters(|it| &it.metadata.labels))
        });
        Objects {
            namespaces: namespaces.into(),
            services: setup.watch().into(),
            replica_sets: setup.watch().into(),
            replications: setup.watch().into(),
            stateful_sets: setup.watch().into(),
            budgets: setup.watch().into(),
            claims: claims.into(),
            volumes: volumes.into(),
            classes: self.watch::<StorageClass>(setup, |_, notes| notes.lift(Obstacles::CLAIMS, true)).into(),
            csi_nodes: self
                .watch::<CsiNode>(setup, |it, notes| notes.lift(Obstacles::VOLUMES, it.alters(|it| &it.spec)))
                .into(),
            csi_drivers: self.watch::<Driver>(setup, |_, notes| notes.lift(Obstacles::VOLUMES, true)).into(),
            capacities: self
                .watch::<Capacity>(setup, |it, notes| notes.lift(Obstacles::VOLUMES, it.new.is_some()))
                .into(),
            attachments: self
                .watch::<Attachment>(setup, |it, notes| notes.lift(Obstacles::VOLUMES, it.new.is_none()))
                .into(),
            profile: setup.profile(),
            ..self.watch_devices(setup)
        }
    }

    fn watch_devices(&self, setup: &Setup) -> Objects {
        let resource_claims = self.watch::<ResourceClaim>(setup, |change, notes| {
            let was_allocated = change.old.is_some_and(|claim| claim.status.allocation.is_some());
            notes.lift(Obstacles::DEVICES, was_allocated && change.alters(|claim| &claim.status.allocation));
            notes.objects.resource_claims.insert(change.key.clone());
            Some(Duration::ZERO)
        });
        let classes = self
            .watch::<DeviceClass>(setup, |_, notes| notes.lift(Obstacles::DEVICES | Obstacles::DEVICE_CLASSES, true));
        let rules = self.watch::<TaintRule>(setup, |it, notes| {
            notes.lift(Obstacles::DEVICES, it.old.is_some() && it.alters(|it| &it.spec))
        });
        Objects {
            resource_claims: resource_claims.into(),
            slices: self.watch::<Slice>(setup, |_, notes| notes.lift(Obstacles::DEVICES, true)).into(),
            device_classes: classes.into(),
            taint_rules: rules.into(),
            ..Objects::default()
        }
    }
}
