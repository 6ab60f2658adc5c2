//! `kelson node reset`.

use std::time::Duration;

use anyhow::{Context, Result};
use kelson_clock::real;
use kelson_node::{NodeFolder, Volumes};

use super::{require_root, say};
use crate::cli::server_lock::{self, ServerLock, ServerProcess};
use crate::cli::terminal;

const STOP_DEADLINE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub(super) struct Reset {
    /// Delete the data of the node's local volumes, without asking
    #[arg(long, conflicts_with = "keep_volumes")]
    delete_volumes: bool,

    /// Keep that data, without asking
    #[arg(long)]
    keep_volumes: bool,

    #[command(flatten)]
    folder: NodeFolder,
}

impl Reset {
    pub(super) async fn run(self) -> Result<()> {
        require_root()?;
        let layout = self.folder.layout()?;
        let (folder, volumes) = (&layout.folder, Volumes::new(&layout));
        let agreed = volumes.list()?;
        if !layout.has_node() && agreed.is_empty() {
            say(&format!("There is no node in {}.", folder.display()));
            return Ok(());
        }
        let deletes = self.delete_volumes || (!self.keep_volumes && !agreed.is_empty() && ask(&volumes, &agreed)?);
        if let Some(running) = ServerProcess::find(folder)? {
            say(&format!("Stopping the kelson that runs the node, process {}.", running.id));
            real::timeout(STOP_DEADLINE, running.stop())
                .await
                .ok()
                .context("it still runs: stop it, and try again")??;
        }
        let lock = ServerLock::take(folder)?;
        if kelson_node::reset(&layout, if deletes { &agreed } else { &[] }).await? {
            say(
                "This machine is no longer a node. If its cluster lives on, remove it there with `kubectl delete node`.",
            );
        }
        if let kept @ [_, ..] = &volumes.list()?[..] {
            say(&format!("The data of {} local volume(s) stays in {}.", kept.len(), volumes.folder.display()));
        }
        std::fs::remove_file(lock.folder.join(server_lock::FILE))?;
        // It stays if it holds volumes or anyone's files, or is a disk's mount point.
        let _ = std::fs::remove_dir(folder);
        Ok(())
    }
}

/// No answer is a no.
fn ask(volumes: &Volumes, names: &[String]) -> Result<bool> {
    let place = terminal::line(&volumes.folder.display().to_string());
    eprint!("These local volumes are in {place}:\n  {}\nDelete their data for good? [y/N] ", names.join("\n  "));
    let mut answer = String::new();
    if std::io::stdin().read_line(&mut answer)? == 0 {
        eprintln!();
    }
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
