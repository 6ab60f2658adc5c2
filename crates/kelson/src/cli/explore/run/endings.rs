//! Watching a run until it is over.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use kelson_clock::real;
use kelson_explore::{Class, Difference, Ending, Expected, Next, Problem, Progress, Scenario};

use super::director::STEP_QUIET;
use super::stage::{Phase, State, TICK};
use super::{Outcome, Pacing, Run, last_lines};

/// A round of polling gets this long to act on what it has read.
const ROUND: Duration = Duration::from_secs(1);
/// A state that is right may yet be spoilt by a retry, which is awaited for this long.
const RETRY: Duration = Duration::from_secs(5);

impl Run<'_> {
    /// For a run with nothing to compare with. It ends when nothing has changed for `waits.quiet`, and returns the
    /// longest silence after the scenario that a change still ended. One above `tolerated` ends the run at once.
    pub async fn settle(&self, tolerated: Duration) -> Result<(Duration, Outcome)> {
        self.play(async {
            let ended = loop {
                match self.exit.get() {
                    Some((0, ended)) => break ended,
                    Some((code, _)) => {
                        let refusal = self.stage.state().trace.refusal();
                        bail!(
                            "the scenario exits with {code} even when undisturbed{refusal}{}",
                            last_lines(&self.scenario)
                        )
                    }
                    None => real::sleep(TICK).await,
                }
            };
            let (mut last, mut silence) = (ended, Duration::ZERO);
            loop {
                real::sleep(TICK).await;
                let state = self.stage.state();
                silence = silence.max(state.last_change.saturating_duration_since(last));
                last = last.max(state.last_change);
                // An operator that exits after each pass, or never looks again, is never seen to look.
                let has_looked = state.has_operator_looked(ROUND) && state.has_operator_gone_round();
                let usual = if has_looked || state.trace.exits > 1 { self.waits.quiet } else { self.waits.patience };
                // On a busy machine, the operator's earlier delays tell how long the next may be.
                let allowance = usual.max(state.trace.reaction().mul_f64(1.5).min(self.waits.patience));
                if silence > tolerated || last.elapsed() >= allowance.max(self.waits.quiet) && !state.is_in_hot_loop() {
                    return Ok(silence);
                }
                ensure!(
                    ended.elapsed() < self.waits.patience + 2 * self.waits.quiet
                        || last.elapsed() > ROUND + self.waits.quiet && !state.is_in_hot_loop(),
                    "the operator never settles even when undisturbed, so there is no end state to compare{}. \
                     If a field is meant to keep changing, pass --ignore RESOURCE:FIELD",
                    state
                        .trace
                        .last_write()
                        .map(|write| format!("; it keeps writing, last with `{write}`"))
                        .unwrap_or_default(),
                );
            }
        })
        .await
    }

    /// For a run that should end as `expected`. `suspect` hears once if it looks wrong, and says whether to wait on.
    /// It hears `None` while the run only waits for a retry that the operator has announced.
    pub async fn judge(
        &self,
        expected: &Expected,
        mut suspect: impl FnMut(Option<&Problem>) -> bool,
    ) -> Result<(Problem, Outcome)> {
        self.play(async {
            let ending = self.watch(expected, &mut suspect).await;
            let class = self.stage.disturbance.as_ref().map(|it| it.class).filter(|class| class.is_stale());
            match class.zip(self.written_revision()) {
                Some((class, revision)) if ending.ending == Ending::Passed => {
                    self.restart_stale(revision - u64::from(class != Class::StaleAfter)).await?;
                    Ok(self.watch(expected, &mut suspect).await)
                }
                Some(_) => {
                    // It went wrong before the restart, so that is not the cause.
                    self.stage.update(|state| state.phase = Phase::Counting(0));
                    Ok(ending)
                }
                None => Ok(ending),
            }
        })
        .await
    }

    async fn watch(&self, expected: &Expected, suspect: &mut impl FnMut(Option<&Problem>) -> bool) -> Problem {
        let mut compared: Option<(u64, Vec<Difference>)> = None;
        let mut is_suspected = false;
        loop {
            real::sleep(TICK).await;
            let mut differences = || {
                let state = self.stage.state();
                compared.take_if(|(changes, _)| *changes != state.changes);
                compared.get_or_insert_with(|| (state.changes, expected.differences(&state.mirror.state))).1.clone()
            };
            // Comparing costs the most, and is of no use while things change.
            let is_still = self.stage.state().last_change.elapsed() >= self.waits.quiet;
            let is_as_expected = is_still && self.exit.get().is_some() && differences().is_empty();
            let Some(progress) = self.progress(&self.stage.state(), is_as_expected) else { continue };
            let is_mid_round = |ending| ending == Ending::Differs && !self.stage.state().has_operator_gone_round();
            match progress.next(&self.stage.habits, self.waits) {
                Next::End(ending) => return Problem { ending, differences: differences() },
                Next::Suspect(ending)
                    if !is_suspected && ending != Ending::ScenarioImpatient && !is_mid_round(ending) =>
                {
                    let problem = Problem { ending, differences: differences() };
                    is_suspected = true;
                    if !suspect(Some(&problem)) {
                        return problem;
                    }
                }
                Next::Wait if self.stage.state().promised > Some(real::now()) => _ = suspect(None),
                Next::Suspect(_) | Next::Wait => {}
            }
        }
    }

    /// `None` while it is too early to judge.
    fn progress(&self, state: &State, is_as_expected: bool) -> Option<Progress> {
        if self.is_disturbing.get() || state.trace.scenario_began.is_zero() {
            return None;
        }
        let (exit, habits) = (self.exit.get(), &self.stage.habits);
        let is_present = state.is_operator_up(habits) && state.has_operator_looked(ROUND) || habits.exits;
        let since =
            |moment: real::Instant| moment.max(state.promised.filter(|_| !is_as_expected).unwrap_or(moment)).elapsed();
        // What follows promptly on the scenario's last change, such as its clean-up, is no late recovery.
        let answered = state.last_scenario_change + habits.reaction + STEP_QUIET;
        let has_acted_late = exit.is_some_and(|(_, ended)| state.last_operator_change > Some(ended.max(answered)));
        Some(Progress {
            scenario: match exit {
                None => Scenario::Running,
                Some((0, _)) => Scenario::Succeeded,
                Some(_) => Scenario::Failed,
            },
            is_as_expected,
            is_attentive: is_present && state.unretried.is_none_or(|error| error.elapsed() >= RETRY),
            idle: since(state.last_change),
            still: if state.is_operator_up(habits) || habits.exits {
                state.last_work.elapsed()
            } else {
                Duration::ZERO
            },
            unprompted: (since(state.prompted.0), state.prompted.1),
            has_outlasted_scenario: has_acted_late || state.has_scenario_moved_on && self.pacing == Pacing::Held,
        })
    }
}
