//! Custom resources: serves what the stored CustomResourceDefinitions define.
//!
//! An observer of the store keeps the catalog current, and reads only the summary of each definition. The `controller`
//! writes the definitions' status and empties those that are deleted.

mod controller;
mod custom_resources;
mod definition;
mod effects;
mod state;
mod summary;
mod view;
mod webhook;

pub use custom_resources::CustomResources;
pub use state::Definitions;
