//! The state that requests share.

use crate::discovery::Discovery;
use crate::openapi::OpenApi;
use kelson_meta::ApiError;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use kelson_outbound::Identity;
use kelson_registry::Registry;
use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::aggregation::Aggregator;
use crate::load::Load;
use crate::metrics::{self, Clients, Requests};
use crate::refusals::Refusals;
use crate::{Audit, Authenticator, Health, Lab, Limits, OpenApiCache, Probe, snapshot};

pub struct Settings {
    pub audit: Option<Arc<Audit>>,
    pub limits: Limits,
    pub authenticator: Authenticator,
    /// The address that discovery gives out.
    pub address: SocketAddr,
    /// The client certificate by which aggregated APIs know this server as their front proxy.
    pub proxy_identity: Option<tokio::sync::watch::Receiver<Identity>>,
    /// The names and values that `/flagz` shows.
    pub flags: Vec<(String, String)>,
    /// Whether the cluster keeps no data, and so has a test lab.
    pub has_lab: bool,
}

/// A handle on the API server. It is cheap to clone.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    registry: Arc<Registry>,
    settings: Settings,
    started: Timestamp,
    health: Health,
    impersonation: kelson_access::Impersonation,
    aggregator: Arc<Aggregator>,
    discovery: Discovery,
    openapi: OpenApi,
    load: Arc<Load>,
    requests: Arc<Requests>,
    clients: Arc<Clients>,
    refusals: Refusals,
    lab: Option<Box<Lab>>,
    stopping: CancellationToken,
    watches_end: CancellationToken,
    halted_for: OnceLock<String>,
    snapshots: Arc<Semaphore>,
    /// Dropping the last handle ends every task of the server.
    _stop: DropGuard,
}

impl Server {
    pub fn new(registry: Arc<Registry>, settings: Settings) -> Self {
        let (health, stopping) = (Health::default(), CancellationToken::new());
        health.register("ping", Probe::Liveness, || Ok(()));
        health.register("shutdown", Probe::Readiness, {
            let stopping = stopping.clone();
            move || if stopping.is_cancelled() { Err("the server is stopping".into()) } else { Ok(()) }
        });
        let aggregator = Aggregator::new(&registry, settings.proxy_identity.clone(), &stopping);
        let discovery = Discovery {
            registry: registry.clone(),
            aggregator: aggregator.clone(),
            address: settings.address,
            cache: Default::default(),
        };
        let openapi = OpenApi { registry: registry.clone(), aggregator: aggregator.clone(), cache: Default::default() };
        let (load, clients) = (Arc::new(Load::new(&registry, settings.limits)), Arc::default());
        Self(Arc::new(Shared {
            aggregator,
            requests: metrics::register(&registry, &load, &clients, settings.audit.as_deref()),
            clients,
            refusals: Refusals::default(),
            lab: settings.has_lab.then(|| Box::new(Lab::new(&registry, &stopping))),
            load,
            started: registry.clock().now(),
            registry,
            settings,
            health,
            impersonation: Default::default(),
            discovery,
            openapi,
            watches_end: stopping.child_token(),
            halted_for: OnceLock::new(),
            snapshots: Arc::new(Semaphore::new(snapshot::MAX_COPIES)),
            _stop: stopping.clone().drop_guard(),
            stopping,
        }))
    }

    /// Registers the local APIs, and from then on looks after all APIServices and FlowSchemas until the server stops.
    pub async fn start_upkeep(&self) -> Result<(), ApiError> {
        let upkeep = self.load().upkeep(self.registry().clone());
        tokio::spawn(self.registry().clock().track(self.stopping().clone().run_until_cancelled_owned(upkeep)));
        self.0.aggregator.start().await
    }

    pub fn registry(&self) -> &Arc<Registry> {
        &self.0.registry
    }

    pub fn health(&self) -> &Health {
        &self.0.health
    }

    pub fn audit(&self) -> Option<&Arc<Audit>> {
        self.0.settings.audit.as_ref()
    }

    /// A cluster that keeps its data has none.
    pub fn lab(&self) -> Option<&Lab> {
        self.0.lab.as_deref()
    }

    pub fn openapi_cache(&self) -> &OpenApiCache {
        &self.0.openapi.cache
    }

    /// Cancelling this ends every watch, and makes the listener wind down.
    pub fn stopping(&self) -> &CancellationToken {
        &self.0.stopping
    }

    /// Ends every watch, and from now on answers only the health checks, which fail so that the process is restarted.
    pub fn halt(&self, why: String) {
        if self.0.halted_for.set(why.clone()).is_ok() {
            tracing::error!("this server has stopped serving: {why}");
            self.health().register("serving", Probe::Liveness, move || Err(why.clone()));
            self.0.watches_end.cancel();
        }
    }

    pub(crate) fn halted_for(&self) -> Option<&String> {
        self.0.halted_for.get()
    }

    pub(crate) fn watches_end(&self) -> &CancellationToken {
        &self.0.watches_end
    }

    pub(crate) fn authenticator(&self) -> &Authenticator {
        &self.0.settings.authenticator
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.0.settings.address
    }

    pub(crate) fn flags(&self) -> &[(String, String)] {
        &self.0.settings.flags
    }

    pub(crate) fn started(&self) -> Timestamp {
        self.0.started
    }

    pub(crate) fn aggregator(&self) -> &Arc<Aggregator> {
        &self.0.aggregator
    }

    pub(crate) fn discovery(&self) -> &Discovery {
        &self.0.discovery
    }

    pub(crate) fn snapshots(&self) -> &Arc<Semaphore> {
        &self.0.snapshots
    }

    pub(crate) fn impersonation(&self) -> &kelson_access::Impersonation {
        &self.0.impersonation
    }

    pub(crate) fn load(&self) -> &Load {
        &self.0.load
    }

    pub(crate) fn requests(&self) -> &Requests {
        &self.0.requests
    }

    pub(crate) fn clients(&self) -> &Clients {
        &self.0.clients
    }

    pub(crate) fn refusals(&self) -> &Refusals {
        &self.0.refusals
    }

    pub(crate) fn openapi(&self) -> &OpenApi {
        &self.0.openapi
    }
}
