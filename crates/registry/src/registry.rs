//! The registry's parts, and how they are put together.

use std::sync::Arc;

use arc_swap::ArcSwap;
use kelson_meta::ApiError;
use kelson_store::Store;

use crate::access::{Authorizers, BearerTokens};
use crate::admission::Chain;
use crate::custom::CustomResources;
use crate::outbound::Outbound;
use crate::series::Series;
use crate::services::LeakRepair;
use crate::write::{StatusGuard, Turns};
use crate::{
    Attributes, AuditAnnotations, Authorizer, Catalog, Config, Decision, Resource, Result, authorizer, catalog,
};

pub struct Registry {
    pub(crate) store: Store,
    pub(crate) config: Config,
    pub(crate) catalog: Arc<ArcSwap<Catalog>>,
    pub(crate) authorizer: Arc<Authorizers>,
    pub(crate) bearer_tokens: BearerTokens,
    pub(crate) admission: Chain,
    pub(crate) status_guard: StatusGuard,
    pub(crate) series: Series,
    pub(crate) turns: Turns,
    pub(crate) custom: CustomResources,
    outbound: Outbound,
    metrics: parking_lot::RwLock<prometheus_client::registry::Registry>,
}

impl Registry {
    /// Serves what is in the store, and adds the objects that every cluster starts with.
    pub async fn start(store: Store, config: Config) -> Result<Arc<Self>> {
        let mut metrics = prometheus_client::registry::Registry::default();
        let catalog = Arc::new(ArcSwap::from_pointee(Catalog::new(catalog::builtin::resources(&store, &config))));
        let outbound = Outbound::new(&store, &config.outbound);
        let registry = Arc::new(Self {
            custom: CustomResources::new(&store, &catalog, &outbound),
            catalog,
            authorizer: Arc::new(Authorizers::new(&store, &config.access)),
            bearer_tokens: BearerTokens::new(&store, &config.access),
            admission: Chain::new(&store, &config),
            status_guard: StatusGuard::new(&config, &mut metrics),
            series: Series::register(&mut metrics),
            turns: Turns::default(),
            outbound,
            metrics: metrics.into(),
            store,
            config,
        });
        registry.custom.start_upkeep(&registry);
        registry.bootstrap().await?;
        if registry.store.is_shared() {
            tokio::spawn(LeakRepair::new(&registry.store, &registry.config).run(Arc::downgrade(&registry)));
        }
        Ok(registry)
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The resources that are served now.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.load_full()
    }

    /// A resource by its `apiVersion` and plural, such as `apps/v1` and `deployments`.
    pub fn resource(&self, api_version: &str, plural: &str) -> Result<Arc<Resource>> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let found = self.catalog.load().find(group, version, plural).cloned();
        found.ok_or_else(|| ApiError::new(404, "NotFound", format!("{plural} are not served in {api_version}")))
    }

    pub fn outbound(&self) -> &Outbound {
        &self.outbound
    }

    pub fn authorizer(&self) -> Arc<dyn Authorizer> {
        self.authorizer.clone()
    }

    /// Fails with 403 unless the request is allowed.
    pub fn authorize(&self, attributes: &Attributes) -> Result<()> {
        self.authorize_and_annotate(attributes, &AuditAnnotations::default())
    }

    /// Also tells the audit log what was decided, and why.
    pub fn authorize_and_annotate(&self, attributes: &Attributes, audit: &AuditAnnotations) -> Result<()> {
        let decision = self.authorizer.authorize(attributes);
        let (Decision::Allow(reason) | Decision::NoOpinion(reason) | Decision::Deny(reason)) = &decision;
        let verdict = if matches!(decision, Decision::Allow(_)) { "allow" } else { "forbid" };
        audit.add("authorization.k8s.io/decision", verdict);
        audit.add("authorization.k8s.io/reason", reason);
        match decision {
            Decision::Allow(_) => Ok(()),
            Decision::NoOpinion(reason) | Decision::Deny(reason) => Err(authorizer::forbidden(attributes, &reason)),
        }
    }

    /// Where every part of the server registers its series.
    pub fn metrics(&self) -> &parking_lot::RwLock<prometheus_client::registry::Registry> {
        &self.metrics
    }
}
