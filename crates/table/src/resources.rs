//! The resources that Kubernetes serves by default.

use std::sync::LazyLock;

use crate::{blocks, columns};

#[derive(Clone, Debug)]
pub struct Resource {
    /// Empty for the core group.
    pub group: &'static str,
    pub version: &'static str,
    pub api_version: &'static str,
    pub plural: &'static str,
    pub singular: &'static str,
    pub kind: &'static str,
    pub namespaced: bool,
    pub verbs: Vec<&'static str>,
    pub short_names: Vec<&'static str>,
    pub categories: Vec<&'static str>,
    /// Absent for resources that are not stored.
    pub storage_version_hash: Option<&'static str>,
    pub subresources: Vec<Subresource>,
}

#[derive(Clone, Debug)]
pub struct Subresource {
    pub name: &'static str,
    pub kind: &'static str,
    /// The group and version of the kind, where they are not the resource's own.
    pub group_version: Option<(&'static str, &'static str)>,
    pub verbs: Vec<&'static str>,
}

/// In the order of discovery: groups by priority, the preferred version first, then by name.
pub fn resources() -> &'static [Resource] {
    static RESOURCES: LazyLock<Vec<Resource>> =
        LazyLock::new(|| blocks(include_str!("../data/resources.txt")).map(resource).collect());
    &RESOURCES
}

fn resource((head, members): (&'static str, &'static str)) -> Resource {
    let ([api_version, plural, kind], tags) = columns(head);
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    Resource {
        group,
        version,
        api_version,
        plural,
        singular: tags.get("singular").unwrap_or_default(),
        kind,
        namespaced: tags.has("namespaced"),
        verbs: tags.list("verbs"),
        short_names: tags.list("short"),
        categories: tags.list("categories"),
        storage_version_hash: tags.get("hash"),
        subresources: members.lines().map(subresource).collect(),
    }
}

fn subresource(line: &'static str) -> Subresource {
    let ([name, kind], tags) = columns(line);
    let group_version = tags.get("version").map(|version| (tags.get("group").unwrap_or_default(), version));
    Subresource { name, kind, group_version, verbs: tags.list("verbs") }
}
