//! Handing an authorized request to the code that answers it.

use http::{Method, StatusCode};
use kelson_catalog::{Attributes, Verb};
use kelson_meta::{ApiError, names};
use kelson_registry::Registry;
use kelson_table::Gate;
use serde_json::json;

use crate::attributes::PathTail;
use crate::authentication::issuer;
use crate::response::{self, no_such_page, only_get, unserved, wrong_method};
use crate::{Request, Response, Server, aggregation, discovery, metrics, openapi, resources, version, zpages};

/// What `/` lists, beside the API groups.
const PAGES: &[&str] = &[
    "/.well-known/openid-configuration",
    "/healthz",
    "/livez",
    "/metrics",
    "/openapi/v2",
    "/openapi/v3",
    "/openid/v1/jwks",
    "/readyz",
    "/version",
];

/// The rare routes are boxed, since every request would otherwise carry room for their state.
pub(crate) async fn route(server: &Server, attributes: &Attributes, request: Request) -> Result<Response, ApiError> {
    if let Some(remote) = server.aggregator().remote_for(&attributes.path) {
        if remote.state().is_simulated {
            return aggregation::simulated::respond(server.aggregator(), &remote, attributes, &request);
        }
        return Box::pin(aggregation::forward(server.aggregator(), &remote, &attributes.user, request)).await;
    }
    if attributes.is_resource() {
        return resource(server, attributes, request).await;
    }
    let (query, profile) = (request.uri().query().unwrap_or_default(), server.registry().profile());
    let path = attributes.path.strip_prefix('/').unwrap_or_default();
    let (first, rest) = path.split_once('/').map_or((path, None), |(first, rest)| (first, Some(rest)));
    match (first, rest) {
        ("livez" | "readyz" | "healthz", check) => Ok(server.health().respond(first, check, query)),
        ("api" | "apis", _) => discovery::respond(server.discovery(), path.trim_end_matches('/'), &request),
        ("version", None | Some("")) => {
            only_get(&request).map(|()| response::json(StatusCode::OK, &version::document(profile.version())))
        }
        ("metrics", None) => metrics::respond(server.registry(), &request),
        ("flagz", None) if profile.is_on(Gate::ComponentFlagz) => zpages::flagz(server, &request),
        ("statusz", None) if profile.is_on(Gate::ComponentStatusz) => zpages::statusz(server, &request),
        ("openapi", Some(document)) => {
            Box::pin(openapi::respond(server.openapi(), &attributes.user, document, request)).await
        }
        (".well-known" | "openid", _) => issuer::respond(server.registry(), server.address(), path, &request),
        ("kelson", Some("snapshot")) => {
            Box::pin(crate::snapshot::respond(server.registry(), server.snapshots(), attributes, request)).await
        }
        ("kelson", Some("refusals")) => {
            Box::pin(server.refusals().respond(server.registry(), attributes, request)).await
        }
        ("", None) => Ok(index(server)),
        _ => Ok(no_such_page()),
    }
}

async fn resource(server: &Server, attributes: &Attributes, request: Request) -> Result<Response, ApiError> {
    let Attributes { group, version, resource, subresource, namespace, name, verb, .. } = attributes;
    let is_unknown = || server.registry().catalog().find(group, version, resource).is_none();
    // Another server may have taken its definition a moment ago.
    if is_unknown() && server.registry().verbs().catch_up().await.map(|_| is_unknown())? {
        return unserved(server.registry().profile().version(), group);
    }
    if subresource != "proxy" {
        if request.extensions().get::<PathTail>().is_some() {
            return unserved(server.registry().profile().version(), group);
        }
        if *verb == Verb::Unspecified || request.method() == Method::HEAD {
            return Err(wrong_method(&request));
        }
    }
    for (what, segment) in [("namespace", namespace), ("name", name)] {
        if !segment.is_empty() {
            names::path_segment(segment)
                .map_err(|why| ApiError::bad_request(format!("the {what} {segment:?} {why}")))?;
        }
    }
    resources::handle(server.registry(), server.stopping(), attributes, request).await
}

/// For a page that tells of every object. The right to its path is not enough, as that is often granted by wildcard.
pub(crate) async fn require_administrator(registry: &Registry, attributes: &Attributes) -> Result<(), ApiError> {
    let (user, all) = (attributes.user.clone(), || "*".to_owned());
    let list_all = Attributes { user, verb: Verb::List, group: all(), resource: all(), ..Attributes::default() };
    registry.authorizer().require(&list_all).await
}

fn index(server: &Server) -> Response {
    let mut paths = discovery::paths(server.discovery());
    paths.extend(PAGES.iter().copied().chain(zpages::paths(server.registry().profile())).map(String::from));
    response::json(StatusCode::OK, &json!({ "paths": paths }))
}
