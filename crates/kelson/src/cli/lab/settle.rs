//! `kelson settle`.

use std::process::ExitCode;

use anyhow::Result;
use tracing::Level;

use super::Common;
use crate::cli::logging::announce;
use crate::cli::terminal;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Give up after this long, name who is still writing what, and exit with status 1
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    timeout: String,

    /// For how long no client must have written [default: 1s, or half of a shorter timeout]
    #[arg(long, value_name = "DURATION")]
    quiet_for: Option<String>,

    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let settling = self.common.client()?.settle(&self.timeout, self.quiet_for.as_deref()).await?;
        self.common.report(&settling, |_| String::new())?;
        if settling.settled {
            return Ok(ExitCode::SUCCESS);
        }
        announce(Level::ERROR, terminal::lines(&format!("kelson: {settling}")));
        Ok(ExitCode::FAILURE)
    }
}
