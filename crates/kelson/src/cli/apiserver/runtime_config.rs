//! `--runtime-config`. kelson serves the APIs that Kubernetes serves by default, and no others.

use anyhow::{Context, Result, bail, ensure};
use kelson_table::Version;

use crate::options::parse_bool;

/// Refuses the settings that disagree with what is served, and returns a notice for each that means less here.
pub(super) fn check(version: Version, settings: &[String]) -> Result<Vec<String>> {
    let mut notices = Vec::new();
    for setting in settings.iter().filter(|setting| !setting.is_empty()) {
        let (api, value) = setting.split_once('=').unwrap_or((setting, ""));
        let wanted = if value.is_empty() { Some(true) } else { parse_bool(value).ok() };
        let wanted = wanted.with_context(|| format!("--runtime-config: write {setting:?} as API=true or API=false"))?;
        let api = api.trim();
        if api == "api/all" && wanted {
            notices.push("--runtime-config: api/all turns on nothing more, as kelson has no alpha or beta APIs".into());
        } else if is_served(version, api) {
            ensure!(wanted, "--runtime-config: kelson cannot turn off {api}");
        } else if wanted {
            bail!("--runtime-config: kelson does not have {api}; it serves the stable APIs of Kubernetes {version}");
        }
    }
    Ok(notices)
}

/// `api` is a class of versions, a group and version, or one resource of those.
fn is_served(version: Version, api: &str) -> bool {
    let api = api.strip_prefix("api/").or_else(|| api.strip_prefix('/')).unwrap_or(api);
    let matches = |resource: &kelson_schema::builtin::Resource| match api.strip_prefix(resource.api_version) {
        Some(rest) => rest.is_empty() || rest.strip_prefix('/') == Some(resource.plural),
        None => false,
    };
    ["all", "ga"].contains(&api) || kelson_schema::builtin::resources(version).iter().any(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_must_agree_with_what_is_served() {
        let cases = [
            ("api/all=true", true),
            ("api/ga", true),
            ("api/v1=true", true),
            ("api/alpha=false", true),
            ("batch/v1/jobs=true", true),
            ("batch/v1beta1=false", true),
            ("batch/v1beta1", false),
            ("api/beta=true", false),
            ("api/all=false", false),
            ("batch/v1=false", false),
            ("batch/v1=perhaps", false),
        ];
        for (setting, passes) in cases {
            assert_eq!(check(Version::DEFAULT, &[setting.into()]).is_ok(), passes, "{setting}");
        }
    }
}
