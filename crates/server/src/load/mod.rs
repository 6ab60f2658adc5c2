//! What a request may hold while it runs, so that no user can crowd out the others.

mod flow;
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
use kelson_registry::Registry;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use tokio::sync::Semaphore;

use self::flow::FlowControl;
pub(crate) use self::flow::Schema;
use self::pool::{Pool, Share, Sharing};
use crate::body::MAX_BODY_BYTES;
use crate::{Body, Request, Response, Server, attributes};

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
    /// Without flow control, Leases get as many again.
    pub writes: usize,
    /// Whether the seats for both are shared out as the FlowSchemas say, and not simply to whoever comes first.
    pub has_flow_control: bool,
    pub streams_per_user: usize,
}

/// What a request is, to the limits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Read,
    Write,
    /// For a single Lease, on which leaders and nodes depend.
    Lease,
}

impl Kind {
    const COUNT: usize = 3;

    fn of(attributes: &Attributes) -> Self {
        let is_lease = attributes.resource == "leases" && attributes.group == "coordination.k8s.io";
        match attributes.verb {
            Verb::Get | Verb::Create | Verb::Update | Verb::Patch | Verb::Delete if is_lease => Self::Lease,
            Verb::Get | Verb::List | Verb::Watch | Verb::Head => Self::Read,
            _ => Self::Write,
        }
    }
}

pub(crate) struct Load {
    limits: Limits,
    flow: Arc<FlowControl>,
    /// The seats of each kind, if there is no flow control.
    plain_seats: Option<[Arc<Pool>; Kind::COUNT]>,
    streams: Arc<Pool>,
    bodies: Arc<Pool>,
    lease_bodies: Arc<Pool>,
    slow_bytes: Arc<Pool>,
    large_answers: Arc<Pool>,
    cores: Semaphore,
}

impl Load {
    pub fn new(registry: &Registry, limits: Limits) -> Self {
        let plain_seats = || {
            [
                ("reads in flight", limits.reads),
                ("writes in flight", limits.writes),
                ("Lease requests in flight", limits.writes),
            ]
            .map(|(what, capacity)| Pool::new(what, capacity, Sharing::FirstCome))
        };
        Self {
            limits,
            flow: FlowControl::new(registry, limits.reads.saturating_add(limits.writes)),
            plain_seats: (!limits.has_flow_control).then(plain_seats),
            streams: Pool::new("open watches and streams", limits.streams_per_user, Sharing::Each),
            bodies: Pool::new("bytes of request bodies in flight", BODY_BYTES, Sharing::Fair),
            lease_bodies: Pool::new("bytes of Leases in flight", LEASE_BODY_BYTES, Sharing::Fair),
            slow_bytes: Pool::new("large requests in flight", SLOW_BYTES, Sharing::Fair),
            large_answers: Pool::new("large answers that are not yet read", LARGE_ANSWERS, Sharing::Fair),
            cores: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)),
        }
    }

    pub fn upkeep(&self, registry: Arc<Registry>) -> impl Future<Output = ()> + use<> {
        flow::upkeep::run(self.flow.clone(), registry)
    }

    /// The FlowSchema of a request from outside. A stream has none.
    pub fn classify(&self, attributes: &Attributes) -> Option<Arc<Schema>> {
        (self.limits.has_flow_control && !attributes::is_stream(attributes)).then(|| self.flow.classify(attributes))?
    }
}

/// Held for as long as a request counts as under way.
pub(crate) struct Seat {
    _of_level: Option<flow::Seat>,
    _of_pool: Option<Share>,
}

/// On whose account a request runs.
#[derive(Clone, Copy)]
pub(crate) struct Claimant<'a> {
    attributes: &'a Attributes,
    schema: Option<&'a Arc<Schema>>,
    /// From the limits on each user, and from the plain ones.
    is_exempt: bool,
    patience: Duration,
}

impl<'a> Claimant<'a> {
    /// The controllers bound their own work, and a probe must tell a busy server from a dead one.
    pub fn new(
        attributes: &'a Attributes,
        schema: Option<&'a Arc<Schema>>,
        is_in_process: bool,
        time_limit: Duration,
    ) -> Self {
        Self {
            attributes,
            schema,
            is_exempt: is_in_process || attributes::is_probe(attributes),
            patience: time_limit / 4,
        }
    }

    async fn take(&self, pool: &Arc<Pool>, amount: usize) -> Result<Option<Share>, ApiError> {
        if self.is_exempt {
            return Ok(None);
        }
        pool.take(&self.attributes.user, amount, self.patience).await.map(Some)
    }

    pub async fn seat(&self, load: &Load) -> Result<Seat, ApiError> {
        let (kind, mut seat) = (Kind::of(self.attributes), Seat { _of_level: None, _of_pool: None });
        if let Some(schema) = self.schema {
            let is_limited = if kind == Kind::Read { load.limits.reads > 0 } else { load.limits.writes > 0 };
            seat._of_level =
                Some(load.flow.seat(schema, self.attributes, kind, is_limited.then_some(self.patience)).await?);
        } else if let Some(pools) = load.plain_seats.as_ref().filter(|_| !attributes::is_long_running(self.attributes))
        {
            seat._of_pool = self.take(&pools[kind as usize], 1).await?;
        }
        Ok(seat)
    }
}

/// Hands a request to `route` once there is room for it. It may have a `seat` already.
pub(crate) async fn admit<F: Future<Output = Result<Response, ApiError>>>(
    server: &Server,
    claimant: Claimant<'_>,
    mut seat: Option<Seat>,
    mut request: Request,
    route: impl FnOnce(Request) -> F,
) -> Result<Response, ApiError> {
    let (load, registry, aggregator, attributes) =
        (server.load(), server.registry(), server.aggregator(), claimant.attributes);
    if attributes::is_long_running(attributes) {
        let stream = claimant.take(&load.streams, 1).await?;
        // A watch has a seat only while it is set up.
        if seat.is_none() {
            seat = Some(claimant.seat(load).await?);
        }
        let mut response = route(request).await?;
        drop(seat);
        response.body_mut().hold(stream);
        return Ok(response);
    }
    let is_read = matches!(attributes.verb, Verb::Get | Verb::List | Verb::Head);
    let bodies = if Kind::of(attributes) == Kind::Lease { &load.lease_bodies } else { &load.bodies };

    // The body comes before the seat. A slow sender then holds none, and a request that waits for one does not use up
    // the HTTP/2 window of the others on its connection.
    let (mut upload, mut body_bytes) = (None, 0);
    if !is_read && attributes.is_resource() && aggregator.remote_for(&attributes.path).is_none() {
        upload = Claimant { patience: Duration::ZERO, ..claimant }.take(bodies, BYTES_PER_UPLOAD).await?;
        let charge = |bytes| upload.as_mut().map_or(Ok(()), |share: &mut Share| share.grow(bytes));
        let body = std::mem::replace(request.body_mut(), Body::empty()).read_and_charge(MAX_BODY_BYTES, charge).await?;
        (body_bytes, *request.body_mut()) = (body.len(), body.into());
    }
    if seat.is_none() {
        seat = Some(claimant.seat(load).await?);
    }

    let routed = pin!(route(request));
    let mut response = match slow::weight(registry, attributes, body_bytes) {
        None => routed.await?,
        Some(bytes) => {
            let _share = claimant.take(&load.slow_bytes, bytes).await?;
            slow::run(&load.cores, routed).await?
        }
    };
    drop((upload, seat));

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
        if self.limits.has_flow_control {
            self.flow.encode(&mut encoder)?;
        }
        let usage = |kind| {
            self.plain_seats.as_ref().map_or_else(|| self.flow.usage(kind), |pools| pools[kind as usize].usage())
        };
        let kinds = [("readOnly", Kind::Read), ("mutating", Kind::Write), ("lease", Kind::Lease)];
        let usage = kinds.map(|(label, kind)| ([("request_kind", label)], usage(kind)));
        let (name, help) = ("apiserver_current_inflight_requests", "Requests that hold a seat");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
        usage.iter().try_for_each(|(labels, (seated, _))| family.encode_family(labels)?.encode_gauge(seated))?;
        let (name, help) = ("apiserver_current_inqueue_requests", "Requests that wait for a seat");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
        usage.iter().try_for_each(|(labels, (_, waiting))| family.encode_family(labels)?.encode_gauge(waiting))
    }
}
