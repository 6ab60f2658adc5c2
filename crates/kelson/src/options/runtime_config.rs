//! `--runtime-config`. kelson serves the APIs that Kubernetes serves by default, and no others.

use anyhow::{Context, Result, bail, ensure};
use kelson_table::{Profile, Resource, served_resources};

use super::parse_bool;

/// Refuses the settings that disagree with what is served, and returns a notice for each that means less here.
pub(super) fn check(profile: Profile, settings: &[String]) -> Result<Vec<String>> {
    let (version, mut notices) = (profile.version(), Vec::new());
    for setting in settings.iter().filter(|setting| !setting.is_empty()) {
        let (api, value) = setting.split_once('=').unwrap_or((setting, ""));
        let wanted = if value.is_empty() { Some(true) } else { parse_bool(value).ok() };
        let wanted = wanted.with_context(|| format!("--runtime-config: write {setting:?} as API=true or API=false"))?;
        let api = api.trim();
        if api == "api/all" && wanted {
            notices.push("--runtime-config: api/all turns on nothing more, as kelson has no alpha or beta APIs".into());
        } else if is_served(profile, api) {
            ensure!(wanted, "--runtime-config: kelson cannot turn off {api}");
        } else if wanted {
            bail!("--runtime-config: kelson does not have {api}; it serves the stable APIs of Kubernetes {version}");
        }
    }
    Ok(notices)
}

/// `api` is a class of versions, a group and version, or one resource of those.
fn is_served(profile: Profile, api: &str) -> bool {
    let api = api.strip_prefix("api/").or_else(|| api.strip_prefix('/')).unwrap_or(api);
    let matches = |resource: &Resource| match api.strip_prefix(resource.api_version) {
        Some(rest) => rest.is_empty() || rest.strip_prefix('/') == Some(resource.plural),
        None => false,
    };
    ["all", "ga"].contains(&api) || served_resources(profile).any(matches)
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
            assert_eq!(check(Profile::default(), &[setting.into()]).is_ok(), passes, "{setting}");
        }
    }

    #[test]
    fn what_is_served_follows_the_version_and_the_gates() {
        let passes = |profile| check(profile, &["storagemigration.k8s.io/v1".into()]).is_ok();
        let [older, newer] = ["1.36", "1.37"].map(|version| Profile::of(version.parse().unwrap()));
        let gated = newer.with(kelson_table::Gate::StorageVersionMigrator, false);
        assert_eq!([older, newer, gated].map(passes), [false, true, false]);
    }
}
