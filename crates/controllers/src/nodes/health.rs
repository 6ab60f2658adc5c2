//! Notices a node that stops reporting, and keeps each node's taints in step with its conditions.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::Instant;

use crate::{
    Config,
    objects::{Condition, Conditions, Node, NodeLease, Pod, Taint, now},
    runtime::{Cache, Controller, Index, Key, Patch, Queue, Result, Setup},
};

const GRACE: Duration = Duration::from_secs(50);
/// For a node that has never reported.
const FIRST_GRACE: Duration = Duration::from_secs(60);
const REPORTED: [&str; 4] = ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"];

const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";
/// A condition in this status gives this taint, with this effect.
const TAINTS: [(&str, &str, &str, &str); 8] = [
    ("Ready", "False", NOT_READY, "NoSchedule"),
    ("Ready", "False", NOT_READY, "NoExecute"),
    ("Ready", "Unknown", UNREACHABLE, "NoSchedule"),
    ("Ready", "Unknown", UNREACHABLE, "NoExecute"),
    ("MemoryPressure", "True", "node.kubernetes.io/memory-pressure", "NoSchedule"),
    ("DiskPressure", "True", "node.kubernetes.io/disk-pressure", "NoSchedule"),
    ("PIDPressure", "True", "node.kubernetes.io/pid-pressure", "NoSchedule"),
    ("NetworkUnavailable", "True", "node.kubernetes.io/network-unavailable", "NoSchedule"),
];

/// Under `true` or `false`.
const BY_READINESS: Index<Node> = Index { name: "readiness", terms: |node| vec![node.is_ready().to_string()] };

struct Monitor {
    nodes: Cache<Node>,
    leases: Cache<NodeLease>,
    pods: Cache<Pod>,
    /// When each node last showed life, by our clock, as the node's own may be wrong.
    heard: Arc<Mutex<HashMap<Key, Instant>>>,
    queue: Queue,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (nodes, leases, pods) = (setup.watch(), setup.watch(), setup.watch());
    let monitor = Monitor { nodes, leases, pods, heard: Arc::default(), queue: setup.queue() };
    let (nodes, heard, queue) = (monitor.nodes.clone(), monitor.heard.clone(), setup.queue());
    monitor.nodes.on_change(move |change| {
        if change.alters(|node| node.status.conditions.of_type("Ready").and_then(|ready| ready.last_heartbeat_time)) {
            heard.lock().insert(change.key.clone(), Instant::now());
        }
        queue.add(change.key.clone());
        // Whether any node is ready decides whether the others are evacuated.
        if change.old.is_some_and(Node::is_ready) != change.new.is_some_and(Node::is_ready)
            && nodes.count(&BY_READINESS, "true") <= 1
        {
            nodes.lookup(&BY_READINESS, "false").iter().for_each(|node| queue.add(node.metadata.key()));
        }
    });
    let heard = monitor.heard.clone();
    monitor.leases.on_change(move |change| {
        if change.new.is_some()
            && change.alters(|lease| lease.spec.renew_time)
            && let Some(heard) = heard.lock().get_mut(&Key::cluster(change.key.name()))
        {
            *heard = Instant::now();
        }
    });
    Box::new(monitor)
}

#[async_trait]
impl Controller for Monitor {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(node) = self.nodes.get(key) else {
            self.heard.lock().remove(key);
            return Ok(());
        };
        let node = self.judge_silence(key, node).await?;
        // If every node seems lost, the fault is more likely ours, and their pods have nowhere to go.
        let taints = taints(&node, self.nodes.count(&BY_READINESS, "true") > 0, now());
        if taints != node.spec.taints {
            self.nodes.patch(&node, Patch::merge(json!({"spec": {"taints": taints}}))).await?;
        }
        if node.status.conditions.of_type("Ready").is_some_and(|ready| ready.status != "True") {
            self.mark_pods_unready(key).await?;
        }
        Ok(())
    }
}

impl Monitor {
    async fn judge_silence(&self, key: &Key, node: Arc<Node>) -> Result<Arc<Node>> {
        let ready = node.status.conditions.of_type("Ready");
        if node.is_simulated() || ready.is_some_and(|ready| ready.status == "Unknown") {
            return Ok(node);
        }
        let grace = if ready.is_some() { GRACE } else { FIRST_GRACE };
        let left = || grace.saturating_sub(self.heard.lock().entry(key.clone()).or_insert_with(Instant::now).elapsed());
        if left().is_zero() {
            // A renewal that the watch has yet to bring counts as heard.
            self.leases.fetch(&Key::new(NodeLease::NAMESPACE, key.name())).await?;
        }
        if !left().is_zero() {
            self.queue.add_after(key.clone(), left());
            return Ok(node);
        }
        let unknown = REPORTED.map(|r#type| {
            let (reason, message) = match node.status.conditions.of_type(r#type) {
                Some(_) => ("NodeStatusUnknown", "The node no longer reports"),
                None => ("NodeStatusNeverUpdated", "The node has never reported this"),
            };
            Condition { status: "Unknown".into(), ..Condition::new(r#type, false, reason, message) }
                .after(&node.status.conditions, now())
        });
        let silent = self.nodes.patch(&node, Patch::conditions(&unknown)).await?;
        if node.is_ready() {
            self.nodes.note(&silent, "NodeNotReady", format!("The node has not reported for {} s", grace.as_secs()));
        }
        Ok(silent)
    }

    /// Takes them out of their Services, which a lost kubelet cannot do.
    async fn mark_pods_unready(&self, node: &Key) -> Result {
        let mut pods = self.pods.lookup(&Pod::BY_NODE, node.name());
        pods.retain(|pod| pod.is_ready());
        if pods.is_empty() || self.nodes.fetch(node).await?.is_none_or(|node| node.is_ready()) {
            return Ok(());
        }
        for pod in pods {
            let unready = Condition::new("Ready", false, "", "").after(&pod.status.conditions, now());
            self.pods.patch(&pod, Patch::conditions(&[unready])).await?;
            self.pods.warn(&pod, "NodeNotReady", "Node is not ready");
        }
        Ok(())
    }
}

/// The taints that the node should have. Other people's stay as they are.
fn taints(node: &Node, evacuate: bool, now: Timestamp) -> Vec<Taint> {
    let by_condition = TAINTS.into_iter().map(|(r#type, status, key, effect)| {
        let holds = node.status.conditions.of_type(r#type).is_some_and(|condition| condition.status == status);
        (key, effect, holds && (evacuate || effect != "NoExecute"))
    });
    let mut taints = node.spec.taints.clone();
    for (key, effect, wanted) in by_condition.chain([(UNSCHEDULABLE, "NoSchedule", node.spec.unschedulable)]) {
        let is_it = |taint: &Taint| taint.key == key && taint.effect == effect;
        if !wanted {
            taints.retain(|taint| !is_it(taint));
        } else if !taints.iter().any(is_it) {
            let time_added = Some(now);
            taints.push(Taint { key: key.into(), effect: effect.into(), time_added, ..Taint::default() });
        }
    }
    taints
}
