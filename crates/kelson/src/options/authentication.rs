use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kelson_config::authentication::{Anonymous, Authentication, Issuer};
use kelson_config::file::duration;
use kelson_config::kubeconfig::Endpoint;
use kelson_pki::jwt::ALGORITHMS;
use kelson_registry::access::{Issuers, TokenWebhook};
use serde_json::json;

use super::access::authorities_in;
use super::parse_bool;
use crate::reload::{self, ConfigFile, Reloader};

#[derive(clap::Args)]
#[command(next_help_heading = "Single sign-on")]
pub(super) struct AuthenticationOptions {
    /// An AuthenticationConfiguration, with OpenID Connect issuers and the paths for anonymous requests. It is
    /// reloaded when it changes
    #[arg(long, value_name = "FILE")]
    authentication_config: Option<PathBuf>,

    /// Treat a request with no credentials as the user system:anonymous, instead of refusing it. The mode AlwaysAllow
    /// turns this off [default: true]
    #[arg(long, value_name = "BOOL", value_parser = parse_bool, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", help_heading = "Access")]
    anonymous_auth: Option<bool>,

    /// Believe the ID tokens of this OpenID Connect issuer
    #[arg(long, value_name = "URL")]
    oidc_issuer_url: Option<String>,

    /// The audience that those tokens must have
    #[arg(long, value_name = "ID")]
    oidc_client_id: Option<String>,

    /// The PEM authorities of the issuer's certificate [default: the system's]
    #[arg(long, value_name = "FILE")]
    oidc_ca_file: Option<PathBuf>,

    /// The claim with the user's name [default: sub]
    #[arg(long, value_name = "CLAIM")]
    oidc_username_claim: Option<String>,

    /// What is put before that name; - is nothing [default: nothing for the claim email, and otherwise ISSUER#]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    oidc_username_prefix: Option<String>,

    /// The claim with the user's groups
    #[arg(long, value_name = "CLAIM")]
    oidc_groups_claim: Option<String>,

    /// What is put before each of those
    #[arg(long, value_name = "TEXT")]
    oidc_groups_prefix: Option<String>,

    /// A claim that a token must have, with this value; may be repeated
    #[arg(long, value_name = "CLAIM=VALUE")]
    oidc_required_claim: Vec<String>,

    /// The algorithms that a token may be signed with [default: RS256]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = ALGORITHMS)]
    oidc_signing_algs: Vec<String>,

    /// A kubeconfig that leads to a webhook, which is asked about tokens that nothing else knows
    #[arg(long, value_name = "FILE")]
    authentication_token_webhook_config_file: Option<PathBuf>,

    /// The version of the TokenReview that it is sent
    #[arg(long, value_name = "VERSION", default_value = "v1beta1", value_parser = ["v1", "v1beta1"])]
    authentication_token_webhook_version: String,

    /// For how long its answers are remembered
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = duration)]
    authentication_token_webhook_cache_ttl: Duration,
}

impl AuthenticationOptions {
    /// `reserved` are the issuers of service accounts' tokens.
    pub(super) fn load(
        &self,
        reserved: Vec<String>,
        reloaders: &mut Vec<Reloader>,
    ) -> Result<(Option<Issuers>, Anonymous)> {
        let by_flag = if self.anonymous_auth == Some(false) { Anonymous::Nowhere } else { Anonymous::Everywhere };
        let Some(path) = &self.authentication_config else {
            return Ok((self.issuer(&reserved)?.map(|issuer| Issuers::start(vec![issuer])), by_flag));
        };
        ensure!(
            !self.has_oidc_flags(),
            "--authentication-config cannot go with the --oidc-* flags: list the issuer in the file"
        );
        let file = ConfigFile::read("--authentication-config", path)?;
        let Authentication { issuers, anonymous } =
            file.parse(|text| match Authentication::parse(text, &reserved)? {
                Authentication { anonymous: Some(_), .. } if self.anonymous_auth.is_some() => {
                    Err("anonymous: cannot go with --anonymous-auth".into())
                }
                config => Ok(config),
            })?;
        let (issuers, at_start) = (Issuers::start(issuers), anonymous.clone());
        let in_force = issuers.clone();
        reloaders.push(file.reloader("authentication", move |content| {
            let (in_force, reserved, at_start) = (in_force.clone(), reserved.clone(), at_start.clone());
            async move {
                let next = reload::blocking(move || Authentication::parse(&content, &reserved)).await?;
                if next.anonymous != at_start {
                    return Err("anonymous: a change to it needs a restart".into());
                }
                in_force.replace(next.issuers).await
            }
        }));
        Ok((Some(issuers), anonymous.unwrap_or(by_flag)))
    }

    fn has_oidc_flags(&self) -> bool {
        let (name, groups) = (
            [&self.oidc_username_claim, &self.oidc_username_prefix],
            [&self.oidc_groups_claim, &self.oidc_groups_prefix],
        );
        [[&self.oidc_issuer_url, &self.oidc_client_id], name, groups]
            .as_flattened()
            .iter()
            .any(|flag| given(flag).is_some())
            || self.oidc_ca_file.is_some()
            || !self.oidc_required_claim.is_empty()
            || !self.oidc_signing_algs.is_empty()
    }

    fn issuer(&self, reserved: &[String]) -> Result<Option<Issuer>> {
        let (url, audience) = match given(&self.oidc_issuer_url).zip(given(&self.oidc_client_id)) {
            Some(both) => both,
            None if self.has_oidc_flags() => {
                bail!("the --oidc-* flags need both --oidc-issuer-url and --oidc-client-id")
            }
            None => return Ok(None),
        };
        let name = given(&self.oidc_username_claim).unwrap_or("sub");
        let prefix = match given(&self.oidc_username_prefix) {
            None if name != "email" => format!("{url}#"),
            None | Some("-") => String::new(),
            Some(prefix) => prefix.to_owned(),
        };
        let authority = self.oidc_ca_file.as_ref().map(|file| authorities_in("--oidc-ca-file", file)).transpose()?;
        let mut entry = json!({
            "issuer": {"url": url, "audiences": [audience], "certificateAuthority": authority.unwrap_or_default()},
            "claimMappings": {"username": {"claim": name, "prefix": prefix}},
        });
        if let Some(claim) = given(&self.oidc_groups_claim) {
            entry["claimMappings"]["groups"] =
                json!({"claim": claim, "prefix": given(&self.oidc_groups_prefix).unwrap_or_default()});
        }
        let mut issuer = Issuer::from_entry(entry, reserved)
            .map_err(|why| anyhow!(why.replacen("issuer.url", "--oidc-issuer-url", 1)))?;
        for pair in &self.oidc_required_claim {
            let (claim, value) = pair.split_once('=').context("--oidc-required-claim must be CLAIM=VALUE")?;
            issuer.required_claims.retain(|(earlier, _)| earlier != claim.trim());
            issuer.required_claims.push((claim.trim().into(), value.trim().into()));
        }
        issuer.algorithms =
            if self.oidc_signing_algs.is_empty() { vec!["RS256".into()] } else { self.oidc_signing_algs.clone() };
        Ok(Some(issuer))
    }

    pub(super) fn token_webhook(&self) -> Result<Option<Arc<TokenWebhook>>> {
        let Some(path) = &self.authentication_token_webhook_config_file else { return Ok(None) };
        let endpoint =
            Endpoint::load(path).map_err(|why| anyhow!("--authentication-token-webhook-config-file: {why}"))?;
        let (version, ttl) = (&self.authentication_token_webhook_version, self.authentication_token_webhook_cache_ttl);
        Ok(Some(TokenWebhook::new(endpoint, version, ttl)))
    }
}

/// Templates leave empty values behind, which mean the default.
fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().filter(|value| !value.is_empty())
}
