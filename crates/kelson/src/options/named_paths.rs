use std::path::PathBuf;

use clap::{ArgMatches, Command};

/// Every path that any flag names. It adds no flag of its own.
pub(crate) struct NamedPaths(Vec<PathBuf>);

impl NamedPaths {
    /// A link may lead anywhere, even to a folder that is yet to be made.
    pub(crate) fn may_lead_through(&self, folder_name: &str) -> bool {
        let may_lead = |path: PathBuf| path.ancestors().any(|step| step.ends_with(folder_name) || step.is_symlink());
        self.0.iter().flat_map(std::path::absolute).any(may_lead)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_reach_the_folder_by_name_or_by_a_link() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        std::os::unix::fs::symlink(root.join("data/pki"), root.join("link")).unwrap();
        for (path, expected) in [("data/pki/ca.crt", true), ("link/ca.crt", true), ("own/ca.crt", false)] {
            assert_eq!(NamedPaths(vec![root.join(path)]).may_lead_through("pki"), expected, "{path}");
        }
    }
}
