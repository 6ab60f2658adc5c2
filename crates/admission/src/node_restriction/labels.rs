//! The labels that a kubelet may put on its own Node. Workloads are steered by the others, so it must not forge them.

const KUBELET_LABELS: &[&str] = &[
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "beta.kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

pub(super) fn kubelet_may_set(label: &str) -> bool {
    let domain = label.split_once('/').map_or("", |(domain, _)| domain);
    let is_under =
        |parent: &str| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    let is_reserved = is_under("kubernetes.io") || is_under("k8s.io");
    !is_reserved
        || KUBELET_LABELS.contains(&label)
        || is_under("kubelet.kubernetes.io")
        || is_under("node.kubernetes.io")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_some_reserved_labels_are_a_kubelets_own() {
        for label in ["rack", "example.com/rack", "notk8s.io/a", "kubernetes.io/os", "a.node.kubernetes.io/b"] {
            assert!(super::kubelet_may_set(label), "{label}");
        }
        for label in
            ["node-role.kubernetes.io/a", "node-restriction.kubernetes.io/a", "k8s.io/a", "xnode.kubernetes.io/a"]
        {
            assert!(!super::kubelet_may_set(label), "{label}");
        }
    }
}
