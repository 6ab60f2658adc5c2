//! OpenID discovery, by which others learn to check the tokens of service accounts.

use http::header::CACHE_CONTROL;
use http::{HeaderValue, StatusCode};
use kelson_meta::ApiError;

use crate::media::JSON;
use crate::response::{self, no_such_page};
use crate::{Request, Response, Server, router};

/// Answers for `/.well-known/` and `/openid/`.
pub(crate) fn respond(server: &Server, path: &str, request: &Request) -> Result<Response, ApiError> {
    // OpenID allows no other kind of issuer.
    let tokens =
        server.registry().config().access.service_accounts.as_ref().filter(|it| it.issuer.starts_with("https://"));
    let (content_type, document) = match (path.trim_end_matches('/'), tokens) {
        (".well-known/openid-configuration", Some(tokens)) => {
            (JSON, tokens.openid_configuration(&format!("https://{}", server.address())))
        }
        ("openid/v1/jwks", Some(tokens)) => ("application/jwk-set+json", tokens.key_set()),
        _ => return Ok(no_such_page()),
    };
    router::only_get(request)?;
    let mut response = response::with_type(StatusCode::OK, content_type, document.to_string());
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public, max-age=3600"));
    Ok(response)
}
