//! One fork, from its seed to its end.

use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Result, bail};
use kelson_clock::{Clock, real};
use kelson_controllers::Handover;
use kelson_registry::{Definitions, Registry};
use kelson_server::{Listener, SharedOpenApi};
use kelson_store::{Snapshot, Store};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::credentials::Credentials;
use super::{Blueprint, Origin};
use crate::control_plane::{Connector, ControlPlane};
use crate::kubeconfig::Entries;
use crate::lab::ForkInfo;

/// How long the first client waits for what fell due while the fork was unused, such as the expiry of Events.
const CATCH_UP_PATIENCE: Duration = Duration::from_millis(100);

/// What a fork takes from its parent. Nearly all of it is shared.
pub(super) struct Seed {
    pub snapshot: Snapshot,
    pub clock: Clock,
    pub definitions: Definitions,
    pub handover: Handover,
    pub openapi: Option<SharedOpenApi>,
}

/// A handle on a fork. Dropping it does not end the fork.
pub(crate) struct Fork {
    pub(super) info: ForkInfo,
    address: SocketAddr,
    credentials: Credentials,
    blueprint: Arc<Blueprint>,
    is_wanted: Notify,
    stop: CancellationToken,
    stage: watch::Sender<Stage>,
}

enum Stage {
    Seed,
    Serving(Connector, Weak<Origin>),
    Ended,
}

impl Fork {
    /// The future is the fork's life, which ends with `stop`. Clients can connect before it has begun.
    pub(super) fn new(
        name: String,
        seed: Seed,
        blueprint: Arc<Blueprint>,
        stop: CancellationToken,
    ) -> Result<(Arc<Self>, impl Future<Output = ()> + use<>)> {
        let (listener, address) = blueprint.listen()?;
        let credentials = Credentials::generate(&name, seed.clock.real_now())?;
        let (server, revision) = (format!("https://{address}"), seed.snapshot.revision().to_string());
        let info = ForkInfo { name, server, revision, created: seed.clock.now() };
        let (is_wanted, stage) = (Notify::new(), watch::Sender::new(Stage::Seed));
        let fork = Arc::new(Self { info, address, credentials, blueprint, is_wanted, stop, stage });
        Ok((fork.clone(), fork.live(seed, listener)))
    }

    /// Its administrator's.
    pub(crate) fn kubeconfig(&self) -> Entries {
        let trusted = self.blueprint.trusted.borrow().clone();
        Entries::for_fork(self.info.server.clone(), trusted, self.credentials.admin.clone())
    }

    #[cfg(feature = "cli")]
    pub(crate) fn kubeconfig_for(&self, user: &str, groups: &[&str]) -> Result<Entries> {
        let (identity, trusted) = (self.credentials.issue(user, groups)?, self.blueprint.trusted.borrow().clone());
        Ok(Entries::for_fork(self.info.server.clone(), trusted, identity))
    }

    /// For a client in this process. It also gives the way to fork the fork.
    pub(crate) async fn connect(&self) -> Result<(Connector, Weak<Origin>)> {
        self.is_wanted.notify_one();
        match &*self.stage.subscribe().wait_for(|stage| !matches!(stage, Stage::Seed)).await? {
            Stage::Serving(connector, origin) => Ok((connector.clone(), origin.clone())),
            Stage::Seed | Stage::Ended => bail!("the fork ended before it had started"),
        }
    }

    /// Returns once its port, and those of its own forks, are closed.
    pub(crate) async fn end(&self) {
        self.stop.cancel();
        let _ = self.stage.subscribe().wait_for(|stage| matches!(stage, Stage::Ended)).await;
    }

    /// For whoever ran its life, once that is over and its place is free.
    pub(super) fn mark_ended(&self) {
        self.stage.send_replace(Stage::Ended);
    }

    async fn live(self: Arc<Self>, seed: Seed, mut listener: Listener) {
        tokio::select! {
            biased;
            () = self.stop.cancelled() => return,
            () = listener.first_client() => {}
            () = self.is_wanted.notified() => {}
            () = seed.clock.sleep(seed.handover.rest_left(&seed.clock)) => {}
        }
        // Boxed, so that a fork that is never used has no room for it.
        if let Err(error) = Box::pin(self.serve(seed, listener)).await {
            tracing::error!(fork = self.info.name, "the fork cannot start: {error:#}");
        }
    }

    async fn serve(&self, seed: Seed, listener: Listener) -> Result<()> {
        let Seed { snapshot, clock, definitions, handover, openapi } = seed;
        let blueprint = &self.blueprint;
        let (config, settings, controllers) = blueprint.settings(&self.credentials, self.address)?;
        let options = kelson_store::Options { clock: clock.clone(), ..blueprint.store.clone() };
        let store = Store::from_snapshot(&snapshot, options);
        drop(snapshot);
        let registry = Registry::resume(store.clone(), config, definitions)?;
        let mut plane = ControlPlane::over(store, registry, settings, blueprint.advertised).await?;
        if let Some(documents) = openapi {
            plane.server().openapi_cache().adopt(plane.server().registry(), documents);
        }
        plane.resume_controllers(&blueprint.controller_threads, controllers, blueprint.api_service, handover);
        let origin = plane.open_lab(blueprint.clone());
        let _ = real::timeout(CATCH_UP_PATIENCE, clock.idle()).await;

        self.stage.send_replace(Stage::Serving(plane.connector(), Arc::downgrade(&origin)));
        self.stop.run_until_cancelled(listener.serve(plane.server().clone())).await;
        plane.discard().await;
        Ok(())
    }
}
