//! The identity under which the server calls kubelets, and its rights.
//!
//! A kubelet asks through a SubjectAccessReview whether its caller may proceed. Only that answer grants the rights: they
//! then hold in every authorization mode, and open nothing on the API itself.

use kelson_catalog::Attributes;
use serde_json::{Value, json};

pub const KUBELET_CLIENT: &str = "kube-apiserver-kubelet-client";
pub const KUBELET_CLIENTS: &str = "system:kelson:kubelet-clients";

/// A kubelet describes each of its paths as one of these subresources of its node. `nodes/proxy` leads to them all.
const SUBRESOURCES: [&str; 10] =
    ["checkpoint", "configz", "flagz", "healthz", "log", "metrics", "pods", "proxy", "stats", "statusz"];

pub(crate) fn is_own_call(asked: &Attributes) -> bool {
    asked.user.groups.iter().any(|group| group == KUBELET_CLIENTS)
        && asked.group.is_empty()
        && asked.resource == "nodes"
        && SUBRESOURCES.contains(&asked.subresource.as_str())
}

/// The same rights in RBAC, since on etcd a kubelet may put its question to a kube-apiserver.
pub fn kubelet_client_grant() -> [Value; 2] {
    let (rbac, name) = ("rbac.authorization.k8s.io", "system:kelson:kubelet-client");
    let resources = SUBRESOURCES.map(|subresource| format!("nodes/{subresource}"));
    [
        json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": {"name": name},
               "rules": [{"apiGroups": [""], "resources": resources, "verbs": ["*"]}]}),
        json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": name},
               "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name},
               "subjects": [{"apiGroup": rbac, "kind": "Group", "name": KUBELET_CLIENTS}]}),
    ]
}
