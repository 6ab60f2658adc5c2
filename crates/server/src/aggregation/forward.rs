//! Handing a request to an aggregated API, in the name of its user.

use http::{HeaderMap, HeaderName, HeaderValue};
use kelson_meta::ApiError;
use kelson_object::User;
use kelson_table::Gate;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Aggregator, Remote};
use crate::relay::relay;
use crate::{Request, Response};

const PREFIX: &str = "x-remote-";
const MAX_HASH_BYTES: usize = 256;
const ESCAPED_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(crate) async fn forward(
    aggregator: &Aggregator,
    remote: &Remote,
    user: &User,
    request: Request,
) -> Result<Response, ApiError> {
    let unavailable =
        |why: String| ApiError::unavailable(format!("the APIService {} is unavailable: {why}", remote.name));
    if let Some(problem) = remote.state().problem {
        return Err(unavailable(problem));
    }
    let mut identity = identity_headers(user)?;
    if !aggregator.registry.profile().is_on(Gate::RemoteRequestHeaderUID) {
        identity.remove(format!("{PREFIX}uid"));
    }
    let vouch = |headers: &mut HeaderMap| {
        let claimed: Vec<HeaderName> =
            headers.keys().filter(|name| name.as_str().starts_with(PREFIX)).cloned().collect();
        claimed.iter().for_each(|name| drop(headers.remove(name)));
        headers.extend(identity);
    };
    let client = remote.client(aggregator).map_err(unavailable)?;
    let document = request.uri().path().starts_with("/openapi/").then(|| request.uri().path().to_owned());
    // An OpenAPI document that is asked for by an old hash redirects to its current one.
    let relocate = |location: &str| hashed_url(&document?, location).filter(|own| own == location);
    relay(&client, request, vouch, relocate, &aggregator.stopping)
        .await
        .map_err(|error| error.into_api_error(unavailable))
}

/// `path` with the hash in an aggregated API's own URL for an OpenAPI document. Nothing else is taken from that URL.
pub(super) fn hashed_url(path: &str, own_url: &str) -> Option<String> {
    let hash = own_url.split_once("?hash=").map_or("", |(_, hash)| hash);
    let is_plain = hash.len() <= MAX_HASH_BYTES && hash.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_plain.then(|| format!("{path}?hash={hash}"))
}

/// The headers by which a front proxy names a user.
pub(super) fn identity_headers(user: &User) -> Result<HeaderMap, ApiError> {
    let named = [("user", &user.name)].into_iter().chain((!user.uid.is_empty()).then_some(("uid", &user.uid)));
    let named =
        named.chain(user.groups.iter().map(|group| ("group", group))).map(|(name, value)| (name.to_owned(), value));
    let extra = user.extra.iter().flat_map(|(key, values)| {
        values.iter().map(move |value| (format!("extra-{}", utf8_percent_encode(key, ESCAPED_IN_NAMES)), value))
    });
    let mut headers = HeaderMap::new();
    for (name, value) in named.chain(extra) {
        let header =
            HeaderName::try_from(format!("{PREFIX}{name}")).ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
        let added = header.and_then(|(name, value)| headers.try_append(name, value).ok());
        added.ok_or_else(|| ApiError::bad_request(format!("the user's {name} cannot be passed on in a header")))?;
    }
    Ok(headers)
}
