//! A node from its check to its stop: it joins, runs a session, and begins a new one when something is renewed.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kelson_clock::{Clock, real};
use kelson_controllers::real_nodes::Ranges;
use kelson_pki::Certificate;
use kelson_table::Profile;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::{self, Api, Credentials, Published, Role, is_refusal};
use crate::machine::{Footprint, Volumes, facts, files, network};
use crate::programs::config::{self, CLIENT_AUTHORITY, SERVER_AUTHORITY};
use crate::programs::{Found, Needs, check, stop_leftover};
use crate::session::Session;
use crate::{BuiltIn, JoinToken, Layout, NodeOptions, Settings, options, pinned_authority};

/// How often the node looks for new settings and for certificates that are due.
const CHECK_INTERVAL: Duration = Duration::from_secs(15);
const RETRY_DELAY: Duration = Duration::from_secs(2);
/// Each attempt leaves a request in the cluster.
const RENEWAL_RETRY_DELAY: Duration = Duration::from_secs(300);

/// What is known of the cluster at the time of the check.
pub struct Plans {
    /// The release whose programs to recommend.
    pub release: String,
    pub minor: Option<u32>,
    pub ranges: Option<Ranges>,
    pub disabled: BTreeSet<BuiltIn>,
}

impl Plans {
    pub(crate) fn has(&self, part: BuiltIn) -> bool {
        !self.disabled.contains(&part)
    }

    fn of(settings: Option<&Settings>) -> Self {
        Self {
            release: settings.map_or_else(|| Profile::default().version().release().into(), |it| it.release.clone()),
            minor: settings.map(|settings| settings.minor),
            ranges: settings.map(Settings::ranges),
            disabled: settings.map(|settings| settings.disabled.clone()).unwrap_or_default(),
        }
    }
}

/// Which cluster the machine has joined, and as what.
#[derive(Deserialize, Serialize)]
struct Membership {
    name: String,
    server: String,
    cluster: String,
}

impl Membership {
    fn load(layout: &Layout) -> Result<Option<Self>> {
        let parsed = files::read(&layout.membership())?.map(|text| serde_json::from_str(&text)).transpose();
        parsed.with_context(|| format!("{} is damaged", layout.membership().display()))
    }
}

/// A way into the cluster, with what was read through it.
pub struct Entry {
    server: String,
    api: Api,
    /// The node is in the server's process.
    is_administrator: bool,
    published: Published,
}

impl Entry {
    /// For the server's own node.
    pub async fn as_administrator(api: Api, server: String) -> Result<Self> {
        Ok(Self { published: wait_for_server(&api, &server).await?, server, api, is_administrator: true })
    }

    /// With the node's own certificate if that is still good, and otherwise with the token.
    async fn find(layout: &Layout, server: Option<&str>, token: Option<&JoinToken>) -> Result<Self> {
        let joined = Membership::load(layout)?;
        let server = server.or(joined.as_ref().map(|joined| joined.server.as_str()));
        let server =
            server.context("this machine has not joined a cluster: pass what `kelson join-token` prints")?.to_owned();
        if joined.is_some() && has_valid_certificate(layout)? {
            let trusted = Certificate::all_in(&saved_authority(layout)?)?;
            let is_ours = |token: &JoinToken| trusted.iter().any(|it| it.key_fingerprint() == token.authority);
            if token.is_none_or(is_ours) {
                let api = own_client(layout, &server, Role::Kubelet)?;
                return Ok(Self {
                    published: wait_for_server(&api, &server).await?,
                    server,
                    api,
                    is_administrator: false,
                });
            }
        }
        let token = token.context("this node has no valid certificate: pass a --token from `kelson join-token`")?;
        let api = Api::with_token(&server, &pinned_authority(&server, &token.authority).await?, &token.bootstrap)?;
        let published = Published::read(&api).await.map_err(|error| match is_refusal(&error, 401) {
            true => anyhow!("the token has expired or was revoked: get a new one with `kelson join-token`"),
            false => error,
        })?;
        Ok(Self { server, api, is_administrator: false, published })
    }
}

fn has_valid_certificate(layout: &Layout) -> Result<bool> {
    let certificate = Role::Kubelet.identity(layout)?.and_then(|it| Certificate::first_in(&it.certificate).ok());
    Ok(certificate.is_some_and(|certificate| Clock::real().now() < certificate.valid.end))
}

fn saved_authority(layout: &Layout) -> Result<String> {
    let path = layout.credentials().join(SERVER_AUTHORITY);
    files::read(&path)?.with_context(|| format!("{} is missing", path.display()))
}

pub(crate) fn own_client(layout: &Layout, server: &str, role: Role) -> Result<Api> {
    let identity = role.identity(layout)?.with_context(|| format!("{} is missing", role.files(layout)[0].display()))?;
    Api::with_identity(server, &saved_authority(layout)?, &identity)
}

/// After a power cut, a node may well be up before its server.
async fn wait_for_server(api: &Api, server: &str) -> Result<Published> {
    let mut failures = 0u32;
    loop {
        match Published::read(api).await {
            Ok(published) => return Ok(published),
            Err(error) if is_refusal(&error, 401) => {
                bail!("{server} no longer accepts this node's certificate: run `kelson node reset`, and join again")
            }
            Err(error) => {
                failures += 1;
                if failures.is_power_of_two() {
                    tracing::warn!("waiting for {server}: {error:#}");
                }
            }
        }
        real::sleep(RETRY_DELAY).await;
    }
}

/// A machine that has passed the check. Nothing has been changed yet.
pub struct Prepared {
    pub name: String,
    pub address: Ipv4Addr,
    pub layout: Layout,
    pub(crate) options: NodeOptions,
    pub(crate) found: Found,
    pub(crate) kubelet_fields: Value,
}

impl Prepared {
    pub async fn check(options: NodeOptions, address: Ipv4Addr, plans: &Plans) -> Result<Self> {
        let layout = options.folder.layout()?;
        let found = check(&Needs { options: &options, layout: &layout, plans, address }).await?;
        let kubelet_fields = options.kubelet_config.as_deref().map_or(Ok(json!({})), config::read_kubelet_fields)?;
        let name = match (options.node_name.clone(), Membership::load(&layout)?) {
            (Some(given), Some(joined)) if given != joined.name => {
                bail!("this machine is the node {}: to rename it, run `kelson node reset` first", joined.name)
            }
            (_, Some(Membership { name, .. })) | (Some(name), None) => name,
            (None, None) => options::node_name(&facts::host_name()?)
                .map_err(|why| anyhow!("the host name is no name for a node, so pass --node-name: {why}"))?,
        };
        files::create_folder(&layout.folder)?;
        Ok(Self { name, address, layout, options, found, kubelet_fields })
    }

    /// For a machine that joins. It is checked even if the cluster is not to be had, so that all is told at once.
    pub async fn check_for_joining(
        options: NodeOptions,
        address: Ipv4Addr,
        server: Option<&str>,
        token: Option<&JoinToken>,
    ) -> Result<(Self, Entry)> {
        let entry = Entry::find(&options.folder.layout()?, server, token).await;
        let plans = Plans::of(entry.as_ref().ok().map(|entry| &entry.published.settings));
        match (Self::check(options, address, &plans).await, entry) {
            (Err(machine), Err(cluster)) => bail!("{cluster:#}\nAlso, {machine:#}"),
            (prepared, entry) => Ok((prepared?, entry?)),
        }
    }

    /// For the server's own node, once a stored cluster has shown which version it is.
    pub fn check_version(&self, settings: &Settings) -> Result<()> {
        self.found.check_skew(settings)
    }

    fn credentials<'a>(&'a self, published: &'a Published) -> Credentials<'a> {
        Credentials { layout: &self.layout, name: &self.name, address: self.address, published }
    }

    fn save_authorities(&self, published: &Published) -> Result<()> {
        files::write(&self.layout.credentials().join(SERVER_AUTHORITY), &published.server_authority)?;
        files::write(&self.layout.credentials().join(CLIENT_AUTHORITY), &published.client_authority)
    }
}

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
        if Footprint::load(layout)?.is_none() {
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
        if credentials.needs(Role::Kubelet)? {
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
            if credentials.needs(role)? {
                missing.push(credentials.request(role, &entry.api, entry.is_administrator));
            }
        }
        futures::future::try_join_all(missing).await.map(drop)
    }

    /// Renews the certificates and follows the cluster's settings, for ever.
    pub async fn run(&mut self) -> ! {
        let mut next_renewal = real::now();
        loop {
            real::sleep(CHECK_INTERVAL).await;
            // The kubelet reports a server that is away.
            let Ok(published) = Published::read(&self.entry.api).await else { continue };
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
        let is_due = credentials.needs(role)?;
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
