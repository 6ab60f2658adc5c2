//! The answer to a create that leaves no object of its own.

use kelson_catalog::Answer;
use serde_json::json;

pub(crate) fn success() -> Answer {
    Answer::Status(201, json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": 201}))
}
