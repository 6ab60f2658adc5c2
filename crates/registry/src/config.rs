//! The registry's settings.

use std::time::Duration;

use kelson_access::AccessConfig;
use kelson_allocation::{PortRange, ServiceRanges};
use kelson_clock::Random;
use kelson_subresources::streams::KubeletSettings;
use kelson_table::Profile;
use kelson_verbs::{Allowance, StatusMetadata};

#[derive(Clone, Debug)]
pub struct Config {
    pub profile: Profile,
    pub access: AccessConfig,
    pub service_ranges: ServiceRanges,
    pub kubelet: KubeletSettings,
    pub node_ports: PortRange,
    pub outbound: kelson_outbound::Settings,
    pub event_ttl: Duration,
    pub allow_privileged: bool,
    pub admission: kelson_admission::Settings,
    pub status_metadata: StatusMetadata,
    /// Metadata that a status write may change without being ignored or warned about, beyond the standard keys.
    pub status_metadata_allow: Vec<Allowance>,
    /// The source of generated names, UIDs and allocations. The time comes from the store's clock.
    pub random: Random,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            profile: Profile::default(),
            access: AccessConfig::default(),
            service_ranges: ServiceRanges::default(),
            kubelet: Default::default(),
            node_ports: PortRange::default(),
            outbound: kelson_outbound::Settings::default(),
            event_ttl: Duration::from_secs(60 * 60),
            allow_privileged: true,
            admission: kelson_admission::Settings::default(),
            status_metadata: StatusMetadata::default(),
            status_metadata_allow: Vec::new(),
            random: Random::unseeded(),
        }
    }
}
