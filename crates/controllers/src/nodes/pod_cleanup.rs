//! Removes pods that no kubelet will: those of a lost node, and the oldest finished ones when there are too many.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use kelson_clock::Instant;
use parking_lot::Mutex;

use crate::{
    Config,
    objects::{Node, Phase, Pod},
    runtime::{Cache, Controller, DeleteOptions, Executor, Index, Key, Patch, Plan, Result, Setup},
};

/// A node that is registered again within this time keeps its pods.
const QUARANTINE: Duration = Duration::from_secs(40);
/// How long a deleted pod without a node stays as it is while finalizers hold it. Owners that wait for their pods to
/// end, such as a Deployment that recreates, go on once it is marked as failed.
const UNSCHEDULED_DELAY: SignedDuration = SignedDuration::from_secs(20);
const MAX_FINISHED: usize = 12_500;
/// Enough to keep up with the workloads, which need several writes for each pod.
const REMOVALS_AT_ONCE: usize = 256;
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
    executor: Executor,
}

fn surplus() -> Key {
    Key::new("pods", "finished")
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let cleaner = Cleaner {
        nodes: setup.watch(),
        pods: setup.watch(),
        missing_since: Mutex::default(),
        executor: setup.executor(),
    };
    cleaner.nodes.wakes(&setup.queue());
    let (pods, queue) = (cleaner.pods.clone(), setup.queue());
    cleaner.pods.on_change(move |change| {
        let Some(pod) = change.new else { return };
        let (node, deleting) = (&pod.spec.node_name, pod.metadata.is_deleting());
        if (deleting || !node.is_empty()) && change.alters(|pod| (&pod.spec.node_name, pod.metadata.is_deleting())) {
            queue.add(Key::cluster(node));
        }
        if pod.is_finished() && change.alters(Pod::is_finished) && pods.count(&FINISHED, "") > MAX_FINISHED {
            queue.add(surplus());
        }
    });
    Box::new(cleaner)
}

#[async_trait]
impl Controller for Cleaner {
    async fn reconcile(&self, key: &Key) -> Result {
        let (queue, now) = (self.executor.queue(), self.executor.now());
        if *key == surplus() {
            return self.trim(key).await;
        }
        let missing_since = self.missing_since.lock().remove(key);
        let plan = match self.nodes.get(key) {
            Some(node) if !is_out_of_service(&node) => return Ok(()),
            Some(_) => plan_out_of_service,
            None if key.name().is_empty() => plan_unscheduled,
            None => return self.clear_missing(key, missing_since.unwrap_or(queue.clock().instant())).await,
        };
        let pods = self.pods.lookup(&Pod::BY_NODE, key.name());
        queue.pace(key.clone(), pods.len());
        self.executor.run(key, plan(&pods, now)).await
    }
}

impl Cleaner {
    /// A pod that cannot be removed does not keep the others.
    async fn trim(&self, key: &Key) -> Result {
        let finished = self.pods.lookup(&FINISHED, "");
        self.executor.queue().pace(key.clone(), finished.len());
        let plans = plan_surplus(finished, MAX_FINISHED, self.executor.now());
        let removals = stream::iter(plans).map(|plan| self.executor.run(key, plan)).buffer_unordered(REMOVALS_AT_ONCE);
        removals.fold(Ok(()), |all, one| std::future::ready(all.and(one))).await
    }

    async fn clear_missing(&self, node: &Key, since: Instant) -> Result {
        let pods = self.pods.lookup(&Pod::BY_NODE, node.name());
        if pods.is_empty() {
            return Ok(());
        }
        self.missing_since.lock().insert(node.clone(), since);
        let missing_for = self.executor.queue().clock().since(since);
        let is_due = missing_for >= QUARANTINE;
        if is_due && self.nodes.fetch(node).await?.is_some() {
            return Ok(());
        }
        self.executor.run(node, plan_orphaned(&pods, missing_for, self.executor.now())).await?;
        if is_due {
            self.missing_since.lock().remove(node);
        }
        Ok(())
    }
}

fn is_out_of_service(node: &Node) -> bool {
    !node.is_ready() && node.spec.taints.iter().any(|taint| taint.key == OUT_OF_SERVICE)
}

fn plan_out_of_service(pods: &[Arc<Pod>], now: Timestamp) -> Plan {
    pods.iter().filter(|pod| pod.metadata.is_deleting()).map(|pod| remove(pod, None, now)).collect()
}

fn plan_unscheduled(pods: &[Arc<Pod>], now: Timestamp) -> Plan {
    let due = |pod: &Arc<Pod>| pod.metadata.deletion_timestamp?.checked_add(UNSCHEDULED_DELAY).ok();
    let overdue = pods.iter().filter(|pod| due(pod).is_some_and(|due| due <= now));
    let next = pods.iter().filter_map(due).filter(|due| *due > now).min();
    Plan::new().wake_at(next).then(overdue.map(|pod| remove(pod, None, now)).collect())
}

/// For the pods of a node that does not exist.
fn plan_orphaned(pods: &[Arc<Pod>], missing_for: Duration, now: Timestamp) -> Plan {
    if missing_for < QUARANTINE {
        return Plan::new().wake_after(QUARANTINE - missing_for);
    }
    pods.iter().map(|pod| remove(pod, Some("The pod's node no longer exists"), now)).collect()
}

fn plan_surplus(mut finished: Vec<Arc<Pod>>, limit: usize, now: Timestamp) -> Vec<Plan> {
    finished.sort_by_key(|pod| pod.metadata.creation_timestamp);
    finished.truncate(finished.len().saturating_sub(limit));
    finished.iter().map(|pod| remove(pod, None, now)).collect()
}

/// It is marked as failed first, so that a Job that holds it by a finalizer can count it.
fn remove(pod: &Pod, disruption: Option<&str>, now: Timestamp) -> Plan {
    let mut plan = Plan::new();
    if !pod.is_finished() {
        let mut failed = fields!(core::v1::Pod { status.phase: Phase::Failed });
        if let Some(why) = disruption {
            set!(failed, status.conditions: [super::disruption(pod, "DeletionByPodGC", why, now)]);
        }
        plan = plan.patch(pod, Patch::strategic(failed).on("status"));
    }
    if pod.metadata.awaits_only_finalizers() { plan } else { plan.delete_with(pod, DeleteOptions::without_grace()) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    #[test]
    fn pods_that_no_kubelet_will_remove_are_failed_and_deleted() {
        let pod = |name: &str, metadata: serde_json::Value, phase: &str| -> Arc<Pod> {
            let mut pod = json!({"metadata": metadata, "status": {"phase": phase}});
            pod["metadata"]["name"] = name.into();
            object(pod)
        };
        let (start, seconds) = (at("00:00:00"), Duration::from_secs);
        let pods = [pod("live", json!({}), "Running"), pod("leaving", json!({"deletionTimestamp": start}), "Pending")];
        let held = json!({"deletionTimestamp": start, "deletionGracePeriodSeconds": 0, "finalizers": ["x"]});
        let made = |name, time| pod(name, json!({"creationTimestamp": at(time)}), "Succeeded");
        let removed = "patch leaving/status phase=Failed; delete leaving gracePeriodSeconds=0";
        let surplus = plan_surplus(vec![made("new", "00:00:02"), made("old", "00:00:01")], 1, start);
        let cases = [
            ("a node out of service", plan_out_of_service(&pods, start), removed),
            ("only finalizers are left", plan_out_of_service(&[pod("held", held, "Running")], start), "patch held"),
            ("no node, just deleted", plan_unscheduled(&pods, at("00:00:19")), "wake 00:00:20"),
            ("no node, for a while", plan_unscheduled(&pods, at("00:00:20")), removed),
            ("a node that may return", plan_orphaned(&pods[..1], seconds(39), start), "wake 1s"),
            ("one that does not", plan_orphaned(&pods[..1], seconds(40), start), "patch DeletionByPodGC; delete live"),
            ("too many", surplus.into_iter().collect(), "delete old"),
        ];
        for (rule, plan, expected) in cases {
            assert_plan(plan, expected, rule);
        }
    }
}
