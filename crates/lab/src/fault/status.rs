//! The errors that rules answer with. Clients judge them by code and reason, so those are Kubernetes' own.

use kelson_catalog::Attributes;
use kelson_meta::{ApiError, FieldErrors, GroupResource};

use super::Rule;

pub(super) fn error(rule: &Rule, request: &Attributes) -> ApiError {
    let (resource, name) = (&GroupResource::new(&request.group, &request.resource), &*request.name);
    let code = rule.fault.status.unwrap_or(500);
    let error = match (code, rule.fault.reason.as_deref()) {
        (409, Some("AlreadyExists")) => ApiError::already_exists(resource, name),
        (_, Some(reason)) => ApiError::new(code, reason, "the request failed"),
        (400, _) => ApiError::bad_request("the request is malformed"),
        (401, _) => ApiError::unauthorized("Unauthorized"),
        (403, _) => request.forbidden(""),
        (404, _) => ApiError::not_found(resource, name),
        (405, _) => ApiError::method_not_allowed("the method is not allowed"),
        (406, _) => ApiError::not_acceptable("no accepted media type is served"),
        (409, _) => ApiError::conflict(resource, name, "the object has been modified"),
        (410, _) => ApiError::expired("too old resource version"),
        (413, _) => ApiError::too_large("the body is over the limit"),
        (415, _) => ApiError::unsupported_media_type("the body's media type is not supported"),
        (422, _) => ApiError::invalid(&request.group, &request.resource, name, FieldErrors::default()),
        (429, _) => ApiError::too_many_requests("too many requests").with_retry_after(1),
        (500, _) => ApiError::internal("the request failed"),
        (503, _) => ApiError::unavailable("the server is unavailable"),
        (504, _) => ApiError::timeout("the request did not finish in time"),
        (501.., _) => ApiError::new(code, "InternalError", "the request failed"),
        _ => ApiError::new(code, "", "the request failed"),
    };
    signed(error, rule.id)
}

/// Whoever finds the error in a log should not go looking for its cause.
pub(super) fn signed(error: ApiError, rule: u64) -> ApiError {
    let message = format!("{} (injected by fault {rule})", error.message());
    error.with_message(message)
}
