//! The pods that have no node yet: those that are due for a try, and those that wait for a change or for a time.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    ops::Bound,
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
        let has_devices = !spec.resource_claims.is_empty() || pod.extended_claim_name().is_some();
        Arc::new(Self {
            namespace: meta.namespace.clone(),
            labels: meta.labels.clone(),
            demand: demand.clone(),
            priority: (spec.priority, spec.preemption_policy),
            node_selector: spec.node_selector.clone(),
            affinity: spec.affinity.clone(),
            tolerations: spec.tolerations.clone(),
            spread: spec.topology_spread_constraints.clone(),
            uid: (is_nominated || has_storage || has_devices).then(|| meta.uid.clone()),
        })
    }
}

/// Pods that are alike and did not fit.
pub struct Parked {
    pub sample: PodInfo,
    pub obstacles: Obstacles,
    /// The node that the pod is nominated to, or that is held for it.
    pub node: Option<String>,
    members: BTreeSet<Rank>,
}

impl Parked {
    /// Its node may go, or lose a victim, whatever else is in the way.
    fn awaited(&self) -> Obstacles {
        if self.node.is_some() { self.obstacles | Obstacles::NODES | Obstacles::ROOM } else { self.obstacles }
    }
}

/// The try that parked pods get after a change. It goes from one of them to the next for as long as it has any effect.
#[derive(Clone)]
pub struct Retry {
    pub likeness: Arc<Likeness>,
    pub obstacles: Obstacles,
    pub has_node: bool,
    wake: u64,
}

enum State {
    Due,
    Woken(Retry),
    /// Being decided or written, or bound without the cache showing it yet.
    Taken,
    Parked(Arc<Likeness>),
    Resting(Instant),
}

struct Entry {
    pod: Arc<Pod>,
    state: State,
    failures: u32,
    /// When it was first taken, and how often since.
    tries: Option<(Instant, u32)>,
}

type Rank = (Reverse<i32>, Option<Timestamp>, Key);

fn rank(key: &Key, pod: &Pod) -> Rank {
    (Reverse(pod.spec.priority), pod.metadata.creation_timestamp, key.clone())
}

#[derive(Default)]
pub struct Queue {
    entries: HashMap<Key, Entry>,
    due: BTreeSet<Rank>,
    woken: BTreeSet<Rank>,
    parked: HashMap<Arc<Likeness>, Parked>,
    /// At least all that the parked pods wait for.
    awaited: Obstacles,
    resting: BTreeSet<(Instant, Key)>,
    /// When parked pods are due whatever happens.
    alarms: BTreeSet<(Instant, Key)>,
    wakes: u64,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn has_due(&self) -> bool {
        !self.due.is_empty() || !self.woken.is_empty()
    }

    pub fn has_parked(&self) -> bool {
        !self.parked.is_empty()
    }

    /// The pods that are due, that rest, and that are parked.
    pub fn lengths(&self) -> [usize; 3] {
        let (due, resting) = (self.due.len() + self.woken.len(), self.resting.len());
        [due, resting, self.parked.values().map(|parked| parked.members.len()).sum()]
    }

    pub fn count_try(&mut self, key: &Key, now: Instant) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.tries.get_or_insert((now, 0)).1 += 1;
        }
    }

    pub fn tries(&self, key: &Key) -> Option<(Instant, u32)> {
        self.entries.get(key)?.tries
    }

    pub fn next_retry(&self) -> Option<Instant> {
        self.resting.first().into_iter().chain(self.alarms.first()).map(|(time, _)| *time).min()
    }

    /// A new pod is due, and so is one that now asks for something else.
    pub fn set(&mut self, key: &Key, pod: Arc<Pod>) {
        let asks_the_same = |known: &Pod| {
            (known.metadata.labels == pod.metadata.labels && known.spec == pod.spec)
                && known.status.resource_claim_statuses == pod.status.resource_claim_statuses
                && known.extended_claim_name() == pod.extended_claim_name()
        };
        if let Some(Entry { pod: known, state, .. }) = self.entries.get_mut(key)
            && known.metadata.uid == pod.metadata.uid
            && (matches!(state, State::Taken) || asks_the_same(known))
        {
            return *known = pod;
        }
        self.remove(key);
        self.due.insert(rank(key, &pod));
        self.entries.insert(key.clone(), Entry { pod, state: State::Due, failures: 0, tries: None });
    }

    pub fn remove(&mut self, key: &Key) {
        let state = self.shift(key, State::Taken);
        if let Some((entry, State::Woken(retry))) = self.entries.remove(key).zip(state) {
            self.pass_on(retry, key, &entry.pod);
        }
    }

    /// The pod of the highest priority, and then the oldest. It stays out until it is parked, retried or removed.
    pub fn take(&mut self, includes_woken: bool) -> Option<(Key, Arc<Pod>, Option<Retry>)> {
        let woken = self.woken.first().filter(|_| includes_woken);
        let (.., key) = self.due.first().into_iter().chain(woken).min()?.clone();
        let retry = match self.shift(&key, State::Taken)? {
            State::Woken(retry) => Some(retry),
            _ => None,
        };
        let pod = self.entries.get(&key)?.pod.clone();
        Some((key, pod, retry))
    }

    /// Whether the retry began with the latest [`Self::wake`], so that the pod has missed no change.
    pub fn is_recent(&self, retry: &Retry) -> bool {
        retry.wake == self.wakes
    }

    /// Wakes the pod that comes after this one among those that are alike.
    pub fn pass_on(&mut self, retry: Retry, key: &Key, pod: &Pod) {
        let later = (Bound::Excluded(rank(key, pod)), Bound::Unbounded);
        if let Some((.., next)) =
            self.parked.get(&retry.likeness).and_then(|it| it.members.range(later).next()).cloned()
        {
            self.shift(&next, State::Woken(retry));
        }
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
        parked.members.extend(self.entries.get(key).map(|entry| rank(key, &entry.pod)));
        self.awaited = self.awaited | parked.awaited();
    }

    /// After a write that failed. Each pod backs off by itself, so that it holds up no other.
    pub fn retry_later(&mut self, key: &Key, now: Instant) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        let time = now + FIRST_RETRY.saturating_mul(2u32.saturating_pow(entry.failures)).min(LAST_RETRY);
        entry.failures = entry.failures.saturating_add(1);
        self.shift(key, State::Resting(time));
    }

    pub fn wake_pod_at(&mut self, key: &Key, time: Instant) {
        self.alarms.insert((time, key.clone()));
    }

    pub fn wake_pod(&mut self, key: &Key) {
        self.shift(key, State::Due);
    }

    /// `lifted` are the obstacles that may have gone. Pods that wait for none of them cost nothing.
    pub fn wake(&mut self, now: Instant, lifted: Obstacles, mut is_worth_a_try: impl FnMut(&Parked) -> bool) {
        self.wakes += 1;
        while self.alarms.first().is_some_and(|(time, _)| *time <= now)
            && let Some((_, key)) = self.alarms.pop_first()
        {
            if self.entries.get(&key).is_some_and(|entry| matches!(entry.state, State::Parked(_))) {
                self.wake_pod(&key);
            }
        }
        let rested = self.resting.iter().take_while(|(time, _)| *time <= now);
        let mut shifts = Vec::from_iter(rested.map(|(_, key)| (key.clone(), State::Due)));
        if self.awaited.include(lifted) {
            self.awaited = Obstacles::default();
            for (likeness, parked) in &self.parked {
                self.awaited = self.awaited | parked.awaited();
                if parked.awaited().include(lifted) && is_worth_a_try(parked) {
                    let (obstacles, has_node) = (parked.obstacles, parked.node.is_some());
                    let retry = Retry { likeness: likeness.clone(), obstacles, has_node, wake: self.wakes };
                    shifts.extend(parked.members.first().map(|(.., key)| (key.clone(), State::Woken(retry))));
                }
            }
        }
        shifts.into_iter().for_each(|(key, state)| _ = self.shift(&key, state));
    }

    /// Gives the state that the pod had.
    fn shift(&mut self, key: &Key, state: State) -> Option<State> {
        let entry = self.entries.get_mut(key)?;
        let (rank, before) = (rank(key, &entry.pod), std::mem::replace(&mut entry.state, state));
        match &before {
            State::Due => _ = self.due.remove(&rank),
            State::Woken(_) => _ = self.woken.remove(&rank),
            State::Resting(time) => _ = self.resting.remove(&(*time, key.clone())),
            State::Parked(likeness) => {
                if self.parked.get_mut(likeness).is_some_and(|it| it.members.remove(&rank) && it.members.is_empty()) {
                    self.parked.remove(likeness);
                }
            }
            State::Taken => {}
        }
        match entry.state {
            State::Due => _ = self.due.insert(rank),
            State::Woken(_) => _ = self.woken.insert(rank),
            State::Resting(time) => _ = self.resting.insert((time, key.clone())),
            State::Parked(_) | State::Taken => {}
        }
        Some(before)
    }
}
