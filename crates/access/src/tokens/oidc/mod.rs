//! The ID tokens of OpenID Connect issuers.
//!
//! The times in them are the issuer's, so they go by real time and not by the cluster's clock.

mod claims;
mod keys;

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use kelson_catalog::Recent;
use kelson_clock::{Clock, real};
use kelson_config::authentication::{self as config, Location, Mapping};
use kelson_config::kubeconfig::{Credentials, Endpoint};
use kelson_object::User;
use kelson_outbound::{AnswerCache, Remote};
use kelson_pki::jwt::Token;
use parking_lot::Mutex;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use serde_json::Value;

use self::keys::{FetchMetrics, Keys};
use crate::users::authenticated;

/// For how long a token is believed without being checked again.
const CACHE_TTL: Duration = Duration::from_secs(10);
/// How long a reload waits for the issuers that it adds.
const RELOAD_PATIENCE: Duration = Duration::from_secs(5);
const MAX_CLAIM_ISSUERS: usize = 16;
const BUCKETS: [f64; 12] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

/// The issuers that are believed. Clones share them, and so follow a reload.
#[derive(Clone)]
pub struct Issuers {
    by_url: Arc<ArcSwap<HashMap<String, Issuer>>>,
    durations: Recent<Histogram>,
    fetches: FetchMetrics,
    clock: Clock,
}

struct Issuer {
    settings: config::Issuer,
    keys: Arc<Keys>,
    /// The keys of those to whom this issuer leaves the claim for groups.
    claim_issuers: Mutex<VecDeque<Arc<Keys>>>,
    users: AnswerCache<Arc<User>>,
}

impl Issuers {
    /// Returns at once, and fetches the keys in the background.
    pub fn start(issuers: Vec<config::Issuer>) -> Self {
        let durations = Recent::new(|| Histogram::new(BUCKETS));
        let this = Self { by_url: Arc::default(), durations, fetches: FetchMetrics::default(), clock: Clock::real() };
        this.by_url.store(Arc::new(this.build(issuers)));
        this
    }

    /// Changes nothing unless every new issuer answers, so that a mistyped URL or authority locks nobody out.
    pub async fn replace(&self, issuers: Vec<config::Issuer>) -> Result<(), String> {
        let urls: Vec<_> = issuers.iter().map(|issuer| issuer.location.url.clone()).collect();
        let (next, last) = (self.build(issuers), self.by_url.load_full());
        let deadline = real::now() + RELOAD_PATIENCE;
        for (index, (url, issuer)) in urls.iter().filter_map(|url| next.get_key_value(url)).enumerate() {
            if !last.get(url).is_some_and(|old| Arc::ptr_eq(&old.keys, &issuer.keys)) {
                let found = real::timeout_at(deadline, issuer.keys.first_fetch()).await;
                found
                    .unwrap_or(Err("it does not answer".into()))
                    .map_err(|why| format!("jwt[{index}].issuer: {why}"))?;
            }
        }
        self.by_url.store(Arc::new(next));
        Ok(())
    }

    fn build(&self, issuers: Vec<config::Issuer>) -> HashMap<String, Issuer> {
        let last = self.by_url.load();
        let build = |settings: config::Issuer| {
            let location = &settings.location;
            let kept = last.get(&location.url).map(|old| old.keys.clone()).filter(|keys| keys.location() == location);
            let keys = kept.unwrap_or_else(|| Keys::start(location.clone(), self.fetches.clone()));
            (
                location.url.clone(),
                Issuer { settings, keys, claim_issuers: Mutex::default(), users: AnswerCache::default() },
            )
        };
        issuers.into_iter().map(build).collect()
    }

    /// `fetches` adds the series on key sets, which have a feature gate.
    pub fn register(&self, metrics: &mut Registry, fetches: bool) {
        let name = "apiserver_authentication_jwt_authenticator_latency_seconds";
        metrics.register(name, "Time to check the token of an issuer", self.durations.clone());
        if fetches {
            self.fetches.register(metrics);
        }
    }

    /// `None` unless the token claims to be from one of the issuers.
    pub(super) async fn verify(&self, text: &str) -> Option<Result<Arc<User>, String>> {
        let (token, by_url) = (Token::parse(text)?, self.by_url.load_full());
        let issuer = by_url.get(token.claims.get("iss")?.as_str()?)?;
        let check = async {
            let began = real::now();
            let outcome = self.check(issuer, token).await;
            let result = if outcome.is_ok() { "success" } else { "failure" };
            let labels = [("jwt_issuer_hash", issuer.keys.label()), ("result", result)];
            self.durations.with(&labels).observe(began.elapsed().as_secs_f64());
            outcome
        };
        Some(issuer.users.get(text.as_bytes(), check).await)
    }

    /// The user, and for how long that holds.
    async fn check(&self, issuer: &Issuer, token: Token<'_>) -> Result<(Arc<User>, Duration), String> {
        let lifetime = self.check_signed(issuer, &issuer.keys, &token).await?;
        let mut claims = Value::Object(token.claims);
        if let Some(Mapping::Claim { name, .. }) = &issuer.settings.groups
            && claims.get(name).is_none()
            && let Some(groups) = Box::pin(self.distributed_claim(issuer, &claims, name)).await?
        {
            claims[name] = groups;
        }
        Ok((authenticated(claims::user_of(&issuer.settings, claims)?), lifetime.min(CACHE_TTL)))
    }

    /// Gives the time that the token has left. The signature comes last, since it may need a fetch.
    async fn check_signed(&self, issuer: &Issuer, keys: &Keys, token: &Token<'_>) -> Result<Duration, String> {
        claims::check_algorithm(&issuer.settings, &token.algorithm)?;
        claims::check_audience(&issuer.settings, &token.claims)?;
        claims::time_left(&token.claims, self.clock.now())?;
        keys.check(token).await?;
        claims::time_left(&token.claims, self.clock.now())
    }

    /// A claim that the token leaves to an endpoint, which answers with a further token.
    async fn distributed_claim(&self, issuer: &Issuer, claims: &Value, name: &str) -> Result<Option<Value>, String> {
        let Some(source) = claims["_claim_names"][name].as_str() else { return Ok(None) };
        let source = claims["_claim_sources"].get(source).ok_or("the token names a source of claims that it lacks")?;
        let Some(url) = source["endpoint"].as_str().filter(|url| !url.is_empty()) else { return Ok(None) };
        let url = url.parse().ok().filter(|url: &url::Url| url.scheme() == "https");
        let trust = &issuer.settings.location.trust;
        let mut endpoint = Endpoint::new(url.ok_or("the source of the groups is not an https URL")?, trust.clone());
        endpoint.credentials = source["access_token"].as_str().map(Credentials::bearer).unwrap_or_default();
        let body = Remote::get(endpoint).await.map_err(|why| format!("cannot fetch the groups: {why}"))?;
        let token = str::from_utf8(body.trim_ascii()).ok().and_then(Token::parse);
        let mut token = token.ok_or("the source of the groups did not answer with a token")?;
        let signer = token.claims.get("iss").and_then(Value::as_str).unwrap_or_default();
        let keys = match signer == issuer.settings.location.url {
            true => issuer.keys.clone(),
            false => self.keys_of(
                issuer,
                Location::of(signer, trust.clone()).map_err(|why| format!("the issuer of the groups {why}"))?,
            ),
        };
        self.check_signed(issuer, &keys, &token).await.map_err(|why| format!("the token with the groups: {why}"))?;
        token.claims.remove(name).map(Some).ok_or_else(|| "the source of the groups did not give them".into())
    }

    fn keys_of(&self, issuer: &Issuer, location: Location) -> Arc<Keys> {
        let mut known = issuer.claim_issuers.lock();
        if let Some(keys) = known.iter().find(|keys| *keys.location() == location) {
            return keys.clone();
        }
        known.truncate(MAX_CLAIM_ISSUERS - 1);
        known.push_front_mut(Keys::start(location, self.fetches.clone())).clone()
    }
}

impl fmt::Debug for Issuers {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(self.by_url.load().keys()).finish()
    }
}
