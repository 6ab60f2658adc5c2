//! `kelson apiserver`, which is also kelson under the name `kube-apiserver`.

mod foreign_flags;

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::{CommandFactory, Parser};

use super::logging::LogOptions;
use super::{etcd_stand_in, process};
use crate::host::Host;
use crate::instance::Instance;
use crate::options::{AskedVersion, Options, Storage, StorageOptions};

/// Start an API server with kube-apiserver's flags and defaults
///
/// Flags that only tune the insides of kube-apiserver are accepted with a notice. Any other that is not listed here
/// is refused.
#[derive(Parser)]
#[command(name = "kube-apiserver", no_binary_name = true, args_override_self = true)]
#[command(mut_arg("bind_address", |flag| flag.default_value("0.0.0.0")))]
#[command(mut_arg("allow_privileged", |flag| flag.default_value("false")))]
#[command(mut_arg("audit-log-mode", |flag| flag.default_value("blocking")))]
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

    /// The same as --kubernetes-version, as 1.N or kube=1.N
    #[arg(long, value_name = "1.N", value_delimiter = ',', value_parser = parse_emulated)]
    emulated_version: Vec<AskedVersion>,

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

/// `pinned` is the version of the folder that envtest started it from.
pub(super) async fn run(host: &Host, flags: Vec<String>, pinned: Option<AskedVersion>) -> Result<ExitCode> {
    let (stop, orphaned) = (process::stop_requested()?, process::orphaned());
    let (flags, notices) = foreign_flags::sift(flags, &ApiServer::command())?;
    let mut server = ApiServer::parse_from(flags);
    server.options.admission.restricts_nodes_by_default = false;
    server.options.version.flag.kubernetes_version = server.flagged_version()?.or(pinned);
    server.options.version.runtime_config = std::mem::take(&mut server.runtime_config);
    if server.version {
        let version = server.options.version.flag.asked()?.map(|asked| asked.version).unwrap_or_default();
        println!("Kubernetes {}", kelson_server::git_version(version));
        return Ok(ExitCode::SUCCESS);
    }
    server.log.install();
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

fn parse_emulated(text: &str) -> Result<AskedVersion> {
    let (component, version) = text.split_once('=').unwrap_or(("kube", text));
    ensure!(component.trim() == "kube", "the only component is kube");
    Ok(version.parse()?)
}

impl ApiServer {
    fn flagged_version(&self) -> Result<Option<AskedVersion>> {
        let mut given = self.emulated_version.iter().chain(&self.options.version.flag.kubernetes_version);
        let Some(first) = given.next() else { return Ok(None) };
        if let Some(other) = given.find(|other| other.version != first.version) {
            let (first, other) = (first.version, other.version);
            bail!("--emulated-version asks for Kubernetes {first}, and another flag for {other}: pass only one");
        }
        Ok(Some(first.clone()))
    }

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
