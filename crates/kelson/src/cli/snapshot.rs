//! `kelson snapshot`: backups of the embedded store.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use kelson_clock::Clock;
use kelson_store::Restored;
use serde_json::Value;
use tokio::sync::mpsc;

use super::process;
use super::target::Target;
use crate::options::{STORE_FILE, default_data_dir};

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
                let body = request(&target).await.with_context(|| format!("cannot save {}", file.display()))?;
                println!("Saved {} bytes to {}.", save(body, &file).await?, file.display());
            }
            Self::Restore { file, data_dir, replace } => {
                let folder = data_dir.map_or_else(default_data_dir, Ok)?;
                let restored = kelson_store::restore(&file, &folder.join(STORE_FILE), replace, &Clock::real())?;
                println!("Restored {} at revision {}.", folder.display(), restored.revision);
                show_kept(&restored);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn show_kept(restored: &Restored) {
    if let Some(kept) = &restored.kept {
        println!("The store that was there is kept as {}.", kept.display());
    }
}

async fn request(target: &Target) -> Result<kube::client::Body> {
    let cluster = target.find()?;
    let request = http::Request::get("/kelson/snapshot").body(Vec::new().into())?;
    let answer = cluster.client()?.send(request).await;
    let (head, body) = answer.with_context(|| format!("{} does not answer", cluster.server()))?.into_parts();
    if !head.status.is_success() {
        let status: Value = serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
        bail!("{}", status["message"].as_str().unwrap_or("the server is not a kelson"));
    }
    Ok(body)
}

/// A signal ends the download with an error, so that the draft is removed.
async fn save(mut body: kube::client::Body, file: &Path) -> Result<u64> {
    let (stop, file) = (process::stop_requested()?, file.to_owned());
    let (sender, chunks) = mpsc::channel(4);
    let saving =
        tokio::task::spawn_blocking(move || kelson_store::save(Download { chunks, chunk: Bytes::new() }, &file));
    let forward = async {
        while let Some(frame) = body.frame().await {
            let chunk = frame.map(|frame| frame.into_data().unwrap_or_default()).map_err(io::Error::other);
            if sender.send(chunk).await.is_err() {
                break;
            }
        }
    };
    tokio::select! {
        () = forward => {}
        () = stop => drop(sender.send(Err(io::Error::other("it was interrupted"))).await),
    }
    drop(sender);
    Ok(saving.await??)
}

struct Download {
    chunks: mpsc::Receiver<io::Result<Bytes>>,
    chunk: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty()
            && let Some(chunk) = self.chunks.blocking_recv()
        {
            self.chunk = chunk?;
        }
        (&mut self.chunk).reader().read(buffer)
    }
}
