//! The registry's settings.

use std::time::Duration;

use crate::access::AccessConfig;
use crate::{Allowance, PortRange, ServiceRanges, StatusMetadata, admission, outbound};

#[derive(Clone, Debug)]
pub struct Config {
    pub access: AccessConfig,
    pub service_ranges: ServiceRanges,
    pub kubelet: crate::streams::KubeletSettings,
    pub node_ports: PortRange,
    pub outbound: outbound::Settings,
    pub event_ttl: Duration,
    pub allow_privileged: bool,
    pub admission: admission::Settings,
    pub status_metadata: StatusMetadata,
    /// Metadata that a status write may change without being ignored or warned about, beyond the standard keys.
    pub status_metadata_allow: Vec<Allowance>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            access: AccessConfig::default(),
            service_ranges: ServiceRanges::default(),
            kubelet: Default::default(),
            node_ports: PortRange::default(),
            outbound: outbound::Settings::default(),
            event_ttl: Duration::from_secs(60 * 60),
            allow_privileged: true,
            admission: admission::Settings::default(),
            status_metadata: StatusMetadata::default(),
            status_metadata_allow: Vec::new(),
        }
    }
}
