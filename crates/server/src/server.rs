//! The state that requests share.

use std::net::SocketAddr;
use std::sync::Arc;

use kelson_registry::Registry;
use kelson_registry::outbound::Identity;
use tokio_util::sync::CancellationToken;

use crate::aggregation::Aggregator;
use crate::metrics::{self, Requests};
use crate::{Authenticator, Health, Probe, discovery, openapi};

pub struct Settings {
    pub authenticator: Authenticator,
    /// The address that discovery gives out.
    pub address: SocketAddr,
    /// The client certificate by which aggregated APIs know this server as their front proxy.
    pub proxy_identity: Option<Identity>,
}

/// A handle on the API server. It is cheap to clone.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    registry: Arc<Registry>,
    settings: Settings,
    health: Health,
    aggregator: Arc<Aggregator>,
    discovery: discovery::Cache,
    openapi: openapi::Cache,
    requests: Arc<Requests>,
    stopping: CancellationToken,
}

impl Server {
    pub fn new(registry: Arc<Registry>, settings: Settings) -> Self {
        let (health, stopping) = (Health::default(), CancellationToken::new());
        health.register("ping", Probe::Liveness, || Ok(()));
        health.register("shutdown", Probe::Readiness, {
            let stopping = stopping.clone();
            move || if stopping.is_cancelled() { Err("the server is stopping".into()) } else { Ok(()) }
        });
        let aggregator = Aggregator::new(&registry, settings.proxy_identity.clone());
        Self(Arc::new(Shared {
            aggregator,
            requests: metrics::register(&registry),
            registry,
            settings,
            health,
            discovery: discovery::Cache::default(),
            openapi: openapi::Cache::default(),
            stopping,
        }))
    }

    pub fn registry(&self) -> &Arc<Registry> {
        &self.0.registry
    }

    pub fn health(&self) -> &Health {
        &self.0.health
    }

    /// Cancelling this ends every watch, and makes the listener wind down.
    pub fn stopping(&self) -> &CancellationToken {
        &self.0.stopping
    }

    pub(crate) fn authenticator(&self) -> &Authenticator {
        &self.0.settings.authenticator
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.0.settings.address
    }

    pub(crate) fn aggregator(&self) -> &Aggregator {
        &self.0.aggregator
    }

    pub(crate) fn discovery(&self) -> &discovery::Cache {
        &self.0.discovery
    }

    pub(crate) fn requests(&self) -> &Requests {
        &self.0.requests
    }

    pub(crate) fn openapi(&self) -> &openapi::Cache {
        &self.0.openapi
    }
}
