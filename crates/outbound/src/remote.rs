//! Calls to a service that a flag or a file names: an issuer, or a webhook for tokens, rights, images or audit events.
//!
//! No error quotes an answer, since that may repeat the token that was asked about.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST, LOCATION, RETRY_AFTER, USER_AGENT};
use http::{Method, Request, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy;
use kelson_catalog::Waiting;
use kelson_clock::real;
use kelson_config::kubeconfig::{Endpoint, Secrets};
use kelson_pki::tls::client_config;
use rustls::pki_types::ServerName;
use url::{Position, Url};

use crate::client::{causes, pool_over};
use crate::connect::{Connector, DIRECT, TUNNEL};
use crate::proxy::Way;
use crate::renewal::Renewed;
use crate::{Address, ProxySettings};

const ATTEMPTS: u32 = 5;
const BACKOFF_FACTOR: f64 = 1.5;
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 3 << 20;
const MAX_REDIRECTS: usize = 9;

type Pool = legacy::Client<Connector, Full<Bytes>>;

/// When a post is sent again. The waits grow by half each time.
#[derive(Clone, Copy, Debug)]
pub struct Retries {
    pub first_wait: Duration,
    /// Whether to go on after any failure, and not only after one that is likely to pass at once.
    pub are_patient: bool,
}

impl Retries {
    /// For a question that holds up a request.
    pub const QUICK: Self = Self { first_wait: Duration::from_millis(500), are_patient: false };
}

pub struct Remote {
    endpoint: Endpoint,
    proxy: ProxySettings,
    pool: Renewed<Pool>,
}

enum Failure {
    /// It says that it is busy or at fault, or it broke off.
    Passing(String),
    Lasting(String),
    /// With whether a post is to be repeated there.
    Moved(Url, bool),
}

impl Remote {
    /// The proxy is the endpoint's own, or else the one in the environment.
    pub fn new(endpoint: Endpoint) -> Self {
        let proxy =
            endpoint.proxy.as_ref().map_or_else(ProxySettings::from_environment, |it| ProxySettings::new(it, ""));
        Self { pool: Renewed::new(endpoint.credentials.clone()), endpoint, proxy }
    }

    /// Redirects are followed to any HTTPS address, but credentials stay with their origin.
    pub async fn get(endpoint: Endpoint) -> Result<Bytes, String> {
        let _waiting = Waiting::begin();
        let mut endpoint = endpoint;
        for _ in 0..=MAX_REDIRECTS {
            let remote = Self::new(endpoint);
            endpoint = match remote.send(Method::GET, &remote.endpoint.url, Bytes::new()).await {
                Err(Failure::Moved(url, _)) if url.origin() == remote.endpoint.url.origin() => {
                    Endpoint { url, ..remote.endpoint }
                }
                Err(Failure::Moved(url, _)) if url.scheme() == "https" => Endpoint::new(url, remote.endpoint.trust),
                outcome => return outcome.map_err(Failure::into_text),
            };
        }
        Err(format!("stopped after {MAX_REDIRECTS} redirects"))
    }

    /// The body of a successful answer.
    pub async fn post(&self, body: Bytes, retries: Retries) -> Result<Bytes, String> {
        let _waiting = Waiting::begin();
        let mut wait = retries.first_wait;
        for _ in 1..ATTEMPTS {
            match self.post_once(body.clone()).await {
                Err(Failure::Passing(_)) => {}
                Err(_) if retries.are_patient => {}
                outcome => return outcome.map_err(Failure::into_text),
            }
            real::sleep(wait).await;
            wait = wait.mul_f64(BACKOFF_FACTOR);
        }
        self.post_once(body).await.map_err(Failure::into_text)
    }

    /// Like [`Self::post`], with a limit on the time for all attempts together.
    pub async fn ask(&self, body: Bytes, retries: Retries, timeout: Duration) -> Result<Bytes, String> {
        let answer = real::timeout(timeout, Box::pin(self.post(body, retries))).await;
        answer.unwrap_or_else(|_| Err(late(timeout)))
    }

    async fn post_once(&self, body: Bytes) -> Result<Bytes, Failure> {
        let mut url = self.endpoint.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            match self.send(Method::POST, &url, body.clone()).await {
                Err(Failure::Moved(next, true)) if next.origin() == url.origin() => url = next,
                outcome => return outcome,
            }
        }
        Err(Failure::Lasting(format!("stopped after {MAX_REDIRECTS} redirects")))
    }

    async fn send(&self, method: Method, url: &Url, body: Bytes) -> Result<Bytes, Failure> {
        let address = Address::new(url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        let way = match url.scheme() {
            "https" => self.proxy.choose(&[], address.clone(), &address).map_err(Failure::Lasting)?,
            _ => Way::direct(address.clone(), "plain HTTP is never proxied"),
        };
        let (pool, authorization) =
            self.pool.get(|secrets| self.connect(&address, secrets)).map_err(Failure::Lasting)?;
        let uri = Uri::builder().scheme(if way.is_tunnelled { TUNNEL } else { DIRECT }).authority(address.to_string());
        let uri = uri.path_and_query(&url[Position::BeforePath..Position::AfterQuery]).build();
        let mut request = Request::builder()
            .method(method)
            .uri(uri.map_err(|why| Failure::Lasting(causes(&why)))?)
            .header(HOST, &url[Position::BeforeHost..Position::AfterPort])
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, */*")
            .header(USER_AGENT, "kube-apiserver");
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let request = request.body(Full::new(body)).map_err(|why| Failure::Lasting(causes(&why)))?;
        let explained = |why: &dyn Error| format!("{} (the call went {})", causes(why), way.description);
        let exchange = async {
            let response = pool.request(request).await.map_err(|why| {
                let failure = if why.is_connect() { Failure::Lasting } else { Failure::Passing };
                failure(explained(why.source().unwrap_or(&why)))
            })?;
            let (head, body) = response.into_parts();
            let location = head.headers.get(LOCATION).and_then(|it| url.join(it.to_str().ok()?).ok());
            let refusal = format!("the answer was {}", head.status);
            match (head.status.as_u16(), location) {
                (200..=206, _) => {}
                (code @ (301..=303 | 307 | 308), Some(url)) => return Err(Failure::Moved(url, code >= 307)),
                (429 | 500 | 504, _) => return Err(Failure::Passing(refusal)),
                (500.., _) if head.headers.contains_key(RETRY_AFTER) => return Err(Failure::Passing(refusal)),
                _ => return Err(Failure::Lasting(refusal)),
            }
            let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await;
            body.map(|body| body.to_bytes()).map_err(|why| Failure::Lasting(explained(&*why)))
        };
        real::timeout(ATTEMPT_TIMEOUT, exchange).await.unwrap_or_else(|_| Err(Failure::Lasting(late(ATTEMPT_TIMEOUT))))
    }

    fn connect(&self, address: &Address, secrets: &Secrets) -> Result<Pool, String> {
        let Endpoint { url, trust, server_name, .. } = &self.endpoint;
        let server_name = ServerName::try_from(server_name.as_ref().unwrap_or(&address.host).clone());
        let server_name = server_name.map_err(|_| "its host name is unusable")?;
        let tls = (url.scheme() == "https").then(|| client_config(trust, Vec::new(), secrets.identity.as_ref()));
        let (tls, proxy) = (tls.transpose()?.map(Into::into), self.proxy.proxy().cloned().map(Into::into));
        Ok(pool_over(Connector { tls, server_name, proxy }))
    }
}

fn late(timeout: Duration) -> String {
    format!("no answer within {timeout:?}: context deadline exceeded")
}

impl Failure {
    fn into_text(self) -> String {
        match self {
            Self::Passing(why) | Self::Lasting(why) => why,
            Self::Moved(..) => "it redirected the call, which is followed only where that is safe".into(),
        }
    }
}
