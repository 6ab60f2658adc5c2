//! The subresources that are connections to a kubelet or a workload. The registry says where each leads.

mod channels;
mod links;
mod log;
mod proxy;
mod spdy;
mod tunnel;

use http::{StatusCode, Uri};
use kelson_catalog::{Call, Verb};
use kelson_meta::ApiError;
use kelson_registry::Registry;
use kelson_subresources::streams::Destination;
use kelson_table::Gate;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio_util::sync::CancellationToken;

use crate::relay::relay;
use crate::websocket::{self, Handshake};
use crate::{Request, Response};

const ESCAPED_IN_PATHS: &AsciiSet = &{
    let (mut set, mut escaped) = (CONTROLS.union(AsciiSet::EMPTY), b" \"#%<>?[\\]^`{|}".as_slice());
    while let [first, rest @ ..] = escaped {
        (set, escaped) = (set.add(*first), rest);
    }
    set
};

/// `path` is the request's, decoded.
pub(crate) async fn serve(
    registry: &Registry,
    stopping: &CancellationToken,
    call: &Call,
    path: &str,
    request: Request,
) -> Result<Response, ApiError> {
    match call.subresource_name() {
        "log" => log::serve(registry, stopping, call, request).await,
        "proxy" => proxy::serve(registry, stopping, call, path, request).await,
        _ => upgrade(registry, stopping, call, request).await,
    }
}

/// Exec, attach and port forwarding. What container runtimes speak passes as bytes, and the rest becomes SPDY.
async fn upgrade(
    registry: &Registry,
    stopping: &CancellationToken,
    call: &Call,
    mut request: Request,
) -> Result<Response, ApiError> {
    let profile = registry.profile();
    // A WebSocket begins with a GET, and yet it runs commands.
    if profile.is_on(Gate::AuthorizePodWebsocketUpgradeCreatePermission) {
        registry.authorizer().require(&call.attributes(Verb::Create)).await?;
    }
    let destination = registry.streams().connect(call, request.uri().query().unwrap_or_default(), "").await?;
    if !websocket::wants_upgrade(request.headers()) {
        return Err(ApiError::bad_request("Upgrade request required: connect with a WebSocket or SPDY"));
    }
    websocket::require_socket(&request)?;
    let is_forwarding = call.subresource_name() == "portforward";
    let (gate, translated, spoken) = match is_forwarding {
        true => (Gate::PortForwardWebsockets, tunnel::WEBSOCKET_PROTOCOL, tunnel::SPDY_PROTOCOL),
        false => (Gate::TranslateStreamCloseWebsocketRequests, channels::WEBSOCKET_PROTOCOL, channels::SPDY_PROTOCOL),
    };
    let is_translated =
        profile.is_on(gate) && websocket::protocols(request.headers()).any(|protocol| protocol == translated);
    let socket = if is_translated { Handshake::begin(&mut request, |it| it == translated)? } else { None };
    let Some(socket) = socket else {
        *request.uri_mut() = kubelet_uri(&destination)?;
        let response = relay(&destination.client, request, |_| (), |_| None, stopping).await;
        let response = response.map_err(|error| error.into_api_error(unreachable))?;
        return match response.status() {
            StatusCode::SWITCHING_PROTOCOLS => Ok(response),
            _ => Err(refusal(call, response).await),
        };
    };
    let kubelet = spdy::open(call, &destination, spoken).await?;
    if is_forwarding {
        return socket.accept(stopping, |sender, receiver| tunnel::join(sender, receiver, kubelet));
    }
    let wanted = channels::wanted(&destination);
    socket.accept(stopping, |sender, receiver| channels::translate(sender, receiver, kubelet, wanted))
}

fn uri(path: &str, query: &str) -> Result<Uri, ApiError> {
    let path = utf8_percent_encode(path.strip_prefix('/').unwrap_or(path), ESCAPED_IN_PATHS);
    let separator = if query.is_empty() { "" } else { "?" };
    let unusable = |why| ApiError::bad_request(format!("the request cannot be passed on: {why}"));
    format!("/{path}{separator}{query}").try_into().map_err(unusable)
}

fn kubelet_uri(destination: &Destination) -> Result<Uri, ApiError> {
    uri(&destination.path, &form_urlencoded::Serializer::new(String::new()).extend_pairs(&destination.query).finish())
}

fn unreachable(why: String) -> ApiError {
    ApiError::new(500, "", format!("error dialing backend: {why}"))
}

/// What a kubelet answered in place of a stream. A redirect is never passed on: the client would follow it with its
/// credentials.
async fn refusal(call: &Call, response: Response) -> ApiError {
    const MAX_BYTES: usize = 64 << 10;
    let status = response.status();
    let text = response.into_body().read(MAX_BYTES).await.unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let said = format!("the kubelet answered {status}: {}", text.trim());
    match status.as_u16() {
        // kubectl shows this one to say that a container is waiting to start.
        400 => ApiError::bad_request(text.trim()),
        // These are about the server's certificate, and not the caller's.
        401 => ApiError::unauthorized(format!("{said}; it does not trust the server's --kubelet-client-certificate")),
        403 => ApiError::forbidden(&call.resource.name, &call.name, said),
        404 => ApiError::not_found(&call.resource.name, &call.name).with_message(said),
        500 => ApiError::internal(said),
        code @ 400.. => ApiError::new(code, "", said),
        _ => ApiError::new(502, "", said),
    }
}
