//! `kelson apiserver`, which is also kelson under the name `kube-apiserver`.

mod foreign_flags;
mod runtime_config;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{CommandFactory, Parser};

use super::logging::LogOptions;
use super::{etcd_stand_in, process};
use crate::host::Host;
use crate::instance::Instance;
use crate::options::{Options, Storage, StorageOptions};

/// Start an API server with kube-apiserver's flags and defaults
///
/// Flags that only tune the insides of kube-apiserver are accepted with a notice. Any other that is not listed here
/// is refused.
#[derive(Parser)]
#[command(name = "kube-apiserver", no_binary_name = true, args_override_self = true)]
#[command(mut_arg("bind_address", |flag| flag.default_value("0.0.0.0")))]
#[command(mut_arg("allow_privileged", |flag| flag.default_value("false")))]
#[command(mut_arg("enable_bootstrap_token_auth", |flag| flag.default_value("false")))]
#[command(mut_arg("kubelet_preferred_address_types", |flag| flag.default_values(kelson_registry::streams::ADDRESS_TYPES)))]
#[command(mut_arg("service_cluster_ip_range", |flag| flag.default_value("10.0.0.0/24")))]
#[command(mut_arg("data_dir", |flag| flag.help("The folder for objects and credentials")))]
#[command(mut_arg("controllers", |flag| flag.default_value("none").env("KELSON_CONTROLLERS")))]
#[command(mut_arg("simulated_nodes", |flag| flag.env("KELSON_SIMULATED_NODES")))]
#[command(mut_arg("simulation_config", |flag| flag.env("KELSON_SIMULATION_CONFIG")))]
struct ApiServer {
    /// GROUP/VERSION=BOOL pairs; they must agree with what is served, which is every stable API
    #[arg(long, value_name = "PAIRS", value_delimiter = ',')]
    runtime_config: Vec<String>,

    /// Print the version
    #[arg(long)]
    version: bool,

    #[command(flatten)]
    storage: StorageOptions,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    log: LogOptions,
}

pub(super) async fn run(host: &Host, flags: Vec<String>) -> Result<ExitCode> {
    let (stop, orphaned) = (process::stop_requested()?, process::orphaned());
    let (flags, mut notices) = foreign_flags::sift(flags, &ApiServer::command())?;
    let mut server = ApiServer::parse_from(flags);
    server.options.admission.restricts_nodes_by_default = false;
    if server.version {
        println!("Kubernetes {}", kelson_server::git_version(server.options.version.version()));
        return Ok(ExitCode::SUCCESS);
    }
    server.log.install();
    notices.extend(runtime_config::check(server.options.version.version(), &server.runtime_config)?);
    for notice in notices {
        tracing::warn!("{notice}");
    }

    let storage = server.storage().await?;
    let instance = Instance::start(host, &server.options, &storage).await?;
    let ready = format!("kelson {} is ready at {}", env!("CARGO_PKG_VERSION"), instance.kubeconfig().server);
    super::logging::announce(tracing::Level::INFO, ready);
    process::notify_systemd();
    let is_under_envtest = !server.storage.etcd.etcd_servers.is_empty() && storage.etcd.is_none();
    tokio::select! {
        () = stop => {}
        () = orphaned, if is_under_envtest => {}
    }
    instance.stop().await;
    Ok(ExitCode::SUCCESS)
}

impl ApiServer {
    async fn storage(&self) -> Result<Storage> {
        let mut storage = self.storage.given()?;
        match &self.storage.etcd.etcd_servers[..] {
            [] if storage.folder.is_none() && !self.storage.in_memory => {
                bail!("say where the data goes: pass --etcd-servers, --data-dir or --in-memory")
            }
            [url] if etcd_stand_in::is_at(&url.to_string()).await? => storage.etcd = None,
            _ => {}
        }
        Ok(storage)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        ApiServer::command().debug_assert();
    }
}
