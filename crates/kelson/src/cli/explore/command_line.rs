//! The words with which `explore` was called: the flags that it refuses, and the command that replays a finding.

use anyhow::{Result, bail};
use clap::{Arg, Args, Command};

use crate::options::Options;

/// Each run is a fork, which has a port and credentials of its own, and no audit log.
const FOREIGN_HEADINGS: [&str; 7] =
    ["Serving", "Certificates", "Access", "Service account tokens", "Front proxies", "Kubelets", "Audit"];
/// They are about one report, and each takes a value.
const NOT_REPLAYED: [&str; 4] = ["--replay", "--junit", "--output", "-o"];

fn is_foreign(flag: &Arg) -> bool {
    flag.get_help_heading().is_some_and(|heading| FOREIGN_HEADINGS.contains(&heading))
}

pub(super) fn hide_if_foreign(flag: Arg) -> Arg {
    let is_hidden = flag.is_hide_set() || is_foreign(&flag);
    flag.hide(is_hidden)
}

fn flags(words: &[String]) -> &[String] {
    words.split(|word| word == "--").next().unwrap_or_default()
}

pub(super) fn refuse_foreign_flags(words: &[String]) -> Result<()> {
    let options = Options::augment_args(Command::new(""));
    for name in options.get_arguments().filter(|flag| is_foreign(flag)).filter_map(Arg::get_long) {
        if flags(words).iter().any(|word| word.split('=').next().and_then(|it| it.strip_prefix("--")) == Some(name)) {
            bail!("explore does not take --{name}: each of its runs is a fork, with a port and credentials of its own");
        }
    }
    Ok(())
}

pub(super) fn for_replay(words: &[String]) -> Vec<String> {
    let (mut kept, mut given) = (Vec::new(), flags(words).iter());
    while let Some(word) = given.next() {
        let name = if word.starts_with("-o") { "-o" } else { word.split('=').next().unwrap_or_default() };
        match NOT_REPLAYED.contains(&name) {
            true if name == word => drop(given.next()),
            true => {}
            false => kept.push(word.clone()),
        }
    }
    kept.extend_from_slice(&words[flags(words).len()..]);
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(String::from).collect()
    }

    #[test]
    fn a_replay_leaves_out_only_what_is_about_the_report() {
        let given =
            words("kelson explore -o json --junit=a -ojson --replay x --seed 2 --operator o -- kubectl -o yaml");
        assert_eq!(for_replay(&given), words("kelson explore --seed 2 --operator o -- kubectl -o yaml"));
    }

    #[test]
    fn flags_that_a_fork_would_ignore_are_refused() {
        let options = Options::augment_args(Command::new(""));
        for heading in FOREIGN_HEADINGS {
            assert!(options.get_arguments().any(|flag| flag.get_help_heading() == Some(heading)), "{heading}");
        }
        assert!(refuse_foreign_flags(&words("explore --secure-port=1 -- a")).is_err());
        assert!(refuse_foreign_flags(&words("explore --simulated-nodes 1 -- a --secure-port")).is_ok());
    }
}
