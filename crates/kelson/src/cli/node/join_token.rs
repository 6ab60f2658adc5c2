//! `kelson join-token`: the command with which another machine joins.

use std::process::ExitCode;

use anyhow::{Context, Result};
use jiff::SignedDuration;
use kelson_clock::Clock;
use kelson_controllers::real_nodes::JOINING_GROUP;
use kelson_node::{Api, JoinToken, Settings};
use kelson_pki::Certificate;

use crate::cli::join_config::{create_token, https_url};
use crate::cli::target::Target;
use crate::credentials::parse_lifetime;

#[derive(clap::Args)]
pub(in crate::cli) struct JoinTokenCommand {
    /// For how long machines can join with the token
    #[arg(long, alias = "token-ttl", value_name = "DURATION", default_value = "24h", value_parser = parse_lifetime)]
    ttl: SignedDuration,

    /// The URL at which the machines reach the API [default: the advertised address]
    #[arg(long, value_name = "URL", value_parser = https_url)]
    server: Option<String>,

    #[command(flatten)]
    target: Target,
}

impl JoinTokenCommand {
    pub(in crate::cli) async fn run(self) -> Result<ExitCode> {
        let cluster = self.target.find()?;
        let client = cluster.client()?;
        let settings =
            Settings::read(&Api(client.clone())).await.with_context(|| format!("cannot ask {}", cluster.server()))?;
        let settings = settings.context(
            "the cluster was not started with --node; for a kubelet that you run yourself, use `kelson join-config`",
        )?;
        let server = self.server.unwrap_or_else(|| format!("https://{}", settings.api));

        // A joining machine must find the same, so the first of the trusted keys that the server shows is pinned.
        let trusted = Certificate::all_in(&cluster.trusted_certificates());
        let mut shown = Err(anyhow::anyhow!("the kubeconfig names no certificate authority, so there is none to pin"));
        for fingerprint in trusted.iter().flatten().map(Certificate::key_fingerprint) {
            shown = kelson_node::pinned_authority(&cluster.server(), &fingerprint).await.map(|_| fingerprint);
            if shown.is_ok() {
                break;
            }
        }
        let (authority, expiry) = (shown?, Clock::real().now() + self.ttl);
        let bootstrap = create_token(&client, "for `kelson node`", JOINING_GROUP, expiry).await?;
        eprintln!("Before {expiry:.0}, run this as root on each machine that is to join:");
        println!("kelson node --server {} --token {}", shlex::try_quote(&server)?, JoinToken { authority, bootstrap });
        Ok(ExitCode::SUCCESS)
    }
}
