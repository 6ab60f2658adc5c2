use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use kelson_registry::admission::Settings;

use crate::reload::ConfigFile;

#[derive(clap::Args)]
#[command(next_help_heading = "Admission")]
pub(crate) struct AdmissionOptions {
    /// Admission plugins to run besides the default ones
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    enable_admission_plugins: Vec<String>,

    /// Default admission plugins to leave out
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    disable_admission_plugins: Vec<String>,

    /// An AdmissionConfiguration, with the settings of plugins such as PodSecurity
    #[arg(long, value_name = "FILE")]
    admission_control_config_file: Option<PathBuf>,

    /// How long a pod stays on a node that is not ready, unless it says otherwise
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::default().not_ready_toleration_seconds)]
    default_not_ready_toleration_seconds: i64,

    /// How long a pod stays on a node that cannot be reached, unless it says otherwise
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::default().unreachable_toleration_seconds)]
    default_unreachable_toleration_seconds: i64,

    /// Kubernetes leaves NodeRestriction off unless asked, and only the command that stands in for it does the same.
    #[arg(skip = true)]
    pub restricts_nodes_by_default: bool,

    #[arg(skip)]
    pub warns_of_network_policies: bool,
}

impl AdmissionOptions {
    pub(super) fn configure(&self, settings: &mut Settings) -> Result<()> {
        settings.not_ready_toleration_seconds = self.default_not_ready_toleration_seconds;
        settings.unreachable_toleration_seconds = self.default_unreachable_toleration_seconds;
        settings.warns_of_network_policies = self.warns_of_network_policies;
        settings.switch("NodeRestriction", self.restricts_nodes_by_default).map_err(|why| anyhow!(why))?;
        let (enabled, disabled) = (names(&self.enable_admission_plugins), names(&self.disable_admission_plugins));
        for name in &enabled {
            ensure!(!disabled.contains(name), "the admission plugin {name} is both enabled and disabled");
            settings.switch(name, true).map_err(|why| anyhow!("--enable-admission-plugins: {why}"))?;
        }
        for name in &disabled {
            settings.switch(name, false).map_err(|why| anyhow!("--disable-admission-plugins: {why}"))?;
        }
        let flag = "--admission-control-config-file";
        let Some(path) = &self.admission_control_config_file else {
            return settings.configure(Vec::new()).map(drop).map_err(|why| anyhow!("{why}: pass {flag}"));
        };
        let folder = path.parent().unwrap_or(Path::new(""));
        for name in ConfigFile::read(flag, path)?
            .parse(|text| settings.configure(kelson_config::admission::parse(text, folder)?))?
        {
            tracing::warn!(
                "{flag} {}: the entry for {name} has no effect, as that plugin is off or has no settings",
                path.display()
            );
        }
        Ok(())
    }
}

/// A flag with an empty value names nothing.
fn names(values: &[String]) -> Vec<&str> {
    values.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).collect()
}
