//! The stages that every request passes through.

use crate::router;
use std::net::IpAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use http::header::ACCEPT;
use jiff::SignedDuration;
use kelson_catalog::{Attributes, Verb, count_waits};
use kelson_clock::real;
use kelson_meta::ApiError;
use kelson_object::User;

use crate::authentication::Peer;
use crate::exchange::Exchange;
use crate::load::{self, Claimant};
use crate::metrics::OwnMethod;
use crate::{Request, Response, Server, attributes, impersonation, lab, response};

/// The longest that a request may take to be answered. `?timeout=` can only shorten it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Where a request came from.
pub(crate) enum Caller {
    Remote(Arc<Peer>, IpAddr),
    /// A client in this process, whose identity needs no proof.
    Local(Arc<User>),
}

impl Server {
    /// Answers a request. Whatever goes wrong, a panic included, becomes a `Status`.
    pub(crate) fn respond(&self, caller: Caller, request: Request) -> BoxFuture<'static, Response> {
        let (server, accept) = (self.clone(), request.headers().get(ACCEPT).cloned());
        let own_method = OwnMethod::of(request.method()).filter(|_| matches!(caller, Caller::Local(_)));
        Box::pin(count_waits(async move {
            let mut exchange = Exchange::begin(own_method);
            let mut asked = None;
            let stages = server.stages(caller, request, &mut exchange, &mut asked);
            let outcome = AssertUnwindSafe(stages).catch_unwind().await;
            exchange.has_panicked = outcome.is_err();
            let panicked = |_| Err(ApiError::internal("the request hit a bug in kelson; the server's log has more"));
            let mut outcome = outcome.unwrap_or_else(panicked);
            exchange.visit.review(&server, asked.as_ref(), &mut outcome).await;
            if let Some(failure) = exchange.failure(&outcome) {
                server.refusals().record(asked.as_ref(), failure, server.registry().clock().now());
            }
            let response = outcome.unwrap_or_else(|error| {
                exchange.audit.failed(&error);
                response::failure(&error, accept.as_ref())
            });
            let (response, receipts) = exchange.answered(&server, response);
            receipts.wait().await;
            response
        }))
    }

    async fn stages(
        &self,
        caller: Caller,
        mut request: Request,
        exchange: &mut Exchange,
        asked: &mut Option<Attributes>,
    ) -> Result<Response, ApiError> {
        // Authentication takes the credentials out of the request, so nothing later can log or forward them.
        let (proven, address) = match caller {
            Caller::Remote(peer, address) => {
                (self.authenticator().authenticate(self, &peer, &mut request).await, Some(address))
            }
            Caller::Local(user) => (Ok(user), None),
        };
        // Auditing, authorization and routing read the same parse of the path, so they cannot disagree about it.
        let user = proven.clone().unwrap_or_default();
        let parsed = attributes::parse(user.clone(), &mut request);
        // Auditing comes before every refusal, and goes by the real user.
        if let Some(audit) = self.audit() {
            let unparsed = Attributes { user: user.clone(), ..attributes::of_page(&request) };
            exchange.received(audit, self, parsed.as_ref().unwrap_or(&unparsed), &mut request, address)?;
        }
        // Even who the caller is, and what they may do, would be decided from objects that are no longer true.
        if let Some(why) = self.halted_for().filter(|_| !parsed.as_ref().is_ok_and(attributes::is_probe)) {
            return Err(ApiError::unavailable(why).with_retry_after(1));
        }
        proven?;
        exchange.authenticated().await?;
        let attributes = asked.insert(parsed?);
        exchange.visit.begin(self, attributes, address.is_none());
        // The right to impersonate is the real user's; every right after that is the assumed one's.
        if let Some(wanted) = impersonation::take_user(request.headers_mut())? {
            let registry = self.registry();
            let assumed =
                Box::pin(self.impersonation().assume(registry.authorizer(), registry.profile(), attributes, wanted))
                    .await?;
            exchange.audit.impersonated(&assumed);
            let real = std::mem::replace(&mut attributes.user, assumed.user);
            exchange.visit.impersonated(attributes, real);
        }
        let attributes = &*attributes;
        if address.is_some() {
            exchange.visit.cue(self, attributes, request.uri().query().unwrap_or_default()).await?;
        }
        exchange.schema = address.and_then(|_| self.load().classify(attributes));
        let schema = exchange.schema.clone();
        // The query of a proxied request is for the far end.
        let limit = time_limit(request.uri().query().filter(|_| attributes.subresource != "proxy").unwrap_or_default());
        let claimant =
            Claimant::new(attributes, schema.as_ref(), address.is_none(), *limit.as_ref().unwrap_or(&REQUEST_TIMEOUT));
        // Authorization comes before routing, so a stranger learns nothing of what exists and takes no seat. Only
        // asking a webhook is work enough to need one.
        let (decision, mut seat) = (self.registry().authorizer().authorize(attributes), None);
        if !decision.is_ready() {
            seat = Some(Box::pin(claimant.seat(self.load())).await.inspect_err(|_| exchange.is_terminated = true)?);
        }
        decision.await.enforce(attributes, &exchange.audit.annotations())?;
        exchange.authorized(self, attributes, &mut request);
        tracing::debug!(user = attributes.user.name, method = %request.method(), path = request.uri().path(), "request");

        // The lab must answer when the cluster is made to fail, and its calls may wait for as long as they are told to.
        if let Some(route) = lab::Route::of(attributes) {
            drop(seat);
            return Box::pin(route.respond(self, attributes, request)).await;
        }
        let _write = self.lab().and_then(|lab| lab.note_write(attributes, &request));
        if let Some(lab) = self.lab() {
            lab.prepare_for(attributes, address.is_none()).await;
        }
        let limit = limit?;
        let mut is_routed = false;
        let route = |request| {
            is_routed = true;
            router::route(self, attributes, request)
        };
        // A request that a fault holds up has no seat.
        let answered = real::timeout(limit, async {
            exchange.visit.before(self, attributes, &mut request).await?;
            let response = load::admit(self, claimant, seat, request, route).await?;
            exchange.visit.after(self, attributes, response.status()).await.map(|()| response)
        })
        .await;
        exchange.is_terminated =
            answered.as_ref().map_or(true, |it| !is_routed && it.as_ref().is_err_and(|it| it.code() == 429));
        let response = answered.map_err(|_| ApiError::timeout(format!("the request took over {limit:?}")))??;
        let response = response::in_form_of(self.registry().profile(), response)?;
        // A watch has no end of its own, and would hold up a shutdown.
        Ok(if attributes.verb == Verb::Watch {
            response.map(|body| body.until(self.watches_end().clone()))
        } else {
            response
        })
    }
}

fn time_limit(query: &str) -> Result<Duration, ApiError> {
    let Some(text) = attributes::parameter(query, "timeout").filter(|text| !["", "0"].contains(&&**text)) else {
        return Ok(REQUEST_TIMEOUT);
    };
    let asked: SignedDuration = text
        .parse()
        .map_err(|_| ApiError::bad_request(format!("the timeout parameter {text:?} is not a duration such as 30s")))?;
    Ok(if asked.is_positive() { asked.unsigned_abs().min(REQUEST_TIMEOUT) } else { REQUEST_TIMEOUT })
}

#[cfg(test)]
mod tests {
    use kelson_registry::{Config, Registry};

    use super::*;
    use crate::{
        Anonymous, Audit, AuditBackend, AuditMode, AuditPolicy, Authenticator, Authorities, Body, Delivery, Probe,
        Settings,
    };

    #[tokio::test]
    async fn a_panic_is_a_500_and_harms_no_other_request() {
        let registry = Registry::in_memory(Config::default()).await.unwrap();
        let authority = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
        let client_authorities = Authorities::from_pem(&authority).unwrap();
        let authenticator = Authenticator { client_authorities, front_proxy: None, anonymous: Anonymous::Nowhere };
        let address = ([127, 0, 0, 1], 6443).into();
        let policy = AuditPolicy::parse("{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata}]}");
        let log = tempfile::NamedTempFile::new().unwrap();
        let delivery = Delivery { mode: AuditMode::Blocking, batching: None, truncation: None };
        let backend = AuditBackend::log(Box::new(log.reopen().unwrap()), delivery).unwrap();
        let audit = Some(Audit::new(policy.unwrap(), vec![backend]));
        let server = Server::new(
            registry,
            Settings {
                audit,
                limits: Default::default(),
                authenticator,
                address,
                proxy_identity: None,
                flags: Vec::new(),
                has_lab: false,
            },
        );
        server.health().register("bug", Probe::Readiness, || panic!("on purpose"));

        let admin = Arc::new(User { groups: vec!["system:masters".into()], ..User::default() });
        for (path, code) in [("/readyz", 500), ("/readyz?exclude=bug", 200)] {
            let request = http::Request::get(path).body(Body::empty()).unwrap();
            assert_eq!(server.respond(Caller::Local(admin.clone()), request).await.status(), code, "{path}");
        }
        let log = std::fs::read_to_string(log).unwrap();
        let stages: Vec<_> =
            log.lines().map(|line| line.parse::<serde_json::Value>().unwrap()["stage"].take()).collect();
        assert_eq!(stages, ["RequestReceived", "Panic", "RequestReceived", "ResponseComplete"]);
    }

    #[test]
    fn a_client_may_only_shorten_the_time_limit() {
        let cases = [
            ("", Ok(60_000)),
            ("timeoutSeconds=1", Ok(60_000)),
            ("timeout=0s", Ok(60_000)),
            ("timeout=5m0s", Ok(60_000)),
            ("a=b&timeout=32s", Ok(32_000)),
            ("timeout=1.5s", Ok(1_500)),
            ("timeout=250ms", Ok(250)),
            ("timeout=x", Err(400)),
            ("timeout=5", Err(400)),
        ];
        for (query, expected) in cases {
            assert_eq!(time_limit(query).map(|it| it.as_millis()).map_err(|error| error.code()), expected, "{query}");
        }
    }
}
