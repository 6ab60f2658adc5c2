//! `kelson kubeconfig`: credentials for one more user.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};
use jiff::SignedDuration;
use kelson_clock::Clock;
use kelson_pki::Certificate;

use super::target::Target;
use crate::credentials::parse_lifetime;
use crate::kubeconfig::Credential;

/// Signers count from a little earlier, and their clocks differ.
const SLACK: SignedDuration = SignedDuration::from_mins(10);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The user's name
    #[arg(long, value_name = "NAME")]
    user: String,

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
    target: Target,
}

impl Args {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let cluster = self.target.find()?;
        let groups: Vec<_> = self.groups.iter().map(String::as_str).collect();
        let identity = cluster.issue(&self.user, &groups, self.lifetime).await?;
        let expiry = Certificate::first_in(&identity.certificate).context("cannot read the new certificate")?.valid.end;
        if expiry < Clock::real().now() + self.lifetime - SLACK {
            eprintln!("warning: the cluster granted less than --lifetime: the certificate expires at {expiry}");
        }
        let kubeconfig = cluster.kubeconfig(self.server.as_deref(), &self.user, Credential::Certificate(identity))?;
        std::io::stdout().write_all(kubeconfig.as_bytes()).context("cannot print the kubeconfig")?;
        Ok(ExitCode::SUCCESS)
    }
}

fn parse_server(text: &str) -> Result<String, &'static str> {
    let url = text.parse::<http::Uri>().ok();
    let is_usable =
        url.is_some_and(|url| url.scheme_str() == Some("https") && url.host().is_some_and(|it| !it.is_empty()));
    if is_usable { Ok(text.to_owned()) } else { Err("must be a URL such as https://host:6443") }
}
