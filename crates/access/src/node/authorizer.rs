//! Lets a kubelet read what its own pods need, and nothing of other nodes.
//!
//! It keeps no state: each check starts from the store's index of pods by node, so pod writes pay nothing for it.

use kelson_catalog::Verb::{Create, Delete, DeleteCollection, Get, List, Patch, Update, Watch};
use kelson_catalog::{Attributes, Decision, Verb, part};
use kelson_kinds::core::pod::is_mirror;
use kelson_meta::FieldSelector;
use kelson_store::{Collection, Key, ListOptions, Object, Store};
use kelson_table::{Change, Gate, Profile};
use kelson_types::Json;
use kelson_types::core::v1::Pod;
use serde_json::Value;

use super::{LEASE_NAMESPACE, name_of, references};

const WRITES_NEW_EVENTS: Change = Change::since("1.35");

const READ: &[Verb] = &[Get, List, Watch];
const WRITE: &[Verb] = &[Update, Patch];
const ONE_OBJECT: &[Verb] = &[Get, Update, Patch, Delete];

/// What must hold for a request to be allowed. NodeRestriction narrows the writes that are open to any node.
#[derive(Clone, Copy)]
enum Condition {
    Always,
    /// The object has the node's name.
    OwnName,
    /// The object's `spec.nodeName` is the node's.
    OwnObject,
    /// The request selects by the node's name.
    OwnSelector,
    UsedByOwnPod,
}

/// Group, resource and subresource, verbs, and condition.
const RIGHTS: &[(&str, &str, &[Verb], Condition)] = {
    use Condition::{Always, OwnName, OwnObject, OwnSelector, UsedByOwnPod};
    &[
        ("", "configmaps", READ, UsedByOwnPod),
        ("", "endpoints", &[Get], Always),
        ("", "events", &[Create, Update, Patch], Always),
        ("", "nodes", READ, OwnName),
        ("", "nodes", &[Create, Update, Patch], Always),
        ("", "nodes/status", WRITE, Always),
        ("", "persistentvolumeclaims", &[Get], UsedByOwnPod),
        ("", "persistentvolumeclaims/status", WRITE, UsedByOwnPod),
        ("", "persistentvolumes", &[Get], UsedByOwnPod),
        ("", "pods", &[List, Watch], OwnSelector),
        ("", "pods", READ, OwnObject),
        ("", "pods", &[Create, Delete], Always),
        ("", "pods/eviction", &[Create], Always),
        ("", "pods/status", WRITE, Always),
        ("", "secrets", READ, UsedByOwnPod),
        ("", "serviceaccounts", &[Get], UsedByOwnPod),
        ("", "serviceaccounts/token", &[Create], UsedByOwnPod),
        ("", "services", READ, Always),
        ("authentication.k8s.io", "tokenreviews", &[Create], Always),
        ("authorization.k8s.io", "localsubjectaccessreviews", &[Create], Always),
        ("authorization.k8s.io", "subjectaccessreviews", &[Create], Always),
        ("certificates.k8s.io", "certificatesigningrequests", &[Create, Get, List, Watch], Always),
        ("certificates.k8s.io", "clustertrustbundles", READ, Always),
        ("certificates.k8s.io", "podcertificaterequests", &[Create], Always),
        ("certificates.k8s.io", "podcertificaterequests", &[Get], OwnObject),
        ("certificates.k8s.io", "podcertificaterequests", &[List, Watch], OwnSelector),
        ("coordination.k8s.io", "leases", &[Create], Always),
        ("coordination.k8s.io", "leases", ONE_OBJECT, OwnName),
        ("events.k8s.io", "events", &[Create, Update, Patch], Always),
        ("node.k8s.io", "runtimeclasses", READ, Always),
        ("resource.k8s.io", "resourceclaims", &[Get], UsedByOwnPod),
        ("resource.k8s.io", "resourceslices", &[Create], Always),
        ("resource.k8s.io", "resourceslices", &[List, Watch, DeleteCollection], OwnSelector),
        ("resource.k8s.io", "resourceslices", ONE_OBJECT, OwnObject),
        ("storage.k8s.io", "csidrivers", READ, Always),
        ("storage.k8s.io", "csinodes", &[Create], Always),
        ("storage.k8s.io", "csinodes", ONE_OBJECT, OwnName),
        ("storage.k8s.io", "volumeattachments", &[Get], OwnObject),
    ]
};

/// Whether a cluster gives the [`RIGHTS`] to a target at all.
fn is_granted(profile: Profile, group: &str, target: &str) -> bool {
    match (group, target) {
        (_, "serviceaccounts") => {
            profile.is_on(Gate::KubeletServiceAccountTokenForCredentialProviders)
                || profile.is_on(Gate::PodCertificateRequest)
        }
        (_, "clustertrustbundles") => profile.is_on(Gate::ClusterTrustBundle),
        (_, "podcertificaterequests") => profile.is_on(Gate::PodCertificateRequest),
        ("events.k8s.io", _) => profile.has(WRITES_NEW_EVENTS),
        _ => true,
    }
}

pub struct NodeAuthorizer {
    profile: Profile,
    store: Store,
}

impl NodeAuthorizer {
    pub(crate) fn authorize(&self, request: &Attributes) -> Decision {
        let Some(node) = name_of(&request.user).filter(|node| !node.is_empty()) else {
            return Decision::NoOpinion(String::new());
        };
        if request.resource == "leases" && request.namespace != LEASE_NAMESPACE {
            return Decision::NoOpinion(format!("a node keeps its lease in {LEASE_NAMESPACE}"));
        }
        let mut reason = String::new();
        for (group, target, verbs, condition) in RIGHTS {
            let is_target = target.split_once('/').unwrap_or((target, "")) == (&request.resource, &request.subresource);
            if is_target
                && *group == request.group
                && verbs.contains(&request.verb)
                && is_granted(self.profile, group, target)
            {
                if self.holds(*condition, node, request) {
                    return Decision::Allow(String::new());
                }
                reason = format!("no relationship found between node '{node}' and what it asks for");
            }
        }
        Decision::NoOpinion(reason)
    }

    pub fn new(profile: Profile, store: &Store) -> Self {
        Self { profile, store: store.clone() }
    }

    fn holds(&self, condition: Condition, node: &str, request: &Attributes) -> bool {
        let Attributes { group, resource, namespace, name, .. } = request;
        match condition {
            Condition::Always => true,
            Condition::OwnName => name == node,
            Condition::OwnObject => kelson_catalog::collection(&self.store, group, resource)
                .cached()
                .get(&Key::new(namespace, name))
                .is_some_and(|object| object.field("spec.nodeName") == Some(node)),
            Condition::OwnSelector => FieldSelector::parse(&request.field_selector)
                .is_ok_and(|selector| selector.required_value("spec.nodeName") == Some(node)),
            Condition::UsedByOwnPod if name.is_empty() => false,
            Condition::UsedByOwnPod => match resource.as_str() {
                "persistentvolumes" => self
                    .core("persistentvolumes")
                    .cached()
                    .get(&Key::new("", name))
                    .is_some_and(|volume| self.mounts(node, &part(&volume, "spec"))),
                "secrets" => self.uses(node, resource, namespace, name) || self.needs_for_volume(node, namespace, name),
                _ => self.uses(node, resource, namespace, name),
            },
        }
    }

    /// Whether a pod on the node refers to the object.
    fn uses(&self, node: &str, resource: &str, namespace: &str, name: &str) -> bool {
        // Only a pod whose text has the name is worth parsing. An ephemeral volume's claim begins with the pod's name.
        let might = |pod: &Object| {
            pod.namespace() == namespace
                && (name.starts_with(pod.name()) || memchr::memmem::find(pod.body().json(), name.as_bytes()).is_some())
        };
        self.pods(node, &might).any(|pod| references::of_pod(&pod, resource).iter().any(|used| used == name))
    }

    fn mounts(&self, node: &str, volume_spec: &Value) -> bool {
        let [namespace, name] = ["namespace", "name"].map(|field| volume_spec["claimRef"][field].as_str());
        namespace.zip(name).is_some_and(|(namespace, name)| self.uses(node, "persistentvolumeclaims", namespace, name))
    }

    fn needs_for_volume(&self, node: &str, namespace: &str, secret: &str) -> bool {
        let volumes = self.core("persistentvolumes").cached().all(None);
        let naming =
            volumes.iter().filter(|volume| memchr::memmem::find(volume.body().json(), secret.as_bytes()).is_some());
        naming
            .map(|volume| part(volume, "spec"))
            .any(|spec| references::volume_needs_secret(&spec, namespace, secret) && self.mounts(node, &spec))
    }

    /// A node writes its mirror pods itself, so what they refer to gives it no right.
    fn pods(&self, node: &str, filter: &dyn Fn(&Object) -> bool) -> impl Iterator<Item = Pod> + use<> {
        let on_node = ListOptions { index_value: Some(node), ..ListOptions::default() };
        let pods = self.core("pods").cached().list(&on_node, filter).map(|page| page.items).unwrap_or_default();
        pods.into_iter().filter_map(|pod| pod.body().parse().ok()).map(Pod::from_value).filter(|pod| !is_mirror(pod))
    }

    fn core(&self, plural: &str) -> Collection {
        kelson_catalog::collection(&self.store, "", plural)
    }
}
