//! `kelson hold`: a throwaway cluster that lasts as long as the program that started it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::sync::oneshot;

use super::logging::LogOptions;
use super::process;
use crate::host::Host;
use crate::instance::Instance;
use crate::lab;
use crate::manifests::Manifests;
use crate::options::{Options, Storage};
use crate::scratch_folder::ScratchFolder;

/// A cluster that never comes to rest is held all the same, and its forks cost more.
const SETTLE_PATIENCE: &str = "5s";

#[derive(clap::Args)]
#[command(mut_arg("secure_port", |flag| flag.default_value("0")))]
pub(super) struct Hold {
    /// Start with the objects of this file, which `kelson snapshot save` wrote
    #[arg(long, value_name = "SNAPSHOT")]
    from: Option<PathBuf>,

    /// Load the manifests in this file or folder first; may be repeated
    #[arg(long, value_name = "PATH")]
    apply: Vec<PathBuf>,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    log: LogOptions,
}

impl Hold {
    pub(super) async fn run(self, host: &Host) -> Result<ExitCode> {
        self.log.install();
        let reads_input = self.apply.iter().any(|path| path.as_os_str() == "-");
        ensure!(!reads_input, "--apply cannot read standard input here, since its end stops the cluster");
        // A child that the program forks keeps the pipe open, so the program itself is watched too.
        let (stop, orphaned, closed) = (process::stop_requested()?, process::orphaned(), input_closed());
        tokio::select! {
            Err(error) = self.serve(host) => return Err(error),
            () = stop => {}
            () = orphaned => {}
            _ = closed => {}
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn serve(&self, host: &Host) -> Result<std::convert::Infallible> {
        let (manifests, storage) =
            (Manifests::read(&self.apply)?, Storage { from: self.from.clone(), ..Storage::default() });
        let instance = Instance::start(host, &self.options, &storage).await?.ready().await?;
        let client = instance.connector().admin();
        manifests.apply(&client).await?;
        lab::Client(client).settle(SETTLE_PATIENCE, Some("0s")).await?;

        let folder = ScratchFolder::new().context("cannot make a temporary folder")?;
        let mut described = instance.kubeconfig().describe()?;
        described.insert("folder".into(), folder.path().to_str().context("the temporary folder is not UTF-8")?.into());
        writeln!(io::stdout(), "{}", Value::from(described)).context("cannot write to standard output")?;
        std::future::pending().await
    }
}

/// On a thread of its own, which the exit does not wait for.
fn input_closed() -> oneshot::Receiver<()> {
    let (open, closed) = oneshot::channel();
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        drop(open);
    });
    closed
}
