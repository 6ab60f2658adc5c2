//! Patches, managed fields and server-side apply, as functions of JSON values and a schema.
//!
//! This crate knows nothing of kinds or I/O: the caller supplies the conversions between [`Versions`]. Its functions
//! recurse, so callers bound the depth of what they decode.

mod fields;
mod json;
mod managed;
mod patch;

pub use fields::Scope;
pub use fields::set::without_escapes;
pub use managed::{
    ApplyError, Conflict, Live, MAX_UPDATE_ENTRIES, Owner, Version, Versions, Writer, differs_only_in_times,
    lend_replicas, return_replicas,
};
pub use patch::{apply_configuration, conditional_json_patch, json_patch, merge_patch, strategic_patch};
