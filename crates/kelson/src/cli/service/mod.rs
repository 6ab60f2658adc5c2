//! `kelson service`: commands for the Services of any cluster.

mod apply;
mod describe;
mod manifest;
mod output;
mod render;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use kube::Client;
use kube::config::Kubeconfig;

use super::client_config;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show where a Service's traffic goes, and if nowhere, why
    Describe(describe::Args),
    /// Take Services to what a manifest says, from any earlier state
    Apply(apply::Args),
}

// Which cluster and namespace to work on, chosen as kubectl does.
#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
struct Target {
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_name = "NAME")]
    namespace: Option<String>,
}

impl Target {
    fn connect(&self) -> anyhow::Result<Client> {
        let loaded = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path),
            None => Kubeconfig::read(),
        };
        let is_unspecified =
            self.kubeconfig.is_none() && self.context.is_none() && std::env::var_os("KUBECONFIG").is_none();
        let mut config = match loaded {
            Ok(file) => {
                client_config::from_kubeconfig(file, self.context.as_deref()).context("cannot use the kubeconfig")?
            }
            Err(error) if is_unspecified => client_config::in_pod()?.with_context(|| error.to_string())?,
            Err(error) => anyhow::bail!("{error}"),
        };
        if let Some(namespace) = &self.namespace {
            check_name("namespace", namespace)?;
            config.default_namespace.clone_from(namespace);
        }
        let server = config.cluster_url.clone();
        Client::try_from(config).with_context(|| format!("cannot set up a client for {server}"))
    }
}

/// Names go into URLs and selectors, where other characters would change the request.
fn check_name(what: &str, name: &str) -> anyhow::Result<()> {
    kelson_meta::names::dns_label(name).map_err(|why| anyhow::anyhow!("{what} {name:?} is not a valid name: {why}"))
}

pub async fn run(args: Args) -> ExitCode {
    let succeeded = match args.command {
        Command::Describe(command) => describe::run(&command, &args.target).await,
        Command::Apply(command) => apply::run(&command, &args.target).await,
    };
    match succeeded {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            output::error(&error);
            ExitCode::FAILURE
        }
    }
}
