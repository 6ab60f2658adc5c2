//! A failed request, as the `Status` object that clients read.

use std::fmt::{self, Display};

use serde_json::{Map, Value, json};

use crate::FieldErrors;

/// A resource without its version. Prints as `deployments.apps`, or `pods` in the core group.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupResource {
    pub group: String,
    pub resource: String,
}

impl GroupResource {
    pub fn new(group: impl Into<String>, resource: impl Into<String>) -> Self {
        Self { group: group.into(), resource: resource.into() }
    }
}

impl Display for GroupResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.resource)?;
        if self.group.is_empty() { Ok(()) } else { write!(f, ".{}", self.group) }
    }
}

/// One entry of a Status's `details.causes`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cause {
    pub reason: String,
    pub field: String,
    pub message: String,
}

/// A failure `Status`. It is one pointer wide, so results stay small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiError(Box<Failure>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Failure {
    code: u16,
    reason: String,
    message: String,
    group: String,
    kind: String,
    name: String,
    uid: String,
    causes: Vec<Cause>,
    retry_after_seconds: u32,
    continue_token: String,
}

impl ApiError {
    pub fn new(code: u16, reason: &str, message: impl Display) -> Self {
        Self::build(code, reason, message.to_string())
    }

    fn build(code: u16, reason: &str, message: String) -> Self {
        Self(Box::new(Failure { code, reason: reason.to_owned(), message, ..Failure::default() }))
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(400, "BadRequest", message)
    }

    pub fn unauthorized(message: impl Display) -> Self {
        Self::new(401, "Unauthorized", message)
    }

    /// `name` is empty for a request on a whole collection.
    pub fn forbidden(resource: &GroupResource, name: &str, why: impl Display) -> Self {
        let subject = match name {
            _ if resource.resource.is_empty() => String::new(),
            "" => format!("{resource} is "),
            _ => format!("{resource} {name:?} is "),
        };
        Self::build(403, "Forbidden", format!("{subject}forbidden: {why}")).about(resource, name)
    }

    pub fn not_found(resource: &GroupResource, name: &str) -> Self {
        Self::build(404, "NotFound", format!("{resource} {name:?} not found")).about(resource, name)
    }

    pub fn method_not_allowed(message: impl Display) -> Self {
        Self::new(405, "MethodNotAllowed", message)
    }

    pub fn not_acceptable(message: impl Display) -> Self {
        Self::new(406, "NotAcceptable", message)
    }

    pub fn already_exists(resource: &GroupResource, name: &str) -> Self {
        Self::build(409, "AlreadyExists", format!("{resource} {name:?} already exists")).about(resource, name)
    }

    pub fn conflict(resource: &GroupResource, name: &str, why: impl Display) -> Self {
        let message = format!("Operation cannot be fulfilled on {resource} {name:?}: {why}");
        Self::build(409, "Conflict", message).about(resource, name)
    }

    /// The requested revision is no longer kept.
    pub fn expired(message: impl Display) -> Self {
        Self::new(410, "Expired", message)
    }

    pub fn too_large(message: impl Display) -> Self {
        Self::new(413, "RequestEntityTooLarge", format_args!("Request entity too large: {message}"))
    }

    pub fn unsupported_media_type(message: impl Display) -> Self {
        Self::new(415, "UnsupportedMediaType", message)
    }

    /// The object breaks its kind's rules; each field error becomes a cause.
    pub fn invalid(group: &str, kind: &str, name: &str, errors: FieldErrors) -> Self {
        let subject = GroupResource::new(group, kind);
        let listed = if errors.is_empty() { String::new() } else { format!(": {errors}") };
        let mut error = Self::build(422, "Invalid", format!("{subject} {name:?} is invalid{listed}"));
        error.0.causes = errors
            .into_iter()
            .map(|error| Cause { reason: error.kind.reason().to_owned(), message: error.message(), field: error.field })
            .collect();
        error.about(&subject, name)
    }

    pub fn too_many_requests(message: impl Display) -> Self {
        Self::new(429, "TooManyRequests", message)
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::new(500, "InternalError", format_args!("Internal error occurred: {cause}")).with_cause("", "", cause)
    }

    pub fn unavailable(message: impl Display) -> Self {
        Self::new(503, "ServiceUnavailable", message)
    }

    pub fn timeout(message: impl Display) -> Self {
        Self::new(504, "Timeout", format_args!("Timeout: {message}"))
    }

    pub fn with_cause(mut self, reason: &str, field: &str, message: impl Display) -> Self {
        self.0.causes.push(Cause { reason: reason.to_owned(), field: field.to_owned(), message: message.to_string() });
        self
    }

    pub fn with_retry_after(mut self, seconds: u32) -> Self {
        self.0.retry_after_seconds = seconds;
        self
    }

    /// Names the object concerned. `kind` is a resource name, except in `Invalid` failures.
    pub fn with_details(mut self, group: &str, kind: &str, name: &str) -> Self {
        (self.0.group, self.0.kind, self.0.name) = (group.to_owned(), kind.to_owned(), name.to_owned());
        self
    }

    pub fn with_message(mut self, message: impl Display) -> Self {
        self.0.message = message.to_string();
        self
    }

    /// Offers a token with which an expired paged list can go on at a newer revision.
    pub fn with_continue(mut self, token: impl Into<String>) -> Self {
        self.0.continue_token = token.into();
        self
    }

    fn about(self, resource: &GroupResource, name: &str) -> Self {
        self.with_details(&resource.group, &resource.resource, name)
    }

    pub fn code(&self) -> u16 {
        self.0.code
    }

    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn causes(&self) -> &[Cause] {
        &self.0.causes
    }

    /// Seconds for the `Retry-After` header.
    pub fn retry_after(&self) -> Option<u32> {
        Some(self.0.retry_after_seconds).filter(|seconds| *seconds > 0)
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == 404
    }

    pub fn is_conflict(&self) -> bool {
        self.reason() == "Conflict"
    }

    pub fn is_already_exists(&self) -> bool {
        self.reason() == "AlreadyExists"
    }

    /// The `Status` object, with `kind` and `apiVersion`.
    pub fn to_status(&self) -> Value {
        let Failure { code, reason, message, group, kind, name, uid, causes, continue_token, .. } = &*self.0;
        let mut details = non_empty(&[("group", group), ("kind", kind), ("name", name), ("uid", uid)]);
        if !causes.is_empty() {
            let causes = causes.iter().map(|Cause { reason, field, message }| {
                non_empty(&[("reason", reason), ("field", field), ("message", message)])
            });
            details.insert("causes".into(), causes.collect());
        }
        if let Some(seconds) = self.retry_after() {
            details.insert("retryAfterSeconds".into(), seconds.into());
        }
        let mut status = non_empty(&[
            ("kind", "Status"),
            ("apiVersion", "v1"),
            ("status", "Failure"),
            ("reason", reason),
            ("message", message),
        ]);
        status.insert("metadata".into(), non_empty(&[("continue", continue_token)]).into());
        status.insert("code".into(), json!(code));
        if !details.is_empty() {
            status.insert("details".into(), details.into());
        }
        status.into()
    }

    /// Reads a `Status` that another server or a webhook sent. A missing or absurd code becomes 500.
    pub fn from_status(status: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let details = &status["details"];
        let causes = details["causes"].as_array().into_iter().flatten().map(|cause| Cause {
            reason: text(&cause["reason"]),
            field: text(&cause["field"]),
            message: text(&cause["message"]),
        });
        let code = status["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        Self(Box::new(Failure {
            code: code.filter(|code| (100..1000).contains(code)).unwrap_or(500),
            reason: text(&status["reason"]),
            message: text(&status["message"]),
            group: text(&details["group"]),
            kind: text(&details["kind"]),
            name: text(&details["name"]),
            uid: text(&details["uid"]),
            causes: causes.collect(),
            retry_after_seconds: details["retryAfterSeconds"].as_u64().and_then(|s| s.try_into().ok()).unwrap_or(0),
            continue_token: text(&status["metadata"]["continue"]),
        }))
    }
}

fn non_empty(fields: &[(&str, &str)]) -> Map<String, Value> {
    fields.iter().filter(|(_, text)| !text.is_empty()).map(|&(name, text)| (name.to_owned(), text.into())).collect()
}

impl Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for ApiError {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FieldPath;

    #[test]
    fn field_errors_become_causes() {
        let mut errors = FieldErrors::default();
        errors.required(&FieldPath::new("spec.selector"), "");
        let error = ApiError::invalid("apps", "Deployment", "web", errors);
        let expected = json!({
            "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "code": 422, "reason": "Invalid",
            "message": "Deployment.apps \"web\" is invalid: spec.selector: Required value",
            "details": {"group": "apps", "kind": "Deployment", "name": "web", "causes": [
                {"reason": "FieldValueRequired", "field": "spec.selector", "message": "Required value"},
            ]},
        });
        assert_eq!(error.to_status(), expected);
        assert_eq!(ApiError::from_status(&expected), error);
    }

    #[test]
    fn a_malformed_status_is_a_server_error() {
        for status in [json!(null), json!({"code": 70000}), json!({"code": "404", "details": 1})] {
            assert_eq!(ApiError::from_status(&status).code(), 500, "{status}");
        }
    }
}
