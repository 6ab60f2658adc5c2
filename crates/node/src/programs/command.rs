//! Finding and running other programs.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// sudo and cron may leave these out of `$PATH`.
const USUAL_FOLDERS: [&str; 6] = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/// A relative folder is passed over, since these programs run as root.
fn search_path() -> Vec<PathBuf> {
    let given = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&given).filter(|it| it.is_absolute()).chain(USUAL_FOLDERS.map(PathBuf::from)).collect()
}

pub(crate) fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

pub(crate) fn find(name: &str) -> Option<PathBuf> {
    search_path().into_iter().map(|folder| folder.join(name)).find(|path| is_program(path))
}

/// The program finds others where kelson does, and ends if its handle is dropped.
pub(crate) fn command(name: &str) -> Result<Command> {
    let mut command = Command::new(find(name).with_context(|| format!("{name} is not installed"))?);
    command.env("PATH", std::env::join_paths(search_path())?).stdin(Stdio::null()).kill_on_drop(true);
    // These are systemd's words to kelson.
    command.env_remove("NOTIFY_SOCKET").env_remove("WATCHDOG_USEC").env_remove("KELSON_TOKEN");
    Ok(command)
}

/// Returns what it printed. The error of a failure has what it said about that.
pub(crate) async fn run(name: &str, arguments: &[impl AsRef<OsStr>]) -> Result<String> {
    run_with_input(name, arguments, "").await
}

pub(crate) async fn run_with_input(name: &str, arguments: &[impl AsRef<OsStr>], input: &str) -> Result<String> {
    let mut command = command(name)?;
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().with_context(|| format!("cannot run {name}"))?;
    if let Some(mut stdin) = child.stdin.take() {
        // A program that does not read it fails below, with a better reason.
        let _ = stdin.write_all(input.as_bytes()).await;
    }
    let output = child.wait_with_output().await?;
    ensure!(
        output.status.success(),
        "{name} failed ({}): {}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
