//! A pooled HTTP client for one target.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, HOST, USER_AGENT};
use http::{HeaderValue, Request, Response, Uri, Version};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::pki_types::ServerName;
use serde_json::Value;
use tower::BoxError;

use super::connect::{Connector, DIRECT, TUNNEL};
use super::proxy::Way;
use super::tls::client_config;
use super::{Fault, Identity, Resolver, Target, Trust};

const MAX_IDLE_CONNECTIONS: usize = 16;
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// A conversion may answer with a whole list.
const MAX_ANSWER_BYTES: usize = 256 << 20;
const QUOTED_ANSWER_CHARS: usize = 200;

pub type RequestBody = UnsyncBoxBody<Bytes, BoxError>;

/// Speaks HTTP/1.1, so that concurrent calls spread over a Service's endpoints and a connection can be upgraded.
pub struct Client {
    resolver: Arc<Resolver>,
    target: Target,
    host: HeaderValue,
    uses_tls: bool,
    pool: legacy::Client<Connector, RequestBody>,
}

impl Client {
    pub(super) fn new(
        resolver: Arc<Resolver>,
        target: Target,
        tls: Option<(&Trust, Option<&Identity>)>,
    ) -> Result<Self, String> {
        let addresses = target.names(resolver.settings.domain());
        let names: Vec<ServerName> = addresses.iter().filter_map(|name| name.host.clone().try_into().ok()).collect();
        let (server_name, host) = names.first().cloned().zip(addresses.first()).ok_or("its host name is unusable")?;
        let connector = Connector {
            tls: tls.map(|(trust, identity)| client_config(trust, names, identity)).transpose()?.map(Into::into),
            server_name,
            proxy: resolver.settings.proxy.proxy().cloned().map(Arc::new),
        };
        let pool = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
            .build(connector);
        let host = host.to_string().try_into().map_err(|why| causes(&why))?;
        Ok(Self { host, uses_tls: tls.is_some(), resolver, target, pool })
    }

    /// What the Host header says.
    pub fn authority(&self) -> &str {
        self.host.to_str().unwrap_or_default()
    }

    /// Whether there is anything behind the target, as far as the store can tell.
    pub fn check_backends(&self) -> Result<(), Fault> {
        self.resolver.check_backends(&self.target)
    }

    /// Sends a request whose URI is a path, and returns once the head of the answer is there.
    pub async fn send(&self, request: Request<RequestBody>) -> Result<Response<Incoming>, String> {
        let way = match &self.target {
            Target::Host(address) if !self.uses_tls => Way::direct(address.clone(), "plain HTTP is never proxied"),
            target => self.resolver.way_to(target)?,
        };
        self.send_by(&way, request).await.map_err(|why| explained(&why, &way))
    }

    /// Sends JSON, or nothing, and reads the JSON of a successful answer.
    pub async fn exchange_json(
        &self,
        request: http::request::Builder,
        body: Vec<u8>,
        timeout: Duration,
    ) -> Result<Value, String> {
        let way = self.resolver.way_to(&self.target)?;
        let exchange = async {
            let request = request.header(CONTENT_TYPE, "application/json").header(ACCEPT, "application/json, */*");
            let body = Full::from(body).map_err(BoxError::from).boxed_unsync();
            let request = request.header(USER_AGENT, "kube-apiserver").body(body).map_err(|why| causes(&why))?;
            let (head, body) = self.send_by(&way, request).await?.into_parts();
            let bytes = Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(|why| causes(&*why))?.to_bytes();
            if !head.status.is_success() {
                let start: String = String::from_utf8_lossy(&bytes).trim().chars().take(QUOTED_ANSWER_CHARS).collect();
                return Err(format!("the answer was {}: {start:?}", head.status));
            }
            kelson_codec::json::parse(&bytes)
                .map(|parsed| parsed.value)
                .map_err(|why| format!("the answer is unreadable: {why}"))
        };
        let late = |_| Err(format!("no answer within {} s: context deadline exceeded", timeout.as_secs()));
        tokio::time::timeout(timeout, exchange).await.unwrap_or_else(late).map_err(|why| explained(&why, &way))
    }

    async fn send_by(&self, way: &Way, mut request: Request<RequestBody>) -> Result<Response<Incoming>, String> {
        let scheme = if way.is_tunnelled { TUNNEL } else { DIRECT };
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let uri = Uri::builder().scheme(scheme).authority(way.address.to_string()).path_and_query(path).build();
        *request.uri_mut() = uri.map_err(|why| causes(&why))?;
        *request.version_mut() = Version::HTTP_11;
        request.headers_mut().insert(HOST, self.host.clone());
        self.pool.request(request).await.map_err(|why| causes(why.source().unwrap_or(&why)))
    }
}

fn explained(why: &str, way: &Way) -> String {
    format!("{why} (the call went {})", way.description)
}

/// An error with what caused it.
fn causes(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {}", causes(source)))
}
