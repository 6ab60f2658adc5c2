//! The lab's stages of an ordinary request: recording it, and doing to it what the fault rules say.

use std::sync::Arc;

use http::StatusCode;
use kelson_catalog::{Attributes, Revision, Verb};
use kelson_lab::fault::{Faults, Outcome, Subject, Verdict};
use kelson_lab::record::Pending;
use kelson_meta::ApiError;
use kelson_object::User;

use super::{Cue, Director, Route};
use crate::body::MAX_BODY_BYTES;
use crate::resources::{self, Query};
use crate::{Body, Request, Response, Server};

/// Marks a list or a watch that is to show this older revision.
#[derive(Clone, Copy)]
pub(crate) struct StaleAt(pub Revision);

/// It does nothing in a cluster without a lab, or for a request to the lab itself.
#[derive(Default)]
pub(crate) struct Visit {
    pending: Option<Pending>,
    impersonator: Option<Arc<User>>,
    is_own: bool,
    directed: Option<(Arc<dyn Director>, Box<Cue>)>,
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

    /// Gives the director, if there is one, its turn before a request from outside the process.
    pub async fn cue(&mut self, server: &Server, asked: &Attributes, query: &str) -> Result<(), ApiError> {
        let director = server.lab().and_then(|lab| lab.director.get()).filter(|_| self.pending.is_some());
        let Some(director) = director else { return Ok(()) };
        let is_watch = asked.verb == Verb::Watch;
        let options = Query::parse(query).list_options("").ok().filter(|_| is_watch || asked.verb == Verb::List);
        let resumed = options.as_ref().filter(|options| is_watch && options.send_initial_events != Some(true));
        let cue = Cue {
            sender: self.impersonator.as_ref().unwrap_or(&asked.user).name.clone(),
            allows_stale: options.as_ref().is_some_and(|options| options.allows_stale(is_watch)),
            resumes_after: resumed.and_then(|options| Some(options.revision().ok()??.0)),
            ..Cue::default()
        };
        let (director, cue) = self.directed.insert((director.clone(), Box::new(cue)));
        director.before(server, asked, cue).await
    }

    /// Gives the director its turn before the answer.
    pub async fn review(
        &mut self,
        server: &Server,
        asked: Option<&Attributes>,
        outcome: &mut Result<Response, ApiError>,
    ) {
        let Some(((director, mut cue), asked)) = self.directed.take().zip(asked) else { return };
        cue.code = outcome.as_ref().map_or_else(ApiError::code, |response| response.status().as_u16());
        if let Some(trace) = self.pending.as_ref().and_then(|pending| pending.trace.as_ref()) {
            (cue.revision, cue.created) = (trace.revision().map(|revision| revision.0), trace.created_name());
        }
        if let Err(error) = director.after(server, asked, &cue).await {
            *outcome = Err(error);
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
