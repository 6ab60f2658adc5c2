//! `kelson version`: kelson's own, and the versions of Kubernetes that it serves.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};
use kelson_table::Version;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print them in this format
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,
}

impl Args {
    pub(super) fn run(self) -> Result<ExitCode> {
        let text = if self.output.is_some() { format!("{:#}\n", document()) } else { table() };
        std::io::stdout().write_all(text.as_bytes()).context("cannot print the versions")?;
        Ok(ExitCode::SUCCESS)
    }
}

fn document() -> Value {
    let entry = |version: Version| {
        let git_version = kelson_server::git_version(version);
        json!({"version": version.name(), "checkedAgainst": version.release(), "gitVersion": git_version})
    };
    let versions: Value = Version::all().map(entry).collect();
    json!({"kelson": env!("CARGO_PKG_VERSION"), "default": Version::DEFAULT.name(), "kubernetes": versions})
}

fn table() -> String {
    let row = |version: Version| {
        let name = if version == Version::DEFAULT { format!("{version} (default)") } else { version.to_string() };
        let note = if version.release().contains('-') { ", a release candidate" } else { "" };
        format!("{name:16}{}{note}\n", version.release())
    };
    let rows: String = Version::all().map(row).collect();
    format!("kelson {}\n\n{:16}CHECKED AGAINST\n{rows}", env!("CARGO_PKG_VERSION"), "KUBERNETES")
}
