//! OpenID discovery, by which others learn to check the tokens of service accounts.

use http::header::CACHE_CONTROL;
use http::{HeaderValue, StatusCode};
use kelson_meta::ApiError;
use kelson_registry::Registry;

use crate::media::JSON;
use crate::response::{self, no_such_page};
use crate::{Request, Response};

/// Answers for `/.well-known/` and `/openid/`.
pub(crate) fn respond(
    registry: &Registry,
    address: std::net::SocketAddr,
    path: &str,
    request: &Request,
) -> Result<Response, ApiError> {
    // OpenID allows no other kind of issuer.
    let tokens = registry.config().access.service_accounts.as_ref().filter(|it| it.issuer.starts_with("https://"));
    let (content_type, document) = match (path.trim_end_matches('/'), tokens) {
        (".well-known/openid-configuration", Some(tokens)) => {
            (JSON, tokens.openid_configuration(&format!("https://{}", address)))
        }
        ("openid/v1/jwks", Some(tokens)) => ("application/jwk-set+json", tokens.key_set()),
        _ => return Ok(no_such_page()),
    };
    response::only_get(request)?;
    let mut response = response::with_type(StatusCode::OK, content_type, document.to_string());
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public, max-age=3600"));
    Ok(response)
}
