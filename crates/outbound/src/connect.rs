//! Opening a connection, directly or through a tunnel.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use http::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::TokioIo;
use kelson_clock::real;
use kelson_pki::tls::client_config;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::proxy::Proxy;
use super::{Address, Trust};

/// The pool keeps connections by scheme and authority, so these two tell the connector, and the pool, the way.
pub(super) const DIRECT: &str = "direct";
pub(super) const TUNNEL: &str = "tunnel";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_PROXY_ANSWER_BYTES: usize = 16 << 10;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

#[derive(Clone)]
pub(super) struct Connector {
    /// Absent for plain HTTP.
    pub tls: Option<TlsConnector>,
    pub server_name: ServerName<'static>,
    pub proxy: Option<Arc<Proxy>>,
}

impl tower::Service<Uri> for Connector {
    type Response = Link;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Link>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let Self { tls, server_name, proxy } = self.clone();
        let connect = async move {
            let address = Address::new(uri.host().unwrap_or_default(), uri.port_u16().unwrap_or_default());
            let stream = match proxy.filter(|_| uri.scheme_str() == Some(TUNNEL)) {
                Some(proxy) => tunnel(&proxy, &address).await?,
                None => dial(&address).await?,
            };
            Ok(Link(TokioIo::new(match tls {
                Some(tls) => Box::new(tls.connect(server_name, stream).await?),
                None => stream,
            })))
        };
        Box::pin(async { real::timeout(CONNECT_TIMEOUT, connect).await? })
    }
}

async fn dial(address: &Address) -> io::Result<Box<dyn Stream>> {
    let stream = TcpStream::connect((address.host.as_str(), address.port)).await?;
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

async fn tunnel(proxy: &Proxy, to: &Address) -> io::Result<Box<dyn Stream>> {
    let mut stream = dial(&proxy.address).await?;
    if proxy.uses_tls {
        let name = ServerName::try_from(proxy.address.host.clone()).map_err(io::Error::other)?;
        let config = client_config(&Trust::System, Vec::new(), None).map_err(io::Error::other)?;
        stream = Box::new(TlsConnector::from(config).connect(name, stream).await?);
    }
    let credentials = proxy.credentials.as_ref().map(|value| format!("Proxy-Authorization: {value}\r\n"));
    let request = format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{}\r\n", credentials.unwrap_or_default());
    stream.write_all(request.as_bytes()).await?;
    stream.flush().await?;
    // One byte at a time, because what follows the head belongs to the tunnel.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && !head.ends_with(b"\n\n") {
        if head.len() == MAX_PROXY_ANSWER_BYTES {
            return Err(io::Error::other("the proxy's answer has no end"));
        }
        head.push(stream.read_u8().await?);
    }
    // Only the code is reported: the rest is the proxy's to choose, and could repeat the credentials.
    match String::from_utf8_lossy(&head).split_whitespace().nth(1).and_then(|code| code.parse::<u16>().ok()) {
        Some(200..300) => Ok(stream),
        Some(code) => Err(io::Error::other(format!("the proxy refused the tunnel with status {code}"))),
        None => Err(io::Error::other("the proxy did not answer in HTTP")),
    }
}

/// A connection in the shape that hyper's pool wants.
pub(super) struct Link(TokioIo<Box<dyn Stream>>);

impl Connection for Link {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl Read for Link {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: ReadBufCursor<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl Write for Link {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
