//! All that is settled before a node starts: its name, its address and its programs.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use anyhow::{Result, anyhow, bail};
use kelson_controllers::real_nodes::Ranges;
use kelson_table::Profile;
use serde_json::{Value, json};

use crate::cluster::{Credentials, Entry, Membership, Published};
use crate::machine::{facts, files};
use crate::programs::{Found, Needs, check, config};
use crate::{BuiltIn, JoinToken, Layout, NodeOptions, Settings, options};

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

/// A machine that has passed the check. Only the node's folder has been made.
pub struct Prepared {
    pub name: String,
    pub address: Ipv4Addr,
    pub layout: Layout,
    pub(crate) options: NodeOptions,
    pub(crate) found: Found,
    pub(crate) kubelet_fields: Value,
}

impl Prepared {
    pub async fn check(options: NodeOptions, address: Option<Ipv4Addr>, plans: &Plans) -> Result<Self> {
        let layout = options.folder.layout()?;
        let found = check(&Needs { options: &options, layout: &layout, plans, address }).await?;
        let address = found.address;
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
    ///
    /// Its address is the one from which it reaches the server, or else the `usual` one.
    pub async fn check_for_joining(
        options: NodeOptions,
        usual: Option<Ipv4Addr>,
        server: Option<&str>,
        token: Option<&JoinToken>,
    ) -> Result<(Self, Entry)> {
        let entry = Entry::find(&options.folder.layout()?, server, token).await;
        let plans = Plans::of(entry.as_ref().ok().map(|entry| &entry.published.settings));
        let toward_server = match &entry {
            Ok(entry) => facts::address_toward(&entry.server).await,
            Err(_) => None,
        };
        let address = options.node_ip.or(toward_server).or(usual);
        match (Self::check(options, address, &plans).await, entry) {
            (Err(machine), Err(cluster)) => bail!("{cluster:#}\nAlso, {machine:#}"),
            (prepared, entry) => Ok((prepared?, entry?)),
        }
    }

    /// For the server's own node, once a stored cluster has shown which version it is.
    pub fn check_version(&self, settings: &Settings) -> Result<()> {
        self.found.check_skew(settings)
    }

    pub(crate) fn credentials<'a>(&'a self, published: &'a Published) -> Credentials<'a> {
        Credentials { layout: &self.layout, name: &self.name, address: self.address, published }
    }

    pub(crate) fn save_authorities(&self, published: &Published) -> Result<()> {
        files::write(&self.layout.server_authority(), &published.server_authority)?;
        files::write(&self.layout.client_authority(), &published.client_authority)
    }
}
