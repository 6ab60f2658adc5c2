//! The discovery documents, as pure functions of the catalog and the aggregated APIs.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use kelson_catalog::{Catalog, Resource, Subresource};
use kelson_table::{Gate, Profile};
use serde_json::{Value, json};

use super::remote;
use crate::aggregation::Remote;
use crate::aggregation::local::Priority;

pub(super) struct Group<'a> {
    pub name: &'a str,
    /// The preferred one comes first.
    pub versions: Vec<Version<'a>>,
}

pub(super) struct Version<'a> {
    pub name: &'a str,
    pub api_version: &'a str,
    priority: Priority,
    resources: Vec<&'a Resource>,
    /// Set where another server has the resources.
    remote: Option<&'a Remote>,
}

/// Everything that is served, by priority and then in the catalog's order.
pub(super) fn groups<'a>(catalog: &'a Catalog, remotes: &'a [Arc<Remote>]) -> Vec<Group<'a>> {
    let mut groups = local_groups(catalog);
    for remote in remotes {
        let Remote { group: name, version, api_version, priority, .. } = &**remote;
        let position = groups.iter().position(|group| group.name == name).unwrap_or_else(|| {
            groups.push(Group { name, versions: Vec::new() });
            groups.len() - 1
        });
        let versions = &mut groups[position].versions;
        versions.retain(|other| other.name != version);
        versions.push(Version {
            name: version,
            api_version,
            priority: *priority,
            resources: Vec::new(),
            remote: Some(remote),
        });
        versions.sort_by_key(|version| (Reverse(version.priority.version), kelson_meta::maturity(version.name)));
    }
    groups.sort_by_key(|group| Reverse(group.versions.iter().map(|version| version.priority.group).max()));
    groups
}

/// Leaves a custom resource that has a conversion webhook only in its storage version, if that is served as fully.
pub(super) fn drop_converted(groups: &mut [Group], catalog: &Catalog) {
    let is_converted = |resource: &Resource| {
        let storage = resource.storage().filter(|storage| resource.form.is_custom && storage.versions.is_some());
        let other = storage.filter(|storage| *storage.api_version != *resource.form.api_version);
        let stored = other.and_then(|storage| catalog.find_kind(&storage.api_version, &resource.form.kind));
        stored.is_some_and(|stored| stored.subresource("scale").is_some() || resource.subresource("scale").is_none())
    };
    for version in groups.iter_mut().flat_map(|group| &mut group.versions) {
        version.resources.retain(|resource| !is_converted(resource));
    }
}

fn local_groups(catalog: &Catalog) -> Vec<Group<'_>> {
    let (mut groups, mut positions) = (Vec::new(), HashMap::new());
    for resource in catalog.resources() {
        let form = &resource.form;
        let position = *positions.entry(&form.group).or_insert_with(|| {
            groups.push(Group { name: &form.group, versions: Vec::new() });
            groups.len() - 1
        });
        let versions = &mut groups[position].versions;
        match versions.iter_mut().find(|version| version.name == form.version) {
            Some(version) => version.resources.push(resource),
            None => versions.push(Version {
                name: &form.version,
                api_version: &form.api_version,
                priority: Priority::of(form),
                resources: vec![resource],
                remote: None,
            }),
        }
    }
    groups
}

/// `/api`.
pub(super) fn core_versions(address: SocketAddr) -> Value {
    let addresses = json!([{"clientCIDR": "0.0.0.0/0", "serverAddress": address.to_string()}]);
    json!({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": addresses})
}

/// `/apis`.
pub(super) fn group_list(groups: &[Group]) -> Value {
    json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups.iter().map(group_entry).collect::<Value>()})
}

/// `/apis/GROUP`.
pub(super) fn group(group: &Group) -> Value {
    with(group_entry(group), [("kind", json!("APIGroup")), ("apiVersion", json!("v1"))])
}

fn group_entry(group: &Group) -> Value {
    let entry = |version: &Version| json!({"groupVersion": version.api_version, "version": version.name});
    let versions: Vec<_> = group.versions.iter().map(entry).collect();
    json!({"name": group.name, "preferredVersion": versions.first(), "versions": versions})
}

/// `/api/v1` or `/apis/GROUP/VERSION`.
pub(super) fn resource_list(version: &Version, profile: Profile) -> Value {
    let mut entries = Vec::new();
    for resource in &version.resources {
        let Resource { name, singular, namespaced, verbs, .. } = resource;
        let entry = json!({
            "name": name.resource, "singularName": singular, "namespaced": namespaced, "kind": resource.form.kind, "verbs": verbs
        });
        let shows_hash = resource.form.is_custom || profile.is_on(Gate::StorageVersionHash);
        let hash = resource.storage_version_hash.as_ref().filter(|_| shows_hash);
        entries.push(with(with_aliases(entry, resource), [("storageVersionHash", json!(hash))]));
        for subresource in &resource.subresources {
            let Subresource { name: part, kind, verbs, .. } = &**subresource;
            let name = format!("{}/{part}", name.resource);
            let entry =
                json!({"name": name, "singularName": "", "namespaced": namespaced, "kind": kind, "verbs": verbs});
            let (group, version) = foreign_version(resource, subresource).unzip();
            entries.push(with(entry, [("group", json!(group)), ("version", json!(version))]));
        }
    }
    let list = json!({"kind": "APIResourceList", "groupVersion": version.api_version, "resources": entries});
    // The core group's list predates the field.
    with(list, [("apiVersion", json!((version.api_version != "v1").then_some("v1")))])
}

/// `/api` or `/apis` for a client that wants everything in one answer.
pub(super) fn aggregated(groups: &[Group], own_version: &str) -> Value {
    let version = |version: &Version| {
        if let Some(remote) = version.remote {
            return remote::aggregated_version(version.name, &remote.state());
        }
        let resources: Value = version.resources.iter().copied().map(aggregated_resource).collect();
        json!({"version": version.name, "resources": resources, "freshness": "Current"})
    };
    let group = |group: &Group| {
        let metadata = if group.name.is_empty() { json!({}) } else { json!({"name": group.name}) };
        json!({"metadata": metadata, "versions": group.versions.iter().map(version).collect::<Value>()})
    };
    let items: Value = groups.iter().map(group).collect();
    let api_version = format!("apidiscovery.k8s.io/{own_version}");
    json!({"kind": "APIGroupDiscoveryList", "apiVersion": api_version, "metadata": {}, "items": items})
}

fn aggregated_resource(resource: &Resource) -> Value {
    let form = &resource.form;
    let own = if form.is_custom { (&*form.group, &*form.version) } else { ("", "") };
    let response_kind =
        |(group, version): (&str, &str), kind: &str| json!({"group": group, "version": version, "kind": kind});
    let subresources = resource.subresources.iter().map(|subresource| {
        let kind = response_kind(foreign_version(resource, subresource).unwrap_or(own), &subresource.kind);
        json!({"subresource": subresource.name, "responseKind": kind, "verbs": subresource.verbs})
    });
    let entry = json!({
        "resource": resource.name.resource,
        "responseKind": response_kind(own, &form.kind),
        "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
        "singularResource": resource.singular,
        "verbs": resource.verbs,
    });
    with(with_aliases(entry, resource), [("subresources", subresources.collect())])
}

/// The group and version of a subresource's kind, where they are not those of its resource.
fn foreign_version<'a>(resource: &Resource, subresource: &'a Subresource) -> Option<(&'a str, &'a str)> {
    let form = &subresource.form;
    (form.api_version != resource.form.api_version).then_some((&form.group, &form.version))
}

fn with_aliases(entry: Value, resource: &Resource) -> Value {
    with(entry, [("shortNames", json!(resource.short_names)), ("categories", json!(resource.categories))])
}

/// Adds those of the fields that are neither null nor an empty list.
pub(super) fn with<const N: usize>(mut object: Value, fields: [(&str, Value); N]) -> Value {
    for (name, value) in fields {
        if !value.is_null() && value != json!([]) {
            object[name] = value;
        }
    }
    object
}
