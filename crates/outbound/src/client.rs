//! A pooled HTTP client for one target.

use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request, Response, Uri, Version};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kelson_clock::real;
use kelson_pki::tls::client_config;
use rustls::pki_types::ServerName;
use tower::BoxError;
use url::{Position, Url};

use super::connect::{Connector, DIRECT, TUNNEL};
use super::proxy::Way;
use super::{Address, Answer, Fault, Identity, Resolver, Target, Trust};

const MAX_IDLE_CONNECTIONS: usize = 16;
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// A conversion may answer with a whole list.
const MAX_ANSWER_BYTES: usize = 256 << 20;
const QUOTED_ANSWER_CHARS: usize = 200;
/// How often one call may be sent, as in Go.
const MAX_REDIRECTED_REQUESTS: usize = 10;
/// hyper needs a count for HTTP/1.1. This many of the shortest lines, `a: b`, fill a head of 128 KiB, so bytes are
/// what runs out. It must stay below 24,576, past which a `HeaderMap` panics.
pub const MAX_HEADERS: usize = (128 << 10) / "a: b\r\n".len();

pub type RequestBody = UnsyncBoxBody<Bytes, BoxError>;
/// A boxed future. Without the box, each crate that awaits a call would compile the whole HTTP client again.
type Call<'a, T> = Pin<Box<dyn Future<Output = Result<T, String>> + Send + 'a>>;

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
        let pool = pool_over(connector);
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

    /// Reads a successful answer. No redirect is followed, since `headers` may speak for a user.
    pub async fn get_json(&self, path: &str, headers: HeaderMap, timeout: Duration) -> Result<Answer, String> {
        let way = self.resolver.way_to(&self.target)?;
        let exchange = async {
            let mut request = json_request(Method::GET, path, Bytes::new())?;
            request.headers_mut().extend(headers);
            read_answer(self.send_by(&way, request).await?).await
        };
        within(timeout, &way, exchange).await
    }

    /// Reads a successful answer. Redirects are followed as Go follows them, but only within the target's origin.
    pub(super) fn post_json<'a>(
        &'a self,
        path: &'a str,
        authorization: Option<HeaderValue>,
        body: Bytes,
        timeout: Duration,
    ) -> Call<'a, Answer> {
        Box::pin(async move {
            let way = self.resolver.way_to(&self.target)?;
            let exchange = async {
                let (mut method, mut path, mut body) = (Method::POST, path.to_owned(), body);
                for _ in 0..MAX_REDIRECTED_REQUESTS {
                    let mut request = json_request(method.clone(), &path, body.clone())?;
                    request.headers_mut().extend(authorization.clone().map(|value| (AUTHORIZATION, value)));
                    let response = self.send_by(&way, request).await?;
                    let location = match (response.status().as_u16(), response.headers().get(LOCATION)) {
                        (307 | 308, Some(location)) => location,
                        (301..=303, Some(location)) => {
                            (method, body) = (Method::GET, Bytes::new());
                            location
                        }
                        _ => return read_answer(response).await,
                    };
                    let location = String::from_utf8_lossy(location.as_bytes());
                    path = self.own_path(&path, &location).ok_or_else(|| {
                        format!("it redirected away from https://{}: {:?}", self.authority(), start_of(&location))
                    })?;
                }
                Err(format!("stopped after {MAX_REDIRECTED_REQUESTS} redirects"))
            };
            within(timeout, &way, exchange).await
        })
    }

    /// The path and query to which a redirect from `path` leads, unless it leaves the target.
    fn own_path(&self, path: &str, location: &str) -> Option<String> {
        let url = Url::parse(&format!("https://{}{path}", self.authority())).ok()?.join(location).ok()?;
        let is_own =
            |name: &Address| Url::parse(&format!("https://{name}")).is_ok_and(|own| own.origin() == url.origin());
        let stays = url.scheme() == "https" && self.target.names(self.resolver.settings.domain()).iter().any(is_own);
        stays.then(|| url[Position::BeforePath..Position::AfterQuery].to_owned())
    }

    fn send_by<'a>(&'a self, way: &'a Way, mut request: Request<RequestBody>) -> Call<'a, Response<Incoming>> {
        Box::pin(async move {
            let scheme = if way.is_tunnelled { TUNNEL } else { DIRECT };
            let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
            let uri = Uri::builder().scheme(scheme).authority(way.address.to_string()).path_and_query(path).build();
            *request.uri_mut() = uri.map_err(|why| causes(&why))?;
            *request.version_mut() = Version::HTTP_11;
            request.headers_mut().insert(HOST, self.host.clone());
            self.pool.request(request).await.map_err(|why| causes(why.source().unwrap_or(&why)))
        })
    }
}

pub(super) fn pool_over<B: Body<Data: Send> + Send>(connector: Connector) -> legacy::Client<Connector, B> {
    legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
        .http1_max_headers(MAX_HEADERS)
        .build(connector)
}

fn json_request(method: Method, path: &str, body: Bytes) -> Result<Request<RequestBody>, String> {
    let request = Request::builder()
        .method(method)
        .uri(path)
        .header(CONTENT_TYPE, "application/json")
        .header(ACCEPT, "application/json, */*")
        .header(USER_AGENT, "kube-apiserver");
    request.body(Full::new(body).map_err(BoxError::from).boxed_unsync()).map_err(|why| causes(&why))
}

async fn read_answer(response: Response<Incoming>) -> Result<Answer, String> {
    let (status, body) = (response.status(), response.into_body());
    // Go's client counts no other code as a success.
    if !(200..=206).contains(&status.as_u16()) {
        let start = read_beyond(body, 4 * QUOTED_ANSWER_CHARS).await?;
        return Err(format!("the answer was {status}: {:?}", start_of(&String::from_utf8_lossy(&start))));
    }
    if body.size_hint().lower() <= MAX_ANSWER_BYTES as u64
        && let bytes = read_beyond(body, MAX_ANSWER_BYTES).await?
        && bytes.len() <= MAX_ANSWER_BYTES
    {
        return Answer::new(bytes).map_err(|why| format!("the answer is unreadable: {why}"));
    }
    Err(format!("the answer is larger than {} MiB", MAX_ANSWER_BYTES >> 20))
}

/// Reads to the end, or until there is more than `limit`.
async fn read_beyond(mut body: Incoming, limit: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::with_capacity(body.size_hint().lower().min(limit as u64) as usize);
    while bytes.len() <= limit
        && let Some(frame) = body.frame().await
    {
        bytes.extend_from_slice(&frame.map_err(|why| causes(&why))?.into_data().unwrap_or_default());
    }
    Ok(bytes)
}

async fn within<T>(timeout: Duration, way: &Way, call: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let late = |_| Err(format!("no answer within {} s: context deadline exceeded", timeout.as_secs()));
    real::timeout(timeout, call).await.unwrap_or_else(late).map_err(|why| explained(&why, way))
}

fn start_of(text: &str) -> String {
    text.trim().chars().take(QUOTED_ANSWER_CHARS).collect()
}

fn explained(why: &str, way: &Way) -> String {
    format!("{why} (the call went {})", way.description)
}

/// An error with what caused it.
pub(super) fn causes(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {}", causes(source)))
}
