//! The record of one request in the metrics and the logs, which is completed when it ends, however it ends.

use std::net::IpAddr;
use std::sync::Arc;

use http::HeaderValue;
use kelson_catalog::Attributes;
use kelson_clock::real;
use kelson_clock::real::Instant;
use kelson_meta::ApiError;

use crate::audit::{AUDIT_ID, Audit, AuditContext};
use crate::lab::Visit;
use crate::metrics::Series;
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
    is_long_running: bool,
    is_authenticated: bool,
    pub has_panicked: bool,
}

impl Exchange {
    pub fn begin() -> Self {
        Self {
            began: real::now(),
            code: CLIENT_GONE,
            audit_id: None,
            audit: AuditContext::default(),
            visit: Visit::default(),
            series: None,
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

    pub fn authenticated(&mut self) {
        self.is_authenticated = true;
        self.audit.received();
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

    /// A watch or a stream ends with its body, and any other request here.
    pub fn answered(mut self, server: &Server, mut response: Response) -> Response {
        self.code = response.status().as_u16();
        self.visit.end(self.code);
        self.series.get_or_insert_with(|| server.requests().of_strangers());
        if let Some(id) = self.audit_id.take() {
            response.headers_mut().insert(AUDIT_ID, id);
        }
        if self.is_long_running {
            self.audit.started(self.code);
            response.body_mut().hold(self);
        }
        response
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.has_panicked {
            self.audit.panicked(self.code);
        } else if self.is_authenticated {
            self.audit.completed(self.code);
        } else {
            // The one stage at which Kubernetes records a 401.
            self.audit.started(self.code);
        }
        let Some(series) = &self.series else { return };
        series.record(self.code, self.began.elapsed());
        if self.is_long_running {
            series.open.dec();
        }
    }
}
