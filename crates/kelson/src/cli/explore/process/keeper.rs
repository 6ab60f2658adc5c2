//! A small process between kelson and each command. When the command ends, or kelson closes its input or dies, it kills
//! all that the command started, as the end of a container does.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;

use anyhow::{Context, Result};
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

/// The name under which kelson's program is a keeper.
pub(in crate::cli) const NAME: &str = "kelson-keeper";

pub(in crate::cli) fn run(words: &[OsString]) -> Result<ExitCode> {
    // No terminal can then signal it, and whatever loses its parent becomes its child.
    process::setsid().context("cannot leave the terminal's session")?;
    kelson_platform::adopt_orphans().context("cannot supervise")?;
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

    // Where orphans are not adopted, this is the last moment at which those outside the group can be found.
    kill_descendants();
    let _ = process::kill_process_group(group, Signal::KILL);
    reap_children();
    let code = status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
    Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1).into())
}

fn kill_descendants() {
    for descendant in kelson_platform::descendants(process::getpid()) {
        let _ = process::kill_process(descendant, Signal::KILL);
    }
}

/// A process may start another just before it is killed, which then becomes the keeper's child.
fn reap_children() {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => {
                kill_descendants();
                let _ = process::wait(WaitOptions::empty());
            }
            Err(_) => return,
        }
    }
}
