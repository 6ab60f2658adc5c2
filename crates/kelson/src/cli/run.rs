//! `kelson run`: a cluster that lasts as long as one command.

use std::ffi::{OsString, c_int};
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::origin::{Origin, WithOrigin};
use tokio::process::Command;
use tokio::sync::mpsc;

use super::logging::LogOptions;
use crate::host::Host;
use crate::instance::Instance;
use crate::kubeconfig::TemporaryKubeconfig;
use crate::manifests::Manifests;
use crate::options::{Options, Storage};

/// The shell's exit codes for a command that it cannot run, and cannot find.
const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
#[command(mut_arg("secure_port", |flag| flag.default_value("0")))]
pub(super) struct Run {
    /// Load the manifests in this file or folder, or - for standard input, first; may be repeated
    #[arg(long, value_name = "PATH")]
    apply: Vec<PathBuf>,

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
        let mut signals = catch_signals()?;
        let instance = tokio::select! {
            instance = self.start_cluster(host) => instance?,
            Some(origin) = signals.recv() => return Ok(killed_by(origin.signal)),
        };
        let code = self.run_command(instance.kubeconfig().save_temporarily()?, signals).await;
        instance.stop().await;
        code
    }

    async fn start_cluster(&self, host: &Host) -> Result<Instance> {
        let manifests = Manifests::read(&self.apply)?;
        let instance = Instance::start(host, &self.options, &Storage::default()).await?.ready().await?;
        manifests.apply(&instance.connector().admin()).await?;
        Ok(instance)
    }

    async fn run_command(
        &self,
        kubeconfig: TemporaryKubeconfig,
        mut signals: mpsc::Receiver<Origin>,
    ) -> Result<ExitCode> {
        let (program, arguments) = self.command.split_first().context("give a command after --")?;
        let mut command = Command::new(program);
        command.args(arguments).env("KUBECONFIG", &kubeconfig.path).kill_on_drop(true);
        // kubectl would otherwise leave a cache for this port in the home folder.
        command.env("KUBECACHEDIR", kubeconfig.folder.path().join("cache"));
        let mut child = match command.spawn() {
            Ok(child) => child,
            Err(error) => {
                eprintln!("error: cannot run {}: {error}", program.display());
                return Ok(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_RUNNABLE }.into());
            }
        };
        let status = loop {
            tokio::select! {
                status = child.wait() => break status.context("cannot wait for the command")?,
                Some(origin) = signals.recv() => pass_on(&origin, child.id()),
            }
        };
        Ok(match status.signal() {
            Some(signal) => killed_by(signal),
            None => status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from),
        })
    }
}

fn catch_signals() -> Result<mpsc::Receiver<Origin>> {
    let caught = SignalsInfo::<WithOrigin>::new([SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2]);
    let mut caught = caught.context("cannot catch signals")?;
    let (sender, receiver) = mpsc::channel(8);
    std::thread::spawn(move || caught.forever().try_for_each(|origin| sender.blocking_send(origin)));
    Ok(receiver)
}

fn pass_on(origin: &Origin, child: Option<u32>) {
    // The terminal has sent Ctrl-C to the command already, and a second one makes test runners skip their clean-up.
    if origin.process.is_none() && [SIGINT, SIGQUIT].contains(&origin.signal) {
        return;
    }
    let child = child.and_then(|id| Pid::from_raw(id.try_into().ok()?));
    if let (Some(child), Some(signal)) = (child, Signal::from_named_raw(origin.signal))
        && let Err(error) = kill_process(child, signal)
    {
        tracing::warn!(%error, "cannot pass a signal on to the command");
    }
}

fn killed_by(signal: c_int) -> ExitCode {
    u8::try_from(128 + signal).map_or(ExitCode::FAILURE, ExitCode::from)
}
