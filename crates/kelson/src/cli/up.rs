//! `kelson up`: a cluster that keeps its data.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::logging::LogOptions;
use super::process;
use crate::host::Host;
use crate::instance::Instance;
use crate::kubeconfig::{Kubeconfig, TemporaryKubeconfig};
use crate::options::{Options, Storage, StorageOptions};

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
    pub(super) async fn run(self, host: &Host) -> Result<ExitCode> {
        self.log.install();
        let stop = process::stop_requested()?;
        let storage = self.storage.given_or_default()?;
        let save = |kubeconfig: &Kubeconfig| self.save(kubeconfig, &storage);
        let (instance, (kubeconfig, _temporary)) = Instance::start_telling(host, &self.options, &storage, save).await?;

        let ready = format!("kelson is ready at {}. To use it, paste this into a shell:", instance.kubeconfig().server);
        super::logging::announce(tracing::Level::INFO, ready);
        // Nobody may be reading this, which is no reason to stop serving.
        let _ = writeln!(std::io::stdout(), "export KUBECONFIG={}", process::shell_word(&kubeconfig)?);
        process::notify_systemd();

        stop.await;
        instance.stop().await;
        Ok(ExitCode::SUCCESS)
    }

    /// Returns the path to show, and what keeps the file if it has no lasting place.
    fn save(&self, kubeconfig: &Kubeconfig, storage: &Storage) -> Result<(PathBuf, Option<TemporaryKubeconfig>)> {
        // Other commands find the cluster through its data folder, wherever the user wants the kubeconfig.
        let paths: Vec<PathBuf> = storage.file("kubeconfig").into_iter().chain(self.kubeconfig.clone()).collect();
        paths.iter().try_for_each(|path| kubeconfig.save(path))?;
        match paths.last() {
            Some(path) => Ok((std::path::absolute(path)?, None)),
            None => kubeconfig.save_temporarily().map(|temporary| (temporary.path.clone(), Some(temporary))),
        }
    }
}
