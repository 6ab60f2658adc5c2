//! A small scheduler. Each round places the waiting pods from what the caches hold, and keeps nothing but a cursor.

mod amounts;
mod needs;
mod placement;
mod round;
mod storage;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use futures::future::join_all;
use placement::{BoundPods, Placer};
use round::{ROUND_SIZE, SCHEDULED, Step, is_live};
use storage::Storage;

use crate::{
    Config,
    objects::{Condition, Node, NodeLease, Pod},
    runtime::{Api, Cache, Change, Controller, Failure, Key, Kind, Patch, Result, Setup, Spec, WorkQueue},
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
const LONGEST_REST: Duration = Duration::from_secs(10);

struct Scheduler {
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    leases: Cache<NodeLease>,
    storage: Storage,
    api: Api,
    queue: WorkQueue,
    cursor: AtomicUsize,
}

fn round() -> Key {
    Key::cluster("pods")
}

fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    fn wake_when<T: Kind>(setup: &Setup, matters: impl Fn(&Change<T>) -> bool + Send + Sync + 'static) -> Cache<T> {
        let (cache, queue) = (setup.watch::<T>(), setup.queue());
        cache.on_change(move |change| {
            if matters(&change) {
                queue.add(round());
            }
        });
        cache
    }
    let clock = setup.clock();
    Box::new(Scheduler {
        pods: wake_when(setup, |change| change.new.is_some_and(is_waiting) || change.alters(Pod::is_finished)),
        nodes: wake_when::<Node>(setup, |change| {
            change.alters(|node| (&node.metadata.labels, &node.spec, &node.status.allocatable))
        }),
        leases: wake_when(setup, move |change| change.alters(|lease| is_live(lease, clock.now()))),
        storage: Storage {
            claims: wake_when(setup, |_| true),
            volumes: wake_when(setup, |_| true),
            classes: wake_when(setup, |_| true),
        },
        api: setup.api(),
        queue: setup.queue(),
        cursor: AtomicUsize::new(0),
    })
}

fn is_waiting(pod: &Pod) -> bool {
    pod.spec.node_name.is_empty()
        && pod.is_active()
        && *pod.spec.scheduler_name == NAME
        && pod.spec.scheduling_gates.is_empty()
}

impl BoundPods for Cache<Pod> {
    fn on_node(&self, node: &str) -> Vec<Arc<Pod>> {
        self.lookup(&Pod::BY_NODE, node)
    }

    fn of_owner(&self, uid: &str) -> Vec<Arc<Pod>> {
        self.owned_by(uid)
    }
}

#[async_trait]
impl Controller for Scheduler {
    async fn reconcile(&self, _: &Key) -> Result {
        let clock = self.queue.clock();
        let started = clock.instant();
        let steps = self.plan();
        if steps.len() == ROUND_SIZE {
            self.queue.add(round());
        } else {
            self.queue.hold(round(), LONGEST_REST.min(clock.since(started) * REST_FACTOR));
        }
        let mut outcome = Ok(());
        for batch in steps.chunks(BATCH_SIZE) {
            let results =
                join_all(batch.iter().map(|(pod, step)| self.take(pod, step, steps.len() <= MAX_ANNOUNCED))).await;
            outcome = outcome.and(results.into_iter().collect());
        }
        outcome
    }
}

impl Scheduler {
    fn plan(&self) -> Vec<(Arc<Pod>, Step)> {
        let mut waiting = self.pods.on_node("");
        waiting.retain(|pod| is_waiting(pod));
        let nodes = if waiting.is_empty() { Vec::new() } else { self.usable_nodes() };
        if nodes.is_empty() {
            return Vec::new();
        }
        let mut placer = Placer::new(&nodes, &self.pods, self.cursor.load(Ordering::Relaxed));
        let steps = round::plan(&waiting, &mut placer, &|pod| self.storage.needs_of(pod));
        self.cursor.store(placer.cursor, Ordering::Relaxed);
        steps
    }

    /// A Node object alone runs nothing. Tests make many such, and expect their pods to be left alone.
    fn usable_nodes(&self) -> Vec<Arc<Node>> {
        let lease = |node: &Node| self.leases.get(&Key::new(NodeLease::NAMESPACE, &node.metadata.name));
        let (mut nodes, now) = (self.nodes.all(), self.queue.clock().now());
        nodes.retain(|node| {
            !node.metadata.is_deleting() && (node.is_simulated() || lease(node).is_some_and(|it| is_live(&it, now)))
        });
        nodes
    }

    async fn take(&self, pod: &Pod, step: &Step, announces: bool) -> Result {
        let taken = match step {
            Step::Bind(node) => self.bind(pod, node, announces).await,
            Step::Provision(node, claims) => self.storage.provision_on(node, claims).await,
            Step::Explain(why) => self.explain(pod, why).await,
        };
        taken.or_else(|error| if error.is_missing() { Ok(()) } else { Err(error) })
    }

    async fn bind(&self, pod: &Pod, node: &str, announces: bool) -> Result {
        let (meta, key) = (&pod.metadata, pod.metadata.key());
        let binding = fields!(core::v1::Binding {
            metadata.name: meta.name,
            metadata.uid: meta.uid,
            target.kind: "Node",
            target.name: node,
        });
        let bound = self.api.post(&format!("{}/binding", Pod::RESOURCE.path(&key)), binding).await;
        // The answer is not the pod, and the next round must count it on its node.
        if self.pods.get(&key).is_some_and(|cached| cached.spec.node_name.is_empty()) {
            self.pods.fetch(&key).await?;
        }
        match &bound {
            Ok(_) if announces => self.pods.note(pod, "Scheduled", format!("Successfully assigned {key} to {node}")),
            Err(error) if !error.is_stale() && !error.is_missing() => {
                self.pods.warn(pod, "FailedScheduling", error.message())
            }
            _ => {}
        }
        bound.map(drop)
    }

    async fn explain(&self, pod: &Pod, why: &str) -> Result {
        let condition = Condition::new(SCHEDULED, false, "Unschedulable", why)
            .after(&pod.status.conditions, self.queue.clock().now());
        self.pods.patch(pod, Patch::conditions(&[condition])).await?;
        self.pods.warn(pod, "FailedScheduling", why);
        Ok(())
    }
}
