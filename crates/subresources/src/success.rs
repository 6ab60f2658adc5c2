//! The answer to a create that leaves no object of its own.

<<<<<<< HEAD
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
=======
use kelson_catalog::{Answer, Api, Stored};
use serde_json::json;

/// `pod` is as the create has left it.
pub(crate) fn success(api: &dyn Api, pod: Option<&Stored>) -> Answer {
    Answer::success(201, json!({"code": 201}), pod.map(|pod| pod.revision()), api.profile())
>>>>>>> wt-server
}
