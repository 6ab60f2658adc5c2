//! What each kind defaults, refuses and prints: pure functions, with no storage and no HTTP.
//!
//! A built-in kind is a [`Strategy`] on its generated type, listed in its group's `KINDS`.

mod apps;
mod autoscaling;
mod batch;
mod checks;
pub mod common;
pub mod core;
mod discovery;
pub mod framework;
pub mod pod_spec;
mod policy;
pub mod quota;
mod workload;

pub use framework::{
    Column, Context, Conversion, Generation, Kind, MetadataAccess, Object, Part, Registration, Rules, Strategy, User,
};

/// One entry per API group folder.
const GROUPS: &[&[Registration]] =
    &[apps::KINDS, autoscaling::KINDS, batch::KINDS, policy::KINDS, core::KINDS, discovery::KINDS];

/// The strategy of a built-in kind.
pub fn find(api_version: &str, kind: &str) -> Option<&'static Registration> {
    GROUPS.iter().copied().flatten().find(|entry| entry.kind == kind && entry.api_version == api_version)
}
