//! What answers in etcd's place under envtest, and how the API server recognises it.
//!
//! envtest will not start an API server before an etcd is healthy. The stand-in is healthy and nothing more.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, SERVER};
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use http_body_util::Full;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use kelson_clock::real;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const NAME: &str = "kelson-etcd-stand-in";
pub(super) const WHAT_IT_IS: &str = "this is not etcd but kelson's stand-in for it under envtest; it only answers \
                                     health checks, and the API server keeps the data in its own memory";
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const PROBE_RETRY: Duration = Duration::from_millis(10);
const GRPC_UNIMPLEMENTED: &str = "12";

/// The `HOST:PORT` of a plain HTTP URL.
pub(super) fn host_and_port(url: &str) -> Result<String> {
    let parsed: Uri = url.parse().with_context(|| format!("{url:?} is not a URL"))?;
    ensure!(parsed.scheme_str() == Some("http"), "{url} does not start with http://");
    let authority = parsed.authority().filter(|authority| authority.port().is_some());
    Ok(authority.with_context(|| format!("{url} has no port"))?.to_string())
}

pub(super) async fn serve(listener: TcpListener) -> Result<Infallible> {
    loop {
        let (socket, _) = listener.accept().await.context("cannot accept a connection")?;
        tokio::spawn(async move {
            let service = service_fn(|request| std::future::ready(Ok::<_, Infallible>(answer(&request))));
            // HTTP/2 is spoken too, so that a gRPC client gets to read the refusal.
            auto::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(socket), service).await
        });
    }
}

fn answer<B>(request: &Request<B>) -> Response<Full<Bytes>> {
    let is_grpc = request.headers().get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"application/grpc"));
    let (code, body) = match request.uri().path() {
        _ if is_grpc => (StatusCode::OK, String::new()),
        "/health" | "/livez" | "/readyz" => (StatusCode::OK, json!({"health": "true"}).to_string()),
        "/version" => (StatusCode::OK, json!({NAME: env!("CARGO_PKG_VERSION")}).to_string()),
        _ => (StatusCode::NOT_IMPLEMENTED, json!({"error": WHAT_IT_IS}).to_string()),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = code;
    let headers = response.headers_mut();
    headers.insert(SERVER, HeaderValue::from_static(NAME));
    headers
        .insert(CONTENT_TYPE, HeaderValue::from_static(if is_grpc { "application/grpc" } else { "application/json" }));
    if is_grpc {
        headers.insert("grpc-status", HeaderValue::from_static(GRPC_UNIMPLEMENTED));
        headers.insert("grpc-message", HeaderValue::from_static(WHAT_IT_IS));
    }
    response
}

/// Whether what listens at `url` is the stand-in. It may have been started only just now.
pub(super) async fn is_at(url: &str) -> Result<bool> {
    let Ok(address) = host_and_port(url) else { return Ok(false) };
    let ask = async {
        let mut socket = loop {
            match TcpStream::connect(&address).await {
                Ok(socket) => break socket,
                Err(_) => real::sleep(PROBE_RETRY).await,
            }
        };
        socket.write_all(b"GET /version HTTP/1.0\r\n\r\n").await?;
        let mut answer = Vec::new();
        socket.take(4096).read_to_end(&mut answer).await?;
        std::io::Result::Ok(String::from_utf8_lossy(&answer).contains(NAME))
    };
    let silent = || format!("nothing answers at {url}: start it first, or correct --etcd-servers");
    real::timeout(PROBE_TIMEOUT, ask).await.ok().with_context(silent)?.with_context(silent)
}
