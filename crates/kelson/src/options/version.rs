use anyhow::Result;
use kelson_table::{Profile, Version};

use super::feature_gates;

#[derive(clap::Args)]
#[command(next_help_heading = "Kubernetes")]
pub(crate) struct VersionOptions {
    /// The version of Kubernetes to be, such as 1.35
    #[arg(long, value_name = "1.N", env = "KELSON_KUBERNETES_VERSION")]
    kubernetes_version: Option<Version>,

    /// NAME=BOOL pairs, for the version's beta and stable gates
    #[arg(long, value_name = "PAIRS", value_delimiter = ',')]
    feature_gates: Vec<String>,
}

impl VersionOptions {
    pub(crate) fn version(&self) -> Version {
        self.kubernetes_version.unwrap_or_default()
    }

    pub(crate) fn profile(&self) -> Result<Profile> {
        let (profile, notices) = feature_gates::resolve(self.version(), &self.feature_gates)?;
        notices.iter().for_each(|notice| tracing::warn!("{notice}"));
        Ok(profile)
    }
}
