//! The audit log: who asked for what, and what came of it.

mod context;
mod event;
mod file;
mod policy;
mod writer;

use std::io::{self, Write};
use std::net::IpAddr;
use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use kelson_catalog::Attributes;
use kelson_clock::{Clock, Random};
use kelson_meta::ApiError;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;

use self::event::Event;
use self::writer::Writer;
use crate::{Request, attributes};

pub(crate) use self::context::AuditContext;
pub use self::file::{AuditFile, Rotation};
pub use self::policy::AuditPolicy;

pub(crate) const AUDIT_ID: HeaderName = HeaderName::from_static("audit-id");
const MAX_ID_BYTES: usize = 128;

pub struct Audit {
    policy: AuditPolicy,
    writer: Writer,
    events: Counter,
    refusals: Counter,
}

impl Audit {
    /// `sink` gets each event as one line of JSON, in one write.
    pub fn start(policy: AuditPolicy, sink: Box<dyn Write + Send>) -> io::Result<Arc<Self>> {
        let (events, refusals) = Default::default();
        Ok(Arc::new(Self { policy, writer: Writer::start(sink)?, events, refusals }))
    }

    /// Returns once every event so far is written.
    pub async fn flush(&self) {
        self.writer.flush().await;
    }

    pub(crate) fn register(&self, metrics: &mut Registry) {
        metrics.register("apiserver_audit_event", "Audit events made", self.events.clone());
        let help = "Requests refused because the audit log was behind";
        metrics.register("apiserver_audit_requests_rejected", help, self.refusals.clone());
        let of_log = metrics.sub_registry_with_label(("plugin".into(), "log".into()));
        of_log.register("apiserver_audit_error", "Audit events lost", self.writer.lost.clone());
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
        if self.writer.is_behind() && !attributes::is_probe(attributes) {
            self.refusals.inc();
            return Err(ApiError::too_many_requests("the audit log is behind; try again later").with_retry_after(1));
        }
        let id = request.headers().get(AUDIT_ID).and_then(|id| id.to_str().ok()).unwrap_or_default();
        let event = Event::new(treatment.level, id, attributes, request, peer, clock);
        let context = AuditContext::new(self.clone(), treatment, event, clock.clone());
        request.extensions_mut().insert(context.clone());
        Ok(context)
    }

    fn write(&self, event: &Event) {
        self.events.inc();
        match serde_json::to_vec(event) {
            Ok(mut line) => {
                line.push(b'\n');
                self.writer.write(line);
            }
            Err(_) => _ = self.writer.lost.inc(),
        }
    }
}
