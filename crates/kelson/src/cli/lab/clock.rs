//! `kelson clock`.

use std::process::ExitCode;

use anyhow::Result;

use super::Common;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(super) async fn run(self) -> Result<ExitCode> {
        self.common.report(&self.common.client()?.clock().await?, |time| format!("{:.0}\n", time.now))
    }
}
