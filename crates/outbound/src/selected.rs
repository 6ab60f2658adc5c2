//! Whether a Service has pods, told from the pods and their workloads, which its EndpointSlices lag behind.

use std::collections::BTreeMap;

use kelson_meta::LabelSelector;
use kelson_store::{Collection, ListOptions, Object, Store};
use kelson_types::core::v1::PodSpec;
use kelson_types::{IntOrString, Json};

/// Those that keep pods running, by group and plural.
const WORKLOADS: [(&str, &str); 5] = [
    ("apps", "deployments"),
    ("apps", "statefulsets"),
    ("apps", "daemonsets"),
    ("apps", "replicasets"),
    ("", "replicationcontrollers"),
];

pub(super) struct SelectedPods {
    pods: Collection,
    workloads: [Collection; WORKLOADS.len()],
}

impl SelectedPods {
    pub fn new(store: &Store) -> Self {
        Self {
            pods: kelson_catalog::collection(store, "", "pods"),
            workloads: WORKLOADS.map(|(group, plural)| kelson_catalog::collection(store, group, plural)),
        }
    }

    /// Whether a pod that has the port is there, ready or not, or a workload is about to make one.
    pub fn exist(&self, namespace: &str, selector: &BTreeMap<String, String>, port: &IntOrString) -> bool {
        if selector.is_empty() {
            return false;
        }
        let selector = LabelSelector::from_labels(selector);
        let first = ListOptions { namespace: Some(namespace), limit: Some(1), ..ListOptions::default() };
        let any = |collection: &Collection, test: &dyn Fn(&Object) -> bool| {
            collection.cached().list(&first, test).is_ok_and(|page| !page.items.is_empty())
        };
        let makes_one = |workload: &Object| {
            let body = workload.body();
            let labels = body.raw("spec.template.metadata.labels");
            let labels = labels.and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default();
            selector.matches_labels(&labels)
                && body.raw("spec.replicas") != Some(b"0")
                && body.raw("metadata.deletionTimestamp").is_none()
                && has_port(body.raw("spec.template.spec"), port)
        };
        let is_one = |pod: &Object| {
            selector.matches(|key| pod.label(key))
                && !matches!(pod.field("status.phase"), Some("Succeeded" | "Failed"))
                && has_port(pod.body().raw("spec"), port)
        };
        self.workloads.iter().any(|workloads| any(workloads, &makes_one)) || any(&self.pods, &is_one)
    }
}

/// A number needs no declaration, but a name does.
fn has_port(spec: Option<&[u8]>, port: &IntOrString) -> bool {
    let IntOrString::String(name) = port else { return true };
    let spec = PodSpec::from_value(spec.and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default());
    let sidecars = spec.init_containers.iter().filter(|it| it.restart_policy.as_deref() == Some("Always"));
    spec.containers.iter().chain(sidecars).flat_map(|container| &container.ports).any(|port| port.name == *name)
}
