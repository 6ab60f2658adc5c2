//! Any request, passed to a node, a pod or a pod of a Service.

use http::header::{HOST, LOCATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use kelson_catalog::Call;
use kelson_meta::ApiError;
use kelson_registry::Registry;
use tokio_util::sync::CancellationToken;
use url::{Position, Url};

use super::links::Links;
use super::uri;
use crate::authentication::FOR_KUBELET;
use crate::relay::relay;
use crate::{Request, Response, response, websocket};

const METHODS: [Method; 7] =
    [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::PATCH, Method::DELETE, Method::OPTIONS];

pub(super) async fn serve(
    registry: &Registry,
    stopping: &CancellationToken,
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
    let destination = registry.streams().connect(call, &query, tail).await?;
    let header = |path: &str, query| HeaderValue::try_from(uri(path, query)?.to_string()).map_err(ApiError::internal);

    // A page's relative links work only below a path that ends in a slash.
    let is_read = [Method::GET, Method::HEAD].contains(request.method());
    if destination.path.is_empty() && is_read && !websocket::wants_upgrade(request.headers()) {
        let mut response = response::text(StatusCode::MOVED_PERMANENTLY, "");
        response.headers_mut().insert(LOCATION, header(&format!("{prefix}/"), &query)?);
        return Ok(response);
    }

    let authority = request.uri().authority().and_then(|authority| authority.as_str().parse().ok());
    let host = authority.or_else(|| request.headers().get(HOST).cloned());
    let forwarded = [
        ("x-forwarded-uri", Some(header(path, "")?)),
        ("x-forwarded-host", host.clone()),
        ("x-forwarded-proto", Some(HeaderValue::from_static("https"))),
    ];
    let vouch = |headers: &mut HeaderMap| {
        for (name, value) in forwarded {
            headers.remove(name);
            value.map(|value| headers.try_insert(name, value));
        }
        // A request with no room for the mark must not go without it.
        let mark = HeaderValue::from_static("1");
        if call.resource.name.resource == "nodes" && headers.try_insert(FOR_KUBELET, mark.clone()).is_err() {
            *headers = HeaderMap::from_iter([(http::HeaderName::from_static(FOR_KUBELET), mark)]);
        }
    };
    *request.uri_mut() = uri(&destination.path, &query)?;
    let (asked, prefix) = (request.uri().clone(), uri(&prefix, "")?);
    let (workload, own_host) = (destination.client.authority(), host.as_ref().and_then(|host| host.to_str().ok()));
    let relocate =
        |location: &str| through_proxy(location, &format!("http://{workload}{asked}"), own_host, prefix.path());
    let unreachable = |why| ApiError::unavailable(format!("error trying to reach service: {why}"));
    let response = relay(&destination.client, request, vouch, relocate, stopping).await;
    let response = response.map_err(|error| error.into_api_error(unreachable))?;
    let hosts = Vec::from_iter(own_host.into_iter().chain([workload]));
    Links { prefix: prefix.path(), hosts: &hosts }.rewrite(response).await
}

/// Where the proxy's client finds what a workload calls `location`, unless that is outside the workload. `asked` is
/// the URL that the workload answered, and `own_host` what it was told of this server.
fn through_proxy(location: &str, asked: &str, own_host: Option<&str>, prefix: &str) -> Option<String> {
    let asked = Url::parse(asked).ok()?;
    // This resolves every `..`, so none is left to lead out of the prefix.
    let url = asked.join(location).ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
    let own = own_host.and_then(|host| Url::parse(&format!("https://{host}")).ok());
    let is_at = |it: &Url| (it.host(), it.port_or_known_default()) == (url.host(), url.port_or_known_default());
    let has_prefix = url.path().strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    let prefix = if has_prefix { "" } else { prefix };
    (is_at(&asked) || own.as_ref().is_some_and(is_at)).then(|| format!("{prefix}{}", &url[Position::BeforePath..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_stays_behind_the_proxy_or_leads_nowhere() {
        let cases = [
            ("/a?b#c", Some("/proxy/a?b#c")),
            ("a/b", Some("/proxy/in/a/b")),
            ("http://10.0.0.1:80/a", Some("/proxy/a")),
            ("http://10.0.0.1", Some("/proxy/")),
            ("/proxy/a", Some("/proxy/a")),
            ("https://api:6443/proxy/a", Some("/proxy/a")),
            ("https://api:6443/secrets", Some("/proxy/secrets")),
            ("/proxy-b", Some("/proxy/proxy-b")),
            ("../../../secrets", Some("/proxy/secrets")),
            ("/proxy/%2e%2E/secrets", Some("/proxy/secrets")),
            ("http://10.0.0.1:8080/a", None),
            ("http://10.0.0.1:80@example.com/a", None),
            ("https://api:6444/proxy/a", None),
            ("//example.com/a", None),
            ("/\\example.com/a", None),
            ("ftp://10.0.0.1:80/a", None),
        ];
        for (location, expected) in cases {
            let found = through_proxy(location, "http://10.0.0.1:80/in/here", Some("api:6443"), "/proxy");
            assert_eq!(found.as_deref(), expected, "{location}");
        }
    }
}
