//! `--feature-gates`. kelson behaves as Kubernetes does with every gate at its default.

use anyhow::{Context, Result, bail};

use crate::options::parse_bool;

const GATES: &str = include_str!("feature_gates.txt");

/// A gate's default, and whether it leaves the API as it is.
fn gate(name: &str) -> Option<(bool, bool)> {
    let mut words =
        GATES.lines().map(|line| line.split(' ')).find_map(|mut words| (words.next()? == name).then_some(words))?;
    Some((words.next() == Some("on"), words.next() == Some("internal")))
}

/// Refuses the settings that kelson cannot honour, and returns a notice for each that it need not.
pub(super) fn check(settings: &[String]) -> Result<Vec<String>> {
    let mut notices = Vec::new();
    for setting in settings.iter().filter(|setting| !setting.is_empty()) {
        let parsed = setting.split_once('=').and_then(|(name, value)| Some((name.trim(), parse_bool(value).ok()?)));
        let (name, wanted) =
            parsed.with_context(|| format!("--feature-gates: write {setting:?} as NAME=true or NAME=false"))?;
        let name = name.strip_prefix("kube:").unwrap_or(name);
        match gate(name) {
            None => bail!("--feature-gates: Kubernetes 1.34 has no gate called {name}"),
            Some((default, _)) if default == wanted => {}
            Some((_, true)) => {
                notices.push(format!("the feature gate {name} does not change the API, and has no effect"))
            }
            Some((default, false)) => {
                bail!("--feature-gates: kelson supports only {name}={default}, which is the default")
            }
        }
    }
    Ok(notices)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_defaults_and_internal_gates_pass() {
        let cases = [
            ("WatchList=true", Ok(0)),
            ("kube:SidecarContainers=true", Ok(0)),
            ("AllAlpha=false", Ok(0)),
            ("BtreeWatchCache=false", Ok(1)),
            ("MutatingAdmissionPolicy=true", Err("only MutatingAdmissionPolicy=false")),
            ("AllAlpha=true", Err("only AllAlpha=false")),
            ("Nonsense=true", Err("no gate called Nonsense")),
            ("WatchList", Err("NAME=true")),
        ];
        for (setting, expected) in cases {
            match (check(&[setting.into()]), expected) {
                (Ok(notices), Ok(count)) => assert_eq!(notices.len(), count, "{setting}"),
                (Err(error), Err(words)) => assert!(error.to_string().contains(words), "{setting}: {error}"),
                (outcome, _) => panic!("{setting}: {outcome:?}"),
            }
        }
    }
}
