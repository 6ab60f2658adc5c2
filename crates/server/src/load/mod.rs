//! What a request may hold while it runs, so that no user can crowd out the others.

mod pool;
mod slow;

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use http_body::Body as _;
use kelson_catalog::{Attributes, Verb};
use kelson_meta::ApiError;
use kelson_object::User;
use kelson_registry::Registry;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use tokio::sync::Semaphore;

use self::pool::{Pool, Share, Sharing};
use crate::aggregation::Aggregator;
use crate::body::MAX_BODY_BYTES;
use crate::{Body, Request, Response, attributes};

const MAX_PATIENCE: Duration = Duration::from_secs(10);
/// Request bodies, from their first byte to the answer.
const BODY_BYTES: usize = 256 << 20;
const LEASE_BODY_BYTES: usize = 128 << 20;
/// What a request counts as before any of its body has come.
const BYTES_PER_UPLOAD: usize = 16 << 10;
/// What slow requests parse. The trees take ten to twenty times as much.
const SLOW_BYTES: usize = 16 << 20;
const LARGE_ANSWER_BYTES: u64 = 64 << 10;
const LARGE_ANSWERS: usize = 1000;

/// The limits that an operator sets. 0 is no limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub reads: usize,
    /// Leases get as many again.
    pub writes: usize,
    /// Whether seats are shared out between users, with a queue, and not simply to whoever comes first.
    pub is_fair: bool,
    pub streams_per_user: usize,
}

pub(crate) struct Load {
    reads: Arc<Pool>,
    writes: Arc<Pool>,
    leases: Arc<Pool>,
    streams: Arc<Pool>,
    bodies: Arc<Pool>,
    lease_bodies: Arc<Pool>,
    slow_bytes: Arc<Pool>,
    large_answers: Arc<Pool>,
    cores: Semaphore,
}

impl Load {
    pub fn new(limits: Limits) -> Self {
        let sharing = if limits.is_fair { Sharing::Fair } else { Sharing::FirstCome };
        Self {
            reads: Pool::new("reads in flight", limits.reads, sharing),
            writes: Pool::new("writes in flight", limits.writes, sharing),
            leases: Pool::new("Lease requests in flight", limits.writes, sharing),
            streams: Pool::new("open watches and streams", limits.streams_per_user, Sharing::Each),
            bodies: Pool::new("bytes of request bodies in flight", BODY_BYTES, Sharing::Fair),
            lease_bodies: Pool::new("bytes of Leases in flight", LEASE_BODY_BYTES, Sharing::Fair),
            slow_bytes: Pool::new("large requests in flight", SLOW_BYTES, Sharing::Fair),
            large_answers: Pool::new("large answers that are not yet read", LARGE_ANSWERS, Sharing::Fair),
            cores: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)),
        }
    }
}

/// On whose account a request runs. Without a user, it is exempt from every limit.
pub(crate) struct Claimant<'a> {
    user: Option<&'a Arc<User>>,
    patience: Duration,
}

impl<'a> Claimant<'a> {
    /// The controllers bound their own work, and a probe must tell a busy server from a dead one.
    pub fn new(attributes: &'a Attributes, is_in_process: bool, time_limit: Duration) -> Self {
        let is_exempt = is_in_process || attributes::is_probe(attributes);
        Self { user: (!is_exempt).then_some(&attributes.user), patience: (time_limit / 4).min(MAX_PATIENCE) }
    }

    async fn take(&self, pool: &Arc<Pool>, amount: usize) -> Result<Option<Share>, ApiError> {
        let Some(user) = self.user else { return Ok(None) };
        pool.take(user, amount, self.patience).await.map(Some)
    }
}

/// Hands a request to `route` once there is room for it.
pub(crate) async fn admit<F: Future<Output = Result<Response, ApiError>>>(
    load: &Load,
    registry: &Registry,
    aggregator: &Aggregator,
    attributes: &Attributes,
    claimant: Claimant<'_>,
    mut request: Request,
    route: impl FnOnce(Request) -> F,
) -> Result<Response, ApiError> {
    let verb = &attributes.verb;
    if attributes::is_long_running(attributes) {
        let stream = claimant.take(&load.streams, 1).await?;
        let mut response = route(request).await?;
        response.body_mut().hold(stream);
        return Ok(response);
    }
    let is_read = matches!(verb, Verb::Get | Verb::List | Verb::Head);
    let is_lease = attributes.resource == "leases" && attributes.group == "coordination.k8s.io";
    let (seats, bodies) = match verb {
        Verb::Get | Verb::Create | Verb::Update | Verb::Patch | Verb::Delete if is_lease => {
            (&load.leases, &load.lease_bodies)
        }
        _ if is_read => (&load.reads, &load.bodies),
        _ => (&load.writes, &load.bodies),
    };

    // The body comes before the seat. A slow sender then holds none, and a request that waits for one does not use up
    // the HTTP/2 window of the others on its connection.
    let (mut upload, mut body_bytes) = (None, 0);
    if !is_read && attributes.is_resource() && aggregator.remote_for(&attributes.path).is_none() {
        upload = Claimant { patience: Duration::ZERO, ..claimant }.take(bodies, BYTES_PER_UPLOAD).await?;
        let charge = |bytes| upload.as_mut().map_or(Ok(()), |share: &mut Share| share.grow(bytes));
        let body = std::mem::replace(request.body_mut(), Body::empty()).read_and_charge(MAX_BODY_BYTES, charge).await?;
        (body_bytes, *request.body_mut()) = (body.len(), body.into());
    }
    let _seat = claimant.take(seats, 1).await?;

    let routed = pin!(route(request));
    let mut response = match slow::weight(registry, attributes, body_bytes) {
        None => routed.await?,
        Some(bytes) => {
            let _share = claimant.take(&load.slow_bytes, bytes).await?;
            slow::run(&load.cores, routed).await?
        }
    };
    drop(upload);

    // A write has happened by now, and must be answered.
    if is_read && response.status() == StatusCode::SWITCHING_PROTOCOLS {
        response.body_mut().hold(claimant.take(&load.streams, 1).await?);
    } else if is_read && response.body().size_hint().upper().is_none_or(|bytes| bytes > LARGE_ANSWER_BYTES) {
        let share = claimant.take(&load.large_answers, 1).await?;
        response.body_mut().hold_until_written(share);
    }
    Ok(response)
}

impl fmt::Debug for Load {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Load").finish_non_exhaustive()
    }
}

impl Collector for Load {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let kinds = [("readOnly", &self.reads), ("mutating", &self.writes), ("lease", &self.leases)];
        let usage = kinds.map(|(kind, pool)| ([("request_kind", kind)], pool.usage()));
        let (name, help) = ("apiserver_current_inflight_requests", "Requests that hold a seat");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
        usage.iter().try_for_each(|(labels, (seated, _))| family.encode_family(labels)?.encode_gauge(seated))?;
        let (name, help) = ("apiserver_current_inqueue_requests", "Requests that wait for a seat");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
        usage.iter().try_for_each(|(labels, (_, waiting))| family.encode_family(labels)?.encode_gauge(waiting))
    }
}
