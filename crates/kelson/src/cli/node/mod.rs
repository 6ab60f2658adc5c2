//! The commands for real nodes. All but `join-token` work only on Linux.

mod join_token;
mod own;
mod reset;
mod usage;

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use kelson_node::{Agent, Api, BuiltIn, JoinToken, NodeFolder, NodeOptions, Prepared, Settings};
use tracing::Level;

pub(super) use self::join_token::JoinTokenCommand;
pub(super) use self::own::{OwnNode, OwnNodeOptions};
use super::join_config::https_url;
use super::logging::{LogOptions, announce};
use super::server_lock::ServerLock;
use super::{process, terminal};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct NodeCommand {
    #[command(subcommand)]
    action: Option<Action>,

    /// The URL of the cluster's API [default: the one that the node last used]
    #[arg(long, value_name = "URL", value_parser = https_url)]
    server: Option<String>,

    /// What `kelson join-token` printed. A node that has joined needs none
    #[arg(long, value_name = "TOKEN", env = "KELSON_TOKEN", hide_env_values = true)]
    token: Option<String>,

    #[command(flatten)]
    options: NodeOptions,

    #[command(flatten)]
    log: LogOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Stop the node and its pods, and remove what kelson made on this machine
    Reset(reset::Reset),
    /// Import images into the node that runs on this machine, without a registry
    Import {
        /// OCI or Docker archives, as `docker save` writes them
        #[arg(value_name = "FILE", required = true)]
        archives: Vec<PathBuf>,

        #[command(flatten)]
        folder: NodeFolder,
    },
}

impl NodeCommand {
    pub(super) async fn run(self) -> Result<ExitCode> {
        self.log.install();
        require_linux()?;
        match self.action {
            Some(Action::Reset(reset)) => reset.run().await?,
            Some(Action::Import { archives, folder }) => {
                require_root()?;
                kelson_node::import_images(&folder.layout()?, &archives).await?;
            }
            None => self.serve().await?,
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn serve(self) -> Result<()> {
        let mut stop = std::pin::pin!(process::stop_requested()?);
        // clap would repeat a mistyped token, which is nearly all of a secret.
        let token: Option<JoinToken> =
            self.token.as_deref().map(str::parse).transpose().map_err(|why| anyhow!("{why}"))?;
        let usual = kelson_platform::default_route_address(false).and_then(ipv4);
        let start = async {
            let server = self.server.as_deref().map(|url| url.trim_end_matches('/'));
            let (node, entry) = Prepared::check_for_joining(self.options, usual, server, token.as_ref()).await?;
            let lock = ServerLock::take(&node.layout.folder)?;
            anyhow::Ok((Agent::start(node, entry).await?, lock))
        };
        let (mut agent, _lock) = tokio::select! {
            started = start => started?,
            () = &mut stop => return Ok(()),
        };
        announce_node(agent.node());
        process::notify_systemd();
        tokio::select! {
            () = stop => {}
            never = agent.run() => never,
        }
        stop_agent(agent).await;
        Ok(())
    }
}

/// For a cluster with `--node`: its DNS address, and whether it verifies kubelets.
pub(super) async fn demands_on_kubelets(client: &kube::Client) -> Option<(IpAddr, bool)> {
    let settings = Settings::read(&Api(client.clone())).await.ok()??;
    Some((settings.dns.into(), settings.has(BuiltIn::KubeletVerification)))
}

fn ipv4(address: IpAddr) -> Option<Ipv4Addr> {
    if let IpAddr::V4(address) = address { Some(address) } else { None }
}

fn require_linux() -> Result<()> {
    ensure!(kelson_platform::CAN_BE_NODE, "only Linux can be a node: use a virtual machine, or --simulated-nodes");
    Ok(())
}

fn require_root() -> Result<()> {
    ensure!(rustix::process::geteuid().is_root(), "this needs root: run it with sudo");
    Ok(())
}

fn say(line: &str) {
    announce(Level::INFO, terminal::line(line));
}

fn announce_node(Prepared { name, address, layout, .. }: &Prepared) {
    say(&format!("This machine is the node {name}, at {address}. Its programs log to {}.", layout.logs().display()));
}

async fn stop_agent(agent: Agent) {
    agent.stop().await;
    say("The node's pods keep running. `kelson node reset` removes them.");
}
