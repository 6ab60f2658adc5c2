//! DaemonSets: one pod for each node that suits the template.

mod backoff;
mod model;
mod plan;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use backoff::Backoff;
use kelson_meta::ApiError;
use kelson_types::core::v1::Toleration;
use model::DaemonSet;
use plan::{Fit, NodePods, Planner};

use super::{
    hash,
    history::{POD_REVISION, Revision, is_at_revision},
    ownership::Ownership,
    pod_control::PodControl,
    pods::{Availability, PodBody},
    rest,
};
use crate::{
    Config,
    memory::Memory,
    objects::{Node, NodeRules, Pod, PodSpec, whole_seconds},
    runtime::{Cache, Controller, Executor, Key, Kind, Patch, Plan, Result, Setup},
    typed::{Partial, view_of},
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
    pods: PodControl<DaemonSet>,
    revisions: Ownership<DaemonSet, Revision>,
    nodes: Cache<Node>,
    backoff: Memory<DaemonSet, Backoff>,
    executor: Executor,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let (pods, nodes) = (PodControl::<DaemonSet>::watch(setup, config), setup.watch::<Node>());
    let (sets, queue) = (pods.owners.clone(), setup.queue());
    nodes.on_change(move |change| {
        if change.alters(|node| (&node.metadata.labels, &node.spec.taints)) {
            sets.all().iter().for_each(|set| queue.add(set.metadata.key()));
        }
    });
    let backoff = Memory::new(&pods.owners);
    Box::new(DaemonSets { pods, revisions: Ownership::watch(setup), nodes, backoff, executor: setup.executor() })
}

#[async_trait]
impl Controller for DaemonSets {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(set) = self.pods.owners.get(key).filter(|set| !set.metadata.is_deleting()) else { return Ok(()) };
        let collisions = set.status.collision_count.unwrap_or(0);
        let hash = |count| hash::of_template(self.executor.profile().version(), &set.spec.template, count);
        let history = self.revisions.record(&set, &set.spec.template, (POD_REVISION, &hash), collisions).await?;
        let latest = history.latest.metadata.label(POD_REVISION).unwrap_or_default();
        let prototype = prototype(&set, latest);
        let spec: PodSpec = view_of(Partial::from(&prototype.spec).as_json()).map_err(ApiError::internal)?;
        let prototype = Partial::from(&prototype);
        let (nodes, pods) = (self.nodes.all(), self.pods.claim(&set).await?);
        let (placements, homeless) = survey(&spec, latest, &nodes, &pods);

        let now = whole_seconds(self.executor.now());
        let availability = Availability { min_ready_seconds: set.spec.min_ready_seconds, now };
        let planner = Planner { set: &set, placements: &placements, latest, availability };
        let mut plan = self.backoff.with(&set.metadata, |backoff| {
            backoff.expire(set.metadata.generation, now);
            let plan = planner.plan(backoff);
            plan.failed.iter().for_each(|node| backoff.raise(node, now));
            plan
        });
        for node in &plan.failed {
            self.pods.owners.warn(
                &set,
                "FailedDaemonPod",
                format!("The pod on node {node} has failed, and is replaced"),
            );
        }
        plan.delete.extend(homeless);
        let deleted = self.pods.delete_pods(&set, &plan.delete).await;
        let created = self.pods.create_pods(&set, &mut plan.create.iter().map(|node| aimed_at(node, &prototype))).await;

        let in_use: HashSet<&str> = pods.iter().filter_map(|pod| pod.metadata.label(POD_REVISION)).collect();
        let report = Plan::new().patch(&*set, Patch::status_change(&set.status, &planner.status(history.collisions)));
        let report = report.then(history.prune_to(set.spec.revision_history_limit, &in_use));
        self.executor.run(key, report.wake_at(plan.wake).wake_at(availability.next_change(&pods))).await?;
        rest(self.executor.queue(), key, nodes.len());
        deleted.and(created)
    }
}

/// Sorts the pods by node. Also returns those that wait for a node that does not exist.
fn survey<'a>(
    spec: &PodSpec,
    latest: &str,
    nodes: &'a [Arc<Node>],
    pods: &[Arc<Pod>],
) -> (Vec<NodePods<'a>>, Vec<Arc<Pod>>) {
    let mut by_node: HashMap<&str, Vec<Arc<Pod>>> = HashMap::new();
    // One that has ended and is being deleted holds its place no longer.
    for pod in pods.iter().filter(|pod| !pod.is_finished() || !pod.metadata.is_deleting()) {
        let node = Some(pod.spec.node_name.as_str()).filter(|name| !name.is_empty()).or_else(|| pod.spec.pinned_node());
        by_node.entry(node.unwrap_or_default()).or_default().push(pod.clone());
    }
    let rules = NodeRules::of(spec);
    let on_node = |node: &'a Arc<Node>| {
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
        NodePods { node: name, fit, pods }
    };
    let placements = nodes.iter().map(on_node).collect();
    let homeless = by_node.into_values().flatten();
    (placements, homeless.filter(|pod| pod.spec.node_name.is_empty() && !pod.metadata.is_deleting()).collect())
}

/// A pod of the set for no node in particular.
fn prototype(set: &DaemonSet, hash: &str) -> kelson_types::core::v1::Pod {
    let mut pod = set.spec.template.pod(&set.metadata, DaemonSet::RESOURCE);
    pod.metadata.labels.insert(POD_REVISION.into(), hash.into());
    if let Some(generation) = set.metadata.annotation("deprecated.daemonset.template.generation") {
        pod.metadata.labels.insert("pod-template-generation".into(), generation.into());
    }
    let without_network = pod.spec.host_network.then_some(("network-unavailable", "NoSchedule"));
    for (trouble, effect) in TOLERATED.into_iter().chain(without_network) {
        let key = format!("node.kubernetes.io/{trouble}");
        let toleration = Toleration { key, operator: "Exists".into(), effect: effect.into(), ..Toleration::default() };
        let is_same = |it: &&mut Toleration| it.key == toleration.key && it.operator == "Exists" && it.effect == effect;
        match pod.spec.tolerations.iter_mut().find(is_same) {
            Some(stated) => *stated = toleration,
            None => pod.spec.tolerations.push(toleration),
        }
    }
    pod
}

/// The scheduler still places the pod, so that it waits for room like any other.
fn aimed_at(node: &str, prototype: &PodBody) -> PodBody {
    let by_name = fields!(core::v1::NodeSelectorRequirement { key: "metadata.name", operator: "In", values: [node] });
    let terms = [fields!(core::v1::NodeSelectorTerm { match_fields: [by_name] })];
    let required = fields!(core::v1::NodeSelector { node_selector_terms: terms });
    let mut pod = prototype.clone();
    set!(pod, spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution: required);
    pod
}
