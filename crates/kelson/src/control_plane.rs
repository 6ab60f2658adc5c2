//! One cluster: a store, the API over it, and its controllers.
//!
//! It has no thread, socket or file of its own. An [`Instance`](crate::instance::Instance) gives it a port and credentials.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use kelson_clock::real::timeout;
use kelson_controllers::{Candidacy, Environment, Handover, Running, SelfRepair};
use kelson_registry::{Registry, User};
use kelson_server::{Probe, Server, Settings};
use kelson_store::Store;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::DropGuard;
use tower::{BoxError, ServiceExt};

use crate::cluster_version;
use crate::fork::{self, Blueprint, Origin};
use crate::peers::{self, Membership};

/// How long a stop waits to give up its leases in etcd, if that is slow.
const HANDOVER_DEADLINE: Duration = Duration::from_secs(3);

/// Dropping it ends all its tasks.
pub(crate) struct ControlPlane {
    store: Store,
    server: Server,
    advertised: SocketAddr,
    controllers: Vec<Arc<Running>>,
    candidacy: Candidacy,
    membership: Option<Membership>,
    servers: peers::Servers,
    /// Present once the lab is open.
    origin: Option<Arc<Origin>>,
    _stops_server: DropGuard,
}

/// How the `kubernetes` Service leads to this cluster's servers.
#[derive(Clone, Copy)]
pub(crate) struct ApiService {
    pub cluster_ip: IpAddr,
    pub repairs_endpoints: bool,
}

impl ControlPlane {
    /// Sets up the API over `store`, which may be empty, loaded, or made from another's snapshot.
    pub(crate) async fn start(
        store: Store,
        config: kelson_registry::Config,
        settings: Settings,
        api_service: ApiService,
    ) -> Result<Self> {
        let (advertised, version) = (settings.address, config.profile.version());
        let registry = Registry::start(store.clone(), config).await.context("cannot set up the API")?;
        let mut plane = Self::over(store, registry, settings, advertised).await?;
        if plane.store.is_shared() && api_service.repairs_endpoints {
            let (membership, servers) = Membership::join(&plane.store, advertised, version).await?;
            (plane.membership, plane.servers) = (Some(membership), servers);
        }
        Ok(plane)
    }

    /// Serves a registry of `store` that is set up already. The `kubernetes` Service leads to `advertised`.
    pub(crate) async fn over(
        store: Store,
        registry: Arc<Registry>,
        settings: Settings,
        advertised: SocketAddr,
    ) -> Result<Self> {
        let version = registry.profile().version();
        let server = Server::new(registry, settings);
        let _stops_server = server.stopping().clone().drop_guard();
        server.start_upkeep().await.context("cannot register the APIs")?;
        register_store_checks(&server, &store);
        let (halting, invalidated) = (server.clone(), store.clone());
        let left_behind = cluster_version::left_behind(&store, version);
        let halt = async move {
            tokio::select! {
                why = invalidated.invalidated() => halting.halt(why),
                why = left_behind => halting.halt(why),
            }
        };
        tokio::spawn(server.stopping().clone().run_until_cancelled_owned(halt));

        let servers = watch::channel(Some(vec![advertised])).1;
        let (controllers, candidacy, membership, origin) = Default::default();
        Ok(Self { store, server, advertised, controllers, candidacy, membership, servers, origin, _stops_server })
    }

    pub(crate) fn start_controllers(
        &mut self,
        threads: &Handle,
        config: kelson_controllers::Config,
        api_service: ApiService,
    ) {
        self.resume_controllers(threads, config, api_service, Handover::default());
    }

    /// Those that were at rest at the `handover` start only once there may be work for them.
    pub(crate) fn resume_controllers(
        &mut self,
        threads: &Handle,
        config: kelson_controllers::Config,
        ApiService { cluster_ip, repairs_endpoints }: ApiService,
        handover: Handover,
    ) {
        let _threads = threads.enter();
        let connector = self.connector();
        let connect = Arc::new(move |user: &str| connector.client(user));
        let (clock, random) = (self.store.clock().clone(), self.server.registry().random().clone());
        let environment = Environment { profile: self.server.registry().profile(), connect, clock, random, handover };
        let queue_metrics = config.queue_metrics.clone();
        self.server.registry().metrics().write().register_collector(Box::new(config.scheduler_metrics.clone()));
        let selected = if self.store.is_shared() {
            let (name, probe) = (self.advertised.to_string(), Arc::new(peers::kube_apiserver_probe(&self.store)));
            let (selected, candidacy) = kelson_controllers::start_elected(environment.clone(), config, &name, probe);
            self.candidacy = candidacy;
            selected
        } else {
            kelson_controllers::start(environment.clone(), config)
        };
        let repair = SelfRepair { cluster_ip, servers: self.servers.clone(), repair_endpoints: repairs_endpoints };
        let self_repair = kelson_controllers::start_self_repair(environment, repair);
        queue_metrics.show(&self_repair);
        self.server.registry().metrics().write().register_collector(Box::new(queue_metrics));
        self.controllers = vec![Arc::new(self_repair), Arc::new(selected)];
        self.controllers.iter().for_each(|running| register_checks(&self.server, running));
        if self.controllers.iter().any(|running| running.stands_by()) {
            fork::wake_on_changes(&self.store, &self.controllers);
        }
    }

    /// For a cluster that keeps nothing, once its controllers have been started.
    pub(crate) fn open_lab(&mut self, blueprint: Arc<Blueprint>) -> Arc<Origin> {
        let origin = Arc::new(Origin::new(blueprint, self.store.clone(), &self.server, &self.controllers));
        if let Some(lab) = self.server.lab() {
            lab.attach(origin.clone());
        }
        self.origin.insert(origin).clone()
    }

    pub(crate) fn origin(&self) -> Option<&Arc<Origin>> {
        self.origin.as_ref()
    }

    /// Waits for the controllers. The error names those that are not ready by the deadline.
    pub(crate) async fn ready_within(&self, deadline: Duration) -> Result<()> {
        let all_ready = async {
            for running in &self.controllers {
                running.ready().await;
            }
        };
        timeout(deadline, all_ready).await.with_context(|| {
            let checks = self.controllers.iter().flat_map(|running| running.checks());
            let problems: Vec<_> = checks.filter_map(|it| Some(format!("{}: {}", it.name, it.problem?))).collect();
            format!("the cluster did not become ready ({})", problems.join("; "))
        })
    }

    pub(crate) fn server(&self) -> &Server {
        &self.server
    }

    pub(crate) fn connector(&self) -> Connector {
        Connector(self.server.clone())
    }

    /// For a cluster that keeps nothing. It waits only until its forks have ended.
    pub(crate) async fn discard(self) {
        self.server.stopping().cancel();
        if let Some(origin) = &self.origin {
            origin.forks_ended().await;
        }
    }

    /// Hands over to other servers, ends the watches, waits for `drained`, and closes the store.
    pub(crate) async fn stop(self, drained: impl Future<Output = ()>) {
        let Self { store, server, controllers, candidacy, membership, _stops_server: stops_server, .. } = self;
        let leave = async {
            if let Some(membership) = membership {
                membership.leave().await
            }
        };
        if store.problem().is_none() {
            let _ = timeout(HANDOVER_DEADLINE, async { tokio::join!(leave, candidacy.withdraw()) }).await;
        }
        drop((controllers, stops_server));
        drained.await;
        server.registry().stop();
        if let Err(error) = tokio::task::spawn_blocking(move || store.close()).await {
            tracing::error!(%error, "the store did not close cleanly");
        }
        if let Some(audit) = server.audit()
            && !audit.flush().await
        {
            tracing::error!("the last audit events were not written");
        }
    }
}

fn register_store_checks(server: &Server, store: &Store) {
    let (reachable, roomy) = (store.clone(), store.clone());
    server.health().register("etcd", Probe::Readiness, move || reachable.problem().map_or(Ok(()), Err));
    server.health().register("storage-space", Probe::Attention, move || match roomy.is_full() {
        true => Err("the store is full, so only reads and deletions work; delete objects, or give it more room".into()),
        false => Ok(()),
    });
}

/// Gives each controller a line in `/readyz`.
fn register_checks(server: &Server, running: &Arc<Running>) {
    for name in running.checks().into_iter().map(|check| check.name) {
        // The controllers hold the server, so it must not hold them.
        let running = Arc::downgrade(running);
        server.health().register(name, Probe::Readiness, move || {
            let checks = running.upgrade().ok_or("it has stopped")?.checks();
            checks.into_iter().find(|check| check.name == name).and_then(|check| check.problem).map_or(Ok(()), Err)
        });
    }
}

/// Makes clients that reach the server without a socket.
#[derive(Clone)]
pub(crate) struct Connector(Server);

impl Connector {
    #[cfg(feature = "cli")]
    pub(crate) fn server(&self) -> &Server {
        &self.0
    }

    /// It may outlive the cluster, and then fails.
    pub(crate) fn admin(&self) -> kube::Client {
        let (service, stopping) = (self.0.in_process(superuser("admin")), self.0.stopping().clone());
        let call = move |request: http::Request<kube::client::Body>| {
            let answer = (!stopping.is_cancelled()).then(|| service.clone().oneshot(request));
            async { Ok::<_, BoxError>(answer.ok_or("the cluster has stopped")?.await?) }
        };
        kube::Client::new(tower::service_fn(call), "default")
    }

    pub(crate) fn client(&self, name: &str) -> kube::Client {
        kube::Client::new(self.0.in_process(superuser(name)), "default")
    }
}

fn superuser(name: &str) -> User {
    let groups = vec!["system:masters".into(), "system:authenticated".into()];
    User { name: name.into(), groups, ..User::default() }
}

#[cfg(test)]
mod tests;
