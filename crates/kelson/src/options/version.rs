use std::env::{self, VarError};
use std::str::FromStr;

use anyhow::{Context, Result};
use kelson_table::{Profile, UnknownVersion, Version};

use super::{feature_gates, runtime_config};

const VARIABLE: &str = "KELSON_KUBERNETES_VERSION";

#[derive(clap::Args)]
#[command(next_help_heading = "Kubernetes")]
pub(crate) struct VersionOptions {
    #[command(flatten)]
    pub flag: VersionFlag,

    /// NAME=BOOL pairs, for the version's beta and stable gates
    #[arg(long, value_name = "PAIRS", value_delimiter = ',')]
    feature_gates: Vec<String>,

    /// Only `kelson apiserver` has the flag.
    #[arg(skip)]
    pub runtime_config: Vec<String>,
}

impl VersionOptions {
    pub(crate) fn profile(&self, version: Version, is_asked_for: bool) -> Result<Profile> {
        let (profile, mut notices) = feature_gates::resolve(version, &self.feature_gates, is_asked_for)?;
        notices.extend(runtime_config::check(profile, &self.runtime_config)?);
        notices.iter().for_each(|notice| tracing::warn!("{notice}"));
        Ok(profile)
    }
}

#[derive(clap::Args)]
pub(crate) struct VersionFlag {
    /// The version of Kubernetes, of those that `kelson version` lists [default: $KELSON_KUBERNETES_VERSION, or a
    /// stored cluster's own, or the default one]
    #[arg(long, value_name = "1.N")]
    pub kubernetes_version: Option<AskedVersion>,
}

impl VersionFlag {
    /// By the flag, or else by the variable. clap would not take an empty variable for an unset one.
    pub(crate) fn asked(&self) -> Result<Option<AskedVersion>> {
        match (&self.kubernetes_version, env::var(VARIABLE)) {
            (Some(asked), _) => Ok(Some(asked.clone())),
            (None, Err(VarError::NotPresent)) => Ok(None),
            (None, Ok(text)) if text.trim().is_empty() => Ok(None),
            (None, text) => text.context(VARIABLE)?.parse().map(Some).context(VARIABLE),
        }
    }
}

/// A version as a user wrote it.
#[derive(Clone, Debug)]
pub(crate) struct AskedVersion {
    pub version: Version,
    text: String,
}

impl AskedVersion {
    /// If it names another patch release than the one that is served.
    pub(crate) fn notice(&self) -> Option<String> {
        let (asked, release) = (self.text.trim_start_matches('v'), self.version.release());
        let served = release.split('-').next().unwrap_or(release);
        let is_served = [self.version.name(), release, served].contains(&asked);
        (!is_served).then(|| format!("kelson has one release of each version: it serves {served} for {asked}"))
    }
}

impl FromStr for AskedVersion {
    type Err = UnknownVersion;

    fn from_str(text: &str) -> Result<Self, UnknownVersion> {
        Ok(Self { version: text.trim().parse()?, text: text.trim().to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_patch_release_gets_a_notice() {
        for (text, has_notice) in [("1.34", false), ("v1.34\r", false), ("v1.34.3", false), ("1.34.0", true)] {
            assert_eq!(text.parse::<AskedVersion>().unwrap().notice().is_some(), has_notice, "{text}");
        }
    }
}
