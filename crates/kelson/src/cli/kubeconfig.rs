//! `kelson kubeconfig`: credentials for one more user.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::SignedDuration;
use kelson_clock::Clock;
use kelson_pki::{Certificate, pem};

use super::target::{FoundCluster, Target};
use crate::credentials::parse_lifetime;
use crate::kubeconfig::Credential;

/// Signers count from a little earlier, and their clocks differ.
const SLACK: SignedDuration = SignedDuration::from_mins(10);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The user's name. With an issuer it only names the entries [default there: oidc]
    #[arg(long, value_name = "NAME", required_unless_present = "oidc_issuer_url")]
    user: Option<String>,

    /// A group that the user is in; may be repeated
    #[arg(long = "group", value_name = "NAME")]
    groups: Vec<String>,

    /// How long the certificate lasts. It cannot be revoked
    #[arg(long, value_name = "DURATION", default_value = "365d", value_parser = parse_lifetime)]
    lifetime: SignedDuration,

    /// Where the user will reach the cluster [default: where this command does]
    #[arg(long, value_name = "URL", value_parser = parse_server)]
    server: Option<String>,

    #[command(flatten)]
    oidc: OidcLogin,

    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Single sign-on")]
struct OidcLogin {
    /// Hold no certificate, and sign in at this issuer through the plugin `kubectl oidc-login`
    #[arg(long, value_name = "URL", value_parser = parse_server, requires = "oidc_client_id")]
    #[arg(conflicts_with_all = ["groups", "lifetime"])]
    oidc_issuer_url: Option<String>,

    /// The client that the issuer knows the cluster as
    #[arg(long, value_name = "ID", requires = "oidc_issuer_url")]
    oidc_client_id: Option<String>,

    /// That client's secret, if the issuer insists on one. Everyone who gets the kubeconfig can read it
    #[arg(long, value_name = "SECRET", requires = "oidc_issuer_url")]
    oidc_client_secret: Option<String>,

    /// A scope to ask for beside openid, such as email or groups; may be repeated
    #[arg(long, value_name = "SCOPE", value_delimiter = ',', requires = "oidc_issuer_url")]
    oidc_extra_scope: Vec<String>,

    /// The PEM authorities of the issuer's certificate, which are copied in [default: the system's]
    #[arg(long, value_name = "FILE", requires = "oidc_issuer_url")]
    oidc_ca_file: Option<PathBuf>,
}

impl OidcLogin {
    fn credential(&self) -> Result<Credential> {
        let authority = |file: &PathBuf| -> Result<_> {
            let read = || -> Result<_> { Ok(pem::certificates(&std::fs::read_to_string(file)?)?.concat()) };
            Ok(BASE64_STANDARD.encode(read().with_context(|| format!("--oidc-ca-file {}", file.display()))?))
        };
        let authority = self.oidc_ca_file.as_ref().map(authority).transpose()?;
        let flags = [
            ("oidc-issuer-url", self.oidc_issuer_url.as_slice()),
            ("oidc-client-id", self.oidc_client_id.as_slice()),
            ("oidc-client-secret", self.oidc_client_secret.as_slice()),
            ("oidc-extra-scope", &self.oidc_extra_scope),
            ("certificate-authority-data", authority.as_slice()),
        ];
        let flags =
            flags.into_iter().flat_map(|(flag, values)| values.iter().map(move |value| format!("--{flag}={value}")));
        Ok(Credential::Plugin(["oidc-login", "get-token"].map(String::from).into_iter().chain(flags).collect()))
    }
}

impl Args {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let (cluster, user) = (self.target.find()?, self.user.as_deref().unwrap_or("oidc"));
        let credential = match self.oidc.oidc_issuer_url {
            Some(_) => self.oidc.credential()?,
            None => self.certificate(&cluster, user).await?,
        };
        let kubeconfig = cluster.kubeconfig(self.server.as_deref(), user, credential)?;
        std::io::stdout().write_all(kubeconfig.as_bytes()).context("cannot print the kubeconfig")?;
        Ok(ExitCode::SUCCESS)
    }

    async fn certificate(&self, cluster: &FoundCluster, user: &str) -> Result<Credential> {
        let groups: Vec<_> = self.groups.iter().map(String::as_str).collect();
        let identity = cluster.issue(user, &groups, self.lifetime).await?;
        let expiry = Certificate::first_in(&identity.certificate).context("cannot read the new certificate")?.valid.end;
        if expiry < Clock::real().now() + self.lifetime - SLACK {
            eprintln!("warning: the cluster granted less than --lifetime: the certificate expires at {expiry}");
        }
        Ok(Credential::Certificate(identity))
    }
}

fn parse_server(text: &str) -> Result<String, &'static str> {
    let url = text.parse::<http::Uri>().ok();
    let is_usable =
        url.is_some_and(|url| url.scheme_str() == Some("https") && url.host().is_some_and(|it| !it.is_empty()));
    if is_usable { Ok(text.to_owned()) } else { Err("must be a URL such as https://host:6443") }
}
