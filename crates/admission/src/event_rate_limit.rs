//! Bounds how fast Events are written: in all, or for each namespace, user, or source and object.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use async_trait::async_trait;
use kelson_catalog::{Result, TokenBucket};
use kelson_clock::Instant;
use kelson_config::file::{self, each, require};
use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_types::core::v1::Event;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use crate::plugin::{Plugin, Request, typed};

const DEFAULT_CACHE_SIZE: usize = 4096;

#[derive(Clone, Copy, Debug, Deserialize)]
enum Scope {
    Server,
    Namespace,
    User,
    SourceAndObject,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Limit {
    r#type: Scope,
    #[serde(default)]
    qps: u32,
    #[serde(default)]
    burst: u32,
    #[serde(default)]
    cache_size: usize,
}

pub(crate) fn read_limits(tree: Value) -> Result<Vec<Limit>, String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Configuration {
        limits: Vec<Limit>,
    }
    let tree = file::of_kind(tree, "Configuration", &["eventratelimit.admission.k8s.io/v1alpha1"])?;
    let Configuration { limits } = file::decode(tree)?;
    require(!limits.is_empty(), "limits", "at least one is required")?;
    each("limits", limits, |limit| {
        require(limit.qps > 0, "qps", "must be positive")?;
        require(limit.burst > 0, "burst", "must be positive")?;
        Ok(Limit { cache_size: if limit.cache_size == 0 { DEFAULT_CACHE_SIZE } else { limit.cache_size }, ..limit })
    })
}

pub(super) struct EventRateLimit {
    limits: Vec<(Limit, Mutex<Buckets>)>,
    hasher: RandomState,
}

/// A bucket is forgotten once at least `cache_size` others have been used since it was.
#[derive(Default)]
struct Buckets {
    recent: HashMap<u64, TokenBucket>,
    older: HashMap<u64, TokenBucket>,
}

impl Buckets {
    fn take(&mut self, limit: &Limit, key: u64, now: Instant) -> bool {
        let known = self.recent.remove(&key).or_else(|| self.older.remove(&key));
        if self.recent.len() >= limit.cache_size {
            self.older = std::mem::take(&mut self.recent);
        }
        let bucket = known.unwrap_or_else(|| TokenBucket::new(limit.qps.into(), limit.burst, now));
        self.recent.entry(key).or_insert(bucket).take(now)
    }
}

impl EventRateLimit {
    pub fn new(limits: &[Limit]) -> Self {
        Self { limits: limits.iter().map(|limit| (*limit, Mutex::default())).collect(), hasher: RandomState::new() }
    }

    fn key(&self, scope: Scope, request: &Request, event: &Event) -> u64 {
        let (source, about) = (&event.source, &event.involved_object);
        match scope {
            Scope::Server => 0,
            Scope::Namespace => self.hasher.hash_one(&request.call.namespace),
            Scope::User => self.hasher.hash_one(&request.call.user.name),
            Scope::SourceAndObject => self.hasher.hash_one([
                &source.component,
                &source.host,
                &about.api_version,
                &about.kind,
                &about.namespace,
                &about.name,
                &about.uid,
            ]),
        }
    }
}

#[async_trait]
impl Plugin for EventRateLimit {
    fn handles(&self, request: &Request) -> bool {
        request.is_for("", "events") && !request.call.options.is_dry_run()
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some(event) = typed::<Event>(object) else { return Ok(()) };
        let now = request.cluster.store.clock().instant();
        // An Event that one limit refuses still counts against the others.
        let is_over = |(limit, buckets): &&(Limit, Mutex<Buckets>)| {
            !buckets.lock().take(limit, self.key(limit.r#type, request, event), now)
        };
        let reached: Vec<_> =
            self.limits.iter().filter(is_over).map(|(limit, _)| format!("{:?}", limit.r#type)).collect();
        if reached.is_empty() {
            return Ok(());
        }
        Err(ApiError::too_many_requests(format!("too many Events: limit reached on type {}", reached.join(" and "))))
    }
}
