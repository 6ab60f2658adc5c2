//! Node labels that are no longer set.

use kelson_meta::FieldPath;

const SUCCESSORS: [(&str, &str); 6] = [
    ("beta.kubernetes.io/arch", "kubernetes.io/arch"),
    ("beta.kubernetes.io/os", "kubernetes.io/os"),
    ("beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"),
];

pub(crate) fn node_label_successor(label: &str) -> Option<&'static str> {
    SUCCESSORS.into_iter().find(|(deprecated, _)| *deprecated == label).map(|(_, successor)| successor)
}

pub(crate) fn node_label_warning(label: &str, path: &FieldPath) -> Option<String> {
    node_label_successor(label).map(|successor| format!("{path}: {label} is deprecated; use {successor:?} instead"))
}
