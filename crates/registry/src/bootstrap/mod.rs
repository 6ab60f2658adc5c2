//! The objects that every cluster starts with.

mod published;
mod roles;
mod service_cidr;

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use kelson_catalog::{Call, Result, SharedCatalog};
use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_store::Store;
use kelson_types::core::v1::ConfigMap;
use kelson_verbs::Verbs;
use serde_json::{Value, json};

use crate::config::Config;

const NAMESPACES: &[&str] = &["default", "kube-node-lease", "kube-public", "kube-system"];
const RETRY_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Bootstrap {
    pub store: Store,
    pub catalog: SharedCatalog,
    pub verbs: Arc<Verbs>,
    pub config: Arc<Config>,
}

impl Bootstrap {
    /// Whether the objects are all there. A full store must not stop a start, since it takes a running server to make
    /// room, so they may have to come [later](Self::finish_later).
    pub async fn run(&self) -> Result<bool> {
        self.check_allowances()?;
        match self.create_missing().await {
            Err(error) if error.code() >= 500 && self.store.is_full() => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    pub async fn finish_later(self) {
        loop {
            self.store.clock().sleep(self.store.clock().pace(RETRY_DELAY)).await;
            if !self.store.is_full() {
                let Err(error) = self.create_missing().await else { return };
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
        objects.extend(self.config.outbound.simulator.is_some().then(simulated_metrics_reader));
        if self.store.is_shared() {
            objects.extend(kelson_access::kubelet_client_grant());
        }
        // Each default FlowSchema has its level, and saying so now spares a second write.
        let now = self.store.clock().now();
        let set_condition = |object: &mut dyn Object| {
            if let Some(schema) = object.downcast_mut() {
                kelson_kinds::flowcontrol::set_dangling(schema, false, now);
            }
            Ok(())
        };
        let seeds = try_join_all(objects.into_iter().map(|object| self.verbs.seed_edited(object, &set_condition)));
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
        let call = Call::internal(self.catalog.resource("v1", "configmaps")?, "kube-public", "cluster-domain");
        let publish = |object: &mut dyn Object| {
            if let Some(map) = object.downcast_mut::<ConfigMap>() {
                map.data.insert("clusterDomain".into(), self.config.outbound.domain().into());
            }
            Ok(())
        };
        self.verbs.rewrite(&call, &publish).await.map(drop)
    }

    /// An allowance for a resource whose status writes cannot change metadata anyway would do nothing.
    fn check_allowances(&self) -> Result<()> {
        let catalog = self.catalog.current();
        let is_open = |name: &str| {
            let mut named = catalog.resources().iter().filter(|resource| resource.name.to_string() == name);
            named.any(|resource| resource.form.strategy().rules().status_metadata != kelson_kinds::MetadataAccess::NONE)
        };
        match self.config.status_metadata_allow.iter().find(|allowance| !is_open(allowance.resource())) {
            None => Ok(()),
            Some(allowance) => Err(ApiError::bad_request(format!(
                "--status-metadata-allow: {} is not a built-in resource whose status writes can change metadata; \
                 write it as in nodes or deployments.apps",
                allowance.resource()
            ))),
        }
    }
}

/// Lets those who may view pods use `kubectl top`, as a metrics server's own manifests would.
fn simulated_metrics_reader() -> Value {
    let labels = json!({"rbac.authorization.k8s.io/aggregate-to-view": "true"});
    json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
           "metadata": {"name": "kelson:simulated-metrics-reader", "labels": labels},
           "rules": [{"apiGroups": ["metrics.k8s.io"], "resources": ["pods", "nodes"], "verbs": ["get", "list"]}]})
}
