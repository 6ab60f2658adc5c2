//! What a method and a URL ask for.

use std::borrow::Cow;
use std::sync::Arc;

use kelson_catalog::{Attributes, Verb};
use kelson_meta::{ApiError, FieldSelector, names};
use kelson_object::User;
use percent_encoding::percent_decode_str;

use crate::Request;

/// Marks a request whose path goes on after the subresource, as only a proxy's may.
#[derive(Clone, Copy)]
pub(crate) struct PathTail;

/// The first value of a query parameter.
pub(crate) fn parameter<'a>(query: &'a str, name: &str) -> Option<Cow<'a, str>> {
    form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value)
}

pub(crate) fn parse(user: Arc<User>, request: &mut Request) -> Result<Attributes, ApiError> {
    let path = percent_decode_str(request.uri().path()).decode_utf8();
    let path = path.map_err(|_| ApiError::bad_request("the path is not valid UTF-8"))?.into_owned();
    let segments: Vec<&str> = path.trim_matches('/').split('/').collect();
    let target = if path.starts_with("/api") { Target::parse(&segments) } else { None };
    let Some(target) = target else {
        return Ok(Attributes { user, verb: of_method(request), path, ..Attributes::default() });
    };

    let query = request.uri().query().unwrap_or_default();
    let watches = || parameter(query, "watch").is_some_and(|it| it != "0" && !it.eq_ignore_ascii_case("false"));
    let verb = match (request.method().as_str(), target.name) {
        ("GET", _) if target.is_watch_path => Verb::Watch,
        (_, _) if target.is_watch_path => Verb::Unspecified,
        ("GET" | "HEAD", "") if watches() => Verb::Watch,
        ("GET" | "HEAD", "") => Verb::List,
        ("GET" | "HEAD", _) => Verb::Get,
        ("POST", _) => Verb::Create,
        ("PUT", _) => Verb::Update,
        ("PATCH", _) => Verb::Patch,
        ("DELETE", "") => Verb::DeleteCollection,
        ("DELETE", _) => Verb::Delete,
        _ => Verb::Unspecified,
    };
    let selects = matches!(verb, Verb::List | Verb::Watch | Verb::DeleteCollection);
    let selector = |name| selects.then(|| parameter(query, name)).flatten().unwrap_or_default().into_owned();
    let (field_selector, label_selector) = (selector("fieldSelector"), selector("labelSelector"));
    let name = match (&verb, target.name) {
        (Verb::List | Verb::Watch, "") => selected_name(&field_selector).unwrap_or_default(),
        (_, name) => name.to_owned(),
    };
    if target.has_tail {
        request.extensions_mut().insert(PathTail);
    }
    Ok(Attributes {
        user,
        verb,
        group: target.group.to_owned(),
        version: target.version.to_owned(),
        resource: target.resource.to_owned(),
        subresource: target.subresource.to_owned(),
        namespace: target.namespace.to_owned(),
        name,
        field_selector,
        label_selector,
        path,
    })
}

fn of_method(request: &Request) -> Verb {
    Verb::from(request.method().as_str().to_lowercase().as_str())
}

/// For a request whose path cannot be decoded.
pub(crate) fn of_page(request: &Request) -> Attributes {
    let (verb, path) = (of_method(request), request.uri().path().to_owned());
    Attributes { verb, path, ..Attributes::default() }
}

/// Whether the request is a watch or a stream, which lasts for as long as its client likes.
pub(crate) fn is_long_running(attributes: &Attributes) -> bool {
    (attributes.is_resource() && attributes.verb == Verb::Watch) || is_stream(attributes)
}

pub(crate) fn is_stream(attributes: &Attributes) -> bool {
    matches!(attributes.subresource.as_str(), "attach" | "exec" | "log" | "portforward" | "proxy")
}

pub(crate) fn is_probe(attributes: &Attributes) -> bool {
    matches!(attributes.path.split('/').nth(1), Some("healthz" | "livez" | "readyz"))
}

/// A list of one named object needs only the right to that object.
fn selected_name(field_selector: &str) -> Option<String> {
    let selector = FieldSelector::parse(field_selector).ok()?;
    selector.required_value("metadata.name").filter(|name| names::path_segment(name).is_ok()).map(String::from)
}

/// The parts of `/apis/GROUP/VERSION[/watch][/namespaces/NAMESPACE]/RESOURCE[/NAME[/SUBRESOURCE]]`.
struct Target<'a> {
    group: &'a str,
    version: &'a str,
    is_watch_path: bool,
    namespace: &'a str,
    resource: &'a str,
    name: &'a str,
    subresource: &'a str,
    has_tail: bool,
}

impl<'a> Target<'a> {
    fn parse(segments: &[&'a str]) -> Option<Self> {
        let (group, version, rest) = match *segments {
            ["api", version, ref rest @ ..] => ("", version, rest),
            ["apis", group, version, ref rest @ ..] if !group.is_empty() => (group, version, rest),
            _ => return None,
        };
        let (is_watch_path, rest) = match rest {
            ["watch", rest @ ..] => (true, rest),
            _ => (false, rest),
        };
        let (namespace, rest) = match *rest {
            // These are about the Namespace itself, which counts as being inside itself.
            ["namespaces", name] | ["namespaces", name, "status" | "finalize", ..] => (name, rest),
            ["namespaces", namespace, ref rest @ ..] => (namespace, rest),
            _ => ("", rest),
        };
        let part = |index: usize| rest.get(index).copied().unwrap_or_default();
        let (resource, name, subresource) = (part(0), part(1), part(2));
        if rest.iter().take(3).any(|part| part.is_empty()) || resource.is_empty() {
            return None;
        }
        Some(Self { group, version, is_watch_path, namespace, resource, name, subresource, has_tail: rest.len() > 3 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Body;

    /// `verb group/version namespace/resource/name/subresource`, or `verb path`.
    fn describe(line: &str) -> String {
        let (method, uri) = line.split_once(' ').unwrap();
        let mut request = http::Request::builder().method(method).uri(uri).body(Body::empty()).unwrap();
        let it = match parse(Arc::default(), &mut request) {
            Ok(attributes) if attributes.is_resource() => attributes,
            Ok(Attributes { verb, path, .. }) => return format!("{verb} {path}"),
            Err(error) => return error.code().to_string(),
        };
        let tail = if request.extensions().get::<PathTail>().is_some() { "/..." } else { "" };
        format!(
            "{} {}/{} {}/{}/{}/{}{tail}",
            it.verb, it.group, it.version, it.namespace, it.resource, it.name, it.subresource
        )
    }

    #[test]
    fn a_request_becomes_attributes() {
        let cases = [
            ("GET /healthz", "get /healthz"),
            ("POST /apis/apps/v1/", "post /apis/apps/v1/"),
            ("GET /api/v1/pods", "list /v1 /pods//"),
            ("GET /apis/apps/v1/namespaces/n/deployments/", "list apps/v1 n/deployments//"),
            ("GET /api/v1/namespaces/n/pods/p/", "get /v1 n/pods/p/"),
            ("POST /api/v1/namespaces/n/pods/p/eviction", "create /v1 n/pods/p/eviction"),
            ("PATCH /api/v1/nodes/a%3Ab/status", "patch /v1 /nodes/a:b/status"),
            ("GET /api/v1/nodes/a/proxy/b/c", "get /v1 /nodes/a/proxy/..."),
            ("GET /api/v1/namespaces", "list /v1 /namespaces//"),
            ("DELETE /api/v1/namespaces/n", "delete /v1 n/namespaces/n/"),
            ("PUT /api/v1/namespaces/n/finalize", "update /v1 n/namespaces/n/finalize"),
            ("GET /api/v1/namespaces//pods", "list /v1 /pods//"),
            ("GET /api/v1/pods?&watch=True", "watch /v1 /pods//"),
            ("GET /api/v1/pods?watch", "watch /v1 /pods//"),
            ("GET /api/v1/pods?watch=False&watch=true", "list /v1 /pods//"),
            ("GET /api/v1/nodes/a?watch=true", "get /v1 /nodes/a/"),
            ("GET /api/v1/watch/namespaces/n/pods/p", "watch /v1 n/pods/p/"),
            ("DELETE /api/v1/watch/pods", " /v1 /pods//"),
            ("GET /api/v1/nodes?fieldSelector=metadata.name%3Da", "list /v1 /nodes/a/"),
            ("GET /api/v1/nodes?fieldSelector=metadata.name!%3Da", "list /v1 /nodes//"),
            ("GET /api/v1/nodes?fieldSelector=metadata.name%3Da/b", "list /v1 /nodes//"),
            ("DELETE /api/v1/nodes?fieldSelector=metadata.name%3Da", "deletecollection /v1 /nodes//"),
            ("OPTIONS /api/v1/pods", " /v1 /pods//"),
            ("GET /api/v1/watch", "get /api/v1/watch"),
            ("GET /api/v1//pods", "get /api/v1//pods"),
            ("GET /api/v1/pods//status", "get /api/v1/pods//status"),
            ("GET /apis//v1/pods", "get /apis//v1/pods"),
            ("GET //api/v1/pods", "get //api/v1/pods"),
            ("GET /api/v1/nodes/%ff", "400"),
        ];
        for (line, expected) in cases {
            assert_eq!(describe(line), expected, "{line}");
        }
    }
}
