//! `kelson apply`: what `--apply` does, for a cluster that runs already.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::target::Target;
use crate::manifests::Manifests;

#[derive(clap::Args)]
pub(super) struct Apply {
    /// Files or folders of manifests, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    target: Target,
}

impl Apply {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let client = self.target.find()?.patient_client()?;
        Manifests::read(&self.paths)?.apply(&client).await.map(|()| ExitCode::SUCCESS)
    }
}
