//! DaemonSets: one pod for each node that suits the template.

mod model;
mod plan;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use kelson_meta::ApiError;
use model::DaemonSet;
use plan::{Fit, Planner, Post};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    family::Family,
    history::{POD_REVISION, Revision, is_at_revision},
    pods::Availability,
    rest,
    template::append,
    wake_at, write_status,
};
use crate::{
    Config,
    objects::{Node, NodeRules, Pod, PodSpec, now},
    runtime::{Cache, Controller, Key, Kind, Queue, Result, Setup},
};

/// A daemon runs through its node's troubles, and may be what cures them.
const TOLERATED: [(&str, &str); 6] = [
    ("not-ready", "NoExecute"),
    ("unreachable", "NoExecute"),
    ("disk-pressure", "NoSchedule"),
    ("memory-pressure", "NoSchedule"),
    ("pid-pressure", "NoSchedule"),
    ("unschedulable", "NoSchedule"),
];

struct DaemonSets {
    pods: Family<DaemonSet, Pod>,
    revisions: Family<DaemonSet, Revision>,
    nodes: Cache<Node>,
    queue: Queue,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (pods, nodes) = (Family::<DaemonSet, Pod>::watch(setup), setup.watch::<Node>());
    let (sets, queue) = (pods.owners.clone(), setup.queue());
    nodes.on_change(move |change| {
        if change.alters(|node| (&node.metadata.labels, &node.spec.taints)) {
            sets.all().iter().for_each(|set| queue.add(set.metadata.key()));
        }
    });
    Box::new(DaemonSets { pods, revisions: Family::watch(setup), nodes, queue: setup.queue() })
}

#[async_trait]
impl Controller for DaemonSets {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(set) = self.pods.owners.get(key).filter(|set| !set.metadata.is_deleting()) else { return Ok(()) };
        let history = self.revisions.record(&set, &set.spec.template, POD_REVISION).await?;
        let latest = history.latest.metadata.label(POD_REVISION).unwrap_or_default();
        let prototype = prototype(&set, latest);
        let spec = PodSpec::deserialize(&prototype["spec"]).map_err(ApiError::internal)?;
        let (nodes, pods) = (self.nodes.all(), self.pods.claim(&set).await?);
        let (posts, homeless) = survey(&spec, latest, &nodes, &pods);

        let availability = Availability { min_ready_seconds: set.spec.min_ready_seconds, now: now() };
        let planner = Planner { set: &set, posts: &posts, latest, availability };
        let mut plan = planner.plan();
        plan.delete.extend(homeless);
        let deleted = self.pods.delete_pods(&set, &plan.delete).await;
        let created = self.pods.create_pods(&set, &mut plan.create.iter().map(|node| aimed_at(node, &prototype))).await;
        write_status(&self.pods.owners, &set, &set.status, &planner.status()).await?;

        let in_use: HashSet<&str> = pods.iter().filter_map(|pod| pod.metadata.label(POD_REVISION)).collect();
        self.revisions.prune(&history, set.spec.revision_history_limit, &in_use).await?;
        wake_at(&self.queue, key, plan.wake);
        wake_at(&self.queue, key, availability.next_change(&pods));
        rest(&self.queue, key, nodes.len());
        deleted.and(created)
    }
}

/// Sorts the pods by node. Also returns those that wait for a node that does not exist.
fn survey<'a>(
    spec: &PodSpec,
    latest: &str,
    nodes: &'a [Arc<Node>],
    pods: &[Arc<Pod>],
) -> (Vec<Post<'a>>, Vec<Arc<Pod>>) {
    let mut by_node: HashMap<&str, Vec<Arc<Pod>>> = HashMap::new();
    for pod in pods {
        let node = Some(pod.spec.node_name.as_str()).filter(|name| !name.is_empty()).or_else(|| pod.spec.pinned_node());
        by_node.entry(node.unwrap_or_default()).or_default().push(pod.clone());
    }
    let rules = NodeRules::of(spec);
    let post = |node: &'a Arc<Node>| {
        let name = node.metadata.name.as_str();
        let is_selected = rules.selects(node) && (spec.node_name.is_empty() || spec.node_name == name);
        let fit = match () {
            () if !is_selected || rules.untolerated(node, "NoExecute").next().is_some() => Fit::Unwanted,
            () if rules.untolerated(node, "NoSchedule").next().is_some() => Fit::Tolerated,
            () => Fit::Wanted,
        };
        let mut pods = by_node.remove(name).unwrap_or_default();
        // Times are whole seconds, so a surging pod can seem as old as the one that it replaces.
        pods.sort_by_key(|pod| {
            (pod.spec.node_name.is_empty(), pod.metadata.creation_timestamp, is_at_revision(pod, latest))
        });
        Post { node: name, fit, pods }
    };
    let posts = nodes.iter().map(post).collect();
    let homeless = by_node.into_values().flatten();
    (posts, homeless.filter(|pod| pod.spec.node_name.is_empty() && !pod.metadata.is_deleting()).collect())
}

/// A pod of the set for no node in particular.
fn prototype(set: &DaemonSet, hash: &str) -> Value {
    let mut pod = set.spec.template.instance(&set.metadata, DaemonSet::RESOURCE);
    pod["metadata"]["labels"][POD_REVISION] = json!(hash);
    if let Some(generation) = set.metadata.annotation("deprecated.daemonset.template.generation") {
        pod["metadata"]["labels"]["pod-template-generation"] = json!(generation);
    }
    let without_network = (pod["spec"]["hostNetwork"] == true).then_some(("network-unavailable", "NoSchedule"));
    let tolerations = &mut pod["spec"]["tolerations"];
    for (trouble, effect) in TOLERATED.into_iter().chain(without_network) {
        let toleration =
            json!({"key": format!("node.kubernetes.io/{trouble}"), "operator": "Exists", "effect": effect});
        let is_same = |stated: &&mut Value| ["key", "operator", "effect"].iter().all(|it| stated[it] == toleration[it]);
        match tolerations.as_array_mut().and_then(|stated| stated.iter_mut().find(is_same)) {
            Some(stated) => *stated = toleration,
            None => append(tolerations, toleration),
        }
    }
    pod
}

/// The scheduler still places the pod, so that it waits for room like any other.
fn aimed_at(node: &str, prototype: &Value) -> Value {
    let mut pod = prototype.clone();
    let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
    pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
        json!({"nodeSelectorTerms": [term]});
    pod
}
