//! An issuer's keys, kept current by a task of their own.
//!
//! A token that no known key has signed may ask for a fetch. Anyone can send such tokens, so those fetches are rationed.

use std::sync::Arc;
use std::time::Duration;

use kelson_catalog::{Recent, TokenBucket};
use kelson_clock::{Clock, real};
use kelson_config::authentication::Location;
use kelson_config::kubeconfig::Endpoint;
use kelson_outbound::Remote;
use kelson_pki::jwt::{KeySet, Token};
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use ring::digest::{SHA256, digest};
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

/// So that a key which the issuer has withdrawn stops working, even if no new one turns up.
const REFRESH: Duration = Duration::from_secs(300);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(10);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const FETCH_BURST: u32 = 4;
const FETCHES_PER_SECOND: f64 = 0.2;

pub(super) struct Keys {
    location: Location,
    label: String,
    state: watch::Receiver<State>,
    wanted: Arc<Notify>,
    rations: Mutex<Rations>,
    clock: Clock,
    _task: AbortOnDropHandle<()>,
}

struct Rations {
    /// For tokens with an unknown key ID, and for others. Forged signatures then cannot hold up a rotation.
    buckets: [TokenBucket; 2],
    /// The number of the last fetch that a token asked for.
    asked_for: u64,
}

#[derive(Clone, Default)]
struct State {
    /// From the last fetch that worked.
    keys: Option<Arc<KeySet>>,
    /// Why the last fetch failed.
    problem: Option<String>,
    begun: u64,
    ended: u64,
}

impl Keys {
    pub fn start(location: Location, metrics: FetchMetrics) -> Arc<Self> {
        let (sender, state) = watch::channel(State { begun: 1, ..State::default() });
        let hash: String =
            digest(&SHA256, location.url.as_bytes()).as_ref().iter().map(|it| format!("{it:02x}")).collect();
        let (wanted, label, clock) = (Arc::new(Notify::new()), format!("sha256:{hash}"), Clock::real());
        let fetcher = Fetcher { location: location.clone(), label: label.clone(), state: sender, metrics };
        Arc::new(Self {
            _task: AbortOnDropHandle::new(tokio::spawn(fetcher.run(wanted.clone(), clock.clone()))),
            rations: Mutex::new(Rations {
                buckets: [TokenBucket::new(FETCHES_PER_SECOND, FETCH_BURST, clock.instant()); 2],
                asked_for: 0,
            }),
            location,
            label,
            state,
            wanted,
            clock,
        })
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// What stands for the issuer in metrics.
    pub fn label(&self) -> &str {
        &self.label
    }

    pub async fn first_fetch(&self) -> Result<(), String> {
        self.after(1).await.problem.map_or(Ok(()), Err)
    }

    pub async fn check(&self, token: &Token<'_>) -> Result<(), String> {
        let is_signed = |state: &State| state.keys.as_ref().is_some_and(|keys| keys.has_signed(token));
        let mut state = self.state.borrow().clone();
        if is_signed(&state) {
            return Ok(());
        }
        // A fetch that is under way may bring the key. If it does not, it may have begun too early to.
        if state.begun > state.ended {
            state = self.after(state.begun).await;
            if is_signed(&state) {
                return Ok(());
            }
        }
        let is_unknown =
            !token.key_id.is_empty() && !state.keys.as_ref().is_some_and(|keys| keys.has_key(&token.key_id));
        if self.ask_for(state.begun + 1, is_unknown) {
            state = self.after(state.begun + 1).await;
            if is_signed(&state) {
                return Ok(());
            }
        }
        Err(match state.problem {
            Some(why) => format!("cannot get the issuer's keys: {why}"),
            None => "no key of the issuer has signed the token".into(),
        })
    }

    /// Whether the fetch of this number is to come soon. Tokens that ask for the same one take one ration.
    fn ask_for(&self, number: u64, is_for_unknown_id: bool) -> bool {
        let Rations { buckets, asked_for } = &mut *self.rations.lock();
        if *asked_for < number && buckets[usize::from(is_for_unknown_id)].take(self.clock.instant()) {
            *asked_for = number;
            self.wanted.notify_one();
        }
        *asked_for >= number
    }

    /// Once the fetch of this number has ended.
    async fn after(&self, number: u64) -> State {
        let mut state = self.state.clone();
        let _ = state.wait_for(|state| state.ended >= number).await;
        state.borrow().clone()
    }
}

struct Fetcher {
    location: Location,
    label: String,
    state: watch::Sender<State>,
    metrics: FetchMetrics,
}

impl Fetcher {
    async fn run(self, wanted: Arc<Notify>, clock: Clock) {
        let (mut keys_url, mut retry) = (None, FIRST_RETRY);
        loop {
            let fetched = real::timeout(FETCH_TIMEOUT, self.fetch(&mut keys_url)).await;
            let fetched = fetched.unwrap_or_else(|_| Err(format!("no answer within {FETCH_TIMEOUT:?}")));
            let result = if fetched.is_ok() { "success" } else { "failure" };
            self.metrics.0.with(&[("jwt_issuer_hash", &self.label), ("result", result)]).set(clock.now().as_second());
            let wait = if fetched.is_ok() { REFRESH } else { retry };
            retry = if fetched.is_ok() { FIRST_RETRY } else { LAST_RETRY.min(2 * retry) };
            self.state.send_modify(|state| {
                if let (Err(why), None) = (&fetched, &state.problem) {
                    tracing::warn!(issuer = self.location.url, "cannot get the issuer's keys: {why}");
                }
                (state.problem, state.ended) = (fetched.as_ref().err().cloned(), state.begun);
                state.keys = fetched.ok().map(Arc::new).or(state.keys.take());
            });
            // Discovery is repeated too, unless a token is waiting.
            if real::timeout(wait, wanted.notified()).await.is_err() {
                keys_url = None;
            }
            self.state.send_modify(|state| state.begun += 1);
        }
    }

    async fn fetch(&self, keys_url: &mut Option<Url>) -> Result<KeySet, String> {
        let url = match keys_url.clone() {
            Some(url) => url,
            None => keys_url.insert(self.discover().await?).clone(),
        };
        KeySet::parse(&self.get(&url).await?).ok_or_else(|| format!("{url} is not a JSON Web Key Set"))
    }

    async fn discover(&self) -> Result<Url, String> {
        let Location { url, discovery, .. } = &self.location;
        let document: Value =
            serde_json::from_slice(&self.get(discovery).await?).map_err(|_| format!("{discovery} is not JSON"))?;
        if document["issuer"] != *url {
            return Err(format!(
                "{discovery} is about the issuer {:.200}, and not {url:?}",
                document["issuer"].to_string()
            ));
        }
        let keys_url = document["jwks_uri"].as_str().and_then(|url| Url::parse(url).ok());
        keys_url
            .filter(|url| url.scheme() == "https")
            .ok_or_else(|| format!("{discovery} has no https URL in jwks_uri"))
    }

    async fn get(&self, url: &Url) -> Result<Vec<u8>, String> {
        let body = Remote::get(Endpoint::new(url.clone(), self.location.trust.clone())).await;
        body.map(Into::into).map_err(|why| format!("{url}: {why}"))
    }
}

#[derive(Clone)]
pub(super) struct FetchMetrics(Recent<Gauge>);

impl Default for FetchMetrics {
    fn default() -> Self {
        Self(Recent::new(Gauge::default))
    }
}

impl FetchMetrics {
    pub fn register(&self, metrics: &mut Registry) {
        let name = "apiserver_authentication_jwt_authenticator_jwks_fetch_last_timestamp_seconds";
        metrics.register(name, "When an issuer's keys were last asked for", self.0.clone());
    }
}
