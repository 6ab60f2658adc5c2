//! The resources that are served.

pub(crate) mod builtin;
mod form;
mod resource;
mod versions;
mod view;

use std::collections::HashMap;
use std::sync::Arc;

pub use builtin::collection;
pub use form::{Form, Model, tree_of};
pub use resource::{Backing, Handler, Resource, Storage, Subresource};
pub use view::View;

/// An immutable list of resources. A change to what is served makes a new catalog.
pub struct Catalog {
    generation: u64,
    resources: Vec<Arc<Resource>>,
    by_plural: HashMap<String, Vec<Arc<Resource>>>,
}

impl Catalog {
    pub(crate) fn new(resources: Vec<Arc<Resource>>) -> Self {
        let mut by_plural: HashMap<String, Vec<_>> = HashMap::new();
        for resource in &resources {
            by_plural.entry(resource.name.resource.clone()).or_default().push(resource.clone());
        }
        Self { generation: 0, resources, by_plural }
    }

    /// The catalog that follows this one.
    pub fn succeeded_by(&self, resources: Vec<Arc<Resource>>) -> Self {
        Self { generation: self.generation + 1, ..Self::new(resources) }
    }

    /// Differs between any two catalogs of a registry, so it can key a cache.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// In the order of discovery: groups by priority, and each group's preferred version first.
    pub fn resources(&self) -> &[Arc<Resource>] {
        &self.resources
    }

    pub fn find(&self, group: &str, version: &str, plural: &str) -> Option<&Arc<Resource>> {
        self.versions(group, plural).find(|resource| resource.form.version == version)
    }

    /// One resource in each version that serves it.
    pub fn versions<'a>(&'a self, group: &str, plural: &str) -> impl Iterator<Item = &'a Arc<Resource>> {
        self.by_plural.get(plural).into_iter().flatten().filter(move |resource| resource.name.group == group)
    }

    pub fn find_kind(&self, api_version: &str, kind: &str) -> Option<&Arc<Resource>> {
        self.resources.iter().find(|resource| resource.form.kind == kind && *resource.form.api_version == *api_version)
    }
}
