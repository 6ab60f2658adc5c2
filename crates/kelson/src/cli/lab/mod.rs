//! The commands of the test lab.

mod clock;
mod fault;
mod fork;
mod history;
mod rbac;
mod requests;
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
    /// Make a test cluster's requests fail, wait, or see an older state
    #[command(subcommand)]
    Fault(fault::Command),
    /// Show each revision of an object in a test cluster as a diff
    History(history::Args),
    /// Sum up a client's requests to a test cluster, and point out waste
    Requests(requests::Args),
    /// Print the smallest roles that allow what a user did in a test cluster
    Rbac(rbac::Args),
}

impl Command {
    pub(super) async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Fork(args) => args.run().await,
            Self::Clock(args) => args.run().await,
            Self::Settle(args) => args.run().await,
            Self::Fault(command) => command.run().await,
            Self::History(args) => args.run().await,
            Self::Requests(args) => args.run().await,
            Self::Rbac(args) => args.run().await,
        }
    }
}

// The flags of every command that reports.
#[derive(clap::Args)]
pub(super) struct Common {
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

/// Rows in aligned columns, with whatever could steer a terminal escaped.
fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| terminal::line(cell))).collect();
    // One long cell must not widen every row.
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default().min(80);
    let widths: [usize; N] = std::array::from_fn(widest);
    let line = |row: &[String; N]| {
        let padded: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", padded.trim_end())
    };
    rows.iter().map(line).collect()
}

fn print(text: &str) -> Result<ExitCode> {
    match std::io::stdout().write_all(terminal::lines(text).as_bytes()) {
        // The reader has what it wanted, as with `| head`.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        written => written.context("cannot write to standard output")?,
    }
    Ok(ExitCode::SUCCESS)
}
