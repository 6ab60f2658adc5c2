//! `/kelson/history`, `/kelson/requests` and `/kelson/rbac`: reports from the recording.

use http::StatusCode;
use kelson_lab::report::{HistoryQuery, Names};
use kelson_meta::ApiError;
use serde::Serialize;

use super::{Call, answer};
use crate::{Response, blocking};

pub(super) async fn history(call: Call<'_>) -> Result<Response, ApiError> {
    report(&call, &["resource", "name", "namespace", "showSecrets"], || {
        let query = HistoryQuery {
            resource: required(&call, "resource")?,
            name: required(&call, "name")?,
            namespace: call.parameter("namespace").unwrap_or("default".into()).into(),
            show_secrets: flag(&call, "showSecrets")?,
        };
        call.lab.recording.history(&query, &call.server.registry().catalog())
    })
}

pub(super) async fn requests(call: Call<'_>) -> Result<Response, ApiError> {
    report(&call, &["user", "log"], || {
        let user = call.parameter("user").map(|_| required(&call, "user")).transpose()?;
        Ok(call.lab.recording.summary(user.as_deref(), flag(&call, "log")?, &call.server.registry().catalog()))
    })
}

pub(super) async fn rbac(call: Call<'_>) -> Result<Response, ApiError> {
    let (recording, registry, user) = (&call.lab.recording, call.server.registry(), required(&call, "user")?);
    if flag(&call, "unused")? {
        return report(&call, &["user", "unused"], || recording.unused_rights(&user, registry.rbac()));
    }
    report(&call, &["user", "unused", "anyName"], || {
        let names = if flag(&call, "anyName")? { Names::Any } else { Names::Used };
        Ok(recording.roles(&user, names, registry.rbac(), &registry.cached("", "namespaces", "")))
    })
}

/// Parsing and comparing many versions takes long enough to hold up other requests.
fn report<T: Serialize>(
    call: &Call,
    parameters: &[&str],
    make: impl FnOnce() -> Result<T, ApiError>,
) -> Result<Response, ApiError> {
    if call.action() != ("GET", "") {
        return Err(call.unsupported());
    }
    let mut given = form_urlencoded::parse(call.request.uri().query().unwrap_or_default().as_bytes());
    // kubectl adds a timeout of its own.
    if let Some((unknown, _)) = given.find(|(name, _)| name != "timeout" && !parameters.contains(&&**name)) {
        let known = parameters.join(", ");
        return Err(ApiError::bad_request(format!("the parameter {unknown:?} is not one of {known}")));
    }
    blocking::run(|| answer(StatusCode::OK, &make()?))
}

fn required(call: &Call, name: &str) -> Result<String, ApiError> {
    let value = call.parameter(name).filter(|value| !value.is_empty());
    value.map(String::from).ok_or_else(|| ApiError::bad_request(format!("the parameter {name} needs a value")))
}

fn flag(call: &Call, name: &str) -> Result<bool, ApiError> {
    let value = call.parameter(name).map_or(Ok(false), |value| value.parse());
    value.map_err(|_| ApiError::bad_request(format!("the parameter {name} must be true or false")))
}
