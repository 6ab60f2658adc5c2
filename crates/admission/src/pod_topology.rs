//! Gives a pod the zone and region of its node, so that it can read them through the downward API.

use async_trait::async_trait;
use kelson_catalog::Result;
use kelson_kinds::Object;
use kelson_store::{Collection, Key, Store};
use kelson_types::core::v1::{Binding, Pod};

use crate::plugin::{Plugin, Request};

const LABELS: [&str; 2] = ["topology.kubernetes.io/region", "topology.kubernetes.io/zone"];

pub(super) struct PodTopologyLabels {
    nodes: Collection,
}

impl PodTopologyLabels {
    pub fn new(store: &Store) -> Self {
        Self { nodes: kelson_catalog::collection(store, "", "nodes") }
    }
}

#[async_trait]
impl Plugin for PodTopologyLabels {
    fn handles(&self, request: &Request) -> bool {
        request.creates("", "pods") || request.is_for_part("", "pods", "binding")
    }

    /// A binding hands its labels on to its pod.
    async fn mutate(&self, _: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        let Some(object) = object else { return Ok(()) };
        let target = object.downcast_ref::<Binding>().map(|it| &it.target).filter(|target| target.kind == "Node");
        let name = target.map(|it| &it.name).or_else(|| object.downcast_ref::<Pod>().map(|pod| &pod.spec.node_name));
        let name = name.filter(|name| !name.is_empty());
        if let Some(node) = name.and_then(|name| self.nodes.cached().get(&Key::new("", name))) {
            let labels = LABELS.into_iter().filter_map(|key| Some((key.to_owned(), node.label(key)?.to_owned())));
            object.meta_mut().labels.extend(labels);
        }
        Ok(())
    }
}
