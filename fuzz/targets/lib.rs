//! What the targets share.

use kelson_schema::{Schema, builtin};
use serde_json::Value;

/// The lines of the input that are JSON, read as the server reads a body.
pub fn documents(input: &[u8]) -> impl Iterator<Item = Value> {
    input.split(|byte| *byte == b'\n').filter_map(|line| Some(kelson_codec::json::parse(line).ok()?.value))
}

pub fn pod_schema() -> &'static Schema {
    builtin::schema("v1", "Pod").unwrap()
}
