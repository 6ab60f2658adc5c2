//! `kelson run`: a cluster that lasts as long as one command.

mod command;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use kube::Client;
use tracing::Level;

use self::command::{Ending, Signals, catch_signals, interruption};
use super::background::{self, Background};
use super::dump::Dump;
use super::logging::{LogOptions, announce, announce_error};
use super::reader::{Reader, Scope};
use super::report::Report;
use super::{down, process};
use crate::host::Host;
use crate::instance::Instance;
use crate::manifests::Manifests;
use crate::options::{Options, Storage};

const REPORT_PATIENCE: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
#[command(mut_arg("secure_port", |flag| flag.default_value("0")))]
pub(super) struct Run {
    /// Start with the objects of this file, which `kelson snapshot save` wrote
    #[arg(long, value_name = "SNAPSHOT")]
    from: Option<PathBuf>,

    /// Load the manifests in this file or folder, or - for standard input, first; may be repeated
    #[arg(long, value_name = "PATH")]
    apply: Vec<PathBuf>,

    /// If the command fails, leave the cluster running until `kelson down`
    #[arg(long)]
    keep_on_failure: bool,

    /// When the command ends, write the objects and Events into this folder, without the values of Secrets
    #[arg(long, value_name = "FOLDER")]
    dump: Option<PathBuf>,

    #[arg(long = background::FLAG, hide = true)]
    background_folder: Option<PathBuf>,

    /// The command to run, with KUBECONFIG set
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    log: LogOptions,
}

impl Run {
    pub(super) async fn run(self, host: &Host) -> Result<ExitCode> {
        self.log.install();
        if let Some(folder) = &self.background_folder {
            return background::serve(host, &self.options, Ok(self.storage()), Ok(None), folder, None).await;
        }
        let manifests = Manifests::read(&self.apply)?;
        let dump = self.dump.as_deref().map(Dump::prepare).transpose()?;
        let job = Job { manifests, dump, signals: catch_signals()? };
        let ending = match self.keep_on_failure {
            true => self.with_own_process(job).await?,
            false => self.in_process(host, job).await?,
        };
        Ok(ending.code.into())
    }

    fn storage(&self) -> Storage {
        Storage { from: self.from.clone(), ..Storage::default() }
    }

    async fn in_process(&self, host: &Host, mut job: Job) -> Result<Ending> {
        let start = async { Instance::start(host, &self.options, &self.storage()).await?.ready().await };
        let instance = tokio::select! {
            instance = start => instance?,
            ending = interruption(&mut job.signals) => return Ok(ending),
        };
        let kubeconfig = instance.kubeconfig().save_temporarily()?;
        let ending = job.run(&self.command, instance.connector().admin(), &kubeconfig.path).await;
        instance.stop().await;
        ending
    }

    /// The cluster can then stay, while this process exits with the command's code and closes its pipes.
    async fn with_own_process(&self, mut job: Job) -> Result<Ending> {
        let mut server = Background::spawn(None)?;
        let ending = async {
            let (client, _) = tokio::select! {
                ready = server.ready() => ready?,
                ending = interruption(&mut job.signals) => return Ok(ending),
            };
            job.run(&self.command, client, &server.kubeconfig()).await
        };
        let ending = ending.await;
        server.show_log();
        let is_wanted = ending.as_ref().is_ok_and(|ending| ending.has_failed && !ending.was_interrupted);
        if !is_wanted || keep(&mut server).await.inspect_err(announce_error).is_err() {
            server.stop().await;
        }
        ending
    }
}

async fn keep(server: &mut Background) -> Result<()> {
    let (kubeconfig, down) = (process::shell_word(&server.kubeconfig())?, down::command_for(&server.folder)?);
    server.let_go().await.context("cannot keep the cluster")?;
    let intro = "kelson: the cluster is still running. To reach it, and then to stop it:";
    announce(Level::INFO, format!("{intro}\n  export KUBECONFIG={kubeconfig}\n  {down}"));
    Ok(())
}

/// All that happens between a cluster's start and its stop.
struct Job {
    manifests: Manifests,
    dump: Option<Dump>,
    signals: Signals,
}

impl Job {
    async fn run(self, words: &[OsString], client: Client, kubeconfig: &Path) -> Result<Ending> {
        let Self { manifests, dump, mut signals } = self;
        tokio::select! {
            applied = manifests.apply(&client) => applied?,
            ending = interruption(&mut signals) => return Ok(ending),
        }
        let mut ending = command::run(words, kubeconfig, &mut signals).await?;
        if !ending.has_failed && dump.is_none() {
            return Ok(ending);
        }
        let reader = Reader { client, scope: Scope::Cluster };
        let examined = tokio::select! {
            examined = examine(&reader, ending, dump) => examined,
            _ = interruption(&mut signals) => {
                ending.was_interrupted = true;
                Err(anyhow!("a signal came before the cluster was read"))
            }
        };
        if let Err(error) = examined {
            announce_error(&error);
            ending.code = ending.code.max(1);
        }
        Ok(ending)
    }
}

async fn examine(reader: &Reader, ending: Ending, dump: Option<Dump>) -> Result<()> {
    reader.let_controllers_settle().await;
    let report = Report::read(reader, REPORT_PATIENCE).await;
    let text = report.to_string();
    if ending.has_failed && !text.is_empty() {
        let intro = format!("kelson: the command exited with {}. This is what the cluster shows.", ending.code);
        announce(Level::WARN, format!("{intro}\n\n{}", text.trim_end()));
        if report.lacks_nodes() {
            announce(Level::WARN, "\nkelson: no pod can run without nodes. To have some, pass --simulated-nodes=3.");
        }
    }
    match dump {
        Some(dump) => dump.write(reader, &report).await,
        None => Ok(()),
    }
}
