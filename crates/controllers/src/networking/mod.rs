//! Controllers that say where Services lead, and that look after address ranges.

mod backends;
mod endpoints;
mod mirroring;
mod model;
mod packing;
mod slices;
#[cfg(test)]
mod stale_caches;

use crate::{Config, runtime::Spec};

pub const CONTROLLERS: &[Spec<Config>] = &[
    Spec {
        component: "endpoint-slice-controller",
        ..Spec::new("endpointslice", "endpointslice-controller", slices::build)
    },
    Spec::new("endpoint", "endpoint-controller", endpoints::build),
    Spec {
        component: "endpoint-slice-mirroring-controller",
        ..Spec::new("endpointslicemirroring", "endpointslicemirroring-controller", mirroring::build)
    },
];
