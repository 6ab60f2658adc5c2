//! The audit log: who asked for what, and what came of it.

mod backend;
mod batch;
mod context;
mod event;
mod file;
mod policy;
mod writer;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use kelson_catalog::Attributes;
use kelson_clock::{Clock, Random, real};
use kelson_meta::ApiError;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;

use self::backend::Receipt;
use self::event::Event;
use crate::{Request, attributes};

pub use self::backend::{AuditBackend, AuditMode, Delivery, Truncation};
pub use self::batch::Batching;
pub(crate) use self::context::AuditContext;
pub use self::file::{AuditFile, Rotation};
pub use self::policy::AuditPolicy;

pub(crate) const AUDIT_ID: HeaderName = HeaderName::from_static("audit-id");
const MAX_ID_BYTES: usize = 128;
/// The longest that a request waits for one event in a blocking mode.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long a stop waits for the last events.
const LOG_GRACE: Duration = Duration::from_millis(500);
const WEBHOOK_GRACE: Duration = Duration::from_secs(5);

pub struct Audit {
    policy: AuditPolicy,
    backends: Vec<AuditBackend>,
    events: Counter,
    refusals: Counter,
}

impl Audit {
    pub fn new(policy: AuditPolicy, backends: Vec<AuditBackend>) -> Arc<Self> {
        Arc::new(Self { policy, backends, events: Counter::default(), refusals: Counter::default() })
    }

    /// Whether every event so far was stored or given up, within the time that a stop can spare.
    pub async fn flush(&self) -> bool {
        let grace = |backend: &AuditBackend| if backend.name == "log" { LOG_GRACE } else { WEBHOOK_GRACE };
        let flushes = self.backends.iter().map(|backend| real::timeout(grace(backend), backend.flush()));
        futures::future::join_all(flushes).await.iter().all(Result::is_ok)
    }

    pub(crate) fn register(&self, metrics: &mut Registry) {
        metrics.register("apiserver_audit_event", "Audit events made", self.events.clone());
        let help = "Requests refused because they could not be audited";
        metrics.register("apiserver_audit_requests_rejected", help, self.refusals.clone());
        metrics
            .register_collector(Box::new(Losses(self.backends.iter().map(|it| (it.name, it.lost.clone())).collect())));
    }

    /// The client's own ID or a new one. It stays in the request, so that an aggregated API logs the same.
    pub(crate) fn identify(request: &mut Request, random: &Random) -> Option<HeaderValue> {
        let is_usable = |id: &&HeaderValue| (1..=MAX_ID_BYTES).contains(&id.len()) && id.to_str().is_ok();
        let fresh = || HeaderValue::try_from(random.uid()).ok();
        let id = request.headers().get(AUDIT_ID).filter(is_usable).cloned().or_else(fresh)?;
        request.headers_mut().insert(AUDIT_ID, id.clone());
        Some(id)
    }

    /// Starts the record of an [identified](Self::identify) request, or refuses one that could not be recorded.
    pub(crate) fn follow(
        self: &Arc<Self>,
        attributes: &Attributes,
        request: &mut Request,
        peer: Option<IpAddr>,
        clock: &Clock,
    ) -> Result<AuditContext, ApiError> {
        let Some(treatment) = self.policy.treatment(attributes) else { return Ok(AuditContext::default()) };
        if self.backends.iter().any(AuditBackend::is_behind) && !attributes::is_probe(attributes) {
            self.refusals.inc();
            return Err(ApiError::too_many_requests("the audit log is behind; try again later").with_retry_after(1));
        }
        let id = request.headers().get(AUDIT_ID).and_then(|id| id.to_str().ok()).unwrap_or_default();
        let event = Event::new(treatment.level, id, attributes, request, peer, clock);
        let context = AuditContext::new(self.clone(), treatment, event, clock.clone());
        request.extensions_mut().insert(context.clone());
        Ok(context)
    }

    fn write(&self, event: &mut Event) -> Receipts {
        self.events.inc();
        Receipts(self.backends.iter().filter_map(|it| Some((it.delivery.mode, it.submit(event)?))).collect())
    }
}

/// What a request has to wait for after one of its events.
#[derive(Default)]
pub(crate) struct Receipts(Vec<(AuditMode, Receipt)>);

impl Receipts {
    /// Whether every backend that insists has stored the event.
    pub async fn wait(self) -> bool {
        let mut is_stored = true;
        for (mode, receipt) in self.0 {
            let outcome = Box::pin(real::timeout(PATIENCE, receipt)).await;
            is_stored &= mode != AuditMode::BlockingStrict || matches!(outcome, Ok(Ok(true)));
        }
        is_stored
    }
}

#[derive(Debug)]
struct Losses(Vec<(&'static str, Counter)>);

impl Collector for Losses {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let mut family =
            encoder.encode_descriptor("apiserver_audit_error", "Audit events lost", None, MetricType::Counter)?;
        self.0.iter().try_for_each(|(name, lost)| lost.encode(family.encode_family(&[("plugin", *name)])?))
    }
}
