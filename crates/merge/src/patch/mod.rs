//! The three patch formats. Each changes its object in place and may leave it half changed when it fails.

mod configuration;
mod operations;
mod strategic;
mod strategic_list;

use kelson_meta::ApiError;
use serde_json::{Map, Value};

pub use configuration::apply_configuration;
pub use operations::{conditional_json_patch, json_patch};
pub use strategic::strategic_patch;

use crate::json::describe;

/// Applies a JSON merge patch (RFC 7386).
pub fn merge_patch(object: &mut Value, patch: Value) -> Result<(), ApiError> {
    if !patch.is_object() {
        return Err(ApiError::bad_request(format!("a merge patch must be an object, not {}", describe(&patch))));
    }
    merge(object, patch);
    Ok(())
}

/// Moves the patch's values into place. They can be most of the object, and the `json-patch` crate would copy them.
fn merge(target: &mut Value, patch: Value) {
    let Value::Object(changes) = patch else { return *target = patch };
    let mut members = if let Value::Object(members) = target.take() { members } else { Map::new() };
    for (name, change) in changes {
        if change.is_null() {
            members.remove(&name);
        } else {
            merge(members.entry(name).or_insert(Value::Null), change);
        }
    }
    *target = Value::Object(members);
}
