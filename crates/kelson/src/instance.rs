//! A cluster as clients meet it: a control plane with a port, credentials and a kubeconfig.
//!
//! Every command, and [`Cluster`](crate::Cluster), starts one here from its flags.

use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use kelson_clock::Clock;
use kelson_server::{Listener, Settings};
use tokio_util::task::AbortOnDropHandle;

use crate::cluster_version::Opened;
use crate::control_plane::{ApiService, Connector, ControlPlane};
use crate::credentials::CertificateManager;
use crate::fork::{Blueprint, Origin};
use crate::host::Host;
use crate::kubeconfig::Kubeconfig;
use crate::options::{Options, Storage};
use crate::simulator;

/// How long serving waits for the controllers. One may be held up by what is stored, such as a webhook that is down,
/// and then the API is needed to put that right.
const SERVE_ANYWAY_AFTER: Duration = Duration::from_secs(1);
const READY_DEADLINE: Duration = Duration::from_secs(120);

pub(crate) struct Instance {
    plane: ControlPlane,
    listening: AbortOnDropHandle<()>,
    kubeconfig: Kubeconfig,
}

impl Instance {
    /// Returns once the API is served, which is nearly always once the whole cluster is ready.
    pub(crate) async fn start(host: &Host, options: &Options, storage: &Storage) -> Result<Self> {
        Ok(Self::start_telling(host, options, storage, |_| Ok(())).await?.0)
    }

    /// Calls `tell` once the settings have proved sound, so that clients can start up while the controllers do.
    pub(crate) async fn start_telling<T>(
        host: &Host,
        options: &Options,
        storage: &Storage,
        tell: impl FnOnce(&Kubeconfig) -> Result<T>,
    ) -> Result<(Self, T)> {
        // The store's lock comes first, as it guards the credentials too.
        let opened = Opened::new(storage, &options.version).await?;
        // Early clients now wait in the socket's backlog, and their first answer is from a server that is ready.
        let socket = options.serving.bind()?;
        let port = socket.local_addr()?.port();
        let node_socket = options.serving.bind_for_node(port)?;
        let cluster_ip = options.network.api_service_ip();
        let api_service = ApiService { cluster_ip, repairs_endpoints: options.network.repairs_endpoints() };
        let advertised = SocketAddr::new(options.serving.advertised_address(cluster_ip.is_ipv6()), port);

        // Clients check certificates by their own time, which no advance of the cluster's clock moves.
        let (mut certificates, mut saving) =
            CertificateManager::open(&options.certificates, storage.file("pki"), Clock::real())?;
        // A flag may name one of the files that were just made.
        if options.paths.may_lead_through("pki") {
            saving.finish()?;
        }
        let mut names = options.network.api_service_names();
        names.push(advertised.ip().to_string());
        let (listener, trusted) = options.serving.listener(socket, names, &mut certificates)?;
        let mut reloaders = Vec::new();
        let (authenticator, access) =
            options.access.load(&certificates.credentials(), opened.profile, &mut reloaders)?;
        let published = options.access.follow(&authenticator, &access, &mut certificates);
        let proxy_identity = options.access.proxy_identity(&mut certificates)?;

        let address = SocketAddr::new(options.serving.local_address(), port);
        let mut config = options.registry_config(opened.profile)?;
        config.access = access;
        config.kubelet = options.kubelet.load(&certificates)?;
        config.outbound.own_address = Some(address);
        let controllers = options.controllers.config(trusted.clone(), &mut certificates, &config)?;
        config.outbound.simulator = simulator::of(&controllers.simulation);
        let (audit, limits) = (options.audit.start()?, options.load.limits());
        let (flags, has_lab) = (options.shown.0.clone(), storage.keeps_nothing());
        let settings = Settings { audit, limits, authenticator, address: advertised, proxy_identity, flags, has_lab };
        let blueprint = match has_lab {
            false => None,
            true => Some(Arc::new(Blueprint {
                serving_threads: host.serving().clone(),
                controller_threads: host.controllers()?.clone(),
                serving: options.serving.clone(),
                tls: listener.tls().clone(),
                trusted: trusted.clone(),
                store: storage.options.clone(),
                registry: config.clone(),
                controllers: controllers.clone(),
                api_service,
                advertised,
                limits,
                anonymous: settings.authenticator.anonymous.clone(),
                proxy_identity: settings.proxy_identity.clone(),
                flags: settings.flags.clone(),
                places: Default::default(),
            })),
        };
        // As late as can be, so that a wrong flag does not move the cluster. The future is large, and mostly unused.
        Box::pin(opened.settle(advertised)).await?;
        let mut plane = ControlPlane::start(opened.store.clone(), config, settings, api_service).await?;
        saving.finish()?;
        reloaders.into_iter().for_each(|reloader| reloader.start(plane.server()));
        storage.at_rest.iter().for_each(|at_rest| at_rest.follow(plane.server(), &opened.store));

        let kubeconfig = Kubeconfig::new(format!("https://{address}"), trusted, &mut certificates);
        let told = tell(&kubeconfig)?;
        plane.start_controllers(host.controllers()?, controllers, api_service);
        blueprint.into_iter().for_each(|blueprint| drop(plane.open_lab(blueprint)));
        if plane.ready_within(SERVE_ANYWAY_AFTER).await.is_err() {
            tracing::info!("some controllers are not ready yet; /readyz?verbose names them");
        }
        certificates.start(plane.server(), published);
        let for_node = node_socket.map(|it| Listener::with(it, listener.tls().clone()).serve(plane.server().clone()));
        let serving = listener.serve(plane.server().clone());
        let listening = AbortOnDropHandle::new(host.serving().spawn(async {
            match for_node {
                Some(for_node) => _ = tokio::join!(serving, for_node),
                None => serving.await,
            }
        }));
        Ok((Self { plane, listening, kubeconfig }, told))
    }

    /// Waits for any controller that was slow to start.
    pub(crate) async fn ready(self) -> Result<Self> {
        self.plane.ready_within(READY_DEADLINE).await.map(|()| self)
    }

    pub(crate) fn kubeconfig(&self) -> &Kubeconfig {
        &self.kubeconfig
    }

    pub(crate) fn connector(&self) -> Connector {
        self.plane.connector()
    }

    /// What makes its forks. A cluster that keeps its data has none.
    pub(crate) fn origin(&self) -> Weak<Origin> {
        self.plane.origin().map(Arc::downgrade).unwrap_or_default()
    }

    /// Ends the watches, lets other requests finish, and closes the store.
    pub(crate) async fn stop(self) {
        let drained = async {
            if let Err(error) = self.listening.await {
                tracing::error!(%error, "the server did not stop cleanly");
            }
        };
        self.plane.stop(drained).await;
    }

    /// For a cluster that keeps nothing. It waits only until its port, and those of its forks, are free.
    pub(crate) async fn discard(self) {
        self.listening.abort();
        let _ = self.listening.await;
        self.plane.discard().await;
    }
}
