//! The log, which goes to standard error.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub(super) struct LogOptions {
    /// How much to log: 0 for problems only, 1 for changes of state, 2 for every request and retry
    #[arg(short = 'v', long = "v", value_name = "LEVEL", default_value = "0")]
    verbosity: u32,

    /// The form of each line
    #[arg(long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"])]
    logging_format: String,
}

impl LogOptions {
    pub(super) fn install(&self) {
        let level = match self.verbosity {
            0 => Level::WARN,
            1 => Level::INFO,
            _ => Level::DEBUG,
        };
        // Libraries stay at warnings: their debug lines can hold headers and bodies, and so secrets.
        let filter = Targets::new().with_default(Level::WARN).with_target("kelson", level);
        let lines = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
        let lines = match self.logging_format.as_str() {
            "json" => lines.json().flatten_event(true).boxed(),
            _ => lines.with_ansi(stderr().is_terminal()).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(filter).init();
    }
}
