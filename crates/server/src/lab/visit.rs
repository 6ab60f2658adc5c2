//! The lab's stages of an ordinary request: recording it, and doing to it what the fault rules say.

use std::sync::Arc;

use http::StatusCode;
use kelson_catalog::{Attributes, Revision, Verb};
use kelson_lab::fault::{Faults, Outcome, Subject, Verdict};
use kelson_lab::record::Pending;
use kelson_meta::ApiError;
use kelson_object::User;

use super::Route;
use crate::body::MAX_BODY_BYTES;
use crate::resources::{self, Query};
use crate::{Body, Request, Server};

/// Marks a list or a watch that is to show this older revision.
#[derive(Clone, Copy)]
pub(crate) struct StaleAt(pub Revision);

/// It does nothing in a cluster without a lab, or for a request to the lab itself.
#[derive(Default)]
pub(crate) struct Visit {
    pending: Option<Pending>,
    impersonator: Option<Arc<User>>,
    is_own: bool,
}

impl Visit {
    pub fn begin(&mut self, server: &Server, asked: &Attributes, is_in_process: bool) {
        if let Some(lab) = server.lab().filter(|_| Route::of(asked).is_none()) {
            self.pending = Some(lab.recording.begin(asked));
            // A test's own client may be in this process too.
            self.is_own = is_in_process && asked.user.name.starts_with("system:");
        }
    }

    pub fn impersonated(&mut self, asked: &Attributes, real: Arc<User>) {
        if let Some(pending) = &mut self.pending {
            pending.impersonated(asked, &real.name);
            self.impersonator = Some(real);
        }
    }

    /// Comes between authorization and the work.
    pub async fn before(&mut self, server: &Server, asked: &Attributes, request: &mut Request) -> Result<(), ApiError> {
        let Some((lab, pending)) = server.lab().zip(self.pending.as_ref()) else { return Ok(()) };
        if let Some(trace) = &pending.trace {
            request.extensions_mut().insert(trace.clone());
        }
        let has_rules = lab.faults.has_rules();
        if has_rules {
            Box::pin(self.disturb(&lab.faults, server, asked, request)).await?;
        }
        // The controllers have hundreds of watches, which would make every fork larger.
        if asked.verb == Verb::Watch && (has_rules || !self.is_own) && is_served_here(server, asked) {
            let (valve, rule) = lab.faults.open_watch(self.subject(asked, String::new()));
            request.extensions_mut().insert(valve);
            self.blame(rule);
        }
        Ok(())
    }

    /// Comes between the work and its answer.
    pub async fn after(&mut self, server: &Server, asked: &Attributes, code: StatusCode) -> Result<(), ApiError> {
        let lab = server.lab().filter(|lab| code.is_success() && lab.faults.has_rules());
        let trace = self.pending.as_ref().and_then(|pending| pending.trace.as_ref());
        let Some((lab, trace)) = lab.zip(trace).filter(|(_, trace)| !trace.is_dry_run()) else { return Ok(()) };
        let name = if asked.verb == Verb::Create { trace.created_name() } else { String::new() };
        let verdict = lab.faults.after_write(&self.subject(asked, name), trace.revision().is_some());
        Box::pin(self.obey(verdict)).await.map(drop)
    }

    /// Completes the record.
    pub fn end(&mut self, code: u16) {
        if let Some(mut pending) = self.pending.take() {
            pending.code = code;
        }
    }

    async fn disturb(
        &mut self,
        faults: &Faults,
        server: &Server,
        asked: &Attributes,
        request: &mut Request,
    ) -> Result<(), ApiError> {
        let mut name = String::new();
        if let Some(pending) = self.pending.as_mut().filter(|_| asked.verb == Verb::Create && asked.name.is_empty()) {
            let body = std::mem::replace(request.body_mut(), Body::empty()).read(MAX_BODY_BYTES).await?;
            name = resources::name_in(server.registry().profile().version(), request.headers(), &body);
            pending.name.clone_from(&name);
            *request.body_mut() = body.into();
        }
        let query = request.uri().query().unwrap_or_default();
        let allows_stale = matches!(asked.verb, Verb::List | Verb::Watch)
            && is_served_here(server, asked)
            && Query::parse(query).list_options("").is_ok_and(|it| it.allows_stale(asked.verb == Verb::Watch));
        if let Some(stale_at) = self.obey(faults.before(&self.subject(asked, name), allows_stale)).await? {
            request.extensions_mut().insert(stale_at);
        }
        Ok(())
    }

    async fn obey(&mut self, Verdict { rule, holds, outcome }: Verdict) -> Result<Option<StaleAt>, ApiError> {
        self.blame(rule);
        if matches!(outcome, Some(Outcome::Withhold(_))) {
            // Recorded now, so that it is there for whoever waits for the rule.
            self.pending = None;
        }
        for hold in holds {
            hold.over().await;
        }
        match outcome {
            None => Ok(None),
            Some(Outcome::Stale(revision)) => Ok(Some(StaleAt(revision))),
            Some(Outcome::Fail(error) | Outcome::Withhold(error)) => Err(error),
        }
    }

    fn blame(&mut self, rule: Option<u64>) {
        if let Some(pending) = &mut self.pending {
            pending.fault = rule.or(pending.fault);
        }
    }

    /// `name` stands in where the path has none.
    fn subject(&self, asked: &Attributes, name: String) -> Subject {
        let name = if asked.name.is_empty() { name } else { asked.name.clone() };
        let attributes = Attributes { name, ..asked.clone() };
        Subject { attributes, impersonator: self.impersonator.clone(), is_own: self.is_own }
    }
}

/// Only what is in this cluster's store has a history to hold back.
fn is_served_here(server: &Server, asked: &Attributes) -> bool {
    let catalog = server.registry().catalog();
    catalog.find(&asked.group, &asked.version, &asked.resource).is_some_and(|resource| resource.storage().is_some())
}
