//! The record of one request in the metrics and the logs, which is completed when it ends, however it ends.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use kelson_catalog::Attributes;
use kelson_clock::real;
use kelson_clock::real::Instant;
use kelson_meta::ApiError;

use crate::audit::{AUDIT_ID, Audit, AuditContext, Receipts};
use crate::lab::Visit;
use crate::load::Schema;
use crate::metrics::{OwnMethod, Series};
use crate::refusals::Failure;
use crate::{Request, Response, Server, attributes};

/// Stands for the answer to a client that hung up before it got one.
const CLIENT_GONE: u16 = 499;

pub(crate) struct Exchange {
    began: Instant,
    code: u16,
    audit_id: Option<HeaderValue>,
    pub audit: AuditContext,
    pub visit: Visit,
    /// Known once the request is authorized.
    series: Option<Arc<Series>>,
    pub schema: Option<Arc<Schema>>,
    /// For a client in this process.
    own_method: Option<OwnMethod>,
    waited: Duration,
    /// Whether the server turned it away or cut it short, to protect itself.
    pub is_terminated: bool,
    is_long_running: bool,
    is_authenticated: bool,
    pub has_panicked: bool,
}

impl Exchange {
    pub fn begin(own_method: Option<OwnMethod>) -> Self {
        Self {
            began: real::now(),
            code: CLIENT_GONE,
            audit_id: None,
            audit: AuditContext::default(),
            visit: Visit::default(),
            series: None,
            schema: None,
            own_method,
            waited: Duration::ZERO,
            is_terminated: false,
            is_long_running: false,
            is_authenticated: false,
            has_panicked: false,
        }
    }

    /// `attributes` name the user who proved to be there, or no one.
    pub fn received(
        &mut self,
        log: &Arc<Audit>,
        server: &Server,
        attributes: &Attributes,
        request: &mut Request,
        peer: Option<IpAddr>,
    ) -> Result<(), ApiError> {
        self.audit_id = Audit::identify(request, server.registry().random());
        self.audit = log.follow(attributes, request, peer, server.registry().clock())?;
        Ok(())
    }

    pub async fn authenticated(&mut self) -> Result<(), ApiError> {
        self.is_authenticated = true;
        // Nothing more is recorded of a request that is refused for want of a record.
        self.audit.received().await.inspect_err(|_| self.audit = AuditContext::default())
    }

    pub fn authorized(&mut self, server: &Server, attributes: &Attributes, request: &mut Request) {
        let series = server.requests().of(server.registry(), attributes, request);
        self.is_long_running = attributes::is_long_running(attributes);
        if self.is_long_running {
            series.open.inc();
        }
        self.series = Some(series);
    }

    pub fn failure<'a>(&self, outcome: &'a Result<Response, ApiError>) -> Option<Failure<'a>> {
        match outcome {
            Ok(response) if response.status().as_u16() < 400 => None,
            Ok(response) => {
                Some(response.extensions().get().map_or(Failure::Relayed(response.status()), Failure::Late))
            }
            Err(error) if self.series.is_none() => Some(Failure::Early(error)),
            Err(error) => Some(Failure::Late(error)),
        }
    }

    /// A watch or a stream ends with its body, and any other request here. The answer must wait for the receipts.
    pub fn answered(mut self, server: &Server, mut response: Response) -> (Response, Receipts) {
        (self.code, self.waited) = (response.status().as_u16(), kelson_catalog::waited());
        self.visit.end(self.code);
        self.series.get_or_insert_with(|| server.requests().of_strangers());
        if let Some(method) = self.own_method {
            server.clients().called(method, self.code, self.began.elapsed());
        }
        if let Some(id) = self.audit_id.take() {
            response.headers_mut().insert(AUDIT_ID, id);
        }
        if let Some(schema) = self.schema.take() {
            schema.add_headers(response.headers_mut());
        }
        if !self.is_long_running {
            return (response, self.end_audit());
        }
        let receipts = self.audit.started(self.code);
        response.body_mut().hold(self);
        (response, receipts)
    }

    fn end_audit(&mut self) -> Receipts {
        let audit = std::mem::take(&mut self.audit);
        if self.has_panicked {
            audit.panicked(self.code)
        } else if self.is_authenticated {
            audit.completed(self.code)
        } else {
            // The one stage at which Kubernetes records a 401.
            audit.started(self.code)
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.end_audit();
        let Some(series) = &self.series else { return };
        series.record(self.code, self.began.elapsed(), self.waited, self.is_terminated);
        if self.is_long_running {
            series.open.dec();
        }
    }
}
