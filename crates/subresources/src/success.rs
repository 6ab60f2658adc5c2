//! The answer to a create that leaves no object of its own.

use kelson_catalog::{Answer, Stored};
use kelson_table::{Change, Profile};
use serde_json::json;

const TELLS_THE_REVISION: Change = Change::since("1.38");

/// `written` is the object that the request changed.
pub(crate) fn success(written: Option<&Stored>, profile: Profile) -> Answer {
    let metadata = match written.filter(|_| profile.has(TELLS_THE_REVISION)) {
        Some(written) => json!({"resourceVersion": written.revision().to_string()}),
        None => json!({}),
    };
    Answer::Status(
        201,
        json!({"kind": "Status", "apiVersion": "v1", "metadata": metadata, "status": "Success", "code": 201}),
    )
}
