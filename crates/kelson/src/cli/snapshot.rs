//! `kelson snapshot`: backups of the embedded store.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use http_body_util::BodyExt;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::target::Target;
use crate::options::{STORE_FILE, default_data_dir};
use crate::private_file;

#[derive(clap::Subcommand)]
pub(super) enum Snapshot {
    /// Copy every object of a running cluster, as of one moment, into a file
    Save {
        /// The file to write
        file: PathBuf,

        #[command(flatten)]
        target: Target,
    },
    /// Fill the data folder of a stopped cluster from such a file
    Restore {
        /// The file to read
        file: PathBuf,

        /// The data folder [default: kelson in the user's data folder]
        #[arg(long, value_name = "FOLDER")]
        data_dir: Option<PathBuf>,

        /// Set aside the objects that the folder has
        #[arg(long)]
        replace: bool,
    },
}

impl Snapshot {
    pub(super) async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Save { file, target } => {
                let bytes = save(&target, &file).await.with_context(|| format!("cannot save {}", file.display()))?;
                println!("Saved {bytes} bytes to {}.", file.display());
            }
            Self::Restore { file, data_dir, replace } => {
                let folder = data_dir.map_or_else(default_data_dir, Ok)?;
                let revision = kelson_store::restore(&file, &folder.join(STORE_FILE), replace)?;
                println!("Restored {} at revision {revision}.", folder.display());
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// An earlier file of that name stays until the new one is whole.
async fn save(target: &Target, file: &Path) -> Result<usize> {
    let cluster = target.find()?;
    let request = http::Request::get("/kelson/snapshot").body(Vec::new().into())?;
    let answer = cluster.client()?.send(request).await;
    let (head, mut body) = answer.with_context(|| format!("{} does not answer", cluster.server()))?.into_parts();
    if !head.status.is_success() {
        let status: Value = serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
        bail!("{}", status["message"].as_str().unwrap_or("the server is not a kelson"));
    }
    let file = std::path::absolute(file)?;
    let folder = file.parent().context("it is not a file's name")?;
    let (mut draft, mut bytes) = (NamedTempFile::new_in(folder)?, 0);
    while let Some(frame) = body.frame().await {
        let chunk = frame?.into_data().unwrap_or_default();
        draft.write_all(&chunk)?;
        bytes += chunk.len();
    }
    draft.as_file().sync_all()?;
    draft.persist(&file)?;
    private_file::sync_folder(folder).map(|()| bytes)
}
