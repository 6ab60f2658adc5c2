//! The log, which goes to standard error.

use std::io::{IsTerminal, Write, stderr};
use std::panic::PanicHookInfo;
use std::sync::atomic::{AtomicBool, Ordering};

use kelson_clock::Clock;
use serde_json::json;
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

static IS_JSON: AtomicBool = AtomicBool::new(false);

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
        // The client logs each failed connection, which its caller reports in its own words.
        let filter = filter.with_target("kube_client", LevelFilter::OFF);
        let lines = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
        let lines = match self.logging_format.as_str() {
            "json" => lines.json().flatten_event(true).boxed(),
            _ => lines.with_ansi(stderr().is_terminal()).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(filter).init();
        IS_JSON.store(self.logging_format == "json", Ordering::Relaxed);
        std::panic::set_hook(Box::new(log_panic));
    }
}

/// A message that was formatted at run time may quote a request, so only a constant one is logged.
fn log_panic(panic: &PanicHookInfo) {
    let cause = panic.payload().downcast_ref::<&str>().copied();
    tracing::error!(place = panic.location().map(tracing::field::display), cause, "a bug in kelson caused a panic");
}

/// An error may quote a manifest or a server.
pub(super) fn announce_error(error: &anyhow::Error) {
    announce(Level::ERROR, super::terminal::lines(&format!("error: {error:#}")));
}

/// Prints a line at every verbosity: as it is, unless the log is JSON.
pub(super) fn announce(level: Level, line: impl std::fmt::Display) {
    let mut line = line.to_string();
    if IS_JSON.load(Ordering::Relaxed) {
        line = json!({"timestamp": Clock::real().now(), "level": level.as_str(), "message": line}).to_string();
    }
    // Nobody may be reading, which is no reason to stop.
    let _ = writeln!(stderr(), "{line}");
}
