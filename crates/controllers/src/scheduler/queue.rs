//! The pods that have no node yet: those that are due for a try, and those that wait for a change or for a time.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use kelson_clock::Instant;

use super::{reasons::Obstacles, snapshot::PodInfo};
use crate::{
    objects::{Affinity, Labels, Pod, PreemptionPolicy, Shared, SpreadConstraint, Toleration},
    runtime::Key,
    scheduler::amounts::Demand,
};

const FIRST_RETRY: Duration = Duration::from_millis(5);
const LAST_RETRY: Duration = Duration::from_secs(10);

/// All that decides whether a pod fits. Replicas have the same, so one try or one hint answers for them all.
#[derive(PartialEq, Eq, Hash)]
pub struct Likeness {
    namespace: String,
    labels: Shared<Labels>,
    demand: Shared<Demand>,
    priority: (i32, PreemptionPolicy),
    node_selector: Shared<Labels>,
    affinity: Shared<Affinity>,
    tolerations: Shared<Vec<Toleration>>,
    spread: Shared<Vec<SpreadConstraint>>,
    /// Set for a pod that is like no other, as it has claims, disks or a nomination.
    uid: Option<String>,
}

impl Likeness {
    pub fn of(PodInfo { pod, demand }: &PodInfo, is_nominated: bool) -> Arc<Self> {
        let (meta, spec) = (&pod.metadata, &pod.spec);
        let has_storage = spec.volumes.claims().len() > 0 || spec.volumes.has_disks();
        Arc::new(Self {
            namespace: meta.namespace.clone(),
            labels: meta.labels.clone(),
            demand: demand.clone(),
            priority: (spec.priority, spec.preemption_policy),
            node_selector: spec.node_selector.clone(),
            affinity: spec.affinity.clone(),
            tolerations: spec.tolerations.clone(),
            spread: spec.topology_spread_constraints.clone(),
            uid: (is_nominated || has_storage || !spec.resource_claims.is_empty()).then(|| meta.uid.clone()),
        })
    }
}

/// Pods that are alike and did not fit.
pub struct Parked {
    pub sample: PodInfo,
    pub obstacles: Obstacles,
    /// The node that the pod is nominated to, or that is held for it.
    pub node: Option<String>,
    members: BTreeSet<Key>,
}

enum State {
    Due,
    /// Being decided, or written.
    Taken,
    Parked(Arc<Likeness>),
    Resting(Instant),
}

struct Entry {
    pod: Arc<Pod>,
    state: State,
    failures: u32,
}

type Rank = (Reverse<i32>, Option<Timestamp>, Key);

fn rank(key: &Key, pod: &Pod) -> Rank {
    (Reverse(pod.spec.priority), pod.metadata.creation_timestamp, key.clone())
}

#[derive(Default)]
pub struct Queue {
    entries: HashMap<Key, Entry>,
    due: BTreeSet<Rank>,
    parked: HashMap<Arc<Likeness>, Parked>,
    resting: BTreeSet<(Instant, Key)>,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    pub fn has_parked(&self) -> bool {
        !self.parked.is_empty()
    }

    pub fn next_retry(&self) -> Option<Instant> {
        self.resting.first().map(|(time, _)| *time)
    }

    /// A new pod is due, and so is one that now asks for something else.
    pub fn set(&mut self, key: &Key, pod: Arc<Pod>) {
        if let Some(Entry { pod: known, .. }) = self.entries.get_mut(key)
            && (known.metadata.uid == pod.metadata.uid && known.metadata.labels == pod.metadata.labels)
            && (known.spec == pod.spec && known.status.resource_claim_statuses == pod.status.resource_claim_statuses)
        {
            return *known = pod;
        }
        self.remove(key);
        self.due.insert(rank(key, &pod));
        self.entries.insert(key.clone(), Entry { pod, state: State::Due, failures: 0 });
    }

    pub fn remove(&mut self, key: &Key) {
        self.shift(key, State::Taken);
        self.entries.remove(key);
    }

    /// The pod of the highest priority, and then the oldest. It stays out until it is parked, retried or removed.
    pub fn take(&mut self) -> Option<(Key, Arc<Pod>)> {
        let (.., key) = self.due.pop_first()?;
        let entry = self.entries.get_mut(&key)?;
        entry.state = State::Taken;
        Some((key, entry.pod.clone()))
    }

    pub fn park(
        &mut self,
        key: &Key,
        likeness: Arc<Likeness>,
        sample: PodInfo,
        obstacles: Obstacles,
        node: Option<String>,
    ) {
        self.shift(key, State::Parked(likeness.clone()));
        let parked =
            self.parked.entry(likeness).or_insert(Parked { sample, obstacles, node, members: BTreeSet::new() });
        parked.obstacles = parked.obstacles | obstacles;
        parked.members.insert(key.clone());
    }

    /// After a write that failed. Each pod backs off by itself, so that it holds up no other.
    pub fn retry_later(&mut self, key: &Key, now: Instant) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        let time = now + FIRST_RETRY.saturating_mul(2u32.saturating_pow(entry.failures)).min(LAST_RETRY);
        entry.failures = entry.failures.saturating_add(1);
        self.shift(key, State::Resting(time));
    }

    pub fn wake_pod(&mut self, key: &Key) {
        self.shift(key, State::Due);
    }

    pub fn wake(&mut self, now: Instant, is_worth_a_try: impl Fn(&Parked) -> bool) {
        let parked = self.parked.values().filter(|parked| is_worth_a_try(parked)).flat_map(|parked| &parked.members);
        let rested = self.resting.iter().take_while(|(time, _)| *time <= now).map(|(_, key)| key);
        Vec::from_iter(parked.chain(rested).cloned()).iter().for_each(|key| self.wake_pod(key));
    }

    fn shift(&mut self, key: &Key, state: State) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        match std::mem::replace(&mut entry.state, state) {
            State::Due => _ = self.due.remove(&rank(key, &entry.pod)),
            State::Resting(time) => _ = self.resting.remove(&(time, key.clone())),
            State::Parked(likeness) => {
                if self.parked.get_mut(&likeness).is_some_and(|it| it.members.remove(key) && it.members.is_empty()) {
                    self.parked.remove(&likeness);
                }
            }
            State::Taken => {}
        }
        match entry.state {
            State::Due => _ = self.due.insert(rank(key, &entry.pod)),
            State::Resting(time) => _ = self.resting.insert((time, key.clone())),
            State::Parked(_) | State::Taken => {}
        }
    }
}
