//! `/kelson/forks`: independent copies of the cluster.

use http::StatusCode;
use kelson_meta::{ApiError, GroupResource};
use serde::Deserialize;
use serde_json::json;

use super::{Call, answer};
use crate::Response;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoOptions {}

pub(super) async fn respond(mut call: Call<'_>) -> Result<Response, ApiError> {
    let controls = call.lab.controls()?;
    match call.action() {
        ("GET", "") => answer(StatusCode::OK, &json!({"items": controls.forks()})),
        ("POST", "") => {
            let NoOptions {} = call.body().await?;
            answer(StatusCode::CREATED, &controls.fork().await?)
        }
        ("DELETE", name) if !name.is_empty() => match controls.delete_fork(name).await {
            Some(fork) => answer(StatusCode::OK, &fork),
            None => Err(ApiError::not_found(&GroupResource::new("", "forks"), name)),
        },
        _ => Err(call.unsupported()),
    }
}
