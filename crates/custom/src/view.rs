//! Shows a stored custom resource in a served version, with the defaults that its schema has now.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use kelson_catalog::{Result, View};
use kelson_kinds::apiextensions::CustomKind;
use kelson_merge::{Version, Versions};
use kelson_meta::ApiError;
use kelson_schema::custom::fill_defaults;
use kelson_store::{Object, Revision};
use serde_json::Value;

use super::webhook::ConversionWebhook;

/// What all versions of one definition share.
pub(super) struct Converter {
    pub kinds: Vec<Arc<CustomKind>>,
    pub storage_version: Arc<str>,
    /// Without one, versions differ only in their schemas.
    pub webhook: Option<Box<ConversionWebhook>>,
    /// What was stored after this was pruned and defaulted by the present schemas.
    pub defined_at: Revision,
}

impl Converter {
    async fn convert(&self, trees: Vec<(&str, &mut Value)>, desired: &str) -> Result<()> {
        let Some(webhook) = &self.webhook else { return Ok(()) };
        let failed =
            |why| ApiError::internal(format!("conversion webhook for {desired}, Kind={} failed: {why}", webhook.kind));
        webhook.convert(trees, desired).await.map_err(failed)
    }

    /// Prunes and defaults a tree in the version in which it is stored.
    fn conform_stored(&self, api_version: &str, tree: &mut Value) -> Result<()> {
        if let Some(kind) = self.kinds.iter().find(|kind| kind.api_version() == api_version) {
            prune(kind, tree)?;
            fill_defaults(tree, kind.schema());
        }
        Ok(())
    }
}

#[async_trait]
impl Versions for Converter {
    /// Owners in a version that the definition has dropped keep the paths that are still there.
    fn find(&self, api_version: &str) -> Version<'_> {
        let kind = self.kinds.iter().find(|kind| kind.api_version() == api_version);
        kind.map_or(Version::Alike, |kind| Version::Converted(kind.schema()))
    }

    async fn convert(&self, objects: &mut [Value], from: &str, to: &str) -> Result<()> {
        // An applied body has not been normalised yet.
        for metadata in objects.iter_mut().filter_map(|object| object.get_mut("metadata")) {
            kelson_schema::normalise(metadata, kelson_schema::builtin::object_meta()).map_err(ApiError::bad_request)?;
        }
        Self::convert(self, objects.iter_mut().map(|object| (from, object)).collect(), to).await
    }
}

fn prune(kind: &CustomKind, tree: &mut Value) -> Result<()> {
    let unfit = |why| ApiError::internal(format!("an object cannot be shown as {}: {why}", kind.api_version()));
    kelson_schema::normalise(tree, kind.schema()).map(drop).map_err(unfit)
}

pub(super) struct VersionView {
    id: u64,
    converter: Arc<Converter>,
    kind: Arc<CustomKind>,
}

impl VersionView {
    pub fn new(converter: Arc<Converter>, kind: Arc<CustomKind>) -> Self {
        // One sequence for the process: clusters from one snapshot share objects, and with them the cache that it keys.
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), converter, kind }
    }
}

#[async_trait]
impl View for VersionView {
    fn id(&self) -> u64 {
        self.id
    }

    fn is_identity_for(&self, object: &Object) -> bool {
        object.revision() > self.converter.defined_at && object.text().api_version() == self.kind.api_version()
    }

    async fn to_served(&self, mut stored: Vec<(&str, Value)>) -> Result<Vec<Value>> {
        for (api_version, tree) in &mut stored {
            self.converter.conform_stored(api_version, tree)?;
        }
        let desired = self.kind.api_version();
        let foreign = stored.iter_mut().filter(|(api_version, _)| *api_version != desired);
        self.converter.convert(foreign.map(|(api_version, tree)| (*api_version, tree)).collect(), desired).await?;
        for (_, tree) in stored.iter_mut().filter(|(api_version, _)| *api_version != desired) {
            prune(&self.kind, tree)?;
        }
        Ok(stored.into_iter().map(|(_, tree)| tree).collect())
    }

    async fn to_stored(&self, mut served: Value) -> Result<Value> {
        let storage_version = &*self.converter.storage_version;
        if self.kind.api_version() != storage_version {
            self.converter.convert(vec![(self.kind.api_version(), &mut served)], storage_version).await?;
            self.converter.conform_stored(storage_version, &mut served)?;
        }
        Ok(served)
    }
}
