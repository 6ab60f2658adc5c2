//! The scheduler: kube-scheduler's default profile, in rounds.
//!
//! A round brings the `snapshot` up to date, wakes the pods of the `queue` that the changes could help (`hints`),
//! decides about each that is due (`search`, over the `plugins`), and then sends its `writes` together.

mod amounts;
mod census;
mod hints;
mod objects;
mod plugins;
mod preemption;
mod queue;
mod reasons;
mod round;
mod search;
mod snapshot;
#[cfg(test)]
mod tests;
mod topology;
mod watches;
mod writes;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::future::join_all;
use parking_lot::Mutex;
use round::{State, Step, is_waiting};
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

struct Scheduler {
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    leases: Renewals,
    inbox: Inbox,
    state: Mutex<State>,
    writer: Writer,
    queue: WorkQueue,
}

fn round_key() -> Key {
    Key::cluster("pods")
}

fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (inbox, queue) = (Inbox::default(), setup.queue());
    let leases = Renewals::watch(setup, move |_| queue.add(round_key()));
    Box::new(Scheduler {
        pods: inbox.watch_pods(setup),
        nodes: inbox.watch_nodes(setup),
        leases,
        state: Mutex::new(State::new(inbox.watch_objects(setup))),
        inbox,
        writer: Writer {
            pods: setup.watch(),
            claims: setup.watch(),
            volumes: setup.watch(),
            resource_claims: setup.watch(),
            api: setup.api(),
            clock: setup.clock(),
        },
        queue: setup.queue(),
    })
}

#[async_trait]
impl Controller for Scheduler {
    async fn reconcile(&self, _: &Key) -> Result {
        let steps = self.plan();
        let take =
            async |(pod, step): &(Arc<Pod>, Step)| self.writer.take(pod, step, steps.len() <= MAX_ANNOUNCED).await;
        // Pods can share a ResourceClaim, so those that reserve any take turns.
        let (in_turn, together): (Vec<_>, Vec<_>) =
            steps.iter().partition(|(_, step)| matches!(step, Step::Bind(_, claims) if !claims.is_empty()));
        let mut outcome = Ok(());
        for batch in together.chunks(BATCH_SIZE).chain(in_turn.chunks(1)).collect::<Vec<_>>() {
            let mut writes = Vec::new();
            batch.iter().for_each(|step| writes.push(take(step)));
            let results = join_all(writes).await;
            let mut state = self.state.lock();
            for ((pod, _), result) in batch.iter().zip(results) {
                let key = pod.metadata.key();
                if let Err(error) = result {
                    state.undo(&key, self.queue.clock().instant());
                    self.queue.add(round_key());
                    outcome = if error.is_routine() { outcome } else { Err(error) };
                }
                // The cache may have a write before its listeners have heard of it.
                state.observe(&key, self.pods.get(&key));
            }
        }
        outcome
    }
}

impl Scheduler {
    fn plan(&self) -> Vec<(Arc<Pod>, Step)> {
        let (clock, state) = (self.queue.clock(), &mut *self.state.lock());
        let started = clock.instant();
        if self.inbox.is_open() || self.has_work() {
            self.catch_up(state);
        }
        let has_nodes = !state.queue.is_empty() && state.snapshot.mark_usable(|node| self.is_usable(node));
        state.wake(started);
        let steps = if has_nodes { state.plan() } else { Vec::new() };
        state.objects.end_round();
        if has_nodes && state.queue.has_due() {
            self.queue.add(round_key());
        } else {
            self.queue.hold(round_key(), LONGEST_REST.min(clock.since(started) * REST_FACTOR));
        }
        if has_nodes && state.snapshot.changes.moves_pods() && state.queue.has_parked() {
            self.queue.add(round_key());
        }
        if let Some(retry) = state.queue.next_retry() {
            self.queue.add_after(round_key(), retry - started);
        }
        steps
    }

    fn has_work(&self) -> bool {
        self.pods.count(&Pod::BY_NODE, "") > 0
            && self.nodes.all().iter().any(|node| self.is_usable(node))
            && self.pods.lookup(&Pod::BY_NODE, "").iter().any(|pod| is_waiting(pod))
    }

    fn catch_up(&self, state: &mut State) {
        let Notes { mut pods, nodes, objects } = self.inbox.take().unwrap_or_else(|| Notes {
            nodes: self.nodes.all().iter().map(|node| node.metadata.key()).collect(),
            pods: self.pods.lookup(&Pod::BY_NODE, "").iter().map(|pod| pod.metadata.key()).collect(),
            ..Notes::default()
        });
        for key in nodes {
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

    /// A Node object alone runs nothing. Tests make many such, and expect their pods to be left alone.
    fn is_usable(&self, node: &Node) -> bool {
        !node.metadata.is_deleting() && (node.is_simulated() || self.leases.is_live(&node.metadata.name))
    }
}
