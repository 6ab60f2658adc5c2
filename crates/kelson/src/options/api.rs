use std::time::Duration;

use jiff::SignedDuration;
use kelson_registry::{Allowance, Config, StatusMetadata};

use super::Switch;

#[derive(clap::Args)]
#[command(next_help_heading = "API")]
pub(crate) struct ApiOptions {
    /// Whether containers may be privileged
    #[arg(long, switch = true)]
    allow_privileged: bool,

    /// How long an Event is kept after its last change
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = parse_duration)]
    event_ttl: Duration,

    /// What a status write that changes metadata gets: compatible, warn or strict
    #[arg(long, value_name = "MODE", default_value = "compatible")]
    status_metadata: StatusMetadata,

    /// Metadata that a status write may always change, as RESOURCE[.GROUP]:labels|annotations|finalizers:KEY
    #[arg(long, value_name = "KEYS", value_delimiter = ',')]
    status_metadata_allow: Vec<Allowance>,
}

impl ApiOptions {
    pub(super) fn configure(&self, config: &mut Config) {
        config.allow_privileged = self.allow_privileged;
        config.event_ttl = self.event_ttl;
        config.status_metadata = self.status_metadata;
        config.status_metadata_allow = self.status_metadata_allow.clone();
    }
}

pub(crate) fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().filter(SignedDuration::is_positive);
    duration.map(SignedDuration::unsigned_abs).ok_or("must be a positive duration, such as 90s or 1h30m")
}
