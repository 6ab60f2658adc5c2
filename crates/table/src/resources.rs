//! The resources that Kubernetes serves by default.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use crate::{PerVersion, Profile, Version, blocks, columns, gated, lines};

const RESOURCES: &str = include_str!("../data/resources.txt");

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
pub fn resources(version: Version) -> &'static [Resource] {
    static PARSED: PerVersion<Vec<Resource>> = PerVersion::new();
    PARSED.get(version, || {
        let blocks = blocks(RESOURCES, version, |_| true);
        blocks.map(|(head, members)| resource(head, lines(members, version))).collect()
    })
}

/// Those of the version's [`resources`] whose gates are on.
pub fn served_resources(profile: Profile) -> impl Iterator<Item = &'static Resource> {
    resources(profile.version()).iter().filter(move |it| gated::serves(profile, it.group, it.plural))
}

/// Whether any version has resources in this API group.
pub fn is_built_in_group(group: &str) -> bool {
    static GROUPS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
        let heads = RESOURCES.lines().filter(|line| !line.starts_with(['#', '\t']));
        heads.map(|head| columns::<1>(head).0[0].split_once('/').map_or("", |(group, _)| group)).collect()
    });
    GROUPS.contains(group)
}

fn resource(head: &'static str, members: impl Iterator<Item = &'static str>) -> Resource {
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
        subresources: members.map(subresource).collect(),
    }
}

fn subresource(line: &'static str) -> Subresource {
    let ([name, kind], tags) = columns(line);
    let group_version = tags.get("version").map(|version| (tags.get("group").unwrap_or_default(), version));
    Subresource { name, kind, group_version, verbs: tags.list("verbs") }
}
