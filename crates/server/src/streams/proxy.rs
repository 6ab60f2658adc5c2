//! Any request, passed to a node, a pod or a pod of a Service.

use http::header::{HOST, LOCATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use kelson_meta::ApiError;
use kelson_registry::Call;

use super::uri;
use crate::relay::relay;
use crate::{Request, Response, Server, response, websocket};

const METHODS: [Method; 7] =
    [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::PATCH, Method::DELETE, Method::OPTIONS];

pub(super) async fn serve(
    server: &Server,
    call: &Call,
    path: &str,
    mut request: Request,
) -> Result<Response, ApiError> {
    let namespace = if call.namespace.is_empty() { String::new() } else { format!("/namespaces/{}", call.namespace) };
    let prefix = format!("/api/v1{namespace}/{}/{}/proxy", call.resource.name.resource, call.name);
    let Some(tail) = path.strip_prefix(&prefix).filter(|_| METHODS.contains(request.method())) else {
        return Err(ApiError::method_not_allowed(format!("{path} does not take the method {}", request.method())));
    };
    let query = request.uri().query().unwrap_or_default().to_owned();
    let destination = server.registry().connect(call, &query, tail).await?;
    let header = |path: &str, query| HeaderValue::try_from(uri(path, query)?.to_string()).map_err(ApiError::internal);

    // A page's relative links work only below a path that ends in a slash.
    let is_read = [Method::GET, Method::HEAD].contains(request.method());
    if destination.path.is_empty() && is_read && !websocket::wants_upgrade(request.headers()) {
        let mut response = response::text(StatusCode::MOVED_PERMANENTLY, "");
        response.headers_mut().insert(LOCATION, header(&format!("{prefix}/"), &query)?);
        return Ok(response);
    }

    let authority = request.uri().authority().and_then(|authority| authority.as_str().parse().ok());
    let forwarded = [
        ("x-forwarded-uri", Some(header(path, "")?)),
        ("x-forwarded-host", authority.or_else(|| request.headers().get(HOST).cloned())),
        ("x-forwarded-proto", Some(HeaderValue::from_static("https"))),
    ];
    let vouch = |headers: &mut HeaderMap| {
        for (name, value) in forwarded {
            headers.remove(name);
            value.map(|value| headers.try_insert(name, value));
        }
    };
    *request.uri_mut() = uri(&destination.path, &query)?;
    let response = relay(&destination.client, request, vouch, server.stopping()).await;
    let mut response =
        response.map_err(|why| ApiError::unavailable(format!("error trying to reach service: {why}")))?;

    let location = response.headers().get(LOCATION).and_then(|location| location.to_str().ok());
    let prefix = uri(&prefix, "")?.to_string();
    if let Some(location) = location.and_then(|it| through_proxy(it, destination.client.authority(), &prefix)) {
        response.headers_mut().insert(LOCATION, location.try_into().map_err(ApiError::internal)?);
    }
    Ok(response)
}

/// Where a redirect within the workload at `authority` leads for the proxy's client, if that differs.
fn through_proxy(location: &str, authority: &str, prefix: &str) -> Option<String> {
    let own = ["http://", "https://"].iter().find_map(|scheme| location.strip_prefix(scheme)?.strip_prefix(authority));
    let path = own.unwrap_or(location);
    let is_own_path = path.starts_with('/') && (own.is_some() || !path.starts_with("//"));
    is_own_path.then(|| if path.starts_with(prefix) { path.to_owned() } else { format!("{prefix}{path}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_within_the_workload_stays_behind_the_proxy() {
        let cases = [
            ("/a?b", Some("/proxy/a?b")),
            ("http://10.0.0.1:80/a", Some("/proxy/a")),
            ("/proxy/a", Some("/proxy/a")),
            ("http://10.0.0.1:8080/a", None),
            ("//example.com/a", None),
            ("a/b", None),
        ];
        for (location, expected) in cases {
            assert_eq!(through_proxy(location, "10.0.0.1:80", "/proxy").as_deref(), expected, "{location}");
        }
    }
}
