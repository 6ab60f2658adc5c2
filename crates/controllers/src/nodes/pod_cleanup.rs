//! Removes pods that no kubelet will: those of a lost node, and the oldest finished ones when there are too many.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::SignedDuration;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::Instant;

use crate::{
    Config,
    objects::{Node, Pod, now},
    runtime::{Cache, Controller, Index, Key, Patch, Queue, Result, Setup},
};

/// A node that is registered again within this time keeps its pods.
const QUARANTINE: Duration = Duration::from_secs(40);
/// How long a deleted pod without a node stays as it is while finalizers hold it. Owners that wait for their pods to
/// end, such as a Deployment that recreates, go on once it is marked as failed.
const UNSCHEDULED_DELAY: SignedDuration = SignedDuration::from_secs(20);
const MAX_FINISHED: usize = 12_500;
/// Finished pods are removed in batches, since each pass sorts them all.
const TRIM_INTERVAL: Duration = Duration::from_secs(20);
const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

/// Finished pods that are not yet being deleted are under the empty term.
const FINISHED: Index<Pod> = Index {
    name: "finished",
    terms: |pod| (pod.is_finished() && !pod.metadata.is_deleting()).then(String::new).into_iter().collect(),
};

/// Its keys are node names, with the empty name for pods on no node, and [`surplus`].
struct Cleaner {
    nodes: Cache<Node>,
    pods: Cache<Pod>,
    missing_since: Mutex<HashMap<Key, Instant>>,
    queue: Queue,
}

fn surplus() -> Key {
    Key::new("pods", "finished")
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let cleaner =
        Cleaner { nodes: setup.watch(), pods: setup.watch(), missing_since: Mutex::default(), queue: setup.queue() };
    cleaner.nodes.wakes(&cleaner.queue);
    let queue = setup.queue();
    cleaner.pods.on_change(move |change| {
        let Some(pod) = change.new else { return };
        let (node, deleting) = (&pod.spec.node_name, pod.metadata.is_deleting());
        if (deleting || !node.is_empty()) && change.alters(|pod| (&pod.spec.node_name, pod.metadata.is_deleting())) {
            queue.add(Key::cluster(node));
        }
        if pod.is_finished() && change.alters(Pod::is_finished) {
            queue.add_after(surplus(), TRIM_INTERVAL);
        }
    });
    Box::new(cleaner)
}

#[async_trait]
impl Controller for Cleaner {
    async fn reconcile(&self, key: &Key) -> Result {
        if *key == surplus() {
            return self.trim_finished().await;
        }
        let missing_since = self.missing_since.lock().remove(key);
        match self.nodes.get(key) {
            Some(node) if node.is_ready() || !node.spec.taints.iter().any(|taint| taint.key == OUT_OF_SERVICE) => {
                Ok(())
            }
            None if !key.name().is_empty() => self.clear_missing(key, missing_since.unwrap_or_else(Instant::now)).await,
            None => self.clear_unscheduled(key).await,
            Some(_) => {
                let mut pods = self.pods.lookup(&Pod::BY_NODE, key.name());
                self.queue.pace(key.clone(), pods.len());
                pods.retain(|pod| pod.metadata.is_deleting());
                self.remove(pods, None).await
            }
        }
    }
}

impl Cleaner {
    async fn clear_unscheduled(&self, key: &Key) -> Result {
        let (mut pods, now) = (self.pods.lookup(&Pod::BY_NODE, ""), now());
        self.queue.pace(key.clone(), pods.len());
        let wait = |pod: &Arc<Pod>| Some(UNSCHEDULED_DELAY - now.duration_since(pod.metadata.deletion_timestamp?));
        if let Some(soonest) = pods.iter().filter_map(wait).filter(SignedDuration::is_positive).min() {
            self.queue.add_after(key.clone(), soonest.unsigned_abs());
        }
        pods.retain(|pod| wait(pod).is_some_and(|wait| !wait.is_positive()));
        self.remove(pods, None).await
    }

    async fn clear_missing(&self, node: &Key, since: Instant) -> Result {
        let pods = self.pods.lookup(&Pod::BY_NODE, node.name());
        if pods.is_empty() {
            return Ok(());
        }
        self.missing_since.lock().insert(node.clone(), since);
        if since.elapsed() < QUARANTINE {
            self.queue.add_after(node.clone(), QUARANTINE.saturating_sub(since.elapsed()));
        } else if self.nodes.fetch(node).await?.is_none() {
            self.remove(pods, Some("The pod's node no longer exists")).await?;
            self.missing_since.lock().remove(node);
        }
        Ok(())
    }

    async fn trim_finished(&self) -> Result {
        let mut pods = self.pods.lookup(&FINISHED, "");
        pods.sort_by_key(|pod| pod.metadata.creation_timestamp);
        pods.truncate(pods.len().saturating_sub(MAX_FINISHED));
        self.remove(pods, None).await
    }

    /// Each is marked as failed first, so that a Job that holds it by a finalizer can count it.
    async fn remove(&self, pods: Vec<Arc<Pod>>, disruption: Option<&str>) -> Result {
        for pod in pods {
            if !pod.is_finished() {
                let mut status = json!({"phase": "Failed"});
                if let Some(why) = disruption {
                    status["conditions"] = json!([super::disruption(&pod, "DeletionByPodGC", why).to_json()]);
                }
                self.pods.patch(&pod, Patch::strategic(json!({"status": status})).on("status")).await?;
            }
            if !pod.metadata.awaits_only_finalizers() {
                self.pods.delete_with(&pod, json!({"gracePeriodSeconds": 0})).await?;
            }
        }
        Ok(())
    }
}
