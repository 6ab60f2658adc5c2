//! Structs for the built-in kinds, generated from the type table at build time: `core::v1::Pod`, `meta::v1::ObjectMeta`.
//!
//! They follow Go's zero-value rules, so only what is a pointer there is an `Option` here. Fields are named after
//! their JSON keys, and an inline struct after its type. The structs have no `kind` or `apiVersion`, and no behaviour.

mod json;
mod scalars;

pub use json::Json;
pub use scalars::{IntOrString, MicroTime, Time};

/// A struct with an `ObjectMeta`.
pub trait HasMetadata {
    fn metadata(&self) -> &meta::v1::ObjectMeta;
    fn metadata_mut(&mut self) -> &mut meta::v1::ObjectMeta;
}

#[allow(unused, clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/types.rs"));
}

pub use generated::*;
