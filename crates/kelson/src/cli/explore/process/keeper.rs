//! A small process between kelson and each command. When the command ends, or kelson closes its input or dies, it kills
//! all that the command started, as the end of a container does.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;

use anyhow::{Context, Result};
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::procfs;

/// The name under which kelson's program is a keeper.
pub(in crate::cli) const NAME: &str = "kelson-keeper";

pub(in crate::cli) fn run(words: &[OsString]) -> Result<ExitCode> {
    // No terminal can then signal it, and whatever loses its parent becomes its child.
    process::setsid()
        .and_then(|_| process::set_child_subreaper(Some(process::getpid())))
        .context("cannot supervise")?;
    let (program, arguments) = words.split_first().context("give a command")?;
    let child = Command::new(program).args(arguments).stdin(Stdio::null()).process_group(0).spawn();
    let mut child = child.with_context(|| format!("cannot run {}", program.display()))?;
    let group = Pid::from_child(&child);

    let (ended, end) = mpsc::channel();
    let abandoned = ended.clone();
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        abandoned.send(None)
    });
    std::thread::spawn(move || ended.send(child.wait().ok()));
    let status = end.recv().ok().flatten();

    let _ = process::kill_process_group(group, Signal::KILL);
    kill_descendants();
    let code = status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
    Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1).into())
}

/// One generation at a time, since the children of each become the keeper's.
fn kill_descendants() {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => {
                for child in procfs::descendants(process::getpid()) {
                    let _ = process::kill_process(child, Signal::KILL);
                }
                let _ = process::wait(WaitOptions::empty());
            }
            Err(_) => return,
        }
    }
}
