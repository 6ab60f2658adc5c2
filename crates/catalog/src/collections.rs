//! Where the built-in resources are stored: under the key prefixes that Kubernetes uses.

use kelson_store::{Collection, CollectionSpec, Store};

/// Holds the bitmap of node ports.
pub const PORT_CLAIMS: &str = "ranges";
/// Holds an expiring Endpoints object for each live server.
pub const SERVER_LEASES: &str = "masterleases";

/// The prefix of a built-in resource. That of a custom one is `GROUP/PLURAL`.
pub fn prefix_of(group: &str, plural: &str) -> String {
    match (group, plural) {
        ("", "services") => "services/specs".into(),
        ("", "endpoints") => "services/endpoints".into(),
        ("", "nodes") => "minions".into(),
        ("", "replicationcontrollers") => "controllers".into(),
        ("networking.k8s.io", "ingresses") => "ingress".into(),
        ("apiextensions.k8s.io" | "apiregistration.k8s.io", _) => format!("{group}/{plural}"),
        _ => plural.into(),
    }
}

/// The objects of a built-in resource.
pub fn collection(store: &Store, group: &str, plural: &str) -> Collection {
    let prefix = prefix_of(group, plural);
    let spec = CollectionSpec::new(&prefix);
    store.collection(if prefix == "pods" { spec.indexed_by("spec.nodeName") } else { spec })
}
