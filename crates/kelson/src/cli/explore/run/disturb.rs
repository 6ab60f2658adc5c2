//! Each disturbance, step by step, from the write that sets it off until the operator has recovered.

use std::time::Duration;

use anyhow::Result;
use kelson_clock::real;
use kelson_explore::{Actor, Class};
use kelson_lab::fault::{Effect, Fault};

use super::director::{LONGEST_STEP, STEP_QUIET};
use super::stage::{Phase, State};
use super::{Pacing, Run};

/// While the operator does not see, the garbage collector and its like get this long to follow up on a change.
const FOLLOW_UP: Duration = Duration::from_millis(150);
const SLOW_QUIET: Duration = Duration::from_secs(5);
/// How long a restarted operator may act on an older state without any change, before that catches up.
const STALE_QUIET: Duration = Duration::from_secs(1);

impl Run<'_> {
    /// For every class but the stale ones, which wait for the end.
    pub(super) async fn disturb(&self, class: Class) -> Result<()> {
        let stage = &self.stage;
        stage.until(|state| state.phase >= Phase::Reached).await;
        stage.update(|state| state.holds_scenario = true);
        if class.actor() == Actor::Scenario {
            // So that it misses this change and no other.
            stage.within(LONGEST_STEP, |state| state.is_calm(&stage.habits, STEP_QUIET)).await;
        }
        match class {
            Class::Kill => self.kill_operator().await,
            Class::Away | Class::AwayUntilRemade => {
                self.kill_operator().await;
                self.let_write_pass().await;
            }
            Class::CutWatch | Class::ExpiredWatch => self.cut_watches(class == Class::ExpiredWatch).await?,
            Class::Fail | Class::LostAnswer | Class::StaleBefore | Class::StaleAfter | Class::StaleOwn => {}
        }
        if class == Class::AwayUntilRemade {
            let since = stage.state().prompted.0;
            stage.update(|state| state.holds_scenario = false);
            // A finalizer keeps the scenario from going on without the operator.
            stage.within(LONGEST_STEP + stage.habits.lull, |state| state.prompted.0 > since).await;
        }
        stage.update(|state| {
            (state.wants_operator, state.holds_scenario) = (true, self.pacing != Pacing::Unheld);
            state.phase = Phase::Written(0);
        });
        self.let_operator_recover(class).await;
        stage.update(|state| state.holds_scenario = false);
        Ok(())
    }

    /// A scenario's own waits are made for an operator that never restarts or retries, so it stands still meanwhile.
    async fn let_operator_recover(&self, class: Class) {
        let (stage, habits, since) = (&self.stage, &self.stage.habits, real::now());
        self.await_operator().await;
        let has_reacted = |state: &State| {
            let has_asked = state.operator.as_ref().is_some_and(|life| life.last_request > Some(since));
            state.unretried.is_none() || class == Class::LostAnswer && has_asked
        };
        let (limit, quiet) = match self.pacing {
            Pacing::Slow => (self.waits.patience.max(SLOW_QUIET), SLOW_QUIET),
            _ => (self.waits.grace, STEP_QUIET),
        };
        let has_recovered = |state: &State| has_reacted(state) && state.is_calm(habits, quiet);
        stage.within(limit + habits.reaction, has_recovered).await;
        let promised = stage.state().promised.filter(|_| self.pacing == Pacing::Slow);
        if let Some(promised) = promised {
            real::sleep_until(promised + quiet).await;
        }
        // The error may have made it exit.
        if !stage.state().is_operator_up(habits) {
            self.await_operator().await;
            stage.within(limit + habits.reaction, has_recovered).await;
        }
    }

    async fn await_operator(&self) {
        self.stage.within(self.setup.start_timeout, |state| state.is_operator_up(&self.stage.habits)).await;
        self.stage.update(State::prompt);
    }

    async fn kill_operator(&self) {
        self.stage.update(|state| state.wants_operator = false);
        self.stage.until(|state| state.operator.is_none()).await;
    }

    /// Returns the write's revision.
    async fn let_write_pass(&self) -> u64 {
        self.stage.update(|state| state.phase = Phase::Released);
        // The scenario may have given up on its request.
        self.stage.within(self.waits.patience, |state| state.phase > Phase::Released).await;
        real::sleep(FOLLOW_UP).await;
        self.written_revision().unwrap_or_default()
    }

    pub(super) fn written_revision(&self) -> Option<u64> {
        match self.stage.state().phase {
            Phase::Written(revision) => Some(revision),
            _ => None,
        }
    }

    async fn cut_watches(&self, is_compacted: bool) -> Result<()> {
        self.stage.update(|state| state.holds_lists = true);
        self.stage.add_fault(&self.copy.server, Effect::CutWatch, Fault::default())?;
        self.clear_faults();
        let revision = self.let_write_pass().await;
        self.stage.update(|state| {
            state.compacted = is_compacted.then(|| (revision, Default::default()));
            (state.holds_lists, state.unretried) = (false, Some(real::now()));
        });
        Ok(())
    }

    /// As if it had reached a server whose cache is behind. Only reads that ask for any version get the older state.
    pub(super) async fn restart_stale(&self, revision: u64) -> Result<()> {
        let (stage, server) = (&self.stage, &self.copy.server);
        self.kill_operator().await;
        stage.add_fault(server, Effect::StaleList, Fault { revision: Some(revision), ..Fault::default() })?;
        stage.add_fault(server, Effect::HoldWatch, Fault::default())?;
        stage.update(|state| (state.wants_operator, state.is_stale) = (true, true));
        self.await_operator().await;
        stage.within(self.waits.grace, |state| state.is_calm(&stage.habits, STALE_QUIET)).await;
        self.clear_faults();
        stage.update(|state| state.is_stale = false);
        stage.update(State::prompt);
        Ok(())
    }

    fn clear_faults(&self) {
        self.copy.server.lab().into_iter().for_each(|lab| drop(lab.faults.clear(None)));
    }
}
