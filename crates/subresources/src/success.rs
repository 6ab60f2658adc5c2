//! The answer to a create that leaves no object of its own.

use kelson_catalog::{Answer, Api, Stored};
use serde_json::json;

/// `pod` is as the create has left it.
pub(crate) fn success(api: &dyn Api, pod: Option<&Stored>) -> Answer {
    Answer::success(201, json!({"code": 201}), pod.map(|pod| pod.revision()), api.profile())
}
