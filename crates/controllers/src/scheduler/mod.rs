//! The scheduler: kube-scheduler's default profile, in rounds.
//!
//! A round brings the `snapshot` up to date, wakes the pods of the `queue` that the changes could help (`hints`),
//! decides about each that is due (`search`, over the `plugins`), and then sends its `writes` together.

mod amounts;
mod census;
mod hints;
mod metrics;
mod objects;
mod plugins;
mod preemption;
mod queue;
mod reasons;
mod resizes;
mod round;
mod search;
mod snapshot;
#[cfg(test)]
mod tests;
mod topology;
mod watches;
mod writes;

use std::{sync::Arc, time::Duration};

pub use amounts::{Amounts, Demand, HostPort, Size};
use async_trait::async_trait;
use futures::future::join_all;
use kelson_clock::{Instant, real};
use metrics::Attempt;
pub use metrics::SchedulerMetrics;
use parking_lot::Mutex;
use round::{State, Step, is_waiting};
use search::{Refusal, Remedy};
use watches::{Inbox, Notes};
use writes::Writer;

use crate::{
    Config,
    nodes::Renewals,
    objects::{Node, Pod},
    runtime::{Cache, Controller, Failure, Key, Result, Setup, Spec, WorkQueue},
};

pub const CONTROLLERS: &[Spec<Config>] =
    &[Spec { component: NAME, ..Spec::new("scheduler", "system:kube-scheduler", build) }];

const NAME: &str = "default-scheduler";
/// Writes that are sent together share one commit.
const BATCH_SIZE: usize = 128;
/// A larger round records no `Scheduled` Events: they would double its writes and crowd out every other Event.
const MAX_ANNOUNCED: usize = 100;
/// After a round that left nothing to do, the scheduler rests this many times as long as the round thought.
const REST_FACTOR: u32 = 4;
/// A clock that is advanced in the middle of a round makes the round seem long.
const LONGEST_REST: Duration = Duration::from_secs(1);
/// For how long a node without a Lease to run out is taken to stay usable.
const LONGEST_TRUST: Duration = Duration::from_secs(3600);

struct Scheduler {
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    leases: Renewals,
    inbox: Inbox,
    state: Mutex<State>,
    /// Whether any node is usable, and until when the nodes that are will stay so.
    usability: Mutex<Option<(bool, Instant)>>,
    writer: Writer,
    queue: WorkQueue,
    metrics: SchedulerMetrics,
}

fn round_key() -> Key {
    Key::cluster("pods")
}

fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let inbox = Inbox::default();
    Box::new(Scheduler {
        pods: inbox.watch_pods(setup),
        nodes: inbox.watch_nodes(setup),
        leases: inbox.watch_leases(setup),
        usability: Mutex::default(),
        state: Mutex::new(State::new(inbox.watch_objects(setup), setup.random())),
        inbox,
        writer: Writer {
            pods: setup.watch(),
            claims: setup.watch(),
            volumes: setup.watch(),
            resource_claims: setup.watch(),
            profile: setup.profile(),
            api: setup.api(),
            clock: setup.clock(),
        },
        queue: setup.queue(),
        metrics: config.scheduler_metrics.clone(),
    })
}

#[async_trait]
impl Controller for Scheduler {
    async fn reconcile(&self, _: &Key) -> Result {
        let began = real::now();
        let steps = self.plan();
        let deciding = began.elapsed() / u32::try_from(steps.len().max(1)).unwrap_or(u32::MAX);
        self.metrics.planned(steps.len(), deciding);
        let take =
            async |(pod, step): &(Arc<Pod>, Step)| self.writer.take(pod, step, steps.len() <= MAX_ANNOUNCED).await;
        // Pods can share a ResourceClaim, so those that reserve any take turns.
        let (in_turn, together): (Vec<_>, Vec<_>) = steps.iter().partition(|(_, step)| step.reserves_claims());
        let mut outcome = Ok(());
        for batch in together.chunks(BATCH_SIZE).chain(in_turn.chunks(1)).collect::<Vec<_>>() {
            let mut writes = Vec::new();
            batch.iter().for_each(|step| writes.push(take(step)));
            let began = real::now();
            let results = join_all(writes).await;
            let (mut state, took) = (self.state.lock(), deciding + began.elapsed());
            for ((pod, step), result) in batch.iter().zip(results) {
                let key = pod.metadata.key();
                self.count(step, result.is_ok(), took, state.queue.tries(&key));
                if let Err(error) = result {
                    state.undo(&key, self.queue.clock().instant());
                    self.queue.add(round_key());
                    outcome = if error.is_routine() { outcome } else { Err(error) };
                }
                // The cache may have a write before its listeners have heard of it.
                state.observe(&key, self.pods.get(&key));
            }
        }
        self.metrics.set_pending(self.state.lock().queue.lengths());
        outcome
    }
}

impl Scheduler {
    fn count(&self, step: &Step, is_written: bool, took: Duration, tries: Option<(Instant, u32)>) {
        match step {
            _ if !is_written => self.metrics.attempted(Attempt::Error, took),
            Step::Bind(..) => {
                self.metrics.attempted(Attempt::Scheduled, took);
                tries.inspect(|(first, count)| self.metrics.bound(*count, self.queue.clock().since(*first)));
            }
            Step::Refuse(Refusal { remedy, .. }) => {
                self.metrics.attempted(Attempt::Unschedulable, took);
                if matches!(remedy, Remedy::Preempt(_)) {
                    self.metrics.preempted();
                }
            }
            Step::MakeRoom(_) => self.metrics.preempted(),
            Step::Hold(_) => {}
        }
    }

    fn plan(&self) -> Vec<(Arc<Pod>, Step)> {
        let (clock, state) = (self.queue.clock(), &mut *self.state.lock());
        let started = clock.instant();
        if self.inbox.is_wanted() || self.has_work() {
            self.catch_up(state);
        }
        let has_nodes = !state.queue.is_empty() && self.mark_usable(state, started);
        state.wake(started);
        state.objects.now = clock.now();
        let mut steps = state.plan_resizes();
        steps.extend(if has_nodes { state.plan() } else { Vec::new() });
        state.objects.end_round();
        if has_nodes && state.queue.has_due() {
            self.queue.add(round_key());
        } else {
            self.queue.hold(round_key(), LONGEST_REST.min(clock.since(started) * REST_FACTOR));
        }
        if has_nodes && state.snapshot.changes.moves_pods() && state.queue.has_parked() {
            self.queue.add(round_key());
        }
        if let Some(retry) = state.next_retry() {
            self.queue.add_after(round_key(), retry - started);
        }
        steps
    }

    fn has_work(&self) -> bool {
        self.pods.count(&Pod::BY_NODE, "") > 0
            && self.nodes.all().iter().any(|node| self.usable_for(node).is_some())
            && self.pods.lookup(&Pod::BY_NODE, "").iter().any(|pod| is_waiting(pod))
    }

    fn catch_up(&self, state: &mut State) {
        let Notes { mut pods, nodes, objects } = self.inbox.take().unwrap_or_else(|| Notes {
            nodes: self.nodes.all().iter().map(|node| node.metadata.key()).collect(),
            pods: self.pods.lookup(&Pod::BY_NODE, "").iter().map(|pod| pod.metadata.key()).collect(),
            ..Notes::default()
        });
        for key in nodes {
            self.usability.lock().take();
            let Some(node) = self.nodes.get(&key) else {
                state.snapshot.remove_node(key.name());
                continue;
            };
            if state.snapshot.set_node(node) {
                pods.extend(self.pods.lookup(&Pod::BY_NODE, key.name()).iter().map(|pod| pod.metadata.key()));
            }
        }
        pods.iter().for_each(|key| state.observe(key, self.pods.get(key)));
        let undone = std::mem::replace(&mut state.snapshot.changes.objects, objects).lifted;
        state.snapshot.changes.objects.lift(undone);
    }

    /// Tells whether any node is usable. It looks at them only if one has changed, or a Lease may have run out.
    fn mark_usable(&self, state: &mut State, now: Instant) -> bool {
        let mut known = self.usability.lock();
        let look = || {
            let mut shortest = LONGEST_TRUST;
            let is_usable = |node: &Node| self.usable_for(node).inspect(|it| shortest = shortest.min(*it)).is_some();
            (state.snapshot.mark_usable(is_usable), now + shortest)
        };
        let still_true = known.filter(|(_, until)| now < *until);
        known.insert(still_true.unwrap_or_else(look)).0
    }

    /// A Node object alone runs nothing. Tests make many such, and expect their pods to be left alone.
    fn usable_for(&self, node: &Node) -> Option<Duration> {
        let lifetime =
            if node.is_simulated() { Some(LONGEST_TRUST) } else { self.leases.time_left(&node.metadata.name) };
        lifetime.filter(|_| !node.metadata.is_deleting())
    }
}
