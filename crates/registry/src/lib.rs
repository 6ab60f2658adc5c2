//! One cluster's API without its HTTP: the built-in resources, the objects that it starts with, and the [`Registry`]
//! that joins the verbs to access, admission, allocation and custom resources.

mod bootstrap;
mod builtin;
mod config;
mod registry;
#[cfg(test)]
mod tests;

pub use config::Config;
// The types of the settings in a `Config`.
pub use kelson_allocation::{PortRange, ServiceRanges};
pub use kelson_custom::Definitions;
pub use kelson_object::User;
pub use kelson_subresources::streams;
pub use kelson_verbs::{Allowance, StatusMetadata};
pub use registry::Registry;
pub use {kelson_access as access, kelson_admission as admission, kelson_outbound as outbound};
