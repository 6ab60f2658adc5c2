//! Controllers that say where Services lead, and that look after address ranges.

mod backends;
mod endpoints;
mod hints;
mod mirroring;
pub(crate) mod model;
mod packing;
mod pod_ranges;
mod service_ranges;
mod slices;
#[cfg(test)]
mod stale_caches;
mod trigger_time;

pub use pod_ranges::{PodRangeError, PodRanges};

use crate::{Config, runtime::Spec};

pub const CONTROLLERS: &[Spec<Config>] = &[
    Spec {
        component: "endpoint-slice-controller",
        ..Spec::new("endpointslice", "endpointslice-controller", slices::build)
    },
    Spec::new("endpoints", "endpoint-controller", endpoints::build),
    Spec {
        component: "endpoint-slice-mirroring-controller",
        ..Spec::new("endpointslice-mirroring", "endpointslicemirroring-controller", mirroring::build)
    },
    Spec::new("service-cidr", "service-cidrs-controller", service_ranges::build),
    Spec { workers: 1, component: "cidrAllocator", ..Spec::new("node-ipam", "node-controller", pod_ranges::build) },
];
