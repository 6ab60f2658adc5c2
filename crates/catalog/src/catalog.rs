//! The resources that are served.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{Resource, Result};
use arc_swap::ArcSwap;
use kelson_meta::ApiError;

/// An immutable list of resources. A change to what is served makes a new catalog.
pub struct Catalog {
    generation: u64,
    resources: Vec<Arc<Resource>>,
    by_plural: HashMap<String, Vec<Arc<Resource>>>,
}

impl Catalog {
    fn new(resources: Vec<Arc<Resource>>) -> Self {
        let mut by_plural: HashMap<String, Vec<_>> = HashMap::new();
        for resource in &resources {
            by_plural.entry(resource.name.resource.clone()).or_default().push(resource.clone());
        }
        Self { generation: 0, resources, by_plural }
    }

    /// The catalog that follows this one.
    fn succeeded_by(&self, resources: Vec<Arc<Resource>>) -> Self {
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

/// A cluster's current catalog. Clones share it, and it starts empty.
#[derive(Clone)]
pub struct SharedCatalog(Arc<ArcSwap<Catalog>>);

impl Default for SharedCatalog {
    fn default() -> Self {
        Self(Arc::new(ArcSwap::from_pointee(Catalog::new(Vec::new()))))
    }
}

impl SharedCatalog {
    pub fn current(&self) -> Arc<Catalog> {
        self.0.load_full()
    }

    /// A resource by its `apiVersion` and plural, such as `apps/v1` and `deployments`.
    pub fn resource(&self, api_version: &str, plural: &str) -> Result<Arc<Resource>> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let found = self.0.load().find(group, version, plural).cloned();
        found.ok_or_else(|| ApiError::new(404, "NotFound", format!("{plural} are not served in {api_version}")))
    }

    /// Serves these resources from now on. Calls must not overlap.
    pub fn publish(&self, resources: Vec<Arc<Resource>>) {
        self.0.store(Arc::new(self.0.load().succeeded_by(resources)));
    }
}
