//! `kelson up`: a cluster that keeps its data.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use tracing::Level;

use super::background::{self, Background};
use super::logging::{LogOptions, announce};
use super::node::{OwnNode, OwnNodeOptions};
use super::server_lock::ServerLock;
use super::{down, process, terminal};
use crate::host::Host;
use crate::instance::Instance;
use crate::kubeconfig::{Kubeconfig, TemporaryKubeconfig};
use crate::manifests::Manifests;
use crate::options::{Options, Storage, StorageOptions};

#[derive(clap::Args)]
pub(super) struct Up {
    /// Where to write the administrator's kubeconfig; other entries in the file are kept [default: in the data folder]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// Load the manifests in this file or folder, or - for standard input, at the start; may be repeated
    #[arg(long, value_name = "PATH")]
    apply: Vec<PathBuf>,

    /// Return once the cluster is ready, and leave it running until `kelson down`
    #[arg(short, long)]
    detach: bool,

    #[arg(long = background::FLAG, hide = true)]
    background_folder: Option<PathBuf>,

    #[command(flatten)]
    node: OwnNodeOptions,

    #[command(flatten)]
    storage: StorageOptions,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    log: LogOptions,
}

impl Up {
    pub(super) async fn run(mut self, host: &Host) -> Result<ExitCode> {
        self.log.install();
        if let Some(folder) = &self.background_folder {
            let storage = self.storage.given_or_default();
            let node = self.node.prepare(&mut self.options, Some(folder)).await;
            return background::serve(host, &self.options, storage, node, folder, self.kubeconfig.as_deref()).await;
        }
        let manifests = Manifests::read(&self.apply)?;
        match self.detach {
            true => self.detach(manifests).await?,
            false => self.serve(host, manifests).await?,
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn serve(&mut self, host: &Host, manifests: Manifests) -> Result<()> {
        let stop = process::stop_requested()?;
        let storage = self.storage.given_or_default()?;
        let mut node = self.node.prepare(&mut self.options, storage.folder.as_deref()).await?;
        let save = |kubeconfig: &Kubeconfig| {
            let lock = lock(&storage);
            Ok((self.save(kubeconfig, &storage, lock.as_ref())?, lock))
        };
        let (instance, ((kubeconfig, _temporary), _lock)) =
            Instance::start_telling(host, &self.options, &storage, save).await?;
        let serve = async {
            OwnNode::start(&mut node, host, &instance).await?;
            if !self.apply.is_empty() {
                manifests.apply(&instance.connector().admin()).await?;
            }
            announce_ready(&instance.kubeconfig().server, &kubeconfig)?;
            process::notify_systemd();
            OwnNode::run(&mut node).await
        };
        let outcome = tokio::select! {
            failure = serve => failure,
            () = stop => Ok(()),
        };
        OwnNode::stop(node).await;
        instance.stop().await;
        outcome
    }

    async fn detach(&self, manifests: Manifests) -> Result<()> {
        let stop = process::stop_requested()?;
        let mut server = Background::spawn(self.storage.folder()?.as_deref())?;
        let start = async {
            let (client, url) = server.ready().await?;
            server.show_log();
            manifests.apply(&client).await?;
            let (log, down) = (server.log_file(), down::command_for(&server.folder)?);
            let kubeconfig = self.kubeconfig.clone().unwrap_or_else(|| server.kubeconfig());
            announce(Level::INFO, terminal::line(&format!("kelson logs to {}. To stop it: {down}", log.display())));
            announce_ready(&url, &std::path::absolute(kubeconfig)?)?;
            server.let_go().await
        };
        let interrupted = async {
            stop.await;
            bail!("the start was interrupted")
        };
        let outcome = tokio::select! {
            outcome = start => outcome,
            outcome = interrupted => outcome,
        };
        if outcome.is_err() {
            server.stop().await;
        }
        outcome
    }

    /// Returns the path to show, and what keeps the file if it has no lasting place.
    fn save(
        &self,
        kubeconfig: &Kubeconfig,
        storage: &Storage,
        lock: Option<&ServerLock>,
    ) -> Result<(PathBuf, Option<TemporaryKubeconfig>)> {
        // Other commands find the cluster through its data folder, wherever the user wants the kubeconfig.
        let paths: Vec<PathBuf> = storage.file("kubeconfig").into_iter().chain(self.kubeconfig.clone()).collect();
        paths.iter().try_for_each(|path| kubeconfig.save(path, lock.map(|lock| &*lock.folder)))?;
        match paths.last() {
            Some(path) => Ok((std::path::absolute(path)?, None)),
            None => kubeconfig.save_temporarily().map(|temporary| (temporary.path.clone(), Some(temporary))),
        }
    }
}

/// Servers on etcd may share a folder, and `kelson down` then finds only the first.
fn lock(storage: &Storage) -> Option<ServerLock> {
    let lock = ServerLock::take(storage.folder.as_deref()?);
    lock.inspect_err(|error| tracing::info!("`kelson down` cannot stop this server: {error:#}")).ok()
}

fn announce_ready(server: &str, kubeconfig: &Path) -> Result<()> {
    let export = format!("export KUBECONFIG={}", process::shell_word(kubeconfig)?);
    if std::env::var_os("SUDO_UID").is_some() && kubeconfig.metadata().is_ok_and(|file| file.uid() == 0) {
        announce(Level::INFO, "The kubeconfig is root's. For one of your own, pass --kubeconfig ~/kelson.kubeconfig.");
    }
    announce(Level::INFO, format!("kelson is ready at {server}. To use it, paste this into a shell:"));
    // Nobody may be reading this, which is no reason to stop serving.
    let _ = writeln!(std::io::stdout(), "{export}");
    Ok(())
}
