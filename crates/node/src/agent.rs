//! A node from its start to its stop: it joins, runs a session, and begins a new one when something is renewed.

use std::time::Duration;

use anyhow::{Result, ensure};
use kelson_clock::real;

use crate::Prepared;
use crate::cluster::{self, Entry, Membership, Published, Role, State, own_client};
use crate::machine::{Footprint, Volumes, files, network};
use crate::programs::stop_leftover;
use crate::session::Session;

/// How often the node looks for new settings and for certificates that are due.
const CHECK_INTERVAL: Duration = Duration::from_secs(15);
/// Each attempt leaves a request in the cluster.
const RENEWAL_RETRY_DELAY: Duration = Duration::from_secs(300);

/// A running node. Dropping it kills its programs, and neither that nor [`Self::stop`] ends any pod.
pub struct Agent {
    node: Prepared,
    entry: Entry,
    session: Option<Session>,
}

impl Agent {
    /// Returns once the kubelet has reported to the cluster. The caller holds the lock of the node's folder.
    pub async fn start(node: Prepared, entry: Entry) -> Result<Self> {
        let layout = &node.layout;
        // Its kubelet would end every pod that the new cluster does not know.
        ensure!(
            Membership::load(layout)?.is_none_or(|joined| joined.cluster == entry.published.cluster),
            "this machine is a node of another cluster: run `kelson node reset` first"
        );
        if !layout.has_run() {
            let runtime = node.options.container_runtime_endpoint.clone();
            Footprint::survey(runtime, network::has_host_port_rules().await?)?.save(layout)?;
        }
        futures::future::try_join_all(Session::PROGRAMS.map(stop_leftover)).await?;
        let mut agent = Self { node, entry, session: None };
        agent.join().await?;
        let session = Session::start(&agent.node, &agent.entry.server, &agent.entry.published.settings, true).await?;
        agent.session = Some(session);
        Ok(agent)
    }

    pub fn node(&self) -> &Prepared {
        &self.node
    }

    async fn join(&mut self) -> Result<()> {
        let Self { node, entry, .. } = self;
        let (credentials, volumes) = (node.credentials(&entry.published), Volumes::new(&node.layout).folder);
        let key = credentials.key(Role::Kubelet)?.fingerprint();
        node.save_authorities(&entry.published)?;
        if entry.is_administrator {
            cluster::register(&entry.api, &node.name, &key, &volumes, Some(node.address)).await?;
        }
        // One that is only due waits for the renewal, as a webhook among this node's pods may refuse every write now.
        if credentials.state(Role::Kubelet)? == State::Unusable {
            credentials.request(Role::Kubelet, &entry.api, entry.is_administrator).await?;
        }
        let (name, server, cluster) = (node.name.clone(), entry.server.clone(), entry.published.cluster.clone());
        files::write(&node.layout.membership(), &serde_json::to_string_pretty(&Membership { name, server, cluster })?)?;
        if !entry.is_administrator {
            entry.api = own_client(&node.layout, &entry.server, Role::Kubelet)?;
            cluster::register(&entry.api, &node.name, &key, &volumes, None).await?;
        }
        let mut missing = Vec::new();
        for role in [Role::Serving, Role::Agent] {
            if credentials.state(role)? == State::Unusable {
                missing.push(credentials.request(role, &entry.api, entry.is_administrator));
            }
        }
        futures::future::try_join_all(missing).await.map(drop)
    }

    /// Renews the certificates and follows the cluster's settings, for ever.
    pub async fn run(&mut self) -> ! {
        let (mut next_renewal, mut was_answered) = (real::now(), true);
        loop {
            real::sleep(CHECK_INTERVAL).await;
            if let Err(error) = network::repair(&self.entry.published.settings, self.node.address).await {
                tracing::warn!("cannot put the firewall rules back: {error:#}");
            }
            let published = Published::read(&self.entry.api).await;
            if let (true, Err(error)) = (std::mem::replace(&mut was_answered, published.is_ok()), &published) {
                tracing::warn!("the node has lost {}, and its pods keep running: {error:#}", self.entry.server);
            }
            let Ok(published) = published else { continue };
            let mut has_changed = published != self.entry.published;
            self.entry.published = published;
            for role in Role::ALL {
                if real::now() < next_renewal {
                    break;
                }
                match self.renew(role).await {
                    Ok(is_new) => has_changed |= is_new,
                    Err(error) => {
                        tracing::warn!("a renewal failed, and will be tried again: {error:#}");
                        next_renewal = real::now() + RENEWAL_RETRY_DELAY.min(self.lifetime() / 20).max(CHECK_INTERVAL);
                    }
                }
            }
            if (has_changed || self.session.is_none())
                && let Err(error) = self.restart().await
            {
                tracing::error!("cannot start the node's programs again, and will keep trying: {error:#}");
            }
        }
    }

    fn lifetime(&self) -> Duration {
        self.entry.published.settings.certificate_lifetime.unsigned_abs()
    }

    async fn renew(&self, role: Role) -> Result<bool> {
        let credentials = self.node.credentials(&self.entry.published);
        let is_due = credentials.state(role)? != State::Current;
        if is_due {
            credentials.request(role, &self.entry.api, self.entry.is_administrator).await?;
        }
        Ok(is_due)
    }

    async fn restart(&mut self) -> Result<()> {
        tracing::info!("the node's settings or certificates have changed, so its programs start again");
        let Self { node, entry, session } = self;
        if let Some(session) = session.take() {
            session.stop().await;
        }
        node.save_authorities(&entry.published)?;
        if !entry.is_administrator {
            entry.api = own_client(&node.layout, &entry.server, Role::Kubelet)?;
        }
        *session = Some(Session::start(node, &entry.server, &entry.published.settings, false).await?);
        Ok(())
    }

    pub async fn stop(self) {
        if let Some(session) = self.session {
            session.stop().await;
        }
    }
}
