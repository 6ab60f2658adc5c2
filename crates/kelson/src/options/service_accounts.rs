use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::SignedDuration;
use kelson_pki::jws::{PublicKey, SigningKey};
use kelson_registry::access::ServiceAccountTokens;

use super::Switch;
use super::access::parse_file;
use crate::credentials::Credentials;

#[derive(clap::Args)]
#[command(next_help_heading = "Service account tokens")]
pub(super) struct ServiceAccountOptions {
    /// The PEM private key, RSA or EC, that signs tokens [default: a key that kelson makes and keeps]
    #[arg(long, value_name = "FILE")]
    service_account_signing_key_file: Option<PathBuf>,

    /// PEM keys or certificates whose tokens are accepted as well; may be repeated
    #[arg(long, value_name = "FILE")]
    service_account_key_file: Vec<PathBuf>,

    /// The issuer of new tokens. Repeat it to accept the tokens of further issuers
    #[arg(long, value_name = "URL", default_value = "https://kubernetes.default.svc.cluster.local")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    service_account_issuer: Vec<String>,

    /// The audiences whose tokens are good for this API [default: the issuers]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    api_audiences: Vec<String>,

    /// The longest lifetime that a token is given, such as 24h; at least 1h [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = parse_max_lifetime)]
    service_account_max_token_expiration: Option<Duration>,

    /// Let the token that is mounted in every pod last a year, for clients that never read it again
    #[arg(long, switch = true)]
    service_account_extend_token_expiration: bool,

    /// Where OpenID discovery says that the public keys are [default: on this server]
    #[arg(long, value_name = "URL", value_parser = parse_https_url)]
    service_account_jwks_uri: Option<String>,
}

impl ServiceAccountOptions {
    pub(super) fn load(&self, credentials: &Credentials) -> Result<ServiceAccountTokens> {
        let signing_key = match &self.service_account_signing_key_file {
            Some(file) => parse_file("--service-account-signing-key-file", file, SigningKey::from_pem)?,
            None => {
                SigningKey::from_pem(&credentials.token_key).context("pki/service-account.key in the data folder")?
            }
        };
        let mut trusted_keys = Vec::new();
        for file in &self.service_account_key_file {
            trusted_keys.extend(parse_file("--service-account-key-file", file, PublicKey::all_from_pem)?);
        }
        let issuers = &self.service_account_issuer;
        let (issuer, trusted_issuers) = issuers.split_first().context("--service-account-issuer needs a value")?;
        Ok(ServiceAccountTokens {
            signing_key,
            trusted_keys,
            issuer: issuer.clone(),
            trusted_issuers: trusted_issuers.to_vec(),
            audiences: if self.api_audiences.is_empty() { issuers } else { &self.api_audiences }.clone(),
            max_lifetime: self.service_account_max_token_expiration.filter(|limit| !limit.is_zero()),
            extend_mounted_tokens: self.service_account_extend_token_expiration,
            jwks_uri: self.service_account_jwks_uri.clone(),
        })
    }
}

/// Zero means no limit.
fn parse_max_lifetime(text: &str) -> Result<Duration, &'static str> {
    let limit = if text == "0" { Ok(SignedDuration::ZERO) } else { text.parse() };
    let limit = limit.ok().filter(|limit| limit.is_zero() || limit.as_hours() >= 1);
    limit.map(SignedDuration::unsigned_abs).ok_or("must be a duration of at least 1h")
}

fn parse_https_url(text: &str) -> Result<String, &'static str> {
    if text.starts_with("https://") { Ok(text.to_owned()) } else { Err("must start with https://") }
}
