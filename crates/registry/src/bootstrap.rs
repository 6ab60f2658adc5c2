//! The objects that every cluster starts with.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::try_join_all;
use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_store::Key;
use kelson_types::core::v1::ConfigMap;
use serde_json::{Value, json};

use crate::{Call, Registry, Result};

const NAMESPACES: &[&str] = &["default", "kube-node-lease", "kube-public", "kube-system"];
const RETRY_DELAY: Duration = Duration::from_secs(2);

impl Registry {
    /// A full store must not stop a start, since it takes a running server to make room. The objects then come later.
    pub(crate) async fn bootstrap(self: &Arc<Self>) -> Result<()> {
        self.check_allowances()?;
        match self.create_missing().await {
            Err(error) if error.code() >= 500 && self.store.is_full() => {
                tokio::spawn(Self::create_missing_later(Arc::downgrade(self)));
                Ok(())
            }
            outcome => outcome,
        }
    }

    async fn create_missing_later(registry: Weak<Self>) {
        loop {
            tokio::time::sleep(RETRY_DELAY).await;
            let Some(registry) = registry.upgrade() else { return };
            if !registry.store.is_full() {
                let Err(error) = registry.create_missing().await else { return };
                tracing::warn!(%error, "the objects that every cluster starts with are not up to date");
            }
        }
    }

    /// The writes are queued together, so they share their commits.
    async fn create_missing(&self) -> Result<()> {
        let namespace = |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let mut objects: Vec<Value> = NAMESPACES.iter().map(namespace).collect();
        objects.extend(kelson_kinds::scheduling::bootstrap_objects());
        objects.extend(kelson_kinds::flowcontrol::bootstrap_objects());
        objects.extend(self.config.outbound.published_objects());
        if self.store().is_shared() {
            objects.extend(crate::access::kubelet_client_grant());
        }
        let seeds = try_join_all(objects.into_iter().map(|object| self.seed(object)));
        futures::try_join!(
            seeds,
            self.ensure_service_cidr(),
            self.ensure_default_roles(),
            self.publish_authentication(&self.config.access.published_authentication)
        )?;
        self.republish_domain().await
    }

    /// The domain may have changed since the ConfigMap was made.
    async fn republish_domain(&self) -> Result<()> {
        let call = Call::internal(self.resource("v1", "configmaps")?, "kube-public", "cluster-domain");
        let publish = |object: &mut dyn Object| {
            if let Some(map) = object.downcast_mut::<ConfigMap>() {
                map.data.insert("clusterDomain".into(), self.config.outbound.domain().into());
            }
            Ok(())
        };
        self.rewrite(&call, &publish).await.map(drop)
    }

    /// Creates an object, given with its `apiVersion` and `kind`, unless one of its name exists.
    pub async fn seed(&self, object: Value) -> Result<()> {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let resource = self.catalog().find_kind(text("/apiVersion"), text("/kind")).cloned();
        let resource = resource.ok_or_else(|| ApiError::internal(format!("{} is not served", text("/kind"))))?;
        let call = Call::internal(resource, text("/metadata/namespace"), "");
        if call.storage()?.collection.get(&Key::new(&call.namespace, text("/metadata/name"))).is_some() {
            return Ok(());
        }
        match self.create(&call, object.into()).await {
            Err(error) if !error.is_already_exists() => Err(error),
            _ => Ok(()),
        }
    }

    /// An allowance for a resource whose status writes cannot change metadata anyway would do nothing.
    fn check_allowances(&self) -> Result<()> {
        let catalog = self.catalog();
        let is_open = |name: &str| {
            let mut named = catalog.resources().iter().filter(|resource| resource.name.to_string() == name);
            named.any(|resource| resource.form.strategy().rules().status_metadata != kelson_kinds::MetadataAccess::NONE)
        };
        match self.config.status_metadata_allow.iter().find(|allowance| !is_open(&allowance.resource)) {
            None => Ok(()),
            Some(allowance) => Err(ApiError::bad_request(format!(
                "--status-metadata-allow: {} is not a built-in resource whose status writes can change metadata; \
                 write it as in nodes or deployments.apps",
                allowance.resource
            ))),
        }
    }
}
