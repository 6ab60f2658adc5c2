use clap::{ArgAction, ArgMatches, Args, Command};

use super::Options;

/// The [`Options`] as `/flagz` shows them. It adds no flag of its own.
///
/// None of them holds a secret, only the path of one. A command's other arguments are left out, since they may.
pub(crate) struct ShownFlags(pub Vec<(String, String)>);

impl clap::FromArgMatches for ShownFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let shown = |flag: &clap::Arg| {
            let values = matches.try_get_raw(flag.get_id().as_str()).ok()?.into_iter().flatten();
            let text = values.map(|value| value.to_string_lossy()).collect::<Vec<_>>().join(",");
            // Its default is not clap's, so that a conflict with the authentication file can be told.
            let text = if text.is_empty() && flag.get_id() == "anonymous_auth" { "true".to_owned() } else { text };
            let is_list = matches!(flag.get_action(), ArgAction::Append);
            Some((flag.get_long()?.to_owned(), if is_list { format!("[{text}]") } else { text }))
        };
        let mut flags: Vec<_> = Options::augment_args(Command::new("")).get_arguments().filter_map(shown).collect();
        flags.sort_unstable();
        Ok(Self(flags))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|shown| *self = shown)
    }
}

impl Args for ShownFlags {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
