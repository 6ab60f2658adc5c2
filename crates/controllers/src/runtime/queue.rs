//! The keys that one controller has yet to reconcile. A key waits at most once, so the objects bound its size.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, LazyLock},
    time::Duration,
};

use kelson_clock::{Clock, Instant};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    Key,
    metrics::{Backlog, Counters},
};

const FIRST_RETRY: Duration = Duration::from_millis(5);
const LAST_RETRY: Duration = Duration::from_secs(60);
/// A longer delay is cut to this: the key is then reconciled early, and asks again.
const MAX_DELAY: Duration = Duration::from_secs(30 * 24 * 3600);

/// A key that has run this often in a row only because it asked to is polling, which a long advance may slow down.
const POLLS_AFTER: u32 = 16;

/// The wait after this many failures in a row.
pub(super) fn backoff(failures: u32) -> Duration {
    FIRST_RETRY.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(LAST_RETRY)
}

#[derive(Clone)]
pub struct WorkQueue(Arc<Shared>);

struct Shared {
    clock: Clock,
    state: Mutex<State>,
    changed: Notify,
    /// A controller on standby needs none.
    counters: LazyLock<Counters>,
}

#[derive(Default)]
struct State {
    slots: HashMap<Key, Slot>,
    /// When each key that is not running needs attention.
    agenda: BTreeSet<(Instant, Key)>,
}

#[derive(Default)]
struct Slot {
    due: Option<Instant>,
    held_until: Option<Instant>,
    running_since: Option<Instant>,
    failures: u32,
    /// How often it has run since a change last woke it.
    rounds: u32,
}

impl Slot {
    fn due_by(&mut self, time: Instant) {
        self.due = Some(self.due.map_or(time, |earlier| earlier.min(time)));
    }

    /// When to run the key or, if it is only held, to forget it.
    fn appointment(&self) -> Option<Instant> {
        self.due.max(self.held_until).filter(|_| self.running_since.is_none())
    }
}

impl WorkQueue {
    pub(super) fn new(clock: Clock) -> Self {
        Self(Arc::new(Shared {
            clock,
            state: Mutex::default(),
            changed: Notify::new(),
            counters: LazyLock::new(Counters::default),
        }))
    }

    /// The clock that its delays run on.
    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    pub fn add(&self, key: Key) {
        self.add_after(key, Duration::ZERO);
    }

    /// Reconciles the key after `delay` at the latest. Each reconcile uses this up, so it must ask again.
    pub fn add_after(&self, key: Key, delay: Duration) {
        self.edit(key, |slot| {
            if delay.is_zero() || slot.running_since.is_none() {
                slot.rounds = 0;
            }
            slot.due_by(self.next_round(slot, delay));
        });
    }

    /// Like [`Self::add_after`], by the wall clock.
    pub fn add_at(&self, key: Key, time: jiff::Timestamp) {
        let due = self.after(self.clock().until(time));
        self.edit(key, |slot| slot.due_by(due));
    }

    /// Keeps the key from running for a while, whatever happens. Changes in that time cost one reconcile together,
    /// so a hold in proportion to an object's size keeps a large, busy one from costing quadratic work.
    pub fn hold(&self, key: Key, duration: Duration) {
        self.edit(key, |slot| slot.held_until = slot.held_until.max(Some(self.after(duration))));
    }

    /// Holds a key whose reconcile has just gone through this many cached objects.
    pub fn pace(&self, key: Key, objects: usize) {
        if objects > 100 {
            self.hold(key, Duration::from_micros(10 * objects as u64));
        }
    }

    /// Waits for a key, which then counts as running until [`Self::succeeded`] or [`Self::failed`].
    pub(super) async fn next(&self) -> Key {
        loop {
            let wake = match self.0.state.lock().take(self.clock().instant(), &self.0.counters) {
                Ok(key) => return key,
                Err(wake) => wake,
            };
            match wake {
                Some(time) => drop(self.clock().timeout_at(time, self.0.changed.notified()).await),
                None => self.0.changed.notified().await,
            }
        }
    }

    pub(super) fn succeeded(&self, key: Key) {
        self.edit(key, |slot| (slot.running_since, slot.failures) = (None, 0));
    }

    /// Schedules a retry, and returns the number of failures in a row.
    pub(super) fn failed(&self, key: Key) -> u32 {
        self.0.counters.retries.inc();
        let mut failures = 0;
        self.edit(key, |slot| {
            failures = slot.failures.saturating_add(1);
            slot.due_by(self.next_round(slot, backoff(failures)));
            (slot.running_since, slot.failures) = (None, failures);
        });
        failures
    }

    pub(super) fn counters(&self) -> &Counters {
        &self.0.counters
    }

    pub(super) fn backlog(&self) -> Backlog {
        let (state, now) = (self.0.state.lock(), self.clock().instant());
        let is_due = |slot: &&Slot| slot.due.is_some() && slot.appointment().is_some_and(|time| time <= now);
        Backlog {
            due: state.slots.values().filter(is_due).count(),
            running: state.slots.values().filter_map(|slot| Some(now - slot.running_since?)).collect(),
        }
    }

    /// When a key will next run, if nothing changes.
    pub(super) fn next_due(&self) -> Option<Instant> {
        self.0.state.lock().slots.values().filter_map(|slot| slot.running_since.or(slot.due)).min()
    }

    /// The keys that run, or wait for their turn. One that waits to be tried again is not among them.
    pub(super) fn outstanding(&self) -> Vec<Key> {
        let (state, now) = (self.0.state.lock(), self.clock().instant());
        let waits = |slot: &Slot| slot.failures == 0 && slot.due.is_some_and(|due| due <= now);
        let slots = state.slots.iter().filter(|(_, slot)| slot.running_since.is_some() || waits(slot));
        slots.map(|(key, _)| key.clone()).collect()
    }

    fn next_round(&self, slot: &Slot, delay: Duration) -> Instant {
        self.after(if slot.rounds < POLLS_AFTER { delay } else { self.clock().pace(delay) })
    }

    fn after(&self, delay: Duration) -> Instant {
        self.clock().instant() + delay.min(MAX_DELAY)
    }

    fn edit(&self, key: Key, change: impl FnOnce(&mut Slot)) {
        let State { slots, agenda } = &mut *self.0.state.lock();
        let slot = slots.entry(key.clone()).or_default();
        let (before, was_due, ran_since) = (slot.appointment(), slot.due.is_some(), slot.running_since);
        change(slot);
        if !was_due && slot.due.is_some() {
            self.0.counters.adds.inc();
        }
        if let Some(since) = ran_since.filter(|_| slot.running_since.is_none()) {
            self.0.counters.runs.observe(self.clock().since(since).as_secs_f64());
        }
        let after = slot.appointment();
        if after.is_none() && slot.running_since.is_none() {
            slots.remove(&key);
        }
        if before != after {
            if let Some(time) = before {
                agenda.remove(&(time, key.clone()));
            }
            agenda.extend(after.map(|time| (time, key)));
            self.0.changed.notify_one();
        }
    }
}

impl State {
    /// A key that is due, or else when to look again.
    fn take(&mut self, now: Instant, counters: &Counters) -> Result<Key, Option<Instant>> {
        loop {
            let (time, key) = self.agenda.first().cloned().ok_or(None)?;
            if time > now {
                return Err(Some(time));
            }
            self.agenda.pop_first();
            match self.slots.get_mut(&key) {
                Some(slot) if slot.due.is_some() => {
                    counters.waits.observe((now - time).as_secs_f64());
                    let (failures, rounds) = (slot.failures, slot.rounds.saturating_add(1));
                    *slot = Slot { running_since: Some(now), failures, rounds, ..Slot::default() };
                    return Ok(key);
                }
                _ => drop(self.slots.remove(&key)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Moves the clock from one deadline to the next, until a key comes or nothing is waited for.
    async fn next(queue: &WorkQueue) -> Option<Key> {
        let (clock, mut next) = (queue.clock(), std::pin::pin!(queue.next()));
        loop {
            if let std::task::Poll::Ready(key) = futures::poll!(&mut next) {
                return Some(key);
            }
            clock.advance(clock.next_deadline()? - clock.instant());
        }
    }

    /// Runs the steps on a paused clock, and tells which key each `next` gave, at which millisecond.
    async fn run(steps: &str) -> String {
        let clock = Clock::paused(jiff::Timestamp::UNIX_EPOCH);
        let queue = WorkQueue::new(clock.clone());
        let mut given = Vec::new();
        for step in steps.split(", ") {
            let words: Vec<_> = step.split(' ').collect();
            let key = || Key::cluster(words[1]);
            let millis = || Duration::from_millis(words[2].parse().unwrap());
            match words[0] {
                "add" => queue.add(key()),
                "after" => queue.add_after(key(), millis()),
                "hold" => queue.hold(key(), millis()),
                "ok" => queue.succeeded(key()),
                "fail" => drop(queue.failed(key())),
                _ => given.push(match next(&queue).await {
                    Some(key) => format!("{key}@{}", clock.since(Instant::START).as_millis()),
                    None => format!("none of {}", queue.0.state.lock().slots.len()),
                }),
            }
        }
        given.join(" ")
    }

    #[tokio::test]
    async fn keys_come_once_and_on_time() {
        let cases = [
            ("repeats merge", "add a, add a, next, ok a, next", "a@0 none of 0"),
            ("a running key is not given again", "add a, next, add a, next", "a@0 none of 1"),
            ("a change while running is not lost", "add a, next, add a, ok a, next", "a@0 a@0"),
            ("the earliest time wins", "after a 90, after a 20, after a 50, after b 30, next, next", "a@20 b@30"),
            ("retries slow down", "add a, next, fail a, next, fail a, next", "a@0 a@5 a@15"),
            ("success resets them", "add a, next, fail a, next, add a, ok a, next, fail a, next", "a@0 a@5 a@5 a@10"),
            ("a hold defers changes", "add a, next, hold a 40, ok a, add a, next", "a@0 a@40"),
            ("a hold alone is forgotten", "hold a 40, next", "none of 0"),
        ];
        for (rule, steps, expected) in cases {
            assert_eq!(run(steps).await, expected, "{rule}");
        }
    }
}
