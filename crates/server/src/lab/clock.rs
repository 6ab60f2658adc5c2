//! `/kelson/clock`: the cluster's time.

use http::StatusCode;
use kelson_meta::ApiError;
use serde_json::json;

use super::{Call, answer};
use crate::Response;

pub(super) async fn respond(call: Call<'_>) -> Result<Response, ApiError> {
    match call.action() {
        ("GET", "") => answer(StatusCode::OK, &json!({"now": call.server.registry().clock().now()})),
        _ => Err(call.unsupported()),
    }
}
