//! `--feature-gates`.

use anyhow::{Context, Result, bail};
use kelson_table::{Profile, Stage, Version};

use super::parse_bool;

fn is_internal(name: &str) -> bool {
    include_str!("feature_gates.txt")
        .lines()
        .any(|line| line.ends_with(" internal") && line.split(' ').next() == Some(name))
}

/// Refuses the settings that kelson cannot honour, and returns a notice for each that it need not.
pub(super) fn resolve(version: Version, settings: &[String]) -> Result<(Profile, Vec<String>)> {
    let (mut profile, mut notices) = (Profile::of(version), Vec::new());
    for setting in settings.iter().filter(|setting| !setting.is_empty()) {
        let parsed = setting.split_once('=').and_then(|(name, value)| Some((name.trim(), parse_bool(value).ok()?)));
        let (name, wanted) =
            parsed.with_context(|| format!("--feature-gates: write {setting:?} as NAME=true or NAME=false"))?;
        let name = name.strip_prefix("kube:").unwrap_or(name);
        match kelson_table::gates(version).find(|state| state.gate.name() == name) {
            None => bail!("--feature-gates: Kubernetes {version} has no gate called {name}"),
            Some(state) if state.is_on_by_default() == wanted => profile = profile.with(state.gate, wanted),
            Some(_) if is_internal(name) => {
                notices.push(format!("the feature gate {name} does not change the API, and has no effect"))
            }
            Some(state) if state.is_locked() || state.stage() == Stage::Alpha => {
                bail!("--feature-gates: kelson supports only {name}={}, which is the default", !wanted)
            }
            Some(state) => profile = profile.with(state.gate, wanted),
        }
    }
    Ok((profile, notices))
}
