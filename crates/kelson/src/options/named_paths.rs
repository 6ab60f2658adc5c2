use std::path::PathBuf;

use clap::{ArgMatches, Command};

/// Every path that any flag names. It adds no flag of its own.
pub(crate) struct NamedPaths(Vec<PathBuf>);

impl NamedPaths {
    pub(crate) fn lead_through(&self, folder_name: &str) -> bool {
        self.0.iter().flatten().any(|part| part == folder_name)
    }
}

impl clap::FromArgMatches for NamedPaths {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let paths = matches.ids().filter_map(|flag| matches.try_get_many(flag.as_str()).ok().flatten());
        Ok(Self(paths.flatten().cloned().collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|named| *self = named)
    }
}

impl clap::Args for NamedPaths {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
