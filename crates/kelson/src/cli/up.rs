//! `kelson up`: a cluster that keeps its data.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::logging::LogOptions;
use super::process;
use crate::control_plane::ControlPlane;
use crate::options::{Options, StorageOptions};

#[derive(clap::Args)]
pub(super) struct Up {
    /// Where to write the administrator's kubeconfig; other entries in the file are kept [default: in the data folder]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    #[command(flatten)]
    storage: StorageOptions,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    log: LogOptions,
}

impl Up {
    pub(super) async fn run(self) -> Result<ExitCode> {
        self.log.install();
        let stop = process::stop_requested()?;
        let storage = self.storage.given_or_default()?;
        let plane = ControlPlane::start(&self.options, &storage).await?;

        // Other commands find the cluster through its data folder, wherever the user wants the kubeconfig.
        if let (Some(_), Some(path)) = (&self.kubeconfig, storage.file("kubeconfig")) {
            plane.kubeconfig().save(&path)?;
        }
        let temporary;
        let kubeconfig = match self.kubeconfig.or_else(|| storage.file("kubeconfig")) {
            Some(path) => {
                plane.kubeconfig().save(&path)?;
                std::path::absolute(path)?
            }
            None => {
                temporary = plane.kubeconfig().save_temporarily()?;
                temporary.path.clone()
            }
        };

        let ready = format!("kelson is ready at {}. To use it, paste this into a shell:", plane.kubeconfig().server);
        super::logging::announce(tracing::Level::INFO, ready);
        // Nobody may be reading this, which is no reason to stop serving.
        let _ = writeln!(std::io::stdout(), "export KUBECONFIG={}", process::shell_word(&kubeconfig)?);
        process::notify_systemd();

        stop.await;
        plane.stop().await;
        Ok(ExitCode::SUCCESS)
    }
}
