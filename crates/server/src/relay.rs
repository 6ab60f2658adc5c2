//! Passing a request on to another server, and its answer back. An upgraded connection is passed on as bytes.

use http::header::{CONNECTION, HeaderName, LOCATION, UPGRADE};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::BodyExt;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use kelson_meta::ApiError;
use kelson_outbound::Client;
use tokio_util::sync::CancellationToken;

use crate::{Body, Request, Response};

/// Headers that belong to one connection.
const HOP_BY_HOP: &[&str] = &[
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub(crate) enum RelayError {
    Unreachable(String),
    /// Clients follow a redirect with their credentials, wherever it leads.
    Redirected,
}

impl RelayError {
    pub fn into_api_error(self, unreachable: impl FnOnce(String) -> ApiError) -> ApiError {
        match self {
            Self::Unreachable(why) => unreachable(why),
            Self::Redirected => ApiError::new(
                502,
                "",
                "the backend answered with a redirect that is not safe to follow with your credentials",
            ),
        }
    }
}

/// `vouch` sets the headers that the other server trusts. It runs last, so that a client cannot have them removed by
/// naming them in `Connection`. `relocate` turns the answer's `Location` into one that is safe to follow, and a
/// redirect without one is refused. Whatever is still streaming ends with `stopping`.
pub(crate) async fn relay(
    client: &Client,
    mut request: Request,
    vouch: impl FnOnce(&mut HeaderMap),
    relocate: impl FnOnce(&str) -> Option<String>,
    stopping: &CancellationToken,
) -> Result<Response, RelayError> {
    let caller = hyper::upgrade::on(&mut request);
    drop_hop_by_hop(request.headers_mut());
    vouch(request.headers_mut());
    let mut response = client.send(request.map(BodyExt::boxed_unsync)).await.map_err(RelayError::Unreachable)?;
    drop_hop_by_hop(response.headers_mut());
    if let Some(location) = response.headers().get(LOCATION) {
        match relocate(&String::from_utf8_lossy(location.as_bytes())).and_then(|safe| safe.try_into().ok()) {
            Some(safe) => drop(response.headers_mut().insert(LOCATION, safe)),
            None if response.status().is_redirection() => return Err(RelayError::Redirected),
            None => {}
        }
    }
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let joined = join(caller, hyper::upgrade::on(&mut response));
        tokio::spawn(stopping.clone().run_until_cancelled_owned(joined));
    }
    let (mut head, body) = response.into_parts();
    head.extensions.clear();
    Ok(Response::from_parts(head, Body::from(body).until(stopping.clone())))
}

/// Keeps only the wish for an upgrade, which the next hop must see.
fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let listed =
        headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(','));
    let listed: Vec<HeaderName> = listed.filter_map(|name| name.trim().parse().ok()).collect();
    let upgrade = headers.get(UPGRADE).filter(|_| listed.contains(&UPGRADE)).cloned();
    for name in listed.iter().map(HeaderName::as_str).chain(HOP_BY_HOP.iter().copied()) {
        headers.remove(name);
    }
    if let Some(protocol) = upgrade {
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(UPGRADE, protocol);
    }
}

async fn join(one: OnUpgrade, other: OnUpgrade) {
    let copy = async {
        let (one, other) = tokio::try_join!(one, other).map_err(std::io::Error::other)?;
        tokio::io::copy_bidirectional(&mut TokioIo::new(one), &mut TokioIo::new(other)).await
    };
    if let Err(error) = copy.await {
        tracing::debug!(%error, "an upgraded connection broke");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_end_to_end_headers_and_an_upgrade_are_passed_on() {
        let cases: [(&[(&str, &str)], &str); 3] = [
            (&[("connection", "close, x-own"), ("x-own", "1"), ("te", "trailers"), ("accept", "*/*")], "accept"),
            (&[("connection", "keep-alive, Upgrade"), ("upgrade", "SPDY/3.1")], "connection upgrade"),
            (&[("upgrade", "h2c")], ""),
        ];
        for (given, expected) in cases {
            let mut headers: HeaderMap =
                given.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            drop_hop_by_hop(&mut headers);
            assert_eq!(headers.keys().map(HeaderName::as_str).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
