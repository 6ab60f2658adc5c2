//! The plugins that refuse a resize which the pod's node could never carry out.

use async_trait::async_trait;
use kelson_catalog::{Result, tree_of};
use kelson_kinds::Object;
use kelson_kinds::pod_spec::{Side, add_resources, is_sidecar, pod_totals};
use kelson_meta::ApiError;
use kelson_store::Key;
use kelson_table::Gate;
use kelson_types::Json;
use kelson_types::core::v1::{Node, Pod, PodSpec};
use serde_json::json;

use crate::plugin::{Plugin, Request, typed};

/// A node must declare each feature that an update of its pod needs.
pub(super) struct NodeDeclaredFeatures;

/// The node must run Linux, and be large enough for the pod.
pub(super) struct PodResize;

#[async_trait]
impl Plugin for NodeDeclaredFeatures {
    /// No other update can change what these features cover.
    fn handles(&self, request: &Request) -> bool {
        request.is_for_part("", "pods", "resize")
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some((old, new)) = change_on_node(request, object) else { return Ok(()) };
        let mut needed = needed_features(&old.spec, &new.spec);
        if needed.is_empty() {
            return Ok(());
        }
        let node = node_of(request, new).await?;
        needed.retain(|feature| node.status.declared_features.iter().all(|declared| declared != feature));
        if needed.is_empty() {
            return Ok(());
        }
        let (needed, node) = (needed.join(", "), node.metadata.name);
        Err(request
            .refusal(new, format!("pod update requires features {needed}, which node {node:?} does not declare")))
    }
}

/// Each is named after its gate.
fn needed_features(old: &PodSpec, new: &PodSpec) -> Vec<&'static str> {
    let mut init_containers = old.init_containers.iter().zip(&new.init_containers);
    let resizes_init = init_containers.any(|(old, new)| !is_sidecar(new) && old.resources != new.resources);
    [
        (Gate::InPlacePodLevelResourcesVerticalScaling, old.resources != new.resources),
        (Gate::InPlacePodVerticalScalingInitContainers, resizes_init),
        (Gate::InPlacePodVerticalScalingMemoryBackedVolumes, old.volumes != new.volumes),
    ]
    .into_iter()
    .filter_map(|(gate, is_needed)| is_needed.then_some(gate.name()))
    .collect()
}

#[async_trait]
impl Plugin for PodResize {
    fn handles(&self, request: &Request) -> bool {
        request.is_for_part("", "pods", "resize")
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some((_, pod)) = change_on_node(request, object) else { return Ok(()) };
        let Some((cause, why)) = obstacle(&pod.spec, &node_of(request, pod).await?) else { return Ok(()) };
        let mut status = request.refusal(pod, why).to_status();
        status["details"]["causes"] = json!([{"reason": cause}]);
        Err(ApiError::from_status(&status))
    }
}

/// The cause that clients match on, and a sentence.
fn obstacle(spec: &PodSpec, node: &Node) -> Option<(&'static str, String)> {
    if let Some(os) = node.metadata.labels.get("kubernetes.io/os").filter(|os| *os != "linux") {
        let why = format!("only pods on Linux can be resized, and node {:?} runs {os:?}", node.metadata.name);
        return Some(("UnsupportedPlatform", why));
    }
    let mut requests = pod_totals(spec, Side::Requests);
    add_resources(&mut requests, &spec.overhead);
    let shortages = ["cpu", "memory"].into_iter().filter_map(|name| {
        let allocatable = node.status.allocatable.get(name).cloned().unwrap_or_default();
        let requested = requests.get(name).filter(|requested| **requested > allocatable)?;
        Some(format!("{name}, requested: {requested}, allocatable: {allocatable}"))
    });
    let shortages = shortages.collect::<Vec<_>>().join("; ");
    let why = format!("node didn't have enough allocatable resources: {shortages}");
    (!shortages.is_empty()).then_some(("NodeCapacity", why))
}

/// The pod before and after, if it is on a node and its spec changes.
fn change_on_node<'a>(request: &Request<'a>, object: Option<&'a dyn Object>) -> Option<(&'a Pod, &'a Pod)> {
    typed::<Pod>(request.old)
        .zip(typed::<Pod>(object))
        .filter(|(old, new)| !new.spec.node_name.is_empty() && old.spec != new.spec)
}

/// Resizes are rare, so the parsed node is not kept.
async fn node_of(request: &Request<'_>, pod: &Pod) -> Result<Node> {
    let (store, name) = (&request.cluster.store, &pod.spec.node_name);
    let freshness = store.catch_up().await.map_err(kelson_catalog::api_error)?;
    let node = kelson_catalog::collection(store, "", "nodes").read(freshness).get(&Key::new("", name));
    let node = node.ok_or_else(|| request.refusal(pod, format!("node {name:?} not found")))?;
    tree_of(&node).map(Node::from_value)
}
