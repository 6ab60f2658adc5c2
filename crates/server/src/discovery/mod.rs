//! `/api`, `/apis` and what is below them, down to the lists of resources.

mod documents;
mod remote;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH, VARY};
use http::{HeaderValue, StatusCode};
use kelson_catalog::Catalog;
use kelson_meta::ApiError;
use kelson_registry::Registry;
use kelson_table::{Gate, Profile};
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use serde_json::Value;

use self::documents::Group;
use crate::aggregation::Aggregator;
use crate::media::{self, Encoding};
use crate::{Body, Request, Response, attributes, response};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Format {
    encoding: Encoding,
    /// The version of the one document that has every group with all its resources, if that is asked for.
    aggregated: Option<&'static str>,
    /// Without the versions that only a conversion webhook can serve, for controllers that need each object once.
    avoids_conversion: bool,
}

impl Format {
    fn content_type(self) -> Result<HeaderValue, ApiError> {
        let form =
            self.aggregated.map(|version| format!(";g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"));
        format!("{}{}", self.encoding.media_type(), form.unwrap_or_default()).try_into().map_err(ApiError::internal)
    }
}

struct Document {
    bytes: Bytes,
    etag: HeaderValue,
}

impl Document {
    /// The clusters of a process, and above all its forks, mostly have the same documents, and keep one copy of each.
    fn shared(bytes: Vec<u8>) -> Result<Arc<Self>, ApiError> {
        static BY_HASH: Mutex<BTreeMap<String, Weak<Document>>> = Mutex::new(BTreeMap::new());
        let hash: String = digest(&SHA256, &bytes).as_ref().iter().map(|byte| format!("{byte:02X}")).collect();
        let mut by_hash = BY_HASH.lock();
        if let Some(known) = by_hash.get(&hash).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let etag = HeaderValue::try_from(format!("\"{hash}\"")).map_err(ApiError::internal)?;
        let document = Arc::new(Self { bytes: bytes.into_boxed_slice().into(), etag });
        by_hash.retain(|_, other| other.strong_count() > 0);
        by_hash.insert(hash, Arc::downgrade(&document));
        Ok(document)
    }
}

/// The documents that have been asked for since the catalog last changed. Only paths that exist get in.
#[derive(Default)]
pub(crate) struct Cache(Mutex<(u64, Documents)>);

type Documents = HashMap<(String, Format), Arc<Document>>;

/// What the documents are made from, and those that are made.
pub(crate) struct Discovery {
    pub registry: Arc<Registry>,
    pub aggregator: Arc<Aggregator>,
    pub address: std::net::SocketAddr,
    pub cache: Cache,
}

/// Answers for `path`, which has no slash at either end.
pub(crate) fn respond(discovery: &Discovery, path: &str, request: &Request) -> Result<Response, ApiError> {
    let accept = request.headers().get(ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    let mut format = negotiate(accept, !path.contains('/'), discovery.registry.profile())?;
    format.avoids_conversion = discovery.registry.outbound().simulation().is_on()
        && attributes::parameter(request.uri().query().unwrap_or_default(), "avoidConversion").is_some();
    let Some(document) = document(discovery, path, format)? else {
        return response::unserved(
            discovery.registry.profile().version(),
            path.strip_prefix("apis/").and_then(|rest| rest.split('/').next()).unwrap_or_default(),
        );
    };
    response::only_get(request)?;
    let mut response = Response::new(Body::empty());
    if request.headers().get(IF_NONE_MATCH) == Some(&document.etag) {
        *response.status_mut() = StatusCode::NOT_MODIFIED;
    } else {
        *response.body_mut() = document.bytes.clone().into();
    }
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, format.content_type()?);
    headers.insert(ETAG, document.etag.clone());
    headers.insert(VARY, HeaderValue::from_static("Accept"));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache, private"));
    Ok(response)
}

/// Every path that has a document.
pub(crate) fn paths(discovery: &Discovery) -> Vec<String> {
    let (catalog, remotes) = (discovery.registry.catalog(), discovery.aggregator.remotes());
    let mut paths = vec!["/apis".to_owned()];
    for Group { name, versions } in documents::groups(&catalog, &remotes) {
        let root = if name.is_empty() { "/api".to_owned() } else { format!("/apis/{name}") };
        paths.extend(versions.iter().map(|version| format!("{root}/{}", version.name)));
        paths.push(root);
    }
    paths.sort();
    paths
}

fn negotiate(accept: &str, can_aggregate: bool, profile: Profile) -> Result<Format, ApiError> {
    let found = media::choose(accept, |accepted| {
        let can_aggregate = can_aggregate && accepted.encoding != Encoding::Protobuf;
        let has_beta = can_aggregate && !profile.is_on(Gate::AggregatedDiscoveryRemoveBetaType);
        let aggregated = match ["g", "v", "as"].map(|name| accepted.parameter(name)) {
            [_, _, None] => None,
            [Some("apidiscovery.k8s.io"), Some("v2"), Some("APIGroupDiscoveryList")] if can_aggregate => Some("v2"),
            [Some("apidiscovery.k8s.io"), Some("v2beta1"), Some("APIGroupDiscoveryList")] if has_beta => {
                Some("v2beta1")
            }
            _ => return None,
        };
        Some(Format { encoding: accepted.encoding, aggregated, avoids_conversion: false })
    });
    found.ok_or_else(|| ApiError::not_acceptable("discovery is served as JSON or YAML, and per group also as protobuf"))
}

fn document(discovery: &Discovery, path: &str, format: Format) -> Result<Option<Arc<Document>>, ApiError> {
    let mut cache = discovery.cache.0.lock();
    let catalog = discovery.registry.catalog();
    // Both only rise, so their sum changes whenever either does.
    let generation = catalog.generation() + discovery.aggregator.generation();
    if cache.0 != generation {
        *cache = (generation, Documents::new());
    }
    let key = (path.to_owned(), format);
    if let Some(document) = cache.1.get(&key) {
        return Ok(Some(document.clone()));
    }
    let Some(mut value) = build(discovery, &catalog, path, format) else { return Ok(None) };
    if format.encoding == Encoding::Protobuf && value.get("apiVersion").is_none() {
        value["apiVersion"] = "v1".into();
    }
    Ok(Some(cache.1.entry(key).or_insert(Document::shared(format.encoding.encode(&value)?)?).clone()))
}

fn build(discovery: &Discovery, catalog: &Catalog, path: &str, format: Format) -> Option<Value> {
    let Format { aggregated, avoids_conversion, .. } = format;
    let remotes = discovery.aggregator.remotes();
    let mut groups = documents::groups(catalog, &remotes);
    if avoids_conversion {
        documents::drop_converted(&mut groups, catalog);
    }
    let (core, named): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| group.name.is_empty());
    let resource_list = |group: &Group, name| {
        let version = group.versions.iter().find(|it| it.name == name)?;
        Some(documents::resource_list(version, discovery.registry.profile()))
    };
    let find = |name| named.iter().find(|group| group.name == name);
    match path.split('/').collect::<Vec<_>>()[..] {
        ["api"] if let Some(version) = aggregated => Some(documents::aggregated(&core, version)),
        ["api"] => Some(documents::core_versions(discovery.address)),
        ["api", version] => resource_list(core.first()?, version),
        ["apis"] if let Some(version) = aggregated => Some(documents::aggregated(&named, version)),
        ["apis"] => Some(documents::group_list(&named)),
        ["apis", group] => find(group).map(documents::group),
        ["apis", group, version] => resource_list(find(group)?, version),
        _ => None,
    }
}
