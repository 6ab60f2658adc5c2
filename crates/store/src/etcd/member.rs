//! A connection to one member of an etcd cluster.

use std::{error::Error, time::Duration};

use futures::Stream;
use http::{Uri, uri::PathAndQuery};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kelson_clock::real::timeout;
use prost::Message;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::{TlsConnector, rustls::pki_types::ServerName};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::{Request, Status, Streaming, body::Body, client::Grpc, metadata::MetadataValue};
use tonic_prost::ProstCodec;
use tower::BoxError;

use super::{
    EtcdTls,
    messages::{self, Empty, MemberStatus, WatchAnswer, WatchRequest},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Longer than etcd's own limit on a proposal, so that its verdict comes first.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// The most that etcd sends in one message.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;
/// Earlier versions can report a watch as current before its events are sent.
const OLDEST_VERSION: [u64; 3] = [3, 5, 13];

pub(super) struct Member {
    pub url: Uri,
    /// Cancelled once the store has given this connection up. Calls that are under way go on.
    pub retired: CancellationToken,
    sender: SendRequest<Body>,
    _connection: AbortOnDropHandle<hyper::Result<()>>,
}

impl Member {
    /// Returns once the member has answered, since one that is frozen still accepts connections.
    pub async fn connect(url: &Uri, tls: Option<&EtcdTls>) -> Result<Self, String> {
        let attempt = async {
            let member = Self::dial(url, tls).await.map_err(|error| causes(&*error))?;
            let status = member.status().await.map_err(|it| describe(&it))?;
            let version: Vec<u64> = status.version.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
            if *version < OLDEST_VERSION[..] {
                return Err(format!("it is etcd {}, and kelson needs 3.5.13 or later", status.version));
            }
            Ok(member)
        };
        timeout(CONNECT_TIMEOUT, attempt).await.unwrap_or_else(|_| Err("it does not answer".into()))
    }

    async fn dial(url: &Uri, tls: Option<&EtcdTls>) -> Result<Self, BoxError> {
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let socket = TcpStream::connect((host, url.port_u16().unwrap_or(2379))).await?;
        socket.set_nodelay(true)?;
        if url.scheme_str() != Some("https") {
            return Self::over(url, socket).await;
        }
        let connector = TlsConnector::from(tls.ok_or("no certificates to trust were given")?());
        Self::over(url, connector.connect(ServerName::try_from(host.to_owned())?, socket).await?).await
    }

    async fn over(url: &Uri, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Result<Self, BoxError> {
        let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
        let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
        Ok(Self { url: url.clone(), retired: CancellationToken::new(), sender, _connection })
    }

    /// Whether a call could still be sent.
    pub fn is_open(&self) -> bool {
        !self.sender.is_closed()
    }

    pub async fn status(&self) -> Result<MemberStatus, Status> {
        self.call(messages::STATUS, Empty {}).await
    }

    pub async fn call<Q, A>(&self, method: &'static str, message: Q) -> Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let mut sender = self.sender.clone();
        let service = tower::service_fn(move |request| sender.send_request(request));
        let mut grpc = Grpc::with_origin(service, self.url.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let answer = grpc.unary(needing_leader(message), PathAndQuery::from_static(method), ProstCodec::default());
        let answer = timeout(CALL_TIMEOUT, answer).await;
        Ok(answer.map_err(|_| Status::deadline_exceeded("it did not answer in time"))??.into_inner())
    }

    pub async fn watch(
        &self,
        requests: impl Stream<Item = WatchRequest> + Send + 'static,
    ) -> Result<Streaming<WatchAnswer>, Status> {
        let mut sender = self.sender.clone();
        let service = tower::service_fn(move |request| sender.send_request(request));
        let mut grpc = Grpc::with_origin(service, self.url.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let path = PathAndQuery::from_static(messages::WATCH);
        Ok(grpc.streaming(needing_leader(requests), path, ProstCodec::default()).await?.into_inner())
    }
}

/// A member that is cut off from its cluster then refuses at once, instead of waiting or serving old data.
fn needing_leader<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("hasleader", MetadataValue::from_static("true"));
    request
}

pub(super) fn describe(status: &Status) -> String {
    status.source().map_or_else(|| status.message().to_owned(), causes)
}

fn causes(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {}", causes(source)))
}
