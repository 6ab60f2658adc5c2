//! `/kelson/faults`: adding, listing and clearing fault rules.

use http::StatusCode;
use kelson_meta::ApiError;
use serde_json::json;

use super::{Call, answer};
use crate::Response;

pub(super) async fn respond(mut call: Call<'_>) -> Result<Response, ApiError> {
    let (faults, registry) = (&call.lab.faults, call.server.registry());
    let rules = match call.action() {
        ("POST", "") => {
            let rule = faults.add(call.body().await?, &registry.catalog(), registry.revision())?;
            return answer(StatusCode::CREATED, &rule);
        }
        ("GET", "") => faults.list(),
        ("DELETE", "") => faults.clear(None),
        ("DELETE", id) => {
            let removed = id.parse().ok().map(|id| faults.clear(Some(id))).filter(|removed| !removed.is_empty());
            removed.ok_or_else(|| ApiError::new(404, "NotFound", format!("there is no fault {id:?}")))?
        }
        _ => return Err(call.unsupported()),
    };
    answer(StatusCode::OK, &json!({"items": rules}))
}
