//! Accepting connections and speaking HTTP on them.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kelson_clock::real::{sleep, timeout};
use kelson_outbound::MAX_HEADERS;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::task::TaskTracker;
use tower::BoxError;

use crate::body::Outgoing;
use crate::cork::Cork;
use crate::pipeline::Caller;
use crate::upgradable::Tenancy;
use crate::{Body, Server, TlsSettings};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a new connection, or an idle HTTP/1.1 one, may take to deliver the head of a request.
const HEAD_TIMEOUT: Duration = Duration::from_secs(90);
/// An HTTP/2 client that has been silent for this long is pinged, and dropped if it stays silent as long again.
const PING_INTERVAL: Duration = Duration::from_secs(180);
/// How long requests in flight get to finish when the server stops.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(400);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const MAX_HEAD_BYTES: u32 = 128 << 10;
const MAX_STREAMS: u32 = 1000;
/// How many cancelled streams may await the server's first look at them, and how many streams the server may reset
/// for a client's mistakes. A Go client cancels all its requests at once when a context ends; more is a flood.
const MAX_RESETS: usize = 5 * MAX_STREAMS as usize;
/// What one stream may have queued for a client that does not read.
const MAX_QUEUED_BYTES: usize = 128 << 10;
/// What the kernel may hold unsent. Left alone, it clears and keeps megabytes for each slow client.
/// Much less than this makes a fast client cost more, in wake-ups.
const MAX_UNSENT_BYTES: u32 = 512 << 10;

/// A bound socket, and the TLS to speak on it.
pub struct Listener {
    socket: TcpListener,
    tls: Tls,
    /// A connection that was accepted before there was a server.
    first: Option<(TcpStream, SocketAddr)>,
}

/// One listener's TLS, for another to share.
#[derive(Clone)]
pub struct Tls(TlsAcceptor);

impl Listener {
    pub fn new(socket: TcpListener, tls: TlsSettings) -> Result<Self, rustls::Error> {
        Ok(Self::with(socket, Tls(Arc::new(tls.into_config()?).into())))
    }

    pub fn with(socket: TcpListener, tls: Tls) -> Self {
        Self { socket, tls, first: None }
    }

    pub fn tls(&self) -> &Tls {
        &self.tls
    }

    /// Waits until a client connects. It is then the first to be served.
    pub async fn first_client(&mut self) {
        self.first = Some(self.next_client().await);
    }

    async fn next_client(&mut self) -> (TcpStream, SocketAddr) {
        if let Some(first) = self.first.take() {
            return first;
        }
        loop {
            match self.socket.accept().await {
                Ok(client) => return client,
                Err(error) => {
                    // Usually there are no file descriptors left; trying again at once would only spin.
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_RETRY).await;
                }
            }
        }
    }

    /// Serves until `server` is told to stop, then gives the requests in flight a moment to finish.
    pub fn serve(self, server: Server) -> BoxFuture<'static, ()> {
        // Boxed, so that HTTP and TLS are compiled with this crate's optimisation and not the caller's.
        Box::pin(self.accept(server))
    }

    async fn accept(mut self, server: Server) {
        let connections = TaskTracker::new();
        while let Some((socket, peer)) = server.stopping().run_until_cancelled(self.next_client()).await {
            let (server, Tls(tls)) = (server.clone(), self.tls.clone());
            connections.spawn(async move {
                if let Err(error) = serve_connection(&server, &tls, socket).await {
                    let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
                    tracing::debug!(%peer, %error, "a connection failed");
                }
            });
        }
        drop(self.socket);
        connections.close();
        if timeout(SHUTDOWN_GRACE, connections.wait()).await.is_err() {
            tracing::debug!(connections = connections.len(), "stopping with connections still open");
        }
    }
}

// Each phase is boxed, so that an open connection holds the state of its own protocol and nothing else.
async fn serve_connection(server: &Server, tls: &TlsAcceptor, socket: TcpStream) -> Result<(), BoxError> {
    tune(&socket)?;
    let handshake = Box::pin(timeout(HANDSHAKE_TIMEOUT, tls.accept(socket).map(|done| done.map(Box::new))));
    let Some(stream) = server.stopping().run_until_cancelled(handshake).await else { return Ok(()) };
    let stream: Box<TlsStream<TcpStream>> = stream??;

    // A socket for both families gives IPv4 addresses in IPv6's form.
    let address = stream.get_ref().0.peer_addr()?.ip().to_canonical();
    let session = stream.get_ref().1;
    let is_http2 = session.alpn_protocol() == Some(b"h2");
    let peer = Arc::new(
        server.authenticator().identify(session.peer_certificates().unwrap_or_default(), server.registry().clock()),
    );
    let used = Arc::new(AtomicBool::new(false));
    let tenancy = Tenancy::default();
    let service = service_fn({
        let (server, used, tenancy) = (server.clone(), used.clone(), tenancy.clone());
        move |request: http::Request<Incoming>| {
            used.store(true, Ordering::Relaxed);
            let tenancy = tenancy.clone();
            server.respond(Caller::Remote(peer.clone(), address), request.map(Body::from)).map(move |mut response| {
                tenancy.extend_if_upgraded(&mut response);
                Ok::<_, Infallible>(response.map(Outgoing))
            })
        }
    });

    let stream = tenancy.of(stream);
    if is_http2 {
        Box::pin(Cork::around(stream, |corked| {
            let connection = Box::pin(http2_settings().serve_connection(TokioIo::new(corked), service));
            drive(server, &used, connection, http2::Connection::graceful_shutdown)
        }))
        .await
    } else {
        let connection = Box::pin(http1_settings().serve_connection(TokioIo::new(stream), service).with_upgrades());
        drive(server, &used, connection, http1::UpgradeableConnection::graceful_shutdown).await
    }
}

fn tune(socket: &TcpStream) -> std::io::Result<()> {
    socket.set_nodelay(true)?;
    kelson_platform::limit_unsent(socket, MAX_UNSENT_BYTES)
}

fn http1_settings() -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES as usize)
        .max_header_size(MAX_HEAD_BYTES as usize)
        .max_headers(MAX_HEADERS);
    builder
}

fn http2_settings() -> http2::Builder<TokioExecutor> {
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_INTERVAL)
        .max_concurrent_streams(MAX_STREAMS)
        .max_pending_accept_reset_streams(MAX_RESETS)
        .max_local_error_reset_streams(MAX_RESETS)
        .max_header_list_size(MAX_HEAD_BYTES)
        .max_send_buf_size(MAX_QUEUED_BYTES);
    builder
}

/// Runs a connection to its end, which comes early if it is never used or the server stops.
async fn drive<C>(
    server: &Server,
    used: &AtomicBool,
    mut connection: Pin<Box<C>>,
    wind_down: fn(Pin<&mut C>),
) -> Result<(), BoxError>
where
    C: Future<Output = hyper::Result<()>>,
{
    let never_used = pin!(async {
        sleep(HEAD_TIMEOUT).await;
        if used.load(Ordering::Relaxed) {
            std::future::pending::<()>().await;
        }
    });
    tokio::select! {
        biased;
        ended = &mut connection => return Ok(ended?),
        () = never_used => return Err("the client sent no request".into()),
        () = server.stopping().cancelled() => wind_down(connection.as_mut()),
    }
    Ok(connection.await?)
}

#[cfg(test)]
mod tests;
