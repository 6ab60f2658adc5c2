//! The operator's and the scenario's processes.

pub(in crate::cli) mod keeper;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use rustix::process::Pid;
use tokio::process::{ChildStdin, Command};
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use crate::private_file;

const TAIL_LINES: usize = 8;
const TAIL_BYTES: u64 = 2048;

/// A command, with a folder for its kubeconfig, its output and its temporary files.
pub(super) struct Program<'a> {
    words: &'a [OsString],
    folder: PathBuf,
    keepers: &'a TaskTracker,
}

/// Dropping it kills the command and all that it started.
pub(super) struct Process {
    lifeline: Option<ChildStdin>,
    keeper: Option<Pid>,
    code: JoinHandle<Option<i32>>,
}

impl<'a> Program<'a> {
    pub fn new(words: &'a [OsString], folder: PathBuf, kubeconfig: &str, keepers: &'a TaskTracker) -> Result<Self> {
        fs::create_dir_all(folder.join("tmp")).with_context(|| format!("cannot make {}", folder.display()))?;
        private_file::write_unsynced(&folder.join("kubeconfig"), kubeconfig)?;
        Ok(Self { words, folder, keepers })
    }

    pub fn start(&self) -> Result<Process> {
        let log = File::options().create(true).append(true).open(self.folder.join("output"))?;
        let mut command = Command::new(kelson_platform::own_program()?);
        command.arg0(keeper::NAME).args(self.words).stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log);
        for (variable, name) in [("KUBECONFIG", "kubeconfig"), ("KUBECACHEDIR", "cache"), ("TMPDIR", "tmp")] {
            command.env(variable, self.folder.join(name));
        }
        // In a pod, as in many a CI job, these would lead a client to that pod's real cluster.
        command.env_remove("KUBERNETES_SERVICE_HOST").env_remove("KUBERNETES_SERVICE_PORT");
        let mut child = command.spawn().context("cannot start a process")?;
        let (lifeline, keeper) = (child.stdin.take(), child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        Ok(Process { lifeline, keeper, code: self.keepers.spawn(async move { child.wait().await.ok()?.code() }) })
    }

    /// The end of what it has printed, over all its starts.
    pub fn tail(&self) -> String {
        let mut bytes = Vec::new();
        let _ = File::open(self.folder.join("output")).and_then(|mut file| {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
            file.take(TAIL_BYTES).read_to_end(&mut bytes)
        });
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = text.lines().collect();
        lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
    }
}

impl Process {
    /// Its exit code, once nothing of it is left.
    pub async fn ended(&mut self) -> i32 {
        (&mut self.code).await.ok().flatten().unwrap_or(1)
    }

    pub async fn kill(mut self) {
        drop(self.lifeline.take());
        self.ended().await;
    }

    pub fn keeper(&self) -> Option<Pid> {
        self.keeper
    }
}

pub(super) fn listening_ports(keeper: Option<Pid>) -> BTreeSet<u16> {
    keeper.map(kelson_platform::listening_ports).unwrap_or_default()
}
