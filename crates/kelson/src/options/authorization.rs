use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use kelson_config::authorization::{self, AUTHORIZED_TTL, Authorizer, MAX_TIMEOUT, Mode, UNAUTHORIZED_TTL, Webhook};
use kelson_config::file::duration;
use kelson_config::kubeconfig::Endpoint;
use kelson_registry::access::AuthorizerChain;

use crate::reload::{self, ConfigFile, Reloader};

#[derive(clap::Args)]
#[command(next_help_heading = "Authorization")]
pub(super) struct AuthorizationOptions {
    /// What may allow a request, in order: Node, RBAC, Webhook, AlwaysAllow or AlwaysDeny
    #[arg(long, value_name = "MODES", value_delimiter = ',', default_value = "Node,RBAC")]
    authorization_mode: Vec<Mode>,

    /// An AuthorizationConfiguration, in place of the other flags here. It is reloaded when it changes
    #[arg(long, value_name = "FILE", conflicts_with_all = [
        "authorization_mode",
        "authorization_webhook_config_file",
        "authorization_webhook_version",
        "authorization_webhook_cache_authorized_ttl",
        "authorization_webhook_cache_unauthorized_ttl",
    ])]
    authorization_config: Option<PathBuf>,

    /// A kubeconfig that leads to the webhook of the mode Webhook
    #[arg(long, value_name = "FILE")]
    authorization_webhook_config_file: Option<PathBuf>,

    /// The version of the SubjectAccessReview that it is sent
    #[arg(long, value_name = "VERSION", default_value = "v1beta1", value_parser = ["v1", "v1beta1"])]
    authorization_webhook_version: String,

    /// For how long it is remembered that the webhook allows something [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    authorization_webhook_cache_authorized_ttl: Option<Duration>,

    /// For how long it is remembered that it does not [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    authorization_webhook_cache_unauthorized_ttl: Option<Duration>,
}

impl AuthorizationOptions {
    pub(super) fn load(&self, reloaders: &mut Vec<Reloader>) -> Result<AuthorizerChain> {
        let Some(path) = &self.authorization_config else { return self.of_flags().map(AuthorizerChain::new) };
        let file = ConfigFile::read("--authorization-config", path)?;
        let chain = AuthorizerChain::new(file.parse(authorization::parse)?);
        let in_force = chain.clone();
        reloaders.push(file.reloader("authorization", move |content| {
            let in_force = in_force.clone();
            reload::blocking(move || in_force.replace(authorization::parse(&content)?))
        }));
        Ok(chain)
    }

    /// A file that ends in AlwaysAllow may have a webhook before it that judges anonymous requests.
    pub(super) fn allows_everything(&self) -> bool {
        self.authorization_mode.contains(&Mode::AlwaysAllow)
    }

    fn of_flags(&self) -> Result<Vec<Authorizer>> {
        let modes = &self.authorization_mode;
        let mut webhook = match (&self.authorization_webhook_config_file, modes.contains(&Mode::Webhook)) {
            (None, false) => None,
            (None, true) => bail!("--authorization-mode=Webhook needs --authorization-webhook-config-file"),
            (Some(_), false) => bail!("--authorization-webhook-config-file needs Webhook in --authorization-mode"),
            (Some(path), true) => Some(Webhook {
                endpoint: Endpoint::load(path).map_err(|why| anyhow!("--authorization-webhook-config-file: {why}"))?,
                version: self.authorization_webhook_version.clone(),
                timeout: MAX_TIMEOUT,
                authorized_ttl: self.authorization_webhook_cache_authorized_ttl.unwrap_or(AUTHORIZED_TTL),
                unauthorized_ttl: self.authorization_webhook_cache_unauthorized_ttl.unwrap_or(UNAUTHORIZED_TTL),
                denies_on_failure: false,
                conditions: Vec::new(),
            }),
        };
        let webhooks = modes.iter().filter(|mode| **mode == Mode::Webhook).count();
        ensure!(webhooks <= 1, "--authorization-mode takes Webhook once; for several, use --authorization-config");
        let authorizer = |&mode| match mode {
            Mode::Webhook => Authorizer { name: "default".into(), mode, webhook: webhook.take() },
            _ => mode.into(),
        };
        Ok(modes.iter().map(authorizer).collect())
    }
}
