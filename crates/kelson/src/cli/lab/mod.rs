//! The commands of the test lab.

mod clock;
mod fork;
mod settle;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Serialize;

use super::target::Target;
use super::terminal;
use crate::lab::Client;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Make an independent copy of a test cluster, or list or delete its copies
    Fork(fork::Args),
    /// Show a test cluster's time, or move it forward
    Clock(clock::Args),
    /// Wait until a test cluster's controllers have nothing to do, and no client writes
    Settle(settle::Args),
}

impl Command {
    pub(super) async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Fork(args) => args.run().await,
            Self::Clock(args) => args.run().await,
            Self::Settle(args) => args.run().await,
        }
    }
}

/// The flags of every command that reports.
#[derive(clap::Args)]
struct Common {
    /// Print the result in this format
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,

    #[command(flatten)]
    target: Target,
}

impl Common {
    fn client(&self) -> Result<Client> {
        connect(&self.target)
    }

    /// Prints `value` for `-o json`, and else its text. Pass a cluster's strings in that through `terminal::line`.
    fn report<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<ExitCode> {
        print(&if self.output.is_some() { serde_json::to_string_pretty(value)? + "\n" } else { text(value) })
    }
}

fn connect(target: &Target) -> Result<Client> {
    target.find()?.patient_client().map(Client)
}

fn print(text: &str) -> Result<ExitCode> {
    match std::io::stdout().write_all(terminal::lines(text).as_bytes()) {
        // The reader has what it wanted, as with `| head`.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        written => written.context("cannot write to standard output")?,
    }
    Ok(ExitCode::SUCCESS)
}
