//! What is known of a run while it goes on. The server, the operator's supervisor and the disturbance all share it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use kelson_clock::real::{self, Instant};
use kelson_explore::{Actor, Disturbance, Habits, Key, Request, Trace};
use kelson_server::Server;
use parking_lot::{Mutex, MutexGuard};
use rustix::process::Pid;
use tokio::sync::Notify;

use crate::cli::explore::clusters::Mirror;

pub(super) const TICK: Duration = Duration::from_millis(50);
/// An operator that reads less than it usually does is taken to be up after this long.
const LONGEST_WARM_UP: Duration = Duration::from_secs(5);
/// A read that ends a silence this long begins a round of polling.
const BETWEEN_ROUNDS: Duration = Duration::from_millis(500);
/// An operator that watches, and stores new times in one object this often in a second, is waking itself.
const HOT_LOOP_RATE: f64 = 15.0;

pub(super) struct Stage {
    pub user: String,
    pub habits: Habits,
    pub disturbance: Option<Disturbance>,
    /// Each write of the scenario waits for the operator.
    pub is_stepwise: bool,
    state: Mutex<State>,
    changed: Notify,
}

/// How far the disturbance has come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Phase {
    /// So many of its target's writes have passed.
    Counting(usize),
    /// Its write has come, and waits.
    Reached,
    Released,
    /// The write is done, and the cluster had this revision.
    Written(u64),
}

pub(super) struct State {
    pub began: Instant,
    pub trace: Trace,
    pub mirror: Mirror,
    /// Counts the changes, so that the state is compared only when it is new.
    pub changes: u64,
    pub phase: Phase,
    pub holds_scenario: bool,
    pub holds_lists: bool,
    /// The operator is being shown an older state.
    pub is_stale: bool,
    /// Watches cannot resume from before this revision, other than those of resources that have been listed since.
    pub compacted: Option<(u64, BTreeSet<String>)>,
    pub wants_operator: bool,
    pub operator: Option<Life>,
    /// The Leases that the operator has held, by namespace and name.
    pub leases: BTreeSet<(String, String)>,
    pub has_operator_asked: bool,
    /// When the operator got an error that it has not retried yet.
    pub unretried: Option<Instant>,
    /// The scenario made a change while that retry was still to come.
    pub has_scenario_moved_on: bool,
    /// When the operator has said that it will retry. Only its first word counts, as it may go on so for ever.
    pub promised: Option<Instant>,
    pub last_change: Instant,
    pub last_scenario_change: Instant,
    pub last_operator_change: Option<Instant>,
    pub last_work: Instant,
    /// When the scenario or the disturbance last gave the operator something to do, and its work since.
    pub prompted: (Instant, usize),
    /// The revisions of changes whose requests are yet to be recorded.
    unclaimed: HashSet<u64>,
    /// Since the last change, how often the operator has rewritten each object with only a newer time.
    touches: HashMap<Key, usize>,
}

/// One start of the operator.
#[derive(Default)]
pub(super) struct Life {
    pub keeper: Option<Pid>,
    pub first_request: Option<Instant>,
    pub last_request: Option<Instant>,
    /// When it last read a resource for the first time.
    pub last_novelty: Option<Instant>,
    pub watches: bool,
    leads: bool,
    reads: BTreeSet<String>,
    reads_since_change: HashSet<(String, String, String)>,
    looked: Option<Instant>,
    /// It has read the same thing twice since the last change.
    has_gone_round: bool,
}

impl Life {
    pub fn kept_by(keeper: Option<Pid>) -> Self {
        Self { keeper, ..Self::default() }
    }
}

impl Stage {
    pub fn new(
        user: String,
        habits: Habits,
        disturbance: Option<Disturbance>,
        is_stepwise: bool,
        mirror: Mirror,
    ) -> Self {
        let now = real::now();
        let state = State {
            began: now,
            trace: Trace::default(),
            mirror,
            changes: 0,
            phase: Phase::Counting(0),
            holds_scenario: false,
            holds_lists: false,
            is_stale: false,
            compacted: None,
            wants_operator: true,
            operator: None,
            leases: BTreeSet::new(),
            has_operator_asked: false,
            unretried: None,
            has_scenario_moved_on: false,
            promised: None,
            last_change: now,
            last_scenario_change: now,
            last_operator_change: None,
            last_work: now,
            prompted: (now, 0),
            unclaimed: HashSet::new(),
            touches: HashMap::new(),
        };
        Self { user, habits, disturbance, is_stepwise, state: Mutex::new(state), changed: Notify::new() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Wakes those who wait. A change that is made without this is seen within a tick.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.notify_waiters();
        result
    }

    pub async fn until(&self, holds: impl Fn(&State) -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds(&self.state()) {
                return;
            }
            let _ = real::timeout(TICK, changed).await;
        }
    }

    /// Returns whether it came to hold in time.
    pub async fn within(&self, limit: Duration, holds: impl Fn(&State) -> bool) -> bool {
        real::timeout(limit, self.until(holds)).await.is_ok()
    }
}

impl State {
    pub fn catch_up(&mut self, server: &Server) {
        for revision in self.mirror.catch_up(server) {
            self.unclaimed.insert(revision);
            self.note_change();
        }
        let promise = self.mirror.promise.take().filter(|_| self.phase >= Phase::Reached);
        self.promised = self.promised.or(promise.map(|wait| real::now() + wait));
    }

    fn note_change(&mut self) {
        (self.changes, self.last_change) = (self.changes + 1, real::now());
        self.touches.clear();
        if let Some(life) = &mut self.operator {
            (life.looked, life.has_gone_round, life.reads_since_change) = Default::default();
        }
    }

    /// The operator's time to react counts from now.
    pub fn prompt(&mut self) {
        (self.last_change, self.prompted) = (real::now(), (real::now(), 0));
    }

    pub fn note_work(&mut self) {
        (self.last_work, self.prompted.1) = (real::now(), self.prompted.1 + 1);
    }

    /// For a request of the operator's, as it begins.
    pub fn note_arrival(&mut self, request: &Request) {
        self.has_operator_asked = true;
        let (Some(life), now) = (&mut self.operator, real::now()) else { return };
        life.first_request.get_or_insert(now);
        if request.resource.is_empty() || !request.is_work() {
            return;
        }
        let ends_silence = life.last_request.replace(now).is_none_or(|last| now - last >= BETWEEN_ROUNDS);
        if request.is_read() {
            let is_repeat = !life.reads_since_change.insert((
                request.resource.clone(),
                request.namespace.clone(),
                request.name.clone(),
            ));
            life.looked = life.looked.or((ends_silence || is_repeat).then_some(now));
            life.has_gone_round |= is_repeat;
            life.watches |= request.verb == "watch";
            if life.reads.insert(request.resource.clone()) {
                life.last_novelty = Some(now);
            }
        }
    }

    /// Completes a request that has been carried out, and whose last write to the store had this revision.
    pub fn record(&mut self, mut request: Request, revision: Option<u64>, habits: &Habits) -> &mut Request {
        request.at = self.began.elapsed();
        request.changed = revision.is_some_and(|revision| self.unclaimed.remove(&revision));
        // Making or removing an object is a step of the work, even if that object is not compared.
        let is_step = ["create", "delete"].contains(&&*request.verb) && !self.mirror.ignores(&request.resource);
        if !request.changed && revision.is_some() && is_step && request.is_write() {
            request.changed = true;
            self.note_change();
        }
        match request.actor {
            Actor::Scenario if request.changed => {
                self.has_scenario_moved_on |= self.unretried.is_some();
                self.last_scenario_change = real::now();
                self.prompt();
            }
            Actor::Scenario => {}
            Actor::Operator => self.note_operators(&request, revision.is_some(), habits),
        }
        self.trace.requests.push_mut(request)
    }

    fn note_operators(&mut self, request: &Request, is_stored: bool, habits: &Habits) {
        let Request { resource, namespace, name, .. } = request;
        if request.changed {
            self.last_operator_change = Some(real::now());
        } else if is_stored && request.is_write() && !self.mirror.ignores(resource) {
            let key = Key { resource: resource.clone(), namespace: namespace.clone(), name: name.clone() };
            *self.touches.entry(key).or_default() += 1;
        }
        if request.changed || request.is_write() && !habits.is_never_still {
            self.note_work();
        }
        if is_stored && resource == "leases.coordination.k8s.io" && request.verb != "delete" {
            self.leases.insert((namespace.clone(), name.clone()));
            self.operator.iter_mut().for_each(|life| life.leads = true);
        }
    }

    /// It has read what it usually starts with, and leads again if it did.
    pub fn is_operator_up(&self, habits: &Habits) -> bool {
        let Some((life, first)) = self.operator.as_ref().and_then(|it| Some((it, it.first_request?))) else {
            return false;
        };
        let has_read = !life.reads.is_empty() && life.reads.is_superset(&habits.first_reads);
        (life.leads || self.leases.is_empty()) && (has_read || first.elapsed() > LONGEST_WARM_UP)
    }

    /// It has had this long to act on the last change, which a poller must first have read.
    pub fn has_operator_looked(&self, time: Duration) -> bool {
        let has_looked = |life: &Life| life.watches || life.looked.is_some_and(|looked| looked.elapsed() >= time);
        self.operator.as_ref().is_some_and(has_looked)
    }

    /// A poller has finished a whole round without a change, however slow the machine makes that.
    pub fn has_operator_gone_round(&self) -> bool {
        self.operator.as_ref().is_some_and(|life| life.watches || life.has_gone_round)
    }

    pub fn is_calm(&self, habits: &Habits, quiet: Duration) -> bool {
        self.is_operator_up(habits) && self.has_operator_looked(quiet) && self.last_change.elapsed() >= quiet
    }

    pub fn is_in_hot_loop(&self) -> bool {
        let most = HOT_LOOP_RATE * self.last_change.elapsed().as_secs_f64().max(1.0);
        self.operator.as_ref().is_some_and(|life| life.watches) && self.touches.values().any(|&it| it as f64 > most)
    }
}
