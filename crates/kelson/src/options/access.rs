use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kelson_pki::{Identity, TrustStore, pem};
use kelson_registry::access::{AccessConfig, TokenFile};
use kelson_server::{Anonymous, Authenticator, Authorities};
use kelson_table::Profile;
use tokio::sync::watch;

use super::authentication::AuthenticationOptions;
use super::authorization::AuthorizationOptions;
use super::front_proxy::FrontProxyOptions;
use super::service_accounts::ServiceAccountOptions;
use super::{Switch, read_flag_file};
use crate::credentials::{CertificateManager, Credentials};
use crate::reload::Reloader;

const PUBLISHED_CLIENT_CA: &str = "client-ca-file";

/// What extension servers are told about how this server recognises clients.
pub(super) type Published = BTreeMap<String, String>;

#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
pub(crate) struct AccessOptions {
    /// Also believe the client certificates that these PEM authorities have signed
    #[arg(long, value_name = "FILE")]
    client_ca_file: Option<PathBuf>,

    /// A CSV file of bearer tokens, with lines of the form token,name,uid,"group,group"
    #[arg(long, value_name = "FILE")]
    token_auth_file: Option<PathBuf>,

    /// Accept the bootstrap tokens in kube-system, with which nodes join
    #[arg(long, switch = true)]
    enable_bootstrap_token_auth: bool,

    #[command(flatten)]
    authentication: AuthenticationOptions,

    #[command(flatten)]
    authorization: AuthorizationOptions,

    #[command(flatten)]
    service_accounts: ServiceAccountOptions,

    #[command(flatten)]
    front_proxy: FrontProxyOptions,
}

impl AccessOptions {
    /// The server's part and the registry's part.
    pub(crate) fn load(
        &self,
        credentials: &Credentials,
        profile: Profile,
        reloaders: &mut Vec<Reloader>,
    ) -> Result<(Authenticator, AccessConfig)> {
        let service_accounts = self.service_accounts.load(credentials)?;
        let own_issuers = service_accounts.trusted_issuers.iter().chain([&service_accounts.issuer]).cloned().collect();
        let (issuers, anonymous) = self.authentication.load(own_issuers, reloaders)?;
        let authorities = client_authorities(credentials, self.client_ca_file.as_deref())?;
        let authenticator = Authenticator {
            client_authorities: Authorities::from_pem(&authorities)?,
            front_proxy: self.front_proxy.load(profile)?,
            anonymous: match anonymous {
                Anonymous::Everywhere if self.authorization.allows_everything() => Anonymous::Nowhere,
                other => other,
            },
        };
        let static_tokens =
            self.token_auth_file.as_ref().map(|file| parse_file("--token-auth-file", file, TokenFile::parse));
        let mut published_authentication = self.front_proxy.published(credentials, profile)?;
        published_authentication.insert(PUBLISHED_CLIENT_CA.into(), authorities);
        let config = AccessConfig {
            authorizers: self.authorization.load(reloaders)?,
            issuers,
            token_webhook: self.authentication.token_webhook()?,
            static_tokens: static_tokens.transpose()?.unwrap_or_default(),
            accepts_bootstrap_tokens: self.enable_bootstrap_token_auth,
            service_accounts: Some(service_accounts),
            published_authentication,
        };
        Ok((authenticator, config))
    }

    /// Keeps the authorities of what [`Self::load`] gave current, and returns what is to be published about them.
    pub(crate) fn follow(
        &self,
        authenticator: &Authenticator,
        config: &AccessConfig,
        manager: &mut CertificateManager,
    ) -> watch::Receiver<Published> {
        let (published, changes) = watch::channel(config.published_authentication.clone());
        self.front_proxy.follow(authenticator, published.clone(), manager);
        let (file, in_use) = (self.client_ca_file.clone(), authenticator.client_authorities.clone());
        manager.follow("client authorities", file.iter().cloned().collect(), move |credentials| {
            let pem = client_authorities(credentials, file.as_deref())?;
            replace_authorities(Some(&in_use), &published, PUBLISHED_CLIENT_CA, pem)
        });
        changes
    }

    pub(crate) fn proxy_identity(&self, manager: &mut CertificateManager) -> Result<Option<watch::Receiver<Identity>>> {
        self.front_proxy.follow_identity(manager)
    }
}

fn client_authorities(credentials: &Credentials, file: Option<&Path>) -> Result<String> {
    let given = file.map(|file| authorities_in("--client-ca-file", file)).transpose()?;
    Ok(credentials.authority.bundle().to_owned() + &given.unwrap_or_default())
}

/// Puts `pem` into use and publishes it under `key`, unless it is there already.
pub(super) fn replace_authorities(
    in_use: Option<&Authorities>,
    published: &watch::Sender<Published>,
    key: &str,
    pem: String,
) -> Result<()> {
    if published.borrow().get(key) != Some(&pem) {
        in_use.map_or(Ok(()), |authorities| authorities.replace(&pem))?;
        published.send_modify(|published| drop(published.insert(key.to_owned(), pem)));
        tracing::info!("the authorities under {key} have changed");
    }
    Ok(())
}

pub(super) fn parse_file<T, E>(flag: &str, file: &Path, parse: fn(&str) -> Result<T, E>) -> Result<T>
where
    E: std::error::Error + Send + Sync + 'static,
{
    parse(&read_flag_file(flag, file)?).with_context(|| format!("{flag} {}", file.display()))
}

/// Only the certificates, since they are published and the file may hold a key as well.
pub(super) fn authorities_in(flag: &str, file: &Path) -> Result<String> {
    parse_file(flag, file, |text| TrustStore::from_pem(text).and_then(|_| Ok(pem::certificates(text)?.concat())))
}
