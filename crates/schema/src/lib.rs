//! One description of an object's shape, for built-in kinds and custom resources alike.
//!
//! The codecs, pruning, patching, server-side apply and OpenAPI all read a [`Schema`]. This crate knows nothing of
//! storage or HTTP.

pub mod builtin;
pub mod custom;
mod normalise;
mod pattern;
mod schema;

pub use normalise::{TypeError, normalise};
pub use pattern::Pattern;
pub use schema::{ListType, Properties, Property, Repr, Schema, Slot, Type, Wire};
