//! The built-in resources: the type table's list, joined with strategies, storage and endpoints.

mod component_status;
mod versions;

use std::sync::Arc;

use kelson_access::{Reviews, TokenRequests};
use kelson_allocation::{Allocator, ClaimRepair};
use kelson_catalog::{
    Backing, Converted, Effects, Endpoint, Form, Handler, Resource, Storage, Subresource, Verb, View,
};
use kelson_kinds::{Part, Registration};
use kelson_meta::GroupResource;
use kelson_schema::builtin as table;
use kelson_store::Store;
use kelson_subresources::{Bindings, Evictions, Scaler};
use kelson_table::Profile;

use self::component_status::ComponentStatuses;
use self::versions::BuiltinVersions;
use crate::config::Config;

const STREAMS: &[&str] = &["attach", "exec", "log", "portforward", "proxy"];

/// What the built-in resources are made of.
pub(crate) struct Parts<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub reviews: Arc<Reviews>,
    /// The effects of writing a CustomResourceDefinition.
    pub definitions: Arc<dyn Effects>,
}

/// What serves a resource or subresource that is not stored.
fn endpoint(parts: &Parts, plural: &str, subresource: &str) -> Option<Arc<dyn Endpoint>> {
    match (plural, subresource) {
        ("componentstatuses", "") => Some(Arc::new(ComponentStatuses(parts.store.clone()))),
        ("bindings", "") | ("pods", "binding") => Some(Arc::new(Bindings)),
        ("pods", "eviction") => Some(Arc::new(Evictions::new(parts.store))),
        (_, "scale") => Some(Arc::new(Scaler::built_in(plural))),
        ("serviceaccounts", "token") => Some(Arc::new(TokenRequests(parts.config.access.service_accounts.clone()?))),
        (_, "") if Reviews::serves(plural) => Some(parts.reviews.clone()),
        _ => None,
    }
}

/// What else happens when an object of a resource is written.
fn effects(parts: &Parts, plural: &str) -> Option<Arc<dyn Effects>> {
    let Config { service_ranges, node_ports, random, profile, .. } = parts.config;
    match plural {
        "customresourcedefinitions" => Some(parts.definitions.clone()),
        "services" => Some(Arc::new(Allocator::new(parts.store, service_ranges, *node_ports, random, *profile))),
        "ipaddresses" => Some(Arc::new(ClaimRepair::new(parts.store, random))),
        _ => None,
    }
}

fn deprecation(plural: &str) -> Option<&'static str> {
    match plural {
        "endpoints" => Some("v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"),
        "componentstatuses" => Some("v1 ComponentStatus is deprecated in v1.19+"),
        _ => None,
    }
}

pub(crate) fn resources(parts: &Parts) -> Vec<Arc<Resource>> {
    kelson_table::served_resources(parts.config.profile)
        .filter_map(|entry| resource(entry, parts))
        .map(Arc::new)
        .collect()
}

fn resource(entry: &table::Resource, parts: &Parts) -> Option<Resource> {
    let registration = kelson_kinds::find(entry.api_version, entry.kind)?;
    let profile = parts.config.profile;
    let form = form(registration, profile);
    let backing = match entry.storage_version_hash {
        None => Backing::Computed(endpoint(parts, entry.plural, "")?),
        Some(_) => Backing::Stored(Storage {
            collection: kelson_catalog::collection(parts.store, entry.group, entry.plural),
            api_version: registration.conversion.map_or(entry.api_version, |conversion| conversion.stored_as).into(),
            view: registration.conversion.map(|conversion| Arc::new(Converted(conversion, profile)) as Arc<dyn View>),
            versions: Some(Arc::new(BuiltinVersions(registration, profile.version()))),
            effects: effects(parts, entry.plural),
            ttl: (entry.plural == "events").then_some(parts.config.event_ttl),
            retired: Default::default(),
        }),
    };
    let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
    let subresources = entry.subresources.iter().filter_map(|sub| subresource(entry, sub, &form, parts));
    Some(Resource {
        name: GroupResource::new(entry.group, entry.plural),
        list_kind: format!("{}List", entry.kind),
        singular: entry.singular.to_owned(),
        namespaced: entry.namespaced,
        verbs: verbs(&entry.verbs).into(),
        short_names: owned(&entry.short_names),
        categories: owned(&entry.categories),
        storage_version_hash: entry.storage_version_hash.map(str::to_owned),
        deprecation: deprecation(entry.plural).map(str::to_owned),
        subresources: subresources.map(Arc::new).collect(),
        form,
        backing,
    })
}

fn subresource(
    parent: &table::Resource,
    entry: &table::Subresource,
    parent_form: &Arc<Form>,
    parts: &Parts,
) -> Option<Subresource> {
    let rules = parent_form.strategy().rules();
    let (form, handler) = if entry.name == "status" {
        (parent_form.clone(), Handler::Part(Part::status(rules.status_metadata)))
    } else if let Some(part) = rules.parts.iter().find(|part| part.name == entry.name) {
        (parent_form.clone(), Handler::Part(*part))
    } else if STREAMS.contains(&entry.name) {
        (parent_form.clone(), Handler::Stream)
    } else {
        let api_version = entry.group_version.map_or(parent.api_version.to_owned(), |(g, v)| format!("{g}/{v}"));
        let endpoint = endpoint(parts, parent.plural, entry.name)?;
        (form(kelson_kinds::find(&api_version, entry.kind)?, parts.config.profile), Handler::Computed(endpoint))
    };
    let (name, kind) = (entry.name.to_owned(), entry.kind.to_owned());
    Some(Subresource { name, form, kind, verbs: verbs(&entry.verbs).into(), handler })
}

fn form(registration: &'static Registration, profile: Profile) -> Arc<Form> {
    Form::builtin(profile.version(), registration.api_version, registration.kind, registration.strategy(profile))
}

fn verbs(words: &[&str]) -> Vec<Verb> {
    words.iter().copied().map(Verb::from).collect()
}
