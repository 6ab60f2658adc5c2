//! Building responses.

use http::header::{CONTENT_TYPE, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, StatusCode};
use kelson_meta::ApiError;
use kelson_table::{Change, Profile};
use serde_json::Value;

use crate::Body;
use crate::media::{self, Encoding, JSON};

const NO_SUCH_PAGE: &str = "404 page not found";
const MISSING_PAGE_IS_A_STATUS: Change = Change::since("1.38");

pub type Request = http::Request<Body>;
pub type Response = http::Response<Body>;

pub(crate) fn with_type(code: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = code;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// Indented, as these are small pages that people read.
pub(crate) fn json(code: StatusCode, value: &Value) -> Response {
    with_type(code, JSON, format!("{value:#}\n"))
}

/// Plain text, which may repeat what the client sent and so must never be taken for HTML.
pub(crate) fn text(code: StatusCode, text: impl Into<String>) -> Response {
    let mut response = with_type(code, "text/plain; charset=utf-8", text.into());
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// The error as a `Status`, in the encoding that the request's Accept header asks for if it can be.
pub(crate) fn failure(error: &ApiError, accept: Option<&HeaderValue>) -> Response {
    let code = StatusCode::from_u16(error.code()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let accept = accept.and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    let wanted = media::choose(accept, |accepted| accepted.parameter("as").is_none().then_some(accepted.encoding));
    let (encoding, status) = (wanted.unwrap_or(Encoding::Json), error.to_status());
    let encoded = encoding.encode(&status).map(|bytes| with_type(code, encoding.media_type(), bytes));
    let mut response = encoded.unwrap_or_else(|_| json(code, &status));
    if let Some(seconds) = error.retry_after() {
        response.headers_mut().insert(RETRY_AFTER, seconds.into());
    }
    response
}

/// The answer for a path outside every API group. It is not a `Status`: clients tell a missing API from a
/// missing object by that. [`in_form_of`] makes it one where Kubernetes does.
pub(crate) fn no_such_page() -> Response {
    let mut response = text(StatusCode::NOT_FOUND, format!("{NO_SUCH_PAGE}\n"));
    response.extensions_mut().insert(NoSuchPage);
    response
}

#[derive(Clone, Copy)]
struct NoSuchPage;

/// A routed request's answer, as this cluster gives it.
pub(crate) fn in_form_of(profile: Profile, response: Response) -> Result<Response, ApiError> {
    match profile.has(MISSING_PAGE_IS_A_STATUS) && response.extensions().get::<NoSuchPage>().is_some() {
        true => Err(ApiError::new(404, "NotFound", NO_SUCH_PAGE)),
        false => Ok(response),
    }
}

/// The 404 for a path under an API group. Kubernetes sends a `Status` only for its built-in groups.
pub(crate) fn unserved(version: kelson_table::Version, group: &str) -> Result<Response, ApiError> {
    if kelson_table::resources(version).iter().any(|resource| resource.group == group) {
        Err(ApiError::new(404, "NotFound", "the server could not find the requested resource"))
    } else {
        Ok(no_such_page())
    }
}

pub(crate) fn only_get(request: &Request) -> Result<(), ApiError> {
    if request.method() == http::Method::GET { Ok(()) } else { Err(wrong_method(request)) }
}

pub(crate) fn wrong_method(request: &Request) -> ApiError {
    ApiError::method_not_allowed(format!("{} does not take the method {}", request.uri().path(), request.method()))
}
