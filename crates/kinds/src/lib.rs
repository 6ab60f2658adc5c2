//! What each kind defaults, refuses and prints: pure functions, with no storage and no HTTP.
//!
//! A built-in kind is a [`Strategy`] on its generated type, listed in its group's `KINDS`.

mod admissionregistration;
pub mod apiextensions;
mod apiregistration;
mod apps;
mod autoscaling;
mod batch;
mod certificates;
pub mod common;
mod coordination;
pub mod core;
mod discovery;
mod events;
pub mod flowcontrol;
mod framework;
pub mod networking;
mod node;
pub mod pod_spec;
mod policy;
pub mod quota;
mod rbac;
pub mod resource;
mod reviews;
pub mod scheduling;
pub mod storage;
mod storagemigration;
mod workload;

pub use framework::{Registration, Strategy};
use kelson_object::checks;
pub use kelson_object::{Column, Context, Conversion, Generation, Kind, MetadataAccess, Object, Part, Rules, User};
use kelson_table::Profile;

/// One entry per API group folder.
const GROUPS: &[&[Registration]] = &[
    admissionregistration::KINDS,
    apiextensions::KINDS,
    apiregistration::KINDS,
    apps::KINDS,
    autoscaling::KINDS,
    batch::KINDS,
    certificates::KINDS,
    coordination::KINDS,
    core::KINDS,
    discovery::KINDS,
    events::KINDS,
    flowcontrol::KINDS,
    networking::KINDS,
    node::KINDS,
    policy::KINDS,
    rbac::KINDS,
    resource::KINDS,
    reviews::KINDS,
    scheduling::KINDS,
    storage::KINDS,
    storagemigration::KINDS,
];

/// The strategy of a built-in kind.
pub fn find(api_version: &str, kind: &str) -> Option<&'static Registration> {
    GROUPS.iter().copied().flatten().find(|entry| entry.kind == kind && entry.api_version == api_version)
}
