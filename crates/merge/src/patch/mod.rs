//! The three patch formats. Each changes its object in place and may leave it half changed when it fails.

mod operations;
mod strategic;
mod strategic_list;

use kelson_meta::ApiError;
use serde_json::Value;

pub use operations::json_patch;
pub use strategic::strategic_patch;

use crate::json::describe;

/// Applies a JSON merge patch (RFC 7386).
pub fn merge_patch(object: &mut Value, patch: Value) -> Result<(), ApiError> {
    if !patch.is_object() {
        return Err(ApiError::bad_request(format!("a merge patch must be an object, not {}", describe(&patch))));
    }
    json_patch::merge(object, &patch);
    Ok(())
}
