//! Putting a cluster together. Every command, and [`Cluster`](crate::Cluster), starts one here.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use kelson_controllers::{Candidacy, Running, SelfRepair};
use kelson_registry::{Registry, User};
use kelson_server::{Probe, Server, Settings};
use kelson_store::Store;
use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;

use crate::credentials::CertificateManager;
use crate::kubeconfig::Kubeconfig;
use crate::options::{Options, Storage};
use crate::peers::{self, Membership};
use crate::threads::ControllerThreads;

/// How long serving waits for the controllers. One may be held up by what is stored, such as a webhook that is down,
/// and then the API is needed to put that right.
const SERVE_ANYWAY_AFTER: Duration = Duration::from_secs(1);
/// How long a stop waits to give up its leases in etcd, if that is slow.
const HANDOVER_DEADLINE: Duration = Duration::from_secs(3);
const AUDIT_GRACE: Duration = Duration::from_millis(500);
const READY_DEADLINE: Duration = Duration::from_secs(120);

/// A running store, API server and set of controllers.
pub(crate) struct ControlPlane {
    server: Server,
    serving: JoinHandle<()>,
    controllers: Vec<Arc<Running>>,
    candidacy: Candidacy,
    membership: Option<Membership>,
    kubeconfig: Kubeconfig,
    /// Kept to the end, since a client's request may use a connection that a controller's opened.
    _threads: ControllerThreads,
}

impl ControlPlane {
    /// Returns once the API is served, which is nearly always once the whole cluster is ready.
    pub(crate) async fn start(options: &Options, storage: &Storage) -> Result<Self> {
        Ok(Self::start_telling(options, storage, |_| Ok(())).await?.0)
    }

    /// Calls `tell` once the settings have proved sound, so that clients can start up while the controllers do.
    pub(crate) async fn start_telling<T>(
        options: &Options,
        storage: &Storage,
        tell: impl FnOnce(&Kubeconfig) -> Result<T>,
    ) -> Result<(Self, T)> {
        // The store's lock comes first, as it guards the credentials too.
        let store = storage.open().await?;
        // Early clients now wait in the socket's backlog, and their first answer is from a server that is ready.
        let socket = options.serving.bind()?;
        let port = socket.local_addr()?.port();
        let cluster_ip = options.network.api_service_ip();
        let advertised = SocketAddr::new(options.serving.advertised_address(cluster_ip.is_ipv6()), port);

        let (mut certificates, mut saving) = CertificateManager::open(&options.certificates, storage.file("pki"))?;
        // A flag may name one of the files that were just made.
        if options.paths.may_lead_through("pki") {
            saving.finish()?;
        }
        let mut names = options.network.api_service_names();
        names.push(advertised.ip().to_string());
        let (listener, trusted) = options.serving.listener(socket, names, &mut certificates)?;
        let (authenticator, access) = options.access.load(&certificates.credentials())?;
        let published = options.access.follow(&authenticator, &access, &mut certificates);
        let proxy_identity = options.access.proxy_identity(&mut certificates)?;

        let address = SocketAddr::new(options.serving.local_address(), port);
        let mut config = options.registry_config()?;
        config.access = access;
        config.kubelet = options.kubelet.load(certificates.subscribe())?;
        config.outbound.own_address = Some(address);
        let registry = Registry::start(store, config).await.context("cannot set up the API")?;
        saving.finish()?;
        let controller_config = options.controllers.config(trusted.clone(), &mut certificates, &registry)?;
        let queue_metrics = controller_config.queue_metrics.clone();
        let (audit, limits) = (options.audit.start()?, options.load.limits());
        let server =
            Server::new(registry, Settings { audit, limits, authenticator, address: advertised, proxy_identity });
        server.start_aggregation().await.context("cannot register the APIs")?;

        let connector = Connector(server.clone());
        let connect = Arc::new(move |user: &str| connector.client(user));
        let store = server.registry().store().clone();
        let (membership, servers) = match store.is_shared() && options.network.repairs_endpoints() {
            true => Membership::join(&store, advertised).await.map(|(member, servers)| (Some(member), servers))?,
            false => (None, watch::channel(Some(vec![advertised])).1),
        };
        let threads = ControllerThreads::start().context("cannot start threads")?;
        let kubeconfig = Kubeconfig::new(format!("https://{address}"), trusted, &mut certificates);
        let told = tell(&kubeconfig)?;

        let repair = SelfRepair { cluster_ip, servers, repair_endpoints: options.network.repairs_endpoints() };
        let (selected, candidacy) = threads.enter(|| match store.is_shared() {
            true => kelson_controllers::start_elected(
                connect.clone(),
                controller_config,
                &advertised.to_string(),
                Arc::new(peers::kube_apiserver_probe(&store)),
            ),
            false => (kelson_controllers::start(connect.clone(), controller_config), Candidacy::default()),
        });
        let self_repair = threads.enter(|| kelson_controllers::start_self_repair(connect, repair));
        let controllers = vec![Arc::new(self_repair), Arc::new(selected)];
        register_store_checks(&server, store);
        controllers.iter().for_each(|running| register_checks(&server, running));
        queue_metrics.show(&controllers[0]);
        server.registry().metrics().write().register_collector(Box::new(queue_metrics));
        if timeout(SERVE_ANYWAY_AFTER, all_ready(&controllers)).await.is_err() {
            tracing::info!("some controllers are not ready yet; /readyz?verbose names them");
        }

        tokio::spawn(server.stopping().clone().run_until_cancelled_owned(halt_if_invalidated(server.clone())));
        certificates.start(&server, published);
        let serving = tokio::spawn(listener.serve(server.clone()));
        Ok((Self { server, serving, controllers, candidacy, membership, kubeconfig, _threads: threads }, told))
    }

    /// Waits for any controller that was slow to start.
    pub(crate) async fn ready(self) -> Result<Self> {
        timeout(READY_DEADLINE, all_ready(&self.controllers)).await.with_context(|| {
            let checks = self.controllers.iter().flat_map(|running| running.checks());
            let problems: Vec<_> = checks.filter_map(|it| Some(format!("{}: {}", it.name, it.problem?))).collect();
            format!("the cluster did not become ready ({})", problems.join("; "))
        })?;
        Ok(self)
    }

    pub(crate) fn kubeconfig(&self) -> &Kubeconfig {
        &self.kubeconfig
    }

    pub(crate) fn connector(&self) -> Connector {
        Connector(self.server.clone())
    }

    /// Ends the watches, lets other requests finish, and closes the store.
    pub(crate) async fn stop(self) {
        let leave = async {
            if let Some(membership) = self.membership {
                membership.leave().await
            }
        };
        if self.server.registry().store().problem().is_none() {
            let _ = timeout(HANDOVER_DEADLINE, async { tokio::join!(leave, self.candidacy.withdraw()) }).await;
        }
        drop(self.controllers);
        self.server.stopping().cancel();
        let store = self.server.registry().store().clone();
        if let Err(error) = self.serving.await.and(spawn_blocking(move || store.close()).await) {
            tracing::error!(%error, "the server did not stop cleanly");
        }
        if let Some(audit) = self.server.audit()
            && timeout(AUDIT_GRACE, audit.flush()).await.is_err()
        {
            tracing::error!("the last audit events were not written");
        }
    }
}

async fn halt_if_invalidated(server: Server) {
    server.halt(server.registry().store().invalidated().await);
}

fn register_store_checks(server: &Server, store: Store) {
    let reachable = store.clone();
    server.health().register("etcd", Probe::Readiness, move || reachable.problem().map_or(Ok(()), Err));
    server.health().register("storage-space", Probe::Attention, move || match store.is_full() {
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

async fn all_ready(controllers: &[Arc<Running>]) {
    for running in controllers {
        running.ready().await;
    }
}

/// Makes clients that reach the server without a socket.
pub(crate) struct Connector(Server);

impl Connector {
    pub(crate) fn admin(&self) -> kube::Client {
        self.client("admin")
    }

    fn client(&self, name: &str) -> kube::Client {
        let groups = vec!["system:masters".into(), "system:authenticated".into()];
        kube::Client::new(self.0.in_process(User { name: name.into(), groups, ..User::default() }), "default")
    }
}
