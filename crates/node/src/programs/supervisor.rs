//! Keeps a program running, and its log in bounds.
//!
//! The program writes straight to its log and has a process group of its own, so it outlives a kelson that is killed.
//! The next kelson finds it by a file that holds its process ID and the time at which it began.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use kelson_clock::real;
use kelson_platform::ProcessHandle;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Child;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::command::command;
use crate::machine::{Layout, RUN_FOLDER, files};

const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(15);
/// A program that ran for this long was sound.
const STEADY: Duration = Duration::from_secs(60);
/// So many quick deaths in a row show that it cannot start.
const HOPELESS: u32 = 3;
const STOP_GRACE: Duration = Duration::from_secs(10);
const STOP_POLL: Duration = Duration::from_millis(20);
const MAX_LOG_BYTES: u64 = 10 << 20;
const LOG_CHECK: Duration = Duration::from_secs(10);
/// A quarter of Go's default. It saves about 10 MiB on an idle node, for more frequent collections.
const HEAP_GROWTH_PERCENT: &str = "25";
const SHOWN_LINES: usize = 5;
const SHOWN_BYTES: u64 = 4096;

/// Dropping it kills the program.
pub(crate) struct Supervised {
    name: &'static str,
    log: PathBuf,
    quick_deaths: watch::Receiver<u32>,
    stopping: CancellationToken,
    task: AbortOnDropHandle<()>,
}

struct Program {
    name: &'static str,
    arguments: Vec<OsString>,
    log: PathBuf,
}

impl Supervised {
    pub fn start(layout: &Layout, name: &'static str, arguments: Vec<OsString>) -> Result<Self> {
        files::create_folder(&layout.logs())?;
        files::create_folder(Path::new(RUN_FOLDER))?;
        let log = layout.logs().join(format!("{name}.log"));
        let program = Program { name, arguments, log: log.clone() };
        let (first, stopping, (deaths, quick_deaths)) = (program.spawn()?, CancellationToken::new(), watch::channel(0));
        let task = AbortOnDropHandle::new(tokio::spawn(program.keep_running(first, deaths, stopping.clone())));
        Ok(Self { name, log, quick_deaths, stopping, task })
    }

    /// Resolves if the program keeps dying, with the end of its log.
    pub async fn failure(&self) -> anyhow::Error {
        let _ = self.quick_deaths.clone().wait_for(|deaths| *deaths >= HOPELESS).await;
        let tail = last_lines(&self.log).unwrap_or_else(|error| error.to_string());
        anyhow!("{} keeps ending. The last lines of {}:\n{tail}", self.name, self.log.display())
    }

    pub async fn stop(self) {
        self.stopping.cancel();
        let _ = self.task.await;
    }
}

impl Program {
    fn spawn(&self) -> Result<Child> {
        let log = File::options().append(true).create(true).mode(0o600).open(&self.log);
        let log = log.with_context(|| format!("cannot open {}", self.log.display()))?;
        let mut command = command(self.name)?;
        command.args(&self.arguments).stdout(log.try_clone()?).stderr(log).current_dir("/").process_group(0);
        command.env("GOGC", std::env::var_os("GOGC").unwrap_or(HEAP_GROWTH_PERCENT.into()));
        // Only containerd leaves the cluster, for images. The others reach the API as kelson does, directly.
        if self.name != "containerd" {
            command.env_remove("HTTPS_PROXY").env_remove("https_proxy");
        }
        let child = command.spawn().with_context(|| format!("cannot start {}", self.name))?;
        let record = child.id().and_then(|id| Some(format!("{id} {}", start_time(id)?))).unwrap_or_default();
        fs::write(process_file(self.name), record).with_context(|| format!("cannot write to {RUN_FOLDER}"))?;
        Ok(child)
    }

    async fn keep_running(self, first: Child, quick_deaths: watch::Sender<u32>, stopping: CancellationToken) {
        let mut started = Ok(first);
        loop {
            let began = real::now();
            let why = match started {
                Ok(mut child) => match stopping.run_until_cancelled(self.attend(&mut child)).await {
                    Some(why) => why,
                    None => return end(child).await,
                },
                Err(error) => format!("{error:#}"),
            };
            let deaths = if real::now() - began < STEADY { quick_deaths.borrow().saturating_add(1) } else { 1 };
            quick_deaths.send_replace(deaths);
            tracing::warn!("{} ended ({why}), and is started again; its log is {}", self.name, self.log.display());
            let delay = FIRST_DELAY.saturating_mul(2u32.saturating_pow(deaths - 1)).min(LONGEST_DELAY);
            if stopping.run_until_cancelled(real::sleep(delay)).await.is_none() {
                return;
            }
            started = self.spawn();
        }
    }

    /// Returns how the program ended.
    async fn attend(&self, child: &mut Child) -> String {
        loop {
            if let Err(error) = rotate(&self.log) {
                tracing::warn!(%error, "cannot shorten {}", self.log.display());
            }
            if let Ok(ended) = real::timeout(LOG_CHECK, child.wait()).await {
                return ended.map_or_else(|error| error.to_string(), |status| status.to_string());
            }
        }
    }
}

async fn end(mut child: Child) {
    if let Some(id) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        let _ = kill_process(id, Signal::TERM);
    }
    if real::timeout(STOP_GRACE, child.wait()).await.is_err() {
        let _ = child.kill().await;
    }
}

/// Ends the program if an earlier kelson left it running.
pub(crate) async fn stop_leftover(name: &str) -> Result<()> {
    let record = files::read(&process_file(name))?.unwrap_or_default();
    let Some((Ok(id), began)) = record.split_once(' ').map(|(id, began)| (id.parse::<u32>(), began)) else {
        return Ok(());
    };
    // Opened before the check, so that the signal cannot reach a later process with the same ID.
    let Some(Ok(handle)) = Pid::from_raw(id.cast_signed()).map(ProcessHandle::open) else {
        return Ok(());
    };
    let is_running = || start_time(id).as_deref() == Some(began);
    for signal in [Signal::TERM, Signal::KILL] {
        let deadline = real::now() + STOP_GRACE;
        if is_running() {
            let _ = handle.signal(signal);
        }
        while is_running() && real::now() < deadline {
            real::sleep(STOP_POLL).await;
        }
    }
    anyhow::ensure!(!is_running(), "cannot stop the {name} of an earlier start, process {id}");
    Ok(())
}

fn process_file(name: &str) -> PathBuf {
    Path::new(RUN_FOLDER).join(format!("{name}.process"))
}

/// In ticks since the boot. Nothing if the process has ended.
fn start_time(id: u32) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z").and(fields.nth(18)).map(str::to_owned)
}

/// The program keeps the file open, so it is copied and emptied.
fn rotate(log: &Path) -> std::io::Result<()> {
    if files::unless_missing(log.metadata())?.is_some_and(|found| found.len() > MAX_LOG_BYTES) {
        let copied = fs::copy(log, log.with_extension("log.1"));
        File::options().write(true).open(log)?.set_len(0)?;
        copied?;
    }
    Ok(())
}

fn last_lines(log: &Path) -> std::io::Result<String> {
    let (mut file, mut tail) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SHOWN_BYTES)))?;
    file.read_to_end(&mut tail)?;
    let tail = String::from_utf8_lossy(&tail);
    let lines: Vec<_> = tail.lines().collect();
    Ok(lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n"))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_long_log_is_moved_aside_while_its_writer_goes_on() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("a.log");
        let mut writer = File::options().append(true).create(true).open(&path).unwrap();
        writer.set_len(MAX_LOG_BYTES + 1).unwrap();
        rotate(&path).unwrap();
        writer.write_all(b"next\n").unwrap();
        rotate(&path).unwrap();
        assert_eq!(last_lines(&path).unwrap(), "next");
        assert_eq!(scratch.path().join("a.log.1").metadata().unwrap().len(), MAX_LOG_BYTES + 1);
    }

    #[test]
    fn a_process_is_known_by_its_start_until_it_ends() {
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        assert!(start_time(child.id()).unwrap().parse::<u64>().unwrap() > 0);
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(start_time(child.id()), None);
    }
}
