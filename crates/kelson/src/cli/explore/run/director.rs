//! Where a run meets each request: it records it, holds it up, and sets off the disturbance.

use std::time::Duration;

use kelson_catalog::Attributes;
use kelson_clock::real;
use kelson_explore::{Actor, Class, Request};
use kelson_lab::fault::{Effect, Fault};
use kelson_meta::ApiError;
use kelson_server::{Cue, Director, Server, Turn};

use super::stage::{Phase, Stage};

/// Before a step of the scenario, the operator gets this long to finish the last one.
pub(super) const STEP_QUIET: Duration = Duration::from_millis(250);
pub(super) const LONGEST_STEP: Duration = Duration::from_secs(2);

impl Director for Stage {
    fn before<'a>(&'a self, server: &'a Server, asked: &'a Attributes, cue: &'a mut Cue) -> Turn<'a> {
        Box::pin(async move {
            let request = self.request(asked, cue);
            match request.actor {
                Actor::Operator => self.before_operators(server, &request, cue).await,
                Actor::Scenario if asked.is_resource() => self.before_scenarios(&request, cue).await,
                Actor::Scenario => Ok(()),
            }
        })
    }

    fn after<'a>(&'a self, server: &'a Server, asked: &'a Attributes, cue: &'a Cue) -> Turn<'a> {
        Box::pin(async move {
            if !asked.is_resource() {
                return Ok(());
            }
            let class = self.record(server, asked, cue);
            if class == Some(Class::Kill) {
                self.until(|state| state.phase > Phase::Reached).await;
            }
            match class {
                Some(Class::Kill | Class::LostAnswer) => Err(ApiError::timeout("no answer came (from kelson explore)")),
                _ => Ok(()),
            }
        })
    }
}

impl Stage {
    fn request(&self, asked: &Attributes, cue: &Cue) -> Request {
        let Attributes { resource, group, subresource, .. } = asked;
        let (dot, slash) = (if group.is_empty() { "" } else { "." }, if subresource.is_empty() { "" } else { "/" });
        Request {
            actor: if cue.sender == self.user { Actor::Operator } else { Actor::Scenario },
            verb: asked.verb.as_str().to_owned(),
            resource: format!("{resource}{dot}{group}{slash}{subresource}"),
            namespace: asked.namespace.clone(),
            name: if asked.name.is_empty() { cue.created.clone() } else { asked.name.clone() },
            code: cue.code,
            allows_stale: cue.allows_stale,
            disturbed: cue.mark,
            ..Request::default()
        }
    }

    /// Counts a write, and returns the disturbance's class if this is the one.
    fn sets_off(&self, phase: &mut Phase, request: &Request, is_done: bool) -> Option<Class> {
        let (disturbance, Phase::Counting(count)) = (self.disturbance.as_ref()?, *phase) else { return None };
        let class = disturbance.class;
        let counts = class.actor() == request.actor && disturbance.target.matches(request);
        if counts && class.follows_the_write() == is_done && (request.changed || !is_done) {
            *phase = if count + 1 == disturbance.nth { Phase::Reached } else { Phase::Counting(count + 1) };
        }
        (*phase == Phase::Reached).then_some(class)
    }

    async fn before_operators(&self, server: &Server, request: &Request, cue: &mut Cue) -> Result<(), ApiError> {
        if ["list", "watch"].contains(&&*request.verb) {
            self.until(|state| !state.holds_lists).await;
        }
        self.update(|state| {
            state.note_arrival(request);
            cue.mark = (state.is_stale && cue.allows_stale).then_some("answered with the older state");
            let is_retry = |it: &kelson_explore::Disturbance| match it.class.actor() {
                Actor::Operator => it.target.matches(request),
                Actor::Scenario => request.verb == "watch",
            };
            state.unretried.take_if(|_| self.disturbance.as_ref().is_some_and(is_retry));
            if let Some((revision, relisted)) = state.compacted.as_mut().filter(|it| !it.1.contains(&request.resource))
            {
                if cue.resumes_after.is_some_and(|last| last < *revision) {
                    let once = Fault { resource: Some(request.resource.clone()), times: Some(1), ..Fault::default() };
                    self.add_fault(server, Effect::ExpireWatch, once)?;
                    cue.mark = Some("expired with 410");
                } else if request.verb == "list" {
                    relisted.insert(request.resource.clone());
                }
            }
            if self.sets_off(&mut state.phase, request, false).is_none() {
                return Ok(());
            }
            (state.unretried, cue.mark) = (Some(real::now()), Some("failed"));
            Err(ApiError::internal("the request failed (from kelson explore)"))
        })
    }

    async fn before_scenarios(&self, request: &Request, cue: &mut Cue) -> Result<(), ApiError> {
        self.until(|state| !state.holds_scenario).await;
        if self.is_stepwise && request.is_write() {
            self.within(LONGEST_STEP + self.habits.reaction, |state| state.is_calm(&self.habits, STEP_QUIET)).await;
        }
        if let Some(class) = self.update(|state| self.sets_off(&mut state.phase, request, false)) {
            let is_cut = matches!(class, Class::CutWatch | Class::ExpiredWatch);
            cue.mark = Some(if is_cut { "the operator's watches were cut" } else { "the operator was away" });
            self.until(|state| state.phase > Phase::Reached).await;
        }
        Ok(())
    }

    /// Returns the disturbance's class, if this request sets it off by what it has done.
    fn record(&self, server: &Server, asked: &Attributes, cue: &Cue) -> Option<Class> {
        self.update(|state| {
            state.catch_up(server);
            let mut phase = state.phase;
            let request = state.record(self.request(asked, cue), cue.revision, &self.habits);
            let class = self.sets_off(&mut phase, request, true);
            match class {
                Some(Class::Kill) => request.disturbed = Some("then the operator was killed"),
                Some(Class::LostAnswer) => {
                    (request.code, request.disturbed) = (504, Some("stored, but the answer was lost"))
                }
                Some(_) | None => {}
            }
            let is_written =
                class.is_some_and(Class::is_stale) || request.actor == Actor::Scenario && cue.mark.is_some();
            state.phase = if is_written { Phase::Written(cue.revision.unwrap_or_default()) } else { phase };
            state.unretried = state.unretried.or((class == Some(Class::LostAnswer)).then(real::now));
            class
        })
    }

    /// Adds a rule for the operator's requests, and returns its ID.
    pub(super) fn add_fault(&self, server: &Server, effect: Effect, fault: Fault) -> Result<u64, ApiError> {
        let lab = server.lab().ok_or_else(|| ApiError::internal("the cluster has no test lab"))?;
        let fault = Fault { user: Some(self.user.clone()), effect: Some(effect), ..fault };
        Ok(lab.faults.add(fault, &server.registry().catalog(), server.registry().revision())?.id)
    }
}
