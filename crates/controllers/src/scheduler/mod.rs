//! A small scheduler. Each round places the waiting pods from what the caches hold, and keeps nothing but a cursor.

mod amounts;
mod needs;
mod placement;
mod storage;

use std::{
    cmp::Reverse,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use async_trait::async_trait;
use futures::future::join_all;
use jiff::Timestamp;
use needs::Needs;
use placement::{Placer, Residents};
use serde_json::json;
use storage::Storage;

use crate::{
    Config,
    objects::{Claim, Condition, Conditions, Node, NodeLease, Pod, now},
    runtime::{Api, Cache, Change, Controller, Failure, Key, Kind, Patch, Queue, Result, Setup, Spec},
};

pub const CONTROLLERS: &[Spec<Config>] =
    &[Spec { component: NAME, ..Spec::new("scheduler", "system:kube-scheduler", build) }];

const NAME: &str = "default-scheduler";
const SCHEDULED: &str = "PodScheduled";
/// The most pods that one round writes to, so that a pod of high priority never waits long.
const ROUND_SIZE: usize = 512;
/// Writes that are sent together share one commit.
const BATCH_SIZE: usize = 128;
/// A larger round records no `Scheduled` Events: they would double its writes and crowd out every other Event.
const MAX_ANNOUNCED: usize = 100;
/// After a round that left nothing to do, the scheduler rests this many times as long as the round thought.
const REST_FACTOR: u32 = 4;

struct Scheduler {
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    leases: Cache<NodeLease>,
    storage: Storage,
    api: Api,
    queue: Queue,
    cursor: AtomicUsize,
}

enum Step {
    Bind(String),
    Provision(String, Vec<Arc<Claim>>),
    Explain(String),
}

fn round() -> Key {
    Key::cluster("pods")
}

fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    fn wake_when<T: Kind>(setup: &Setup, matters: fn(&Change<T>) -> bool) -> Cache<T> {
        let (cache, queue) = (setup.watch::<T>(), setup.queue());
        cache.on_change(move |change| {
            if matters(&change) {
                queue.add(round());
            }
        });
        cache
    }
    Box::new(Scheduler {
        pods: wake_when(setup, |change| change.new.is_some_and(is_waiting) || change.alters(Pod::is_finished)),
        nodes: wake_when(setup, |change| {
            change.alters(|node| (&node.metadata.labels, &node.spec, &node.status.allocatable))
        }),
        leases: wake_when(setup, |change| change.alters(is_live)),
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

fn is_live(lease: &NodeLease) -> bool {
    let age = lease.spec.renew_time.map(|renewed| Timestamp::now().duration_since(renewed).as_secs());
    age.is_some_and(|age| age < lease.spec.lease_duration_seconds.unwrap_or(40).into())
}

impl Residents for Cache<Pod> {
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
        let started = Instant::now();
        let steps = self.plan();
        if steps.len() == ROUND_SIZE {
            self.queue.add(round());
        } else {
            self.queue.hold(round(), started.elapsed() * REST_FACTOR);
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
        waiting.sort_by_key(|pod| (Reverse(pod.spec.priority), pod.metadata.creation_timestamp));
        let mut placer = Placer::new(&nodes, &self.pods, self.cursor.load(Ordering::Relaxed));
        let mut steps = Vec::new();
        // Room only shrinks in a round, so the replicas of a pod that fits nowhere need no search of their own.
        let mut last_refusal: Option<(&Pod, String)> = None;
        for pod in &waiting {
            let step = match &last_refusal {
                Some((twin, why)) if twin.spec == pod.spec && pod.spec.claim_volumes.is_empty() => {
                    Step::Explain(why.clone())
                }
                _ => self.decide(pod, &mut placer).unwrap_or_else(Step::Explain),
            };
            if let Step::Explain(why) = &step {
                last_refusal = Some((pod, why.clone()));
                if pod.status.conditions.of_type(SCHEDULED).is_some_and(|told| told.message == *why) {
                    continue;
                }
            }
            steps.push((pod.clone(), step));
            if steps.len() == ROUND_SIZE {
                break;
            }
        }
        self.cursor.store(placer.cursor, Ordering::Relaxed);
        steps
    }

    /// A Node object alone runs nothing. Tests make many such, and expect their pods to be left alone.
    fn usable_nodes(&self) -> Vec<Arc<Node>> {
        let lease = |node: &Node| self.leases.get(&Key::new(NodeLease::NAMESPACE, &node.metadata.name));
        let mut nodes = self.nodes.all();
        nodes.retain(|node| {
            !node.metadata.is_deleting() && (node.is_simulated() || lease(node).is_some_and(|it| is_live(&it)))
        });
        nodes
    }

    fn decide<'a>(&self, pod: &'a Pod, placer: &mut Placer<'a>) -> std::result::Result<Step, String> {
        if let Some(constraint) = needs::unsupported_constraint(&pod.spec) {
            return Err(needs::unsupported(constraint));
        }
        let storage = self.storage.needs_of(pod)?;
        let node = placer.place(&Needs::of(pod, storage.reach))?.metadata.name.clone();
        Ok(if storage.waiting.is_empty() { Step::Bind(node) } else { Step::Provision(node, storage.waiting) })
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
        let binding = json!({
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": meta.name, "uid": meta.uid},
            "target": {"kind": "Node", "name": node},
        });
        let bound = self.api.post(&format!("{}/binding", Pod::RESOURCE.path(&key)), &binding).await;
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
        let condition = Condition::new(SCHEDULED, false, "Unschedulable", why).after(&pod.status.conditions, now());
        self.pods.patch(pod, Patch::strategic(json!({"status": {"conditions": [condition]}})).on("status")).await?;
        self.pods.warn(pod, "FailedScheduling", why);
        Ok(())
    }
}
