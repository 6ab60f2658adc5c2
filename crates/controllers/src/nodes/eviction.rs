//! Deletes pods from a node whose `NoExecute` taints they do not tolerate, or no longer.

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use kelson_clock::Instant;
use parking_lot::Mutex;

use crate::{
    Config,
    objects::{Node, Pod, Taint},
    runtime::{Cache, Controller, Executor, Key, Patch, Plan, Result, Setup},
};

struct Evictor {
    nodes: Cache<Node>,
    pods: Cache<Pod>,
    /// The UID of each pod whose time is running out, and since when it has been.
    countdowns: Mutex<HashMap<Key, (String, Instant)>>,
    executor: Executor,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let evictor =
        Evictor { nodes: setup.watch(), pods: setup.watch(), countdowns: Mutex::default(), executor: setup.executor() };
    let (pods, queue) = (evictor.pods.clone(), setup.queue());
    evictor.nodes.on_change(move |change| {
        if change.alters(|node| &node.spec.taints) && change.versions().any(|node| evicting(node).next().is_some()) {
            pods.lookup(&Pod::BY_NODE, change.key.name()).iter().for_each(|pod| queue.add(pod.metadata.key()));
        }
    });
    let (nodes, queue) = (evictor.nodes.clone(), setup.queue());
    evictor.pods.on_change(move |change| {
        let on_tainted =
            |pod: &Pod| nodes.get(&Key::cluster(&pod.spec.node_name)).is_some_and(|it| evicting(&it).next().is_some());
        if change.alters(|pod| (&pod.spec.node_name, &pod.spec.tolerations)) && change.versions().any(on_tainted) {
            queue.add(change.key.clone());
        }
    });
    Box::new(evictor)
}

#[async_trait]
impl Controller for Evictor {
    async fn reconcile(&self, key: &Key) -> Result {
        let countdown = self.countdowns.lock().remove(key);
        let Some(pod) = self.pods.get(key).filter(|pod| !pod.metadata.is_deleting()) else { return Ok(()) };
        let node = Key::cluster(&pod.spec.node_name);
        let Some(allowed) = self.nodes.get(&node).and_then(|node| stay(&pod, &node)) else { return Ok(()) };
        let clock = self.executor.queue().clock();
        let since = countdown.filter(|(uid, _)| *uid == pod.metadata.uid).map_or(clock.instant(), |(_, since)| since);
        self.countdowns.lock().insert(key.clone(), (pod.metadata.uid.clone(), since));
        let waited = clock.since(since);
        if waited < allowed {
            return self.executor.run(key, plan(&pod, allowed, waited, clock.now())).await;
        }
        // Only the server can say that the taint is still there.
        if self.nodes.fetch(&node).await?.and_then(|node| stay(&pod, &node)).is_some_and(|live| live <= allowed) {
            self.executor.run(key, plan(&pod, allowed, waited, clock.now())).await?;
            self.countdowns.lock().remove(key);
        }
        Ok(())
    }
}

fn plan(pod: &Pod, allowed: Duration, waited: Duration, now: Timestamp) -> Plan {
    if waited < allowed {
        return Plan::new().wake_after(allowed - waited);
    }
    let message = "The pod does not tolerate a NoExecute taint of its node";
    let marked = Patch::conditions(&[super::disruption(pod, "DeletionByTaintManager", message, now)]);
    Plan::new().patch(pod, marked).note(pod, "TaintManagerEviction", message).delete(pod)
}

fn evicting(node: &Node) -> impl Iterator<Item = &Taint> {
    node.spec.taints.iter().filter(|taint| taint.effect == "NoExecute")
}

/// How long the pod may stay on the node, unless that is for ever. For each taint, its first toleration counts.
fn stay(pod: &Pod, node: &Node) -> Option<Duration> {
    let seconds = evicting(node).filter_map(|taint| {
        let toleration = pod.spec.tolerations.iter().find(|toleration| toleration.tolerates(taint));
        toleration.map_or(Some(0), |toleration| toleration.toleration_seconds)
    });
    seconds.min().map(|seconds| Duration::from_secs(seconds.try_into().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    #[test]
    fn a_pod_stays_as_long_as_it_tolerates() {
        let evicted = "patch DisruptionTarget; note TaintManagerEviction; delete a";
        let cases = [
            ("no toleration", "NoExecute", json!([]), evicted),
            ("another effect", "NoSchedule", json!([]), ""),
            ("for ever", "NoExecute", json!([{"operator": "Exists"}]), ""),
            ("for longer", "NoExecute", json!([{"operator": "Exists", "tolerationSeconds": 90}]), "wake 30s"),
            ("no longer", "NoExecute", json!([{"operator": "Exists", "tolerationSeconds": 60}]), evicted),
        ];
        for (rule, effect, tolerations, expected) in cases {
            let pod = object(json!({"spec": {"tolerations": tolerations}}));
            let allowed = stay(&pod, &object(json!({"spec": {"taints": [{"key": "k", "effect": effect}]}})));
            let planned = allowed.map(|allowed| plan(&pod, allowed, Duration::from_secs(60), at("00:01:00")));
            assert_plan(planned.unwrap_or_default(), expected, rule);
        }
    }
}
