//! `kelson fork`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::{Common, connect, print};
use crate::cli::target::Target;
use crate::cli::terminal;
use crate::kubeconfig;
use crate::lab::{Forks, NewFork};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub(in crate::cli) struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    /// Write the fork's kubeconfig to this file, or to standard output for -
    #[arg(long = "output", value_name = "FILE", required = true)]
    file: Option<PathBuf>,

    /// Describe the fork in this format, in place of its name
    #[arg(short = 'o', value_name = "FORMAT", value_parser = ["json"])]
    format: Option<String>,

    #[command(flatten)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the cluster's forks
    List(Common),
    /// End forks of the cluster, and their forks
    Delete {
        /// As `kelson fork list` shows them
        #[arg(value_name = "NAME", required_unless_present = "all")]
        names: Vec<String>,

        /// End all of them
        #[arg(long, conflicts_with = "names")]
        all: bool,

        #[command(flatten)]
        common: Common,
    },
}

impl Args {
    pub(super) async fn run(self) -> Result<ExitCode> {
        match self.command {
            None => self.make().await,
            Some(Command::List(common)) => common.report(&common.client()?.forks().await?, table),
            Some(Command::Delete { names, all, common }) => delete(names, all, &common).await,
        }
    }

    async fn make(self) -> Result<ExitCode> {
        let (file, client) = (self.file.context("pass --output FILE")?, connect(&self.target)?);
        let is_printed = file == Path::new("-");
        ensure!(!is_printed || self.format.is_none(), "--output - and -o json both need standard output: pass one");
        let NewFork { info, kubeconfig } = client.fork().await?;
        if is_printed {
            return print(&kubeconfig);
        }
        if let Err(error) = kubeconfig::add_to_file(&file, &kubeconfig) {
            // Nobody has its credentials.
            client.delete_fork(&info.name).await?;
            return Err(error);
        }
        print(&(if self.format.is_some() { serde_json::to_string_pretty(&info)? } else { info.name } + "\n"))
    }
}

async fn delete(mut names: Vec<String>, all: bool, common: &Common) -> Result<ExitCode> {
    let (client, mut items) = (common.client()?, Vec::new());
    if all {
        names = client.forks().await?.items.into_iter().map(|fork| fork.name).collect();
    }
    for name in names {
        items.push(client.delete_fork(&name).await?);
    }
    common.report(&Forks { items }, |deleted| {
        deleted.items.iter().map(|fork| format!("Deleted {}.\n", terminal::line(&fork.name))).collect()
    })
}

fn table(forks: &Forks) -> String {
    let rows = forks.items.iter().map(|fork| {
        [&fork.name, &fork.server, &fork.revision, &format!("{:.0}", fork.created)].map(|cell| terminal::line(cell))
    });
    let rows: Vec<_> = [["NAME", "SERVER", "REVISION", "CREATED"].map(String::from)].into_iter().chain(rows).collect();
    let [a, b, c] = [0, 1, 2].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or_default());
    rows.iter().fold(String::new(), |mut text, [name, server, revision, created]| {
        let _ = writeln!(text, "{name:a$}   {server:b$}   {revision:c$}   {created}");
        text
    })
}
