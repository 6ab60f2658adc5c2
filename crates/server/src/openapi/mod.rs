//! `/openapi/v2` and `/openapi/v3`.

mod cache;

use std::sync::Arc;

use http::header::{ACCEPT, CACHE_CONTROL, ETAG, IF_NONE_MATCH, LOCATION, VARY};
use http::{HeaderValue, StatusCode};
use kelson_meta::ApiError;
use kelson_object::User;
use kelson_registry::Registry;
use serde_json::{Value, json};

use self::cache::{Document, Documents, Encoding};
use crate::aggregation::Aggregator;
use crate::media::JSON;
use crate::response::{self, no_such_page};
use crate::{Body, Request, Response, aggregation, attributes};

pub use self::cache::{Cache, Shared};

const V2_PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";
const V3_PROTOBUF: &str = "application/com.github.proto-openapi.spec.v3.v1.0+protobuf";

/// What the documents are made from, and those that are made.
pub(crate) struct OpenApi {
    pub registry: Arc<Registry>,
    pub aggregator: Arc<Aggregator>,
    pub cache: Cache,
}

/// Answers for what follows `/openapi/` in the path.
pub(crate) async fn respond(
    openapi: &OpenApi,
    user: &User,
    path: &str,
    request: Request,
) -> Result<Response, ApiError> {
    response::only_get(&request)?;
    let documents = openapi.cache.current(&openapi.registry);
    match path.trim_end_matches('/').split_once('/').unwrap_or((path.trim_end_matches('/'), "")) {
        ("v2", "") => send(&documents.v2, V2_PROTOBUF, "no-cache, private", request).await,
        ("v3", "") => Ok(response::json(StatusCode::OK, &index(openapi, &documents))),
        ("v3", group_version) => {
            if let Some(remote) = openapi.aggregator.remote_for(&format!("/{group_version}")) {
                let is_document = group_version.strip_prefix("apis/") == Some(&remote.api_version);
                return if is_document && !remote.state().is_simulated {
                    aggregation::forward(&openapi.aggregator, &remote, user, request).await
                } else {
                    Ok(no_such_page())
                };
            }
            let Some(document) = documents.v3.get(group_version) else { return Ok(no_such_page()) };
            let hash = attributes::parameter(request.uri().query().unwrap_or_default(), "hash").unwrap_or_default();
            let caching = match &*hash {
                "" => "no-cache, private",
                hash if hash == document.hash => "public, immutable, max-age=31536000",
                _ => return redirect(&url(group_version, document)),
            };
            send(document, V3_PROTOBUF, caching, request).await
        }
        _ => Ok(no_such_page()),
    }
}

fn index(openapi: &OpenApi, documents: &Documents) -> Value {
    let remotes = openapi.aggregator.remotes();
    let remote = remotes.iter().filter_map(|it| Some((format!("apis/{}", it.api_version), it.state().openapi_url?)));
    let local = documents.v3.iter().map(|(path, document)| (path.clone(), url(path, document)));
    json!({"paths": local.chain(remote).map(|(path, url)| (path, json!({"serverRelativeURL": url}))).collect::<Value>()})
}

/// The hash in it lets clients keep the document for good.
fn url(group_version: &str, document: &Document) -> String {
    format!("/openapi/v3/{group_version}?hash={}", document.hash)
}

fn redirect(url: &str) -> Result<Response, ApiError> {
    let mut response = response::with_type(StatusCode::MOVED_PERMANENTLY, JSON, Body::empty());
    response.headers_mut().insert(LOCATION, url.try_into().map_err(ApiError::internal)?);
    // A definition that is changed back gets its old hash again.
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache, private"));
    Ok(response)
}

async fn send(
    document: &Document,
    protobuf: &'static str,
    caching: &'static str,
    request: Request,
) -> Result<Response, ApiError> {
    let accept = request.headers().get(ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    let encoding = negotiate(accept, protobuf)?;
    let content_type = if encoding == Encoding::Json { JSON } else { protobuf };
    let etag = HeaderValue::try_from(format!("\"{}\"", document.hash)).map_err(ApiError::internal)?;
    let mut response = if request.headers().get(IF_NONE_MATCH) == Some(&etag) {
        response::with_type(StatusCode::NOT_MODIFIED, content_type, Body::empty())
    } else {
        response::with_type(StatusCode::OK, content_type, document.bytes(encoding).await?)
    };
    let headers = response.headers_mut();
    headers.insert(ETAG, etag);
    headers.insert(VARY, HeaderValue::from_static("Accept"));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static(caching));
    Ok(response)
}

/// Go clients ask for protobuf with an `@` in place of the dot before the version.
fn negotiate(accept: &str, protobuf: &str) -> Result<Encoding, ApiError> {
    let found = accept.split(',').find_map(|range| match range.split(';').next()?.trim() {
        "" | "*/*" | "application/*" | JSON => Some(Encoding::Json),
        other => (other.replace('@', ".") == protobuf).then_some(Encoding::Protobuf),
    });
    found.ok_or_else(|| ApiError::not_acceptable(format!("OpenAPI is served as {JSON} or {protobuf}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_known_type_is_chosen() {
        let cases = [
            ("", Some(Encoding::Json)),
            ("text/html, */*;q=0.1", Some(Encoding::Json)),
            ("application/com.github.proto-openapi.spec.v2@v1.0+protobuf, application/json", Some(Encoding::Protobuf)),
            (V2_PROTOBUF, Some(Encoding::Protobuf)),
            (V3_PROTOBUF, None),
        ];
        for (accept, expected) in cases {
            assert_eq!(negotiate(accept, V2_PROTOBUF).ok(), expected, "{accept}");
        }
    }
}
