//! Two older answers to a write in a namespace that does not exist: refuse it, or make the namespace.

use async_trait::async_trait;
use kelson_catalog::{Call, Lookup, Result};
use kelson_kinds::Object;
use kelson_meta::{ApiError, GroupResource};
use kelson_types::core::v1::Namespace;
use kelson_verbs::Operation;
use serde_json::json;

use crate::plugin::{Plugin, Request};

impl Request<'_> {
    /// The namespace that the request is in. Fails with 404 if there is none.
    pub(crate) async fn own_namespace(&self) -> Result<std::sync::Arc<Namespace>> {
        let (store, name) = (&self.cluster.store, &self.call.namespace);
        let found = Lookup::<Namespace>::new(store, "", "namespaces").find(store, "", name).await?;
        found.ok_or_else(|| ApiError::not_found(&GroupResource::new("", "namespaces"), name))
    }
}

pub(super) struct NamespaceExists;

#[async_trait]
impl Plugin for NamespaceExists {
    fn handles(&self, request: &Request) -> bool {
        request.call.resource.namespaced && request.operation != Operation::Connect
    }

    async fn validate(&self, request: &Request<'_>, _: Option<&dyn Object>) -> Result<()> {
        request.own_namespace().await.map(drop)
    }
}

/// NamespaceAutoProvision. The namespace is made on the server's own account, but is admitted like any other.
pub(super) async fn provide(request: &Request<'_>) -> Result<()> {
    let Request { cluster, call, .. } = *request;
    if request.operation != Operation::Create || !call.resource.namespaced || call.options.is_dry_run() {
        return Ok(());
    }
    match request.own_namespace().await {
        Err(error) if error.is_not_found() => {}
        found => return found.map(drop),
    }
    let verbs = cluster.verbs.upgrade().ok_or_else(|| ApiError::unavailable("the server is stopping"))?;
    let create =
        Call { needs_admission: true, ..Call::internal(cluster.catalog.resource("v1", "namespaces")?, "", "") };
    match verbs.create(&create, json!({"metadata": {"name": call.namespace}}).into()).await {
        Err(error) if !error.is_already_exists() => {
            Err(ApiError::forbidden(&call.resource.name, request.name, error.message()))
        }
        _ => Ok(()),
    }
}
