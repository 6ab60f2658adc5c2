//! How a machine gets into its cluster: as the server's own, by its certificate, or by a token.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use kelson_clock::{Clock, real};
use kelson_pki::Certificate;
use serde::{Deserialize, Serialize};

use super::api::is_refusal;
use super::{Api, JoinToken, Published, Role, pinned_authority};
use crate::machine::{Layout, files};

const RETRY_DELAY: Duration = Duration::from_secs(2);

/// Which cluster the machine has joined, and as what.
#[derive(Deserialize, Serialize)]
pub(crate) struct Membership {
    pub(crate) name: String,
    pub(crate) server: String,
    pub(crate) cluster: String,
}

impl Membership {
    pub(crate) fn load(layout: &Layout) -> Result<Option<Self>> {
        let parsed = files::read(&layout.membership())?.map(|text| serde_json::from_str(&text)).transpose();
        parsed.with_context(|| format!("{} is damaged", layout.membership().display()))
    }
}

/// A way into the cluster, with what was read through it.
pub struct Entry {
    pub(crate) server: String,
    pub(crate) api: Api,
    /// The node is in the server's process.
    pub(crate) is_administrator: bool,
    pub(crate) published: Published,
}

impl Entry {
    /// For the server's own node.
    pub async fn as_administrator(api: Api, server: String) -> Result<Self> {
        Ok(Self { published: wait_for_server(&api, &server).await?, server, api, is_administrator: true })
    }

    /// With the node's own certificate if that is still good, and otherwise with the token.
    pub(crate) async fn find(layout: &Layout, server: Option<&str>, token: Option<&JoinToken>) -> Result<Self> {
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
    let path = layout.server_authority();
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
