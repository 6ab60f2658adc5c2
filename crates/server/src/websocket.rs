//! The server's side of a WebSocket.

use std::pin::pin;
use std::time::Duration;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use http::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION, UPGRADE,
};
use http::{HeaderMap, HeaderName, Method, StatusCode};
use http_body_util::BodyExt;
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use kelson_clock::real;
use kelson_meta::ApiError;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_util::sync::CancellationToken;
use tower::BoxError;

use crate::{Body, Request, Response};

pub(crate) use tokio_tungstenite::tungstenite::Message;

/// From RFC 6455.
const ACCEPT_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
const BEARER_PREFIX: &str = "base64url.bearer.authorization.k8s.io.";
const MAX_MESSAGE_BYTES: usize = 8 << 20;
const READ_BUFFER_BYTES: usize = 16 << 10;
/// How long a client has to answer our close. Dropping the socket sooner could reset it, and lose the last output.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) type Connection = TokioIo<Upgraded>;
pub(crate) type Sender = SplitSink<WebSocketStream<Connection>, Message>;
pub(crate) type Receiver = SplitStream<WebSocketStream<Connection>>;

/// The entries of a header that holds a list.
fn entries(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim).filter(|entry| !entry.is_empty())
}

pub(crate) fn wants_upgrade(headers: &HeaderMap) -> bool {
    headers.contains_key(UPGRADE) && entries(headers, CONNECTION).any(|entry| entry.eq_ignore_ascii_case("upgrade"))
}

pub(crate) fn is_wanted(headers: &HeaderMap) -> bool {
    wants_upgrade(headers) && entries(headers, UPGRADE).any(|entry| entry.eq_ignore_ascii_case("websocket"))
}

/// The subprotocols that the client offers, best first.
pub(crate) fn protocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    entries(headers, SEC_WEBSOCKET_PROTOCOL)
}

/// Takes out the token that a browser, which cannot set headers, offers as a subprotocol.
pub(crate) fn take_bearer_token(headers: &mut HeaderMap) -> Result<Option<String>, ApiError> {
    if !protocols(headers).any(|protocol| protocol.starts_with(BEARER_PREFIX)) {
        return Ok(None);
    }
    let (tokens, others): (Vec<_>, Vec<_>) = protocols(headers).partition(|it| it.starts_with(BEARER_PREFIX));
    let refuse = |why| ApiError::unauthorized(format!("Unauthorized: {why}"));
    // The answer must name a subprotocol, and must not repeat the token.
    let ([token], [_, ..], true) = (&tokens[..], &others[..], is_wanted(headers)) else {
        return Err(refuse("a token as a subprotocol needs a WebSocket, another subprotocol, and no second token"));
    };
    let token = BASE64_URL_SAFE_NO_PAD.decode(&token[BEARER_PREFIX.len()..]).ok();
    let token = token.and_then(|bytes| String::from_utf8(bytes).ok());
    let others = others.join(", ").try_into().map_err(ApiError::internal)?;
    headers.insert(SEC_WEBSOCKET_PROTOCOL, others);
    token.map(Some).ok_or_else(|| refuse("the token in the subprotocol is not in unpadded base64url"))
}

/// A client's wish for a WebSocket, found to be in order.
pub(crate) struct Handshake {
    accept: String,
    /// Empty if the client offered none.
    pub protocol: String,
    upgrade: OnUpgrade,
}

impl Handshake {
    /// Chooses the first subprotocol on offer that `speaks` agrees to.
    pub fn begin(request: &mut Request, speaks: impl Fn(&str) -> bool) -> Result<Option<Self>, ApiError> {
        let headers = request.headers();
        if !is_wanted(headers) {
            return Ok(None);
        }
        let is_current =
            request.method() == Method::GET && headers.get(SEC_WEBSOCKET_VERSION).is_some_and(|it| it == "13");
        let key = headers.get(SEC_WEBSOCKET_KEY).filter(|_| is_current).ok_or_else(|| {
            ApiError::bad_request("a WebSocket needs a GET with Sec-WebSocket-Key and Sec-WebSocket-Version: 13")
        })?;
        let accept = digest(&SHA1_FOR_LEGACY_USE_ONLY, &[key.as_bytes(), ACCEPT_SUFFIX.as_bytes()].concat());
        let offered: Vec<&str> = protocols(headers).collect();
        let protocol = offered.iter().copied().find(|protocol| speaks(protocol)).or(offered.is_empty().then_some(""));
        let unspoken = || ApiError::bad_request(format!("none of the subprotocols {offered:?} is spoken here"));
        let protocol = protocol.ok_or_else(unspoken)?.to_owned();
        require_socket(request)?;
        Ok(Some(Self { accept: BASE64_STANDARD.encode(accept), protocol, upgrade: hyper::upgrade::on(request) }))
    }

    /// Agrees, and then holds the conversation until it ends or the server stops.
    pub fn accept<F>(
        self,
        stopping: &CancellationToken,
        converse: impl FnOnce(Sender, Receiver) -> F + Send + 'static,
    ) -> Result<Response, ApiError>
    where
        F: Future<Output = Result<(), BoxError>> + Send,
    {
        let Self { accept, protocol, upgrade } = self;
        let conversation = async move {
            let config = WebSocketConfig::default()
                .read_buffer_size(READ_BUFFER_BYTES)
                .max_message_size(Some(MAX_MESSAGE_BYTES))
                .max_frame_size(Some(MAX_MESSAGE_BYTES));
            let socket = WebSocketStream::from_raw_socket(TokioIo::new(upgrade.await?), Role::Server, Some(config));
            let (sender, receiver) = socket.await.split();
            converse(sender, receiver).await
        };
        tokio::spawn(stopping.clone().run_until_cancelled_owned(async {
            if let Err(error) = conversation.await {
                tracing::debug!(%error, "a WebSocket broke");
            }
        }));
        let mut response = http::Response::builder()
            .status(StatusCode::SWITCHING_PROTOCOLS)
            .header(CONNECTION, "Upgrade")
            .header(UPGRADE, "websocket")
            .header(SEC_WEBSOCKET_ACCEPT, accept);
        if !protocol.is_empty() {
            response = response.header(SEC_WEBSOCKET_PROTOCOL, protocol);
        }
        response.body(Body::empty()).map_err(ApiError::internal)
    }

    /// Agrees, and sends each chunk of a body as some messages.
    pub fn send_body(
        self,
        body: Body,
        stopping: &CancellationToken,
        messages: impl Fn(Bytes) -> Vec<Message> + Send + Sync + 'static,
    ) -> Result<Response, ApiError> {
        self.accept(stopping, |mut sender, mut receiver| async move {
            let sending = async {
                let mut chunks = body.into_data_stream();
                while let Some(chunk) = chunks.next().await {
                    for message in messages(chunk?) {
                        sender.feed(message).await?;
                    }
                    sender.flush().await?;
                }
                close(&mut sender).await
            };
            until_closed(sending, discard(&mut receiver)).await
        })
    }
}

/// Only a connection of HTTP/1.1 can change its protocol.
pub(crate) fn require_socket(request: &Request) -> Result<(), ApiError> {
    let missing = || ApiError::bad_request("an upgrade needs HTTP/1.1 over a socket: connect by the kubeconfig");
    request.extensions().get::<OnUpgrade>().map(drop).ok_or_else(missing)
}

pub(crate) async fn close(sender: &mut Sender) -> Result<(), BoxError> {
    Ok(sender.send(Message::Close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() }))).await?)
}

/// Reads on, which also answers pings, until the client has closed.
pub(crate) async fn discard(receiver: &mut Receiver) -> Result<(), BoxError> {
    while receiver.next().await.transpose()?.is_some() {}
    Ok(())
}

/// Runs both directions until the client closes, which it must soon do once `sending` is done.
pub(crate) async fn until_closed(
    sending: impl Future<Output = Result<(), BoxError>>,
    receiving: impl Future<Output = Result<(), BoxError>>,
) -> Result<(), BoxError> {
    let mut receiving = pin!(receiving);
    tokio::select! {
        sent = sending => sent?,
        received = &mut receiving => return received,
    }
    real::timeout(CLOSE_TIMEOUT, receiving).await?
}
