//! The core group.

pub(crate) mod endpoint_rules;
mod endpoints;
pub mod service;

use kelson_types::core::v1;

use crate::Registration;

pub const KINDS: &[Registration] = &[
    // Networking.
    Registration::of::<v1::Endpoints>("v1", "Endpoints"),
    Registration::of::<v1::Service>("v1", "Service"),
];
