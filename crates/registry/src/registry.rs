//! The parts of one cluster's API, and how they are put together.

use std::collections::BTreeMap;
use std::sync::Arc;

use kelson_access::{Authorizers, BearerTokens, Reviews, RightsWitness};
use kelson_admission::Chain;
use kelson_allocation::LeakRepair;
use kelson_catalog::{Authorizer, Catalog, Resource, Result, SharedCatalog, Stored};
use kelson_clock::{Clock, Random};
use kelson_custom::{CustomResources, Definitions};
use kelson_outbound::Outbound;
use kelson_store::{Chunks, Revision, Store, Witness};
use kelson_subresources::streams::Streams;
use kelson_table::Profile;
use kelson_verbs::{Settings, Verbs};
use parking_lot::{Mutex, RwLock};
use tokio::task::JoinSet;

use crate::bootstrap::Bootstrap;
use crate::builtin;
use crate::config::Config;

/// No part holds the registry, so dropping it frees them all and ends its tasks.
pub struct Registry {
    store: Store,
    config: Arc<Config>,
    catalog: SharedCatalog,
    verbs: Arc<Verbs>,
    authorizer: Arc<Authorizers>,
    tokens: Arc<BearerTokens>,
    outbound: Outbound,
    streams: Streams,
    bootstrap: Bootstrap,
    metrics: RwLock<prometheus_client::registry::Registry>,
    tasks: Mutex<JoinSet<()>>,
    custom: CustomResources,
}

impl Registry {
    /// Serves what is in the store, and adds the objects that every cluster starts with.
    pub async fn start(store: Store, config: Config) -> Result<Arc<Self>> {
        let registry = Self::resume(store, config, Definitions::default())?;
        let Self { store, config, bootstrap, tasks, .. } = &*registry;
        if !bootstrap.run().await? {
            tasks.lock().spawn(store.clock().track(bootstrap.clone().finish_later()));
        }
        if store.is_shared() {
            tasks.lock().spawn(LeakRepair::new(store, &config.service_ranges, config.node_ports, &config.random).run());
        }
        Ok(registry)
    }

    /// Serves a copy of another cluster's store as it is, with the [definitions](Self::definitions) of that cluster.
    pub fn resume(store: Store, config: Config, inherited: Definitions) -> Result<Arc<Self>> {
        let (config, catalog) = (Arc::new(config), SharedCatalog::default());
        let Config { profile, access, random, .. } = &*config;
        config.admission.check(*profile).map_err(kelson_meta::ApiError::bad_request)?;
        let mut metrics = prometheus_client::registry::Registry::default();

        let outbound = Outbound::new(&store, &config.outbound, random);
        let authorizer = Arc::new(Authorizers::new(*profile, &store, &access.authorizers));
        let tokens = Arc::new(BearerTokens::new(&store, access));
        let custom = CustomResources::new(*profile, &store, &catalog, &outbound, random, inherited, |definitions| {
            let reviews = Arc::new(Reviews { authorizer: authorizer.clone(), tokens: tokens.clone() });
            builtin::resources(&builtin::Parts { store: &store, config: &config, reviews, definitions })
        });
        let admission =
            Chain::new(*profile, &config.admission, &store, &catalog, &authorizer, &outbound, random, &mut metrics);
        let settings = Settings {
            profile: *profile,
            random: random.clone(),
            allow_privileged: config.allow_privileged,
            status_metadata: config.status_metadata,
            status_metadata_allow: config.status_metadata_allow.clone(),
        };
        let verbs = Arc::new_cyclic(|verbs| {
            let admission = Box::new(admission.writing_through(verbs.clone()));
            Verbs::new(&store, &catalog, authorizer.clone(), admission, settings, &mut metrics)
        });
        let streams = Streams {
            store: store.clone(),
            verbs: verbs.clone(),
            outbound: outbound.clone(),
            kubelet: config.kubelet.clone(),
            random: random.clone(),
        };
        let bootstrap =
            Bootstrap { store: store.clone(), catalog: catalog.clone(), verbs: verbs.clone(), config: config.clone() };

        let mut tasks = JoinSet::new();
        tasks.spawn(store.clock().track(custom.controller(verbs.clone())));
        let (metrics, tasks) = (metrics.into(), tasks.into());
        Ok(Arc::new(Self {
            store,
            config,
            catalog,
            verbs,
            authorizer,
            tokens,
            outbound,
            streams,
            bootstrap,
            metrics,
            tasks,
            custom,
        }))
    }

    /// A new cluster that keeps nothing, on real time.
    pub async fn in_memory(config: Config) -> Result<Arc<Self>> {
        Self::start(Store::in_memory(Default::default()), config).await
    }

    /// Ends the background tasks, even though a client may still hold the registry.
    pub fn stop(&self) {
        self.tasks.lock().abort_all();
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn profile(&self) -> Profile {
        self.config.profile
    }

    pub fn clock(&self) -> &Clock {
        self.store.clock()
    }

    pub fn random(&self) -> &Random {
        &self.config.random
    }

    /// The resources that are served now.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.current()
    }

    /// A resource by its `apiVersion` and plural, such as `apps/v1` and `deployments`.
    pub fn resource(&self, api_version: &str, plural: &str) -> Result<Arc<Resource>> {
        self.catalog.resource(api_version, plural)
    }

    pub fn definitions(&self) -> Definitions {
        self.custom.definitions()
    }

    pub fn verbs(&self) -> &Verbs {
        &self.verbs
    }

    pub fn authorizer(&self) -> &dyn Authorizer {
        &*self.authorizer
    }

    pub fn rbac(&self) -> &kelson_access::rbac::Rbac {
        self.authorizer.rbac()
    }

    /// Tells a recorder of every later change, and of every right that is used. Neither may hold the registry.
    pub fn set_witnesses(&self, of_changes: Arc<dyn Witness>, of_rights: Arc<dyn RightsWitness>) {
        self.store.set_witness(of_changes);
        self.authorizer.set_witness(of_rights);
    }

    pub fn revision(&self) -> Revision {
        self.store.revision()
    }

    pub fn tokens(&self) -> &BearerTokens {
        &self.tokens
    }

    pub fn outbound(&self) -> &Outbound {
        &self.outbound
    }

    pub fn streams(&self) -> &Streams {
        &self.streams
    }

    /// Where every part of the server registers its series.
    pub fn metrics(&self) -> &RwLock<prometheus_client::registry::Registry> {
        &self.metrics
    }

    /// Tells extension servers how this one recognises clients.
    pub async fn publish_authentication(&self, data: &BTreeMap<String, String>) -> Result<()> {
        self.bootstrap.publish_authentication(data).await
    }

    /// Calls `observer(old, new)` for each object of a built-in resource now, and for each later change before its
    /// write is answered. It holds up every write, so it must be quick. It must not hold the registry.
    pub fn observe(
        &self,
        group: &str,
        plural: &str,
        observer: impl Fn(Option<&Stored>, Option<&Stored>) + Send + Sync + 'static,
    ) {
        kelson_catalog::collection(&self.store, group, plural).observe(observer);
    }

    /// The objects of a built-in resource as the cache has them: those of a namespace, or with an empty one, all.
    pub fn cached(&self, group: &str, plural: &str, namespace: &str) -> Vec<Stored> {
        kelson_catalog::collection(&self.store, group, plural).cached().all(Some(namespace))
    }

    /// Whether storage has room only for deletes.
    pub fn is_full(&self) -> bool {
        self.store.is_full()
    }

    /// Whether the data is in etcd, where other servers may write too.
    pub fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    /// The bytes of a snapshot of every object as it is now. Making it sorts them all.
    pub fn snapshot(&self) -> impl Iterator<Item = <Chunks as Iterator>::Item> + Send + use<> {
        self.store.snapshot().into_chunks()
    }
}
