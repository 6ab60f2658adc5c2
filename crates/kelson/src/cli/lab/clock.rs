//! `kelson clock`.

use std::process::ExitCode;

use anyhow::Result;
use jiff::SignedDuration;

use super::Common;
use crate::lab::Time;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(in crate::cli) struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    common: Common,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Move the clock forward, and fire all that falls due on the way, in order
    Advance {
        /// Such as 90s, 24h, 7d or 1y
        #[arg(allow_hyphen_values = true)]
        duration: String,

        #[command(flatten)]
        common: Common,
    },
}

impl Args {
    pub(super) async fn run(self) -> Result<ExitCode> {
        match self.command {
            None => self.common.report(&self.common.client()?.clock().await?, text),
            Some(Command::Advance { duration, common }) => {
                common.report(&common.client()?.advance_clock(&duration).await?, text)
            }
        }
    }
}

fn text(time: &Time) -> String {
    match SignedDuration::try_from_secs_f64(time.ahead_seconds.round()) {
        Ok(ahead) if ahead.is_positive() => format!("{:.0} ({ahead:#} ahead of real time)\n", time.now),
        _ => format!("{:.0}\n", time.now),
    }
}
