//! The command line.

mod apiserver;
mod apply;
mod background;
mod client_config;
mod completions;
mod down;
mod dump;
mod envtest;
mod etcd;
mod etcd_stand_in;
mod explore;
mod hold;
mod join_config;
mod kubeconfig;
mod lab;
mod logging;
mod move_to_etcd;
mod node;
mod process;
mod reader;
mod report;
mod run;
mod salvage;
mod server_lock;
mod service;
mod snapshot;
mod status;
mod target;
mod terminal;
mod up;
mod version;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

/// A Kubernetes control plane in one binary
#[derive(Parser)]
#[command(name = "kelson", version, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

// A start builds the flags of only its own command.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Start a cluster that keeps its data
    Up(Box<up::Up>),
    /// Stop a cluster that runs on this machine
    Down(down::Down),
    /// Run a command against a throwaway cluster
    Run(Box<run::Run>),
    /// Start a throwaway cluster for a test library, until standard input closes
    Hold(Box<hold::Hold>),
    /// Apply manifests to any cluster, definitions before their uses
    Apply(apply::Apply),
    /// Find the bugs of an operator, by disturbing it while a scenario runs
    Explore(Box<explore::Explore>),
    /// Say what is not ready in any cluster, and why
    Status(status::Status),
    #[command(flatten)]
    Lab(lab::Command),
    /// Describe or apply the Services of any cluster
    Service(service::Args),
    /// Issue a certificate to a user, and print a kubeconfig that holds it
    Kubeconfig(kubeconfig::Args),
    /// Save a running cluster's objects to a file, or bring them back
    #[command(subcommand)]
    Snapshot(snapshot::Snapshot),
    /// Make a new store of what is readable in a stopped cluster's damaged one
    Salvage(salvage::Salvage),
    /// Copy a stopped cluster's objects into an empty etcd
    MoveToEtcd(move_to_etcd::MoveToEtcd),
    /// Print the command with which another machine joins a cluster that was started with --node
    JoinToken(node::JoinTokenCommand),
    /// Make this machine a node of a cluster, or undo that
    Node(Box<node::NodeCommand>),
    /// Write the files with which a machine joins the cluster, for a kubelet that you run yourself
    JoinConfig(join_config::JoinConfig),
    /// Print a folder of programs with which envtest starts kelson
    Envtest(envtest::Envtest),
    /// Start an API server with kube-apiserver's flags and defaults
    #[command(disable_help_flag = true)]
    Apiserver {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        flags: Vec<String>,
    },
    /// List the versions of Kubernetes that kelson serves
    Version(version::Args),
    /// Print a script with which a shell completes kelson's commands
    Completions { shell: clap_complete::Shell },
}

/// Does what the process's arguments ask for.
pub fn main() -> ExitCode {
    dispatch(std::env::args_os().collect()).unwrap_or_else(|error| {
        logging::announce_error(&error);
        ExitCode::FAILURE
    })
}

fn dispatch(arguments: Vec<OsString>) -> Result<ExitCode> {
    let flags = || arguments.iter().skip(1).map(|flag| flag.to_string_lossy().into_owned()).collect();
    // envtest starts its two programs by name.
    let command = match arguments.first().and_then(|path| Path::new(path).file_name()?.to_str()) {
        Some("etcd") => return process::block_on(async |_| etcd::run(flags()).await),
        Some("kube-apiserver") => {
            let pinned = envtest::pinned_version(Path::new(&arguments[0]))?;
            return process::block_on(async |host| apiserver::run(host, flags(), pinned).await);
        }
        Some(explore::keeper::NAME) => return explore::keeper::run(&arguments[1..]),
        _ => Cli::parse_from(&arguments).command,
    };
    match command {
        Command::Up(up) => process::block_on(async |host| up.run(host).await),
        Command::Run(run) => process::block_on(async |host| run.run(host).await),
        Command::Hold(hold) => process::block_on(async |host| hold.run(host).await),
        Command::Apply(apply) => process::block_on(async |_| apply.run().await),
        Command::Explore(explore) => process::block_on(async |host| Ok(explore.run(host).await)),
        Command::Down(down) => process::block_on(async |_| down.run().await),
        Command::Status(status) => process::block_on(async |_| status.run().await),
        Command::Lab(command) => process::block_on(async |_| command.run().await),
        Command::Service(args) => process::block_on(async |_| Ok(service::run(args).await)),
        Command::Kubeconfig(args) => process::block_on(async |_| args.run().await),
        Command::Snapshot(command) => process::block_on(async |_| command.run().await),
        Command::Salvage(salvage) => salvage.run(),
        Command::MoveToEtcd(command) => process::block_on(async |_| command.run().await),
        Command::JoinToken(command) => process::block_on(async |_| command.run().await),
        Command::Node(command) => process::block_on(async |_| command.run().await),
        Command::JoinConfig(join) => process::block_on(async |_| join.run().await),
        Command::Envtest(envtest) => envtest.run(),
        Command::Apiserver { flags } => process::block_on(async |host| apiserver::run(host, flags, None).await),
        Command::Version(args) => args.run(),
        Command::Completions { shell } => completions::print(shell, Cli::command()),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_flags_are_consistent() {
        super::Cli::command().debug_assert();
    }

    /// The doc comment of a struct of flags would, as it is read later.
    #[test]
    fn nothing_replaces_the_description_of_a_command() {
        let (listed, mut built) = (super::Cli::command(), super::Cli::command());
        built.build();
        for (listed, built) in listed.get_subcommands().zip(built.get_subcommands()) {
            assert_eq!(listed.get_about(), built.get_about(), "{}", listed.get_name());
        }
    }
}
