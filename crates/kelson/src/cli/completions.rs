//! `kelson completions`: a script with which a shell completes kelson's commands and flags.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap_complete::Shell;

pub(super) fn print(shell: Shell, mut command: clap::Command) -> Result<ExitCode> {
    // The generator would panic if it wrote to a pipe that closes.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "kelson", &mut script);
    std::io::stdout().write_all(&script).context("cannot print the script")?;
    Ok(ExitCode::SUCCESS)
}
