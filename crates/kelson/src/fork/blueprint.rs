//! The settings that all the forks of a cluster, and their forks, have in common.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use kelson_clock::Random;
use kelson_meta::ApiError;
use kelson_pki::Identity;
use kelson_server::{Anonymous, Authenticator, Authorities, Limits, Listener, Settings, Tls};
use rustix::process::{Resource, getrlimit};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use super::credentials::Credentials;
use crate::control_plane::ApiService;
use crate::options::ServingOptions;

const MAX_FORKS: usize = 2000;
/// Each fork's port is an open file. These are left for connections, without which no fork could be deleted.
const SPARE_FILES: usize = 64;

pub(crate) struct Blueprint {
    pub serving_threads: Handle,
    pub controller_threads: Handle,
    pub serving: ServingOptions,
    /// A fork shows the original's certificate, which the `kube-root-ca.crt` that it inherits is for.
    pub tls: Tls,
    pub trusted: watch::Receiver<String>,
    pub store: kelson_store::Options,
    pub registry: kelson_registry::Config,
    pub controllers: kelson_controllers::Config,
    pub api_service: ApiService,
    /// The original's, to which the `kubernetes` Service goes on pointing so that a fork has the very same objects.
    pub advertised: SocketAddr,
    pub limits: Limits,
    pub anonymous: Anonymous,
    pub proxy_identity: Option<watch::Receiver<Identity>>,
    pub flags: Vec<(String, String)>,
    pub places: Places,
}

/// The count of a family's forks.
pub(crate) struct Places {
    free: Arc<Semaphore>,
    limit: usize,
    issued: AtomicU64,
}

impl Default for Places {
    fn default() -> Self {
        let files = getrlimit(Resource::Nofile).current.and_then(|files| usize::try_from(files).ok());
        let limit = files.map_or(MAX_FORKS, |files| files.saturating_sub(SPARE_FILES).min(MAX_FORKS));
        Self { free: Arc::new(Semaphore::new(limit)), limit, issued: AtomicU64::new(0) }
    }
}

impl Places {
    /// A place, and a number that no other fork of the family ever has.
    pub(super) fn take(&self) -> Result<(OwnedSemaphorePermit, u64), ApiError> {
        let place = self.free.clone().try_acquire_owned().map_err(|_| {
            let cause = if self.limit < MAX_FORKS { " under this process's limit on open files" } else { "" };
            let message = format!(
                "there are {} forks already, which is the limit{cause}: remove some with `kelson fork delete`",
                self.limit
            );
            ApiError::new(409, "Conflict", message)
        })?;
        Ok((place, self.issued.fetch_add(1, Ordering::Relaxed) + 1))
    }
}

impl Blueprint {
    /// A free port beside the original's, and the address at which a client on this machine finds it.
    pub(super) fn listen(&self) -> Result<(Listener, SocketAddr)> {
        let _threads = self.serving_threads.enter();
        let socket = self.serving.bind_any_port()?;
        let address = SocketAddr::new(self.serving.local_address(), socket.local_addr()?.port());
        Ok((Listener::with(socket, self.tls.clone()), address))
    }

    /// No certificate, token or front proxy of another cluster counts in a fork, and it is no client of any kubelet.
    pub(super) fn settings(
        &self,
        credentials: &Credentials,
        address: SocketAddr,
    ) -> Result<(kelson_registry::Config, Settings, kelson_controllers::Config)> {
        let mut registry = kelson_registry::Config { random: Random::unseeded(), ..self.registry.clone() };
        registry.outbound.own_address = Some(address);
        registry.kubelet.identity = None;
        (registry.access.static_tokens, registry.access.issuers, registry.access.token_webhook) = Default::default();
        if let Some(tokens) = &mut registry.access.service_accounts {
            (tokens.signing_key, tokens.trusted_keys) = (Credentials::token_key()?, Vec::new());
        }

        let client_authorities = Authorities::from_pem(credentials.authority.bundle())?;
        let server = Settings {
            audit: None,
            limits: self.limits,
            authenticator: Authenticator { client_authorities, front_proxy: None, anonymous: self.anonymous.clone() },
            address: SocketAddr::new(self.advertised.ip(), address.port()),
            proxy_identity: self.proxy_identity.clone(),
            flags: self.flags.clone(),
            has_lab: true,
        };
        let controllers = kelson_controllers::Config {
            certificate_authority: Some(watch::channel(credentials.authority.clone()).1.into()),
            sign_token: crate::options::token_signer(&registry),
            queue_metrics: Default::default(),
            scheduler_metrics: Default::default(),
            ..self.controllers.clone()
        };
        Ok((registry, server, controllers))
    }
}
