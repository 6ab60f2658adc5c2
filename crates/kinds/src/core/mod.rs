//! The core group.

mod binding;
pub(crate) mod endpoint_rules;
mod endpoints;
pub mod pod;
mod pod_template;
mod replication_controller;
pub mod service;

use kelson_types::core::v1;

use crate::Registration;

pub const KINDS: &[Registration] = &[
    // Workloads.
    Registration::of::<v1::Binding>("v1", "Binding"),
    Registration::of::<v1::Pod>("v1", "Pod"),
    Registration::of::<v1::PodTemplate>("v1", "PodTemplate"),
    Registration::of::<v1::ReplicationController>("v1", "ReplicationController"),
    // Networking.
    Registration::of::<v1::Endpoints>("v1", "Endpoints"),
    Registration::of::<v1::Service>("v1", "Service"),
];
