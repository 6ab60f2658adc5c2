//! The built-in resources: the type table's list, joined with strategies, storage and endpoints.

use std::sync::Arc;

use kelson_kinds::{Kind, Part, Registration};
use kelson_meta::GroupResource;
use kelson_schema::{Schema, builtin as table};
use kelson_store::{Collection, CollectionSpec, Store};

use super::versions::BuiltinVersions;
use super::{Backing, Form, Handler, Model, Resource, Storage, Subresource, View};
use crate::services::{Allocator, ClaimRepair};
use crate::subresources::{Bindings, Evictions, Scaler};
use crate::write::Effects;
use crate::{Config, Endpoint};

const STREAMS: &[&str] = &["attach", "exec", "log", "portforward", "proxy"];

/// Where a built-in resource is stored, under the key prefix that Kubernetes uses.
pub fn collection(store: &Store, group: &str, plural: &str) -> Collection {
    let prefix = kelson_persistence::prefix_of(group, plural);
    let spec = CollectionSpec::new(&prefix);
    store.collection(if prefix == "pods" { spec.indexed_by("spec.nodeName") } else { spec })
}

/// What serves a resource or subresource that is not stored.
fn endpoint(store: &Store, config: &Config, plural: &str, subresource: &str) -> Option<Arc<dyn Endpoint>> {
    match (plural, subresource) {
        ("componentstatuses", "") => Some(Arc::new(crate::component_status::ComponentStatuses)),
        ("bindings", "") | ("pods", "binding") => Some(Arc::new(Bindings)),
        ("pods", "eviction") => Some(Arc::new(Evictions::new(store))),
        (_, "scale") => Some(Arc::new(Scaler::built_in(plural))),
        _ => crate::access::endpoint(&config.access, plural, subresource),
    }
}

/// What else happens when an object of a resource is written.
fn effects(store: &Store, config: &Config, plural: &str) -> Option<Arc<dyn Effects>> {
    match plural {
        "customresourcedefinitions" => Some(Arc::new(crate::custom::AnswerWhenServed)),
        "services" => Some(Arc::new(Allocator::new(store, config))),
        "ipaddresses" => Some(Arc::new(ClaimRepair::new(store))),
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

pub(crate) fn resources(store: &Store, config: &Config) -> Vec<Arc<Resource>> {
    table::resources().iter().filter_map(|entry| resource(entry, store, config)).map(Arc::new).collect()
}

fn resource(entry: &table::Resource, store: &Store, config: &Config) -> Option<Resource> {
    let registration = kelson_kinds::find(entry.api_version, entry.kind)?;
    let form = form(registration);
    let backing = match entry.storage_version_hash {
        None => Backing::Computed(endpoint(store, config, entry.plural, "")?),
        Some(_) => Backing::Stored(Storage {
            collection: collection(store, entry.group, entry.plural),
            api_version: registration.conversion.map_or(entry.api_version, |conversion| conversion.stored_as).into(),
            view: registration.conversion.map(|conversion| Arc::new(conversion) as Arc<dyn View>),
            versions: Some(Arc::new(BuiltinVersions(registration))),
            effects: effects(store, config, entry.plural),
            ttl: (entry.plural == "events").then_some(config.event_ttl),
            retired: Default::default(),
        }),
    };
    let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
    let subresources = entry.subresources.iter().filter_map(|sub| subresource(entry, sub, &form, store, config));
    Some(Resource {
        name: GroupResource::new(entry.group, entry.plural),
        list_kind: format!("{}List", entry.kind),
        singular: entry.singular.to_owned(),
        namespaced: entry.namespaced,
        verbs: entry.verbs.clone(),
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
    store: &Store,
    config: &Config,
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
        let endpoint = endpoint(store, config, parent.plural, entry.name)?;
        (form(kelson_kinds::find(&api_version, entry.kind)?), Handler::Computed(endpoint))
    };
    let (name, kind) = (entry.name.to_owned(), entry.kind.to_owned());
    Some(Subresource { name, form, kind, verbs: entry.verbs.clone(), handler })
}

/// The form of a built-in kind.
pub(crate) fn form(registration: &'static Registration) -> Arc<Form> {
    let model = Builtin { registration, schema: std::sync::OnceLock::new() };
    Arc::new(Form::new(registration.api_version, registration.kind, false, Arc::new(model)))
}

struct Builtin {
    registration: &'static Registration,
    schema: std::sync::OnceLock<&'static Schema>,
}

impl Model for Builtin {
    fn schema(&self) -> &Schema {
        let Registration { api_version, kind, .. } = self.registration;
        self.schema.get_or_init(|| table::schema(api_version, kind).expect("a type generated from the table is in it"))
    }

    fn strategy(&self) -> &dyn Kind {
        self.registration.strategy
    }
}
