//! Learning from undisturbed runs: what is expected, how long to wait for it, and how many runs fit side by side.

use std::time::Duration;

use anyhow::{Result, ensure};
use kelson_clock::real;
use kelson_explore::{EndState, Expected, Habits, Trace, Waits};
use kelson_platform::cpu_time;

use super::run::{Outcome, Pacing, Run, Script, Setup};

/// An undisturbed run is over when nothing has changed for this long, unless one has shown that to be too short.
pub(super) const FIRST_QUIET: Duration = Duration::from_millis(1500);
/// For a second try, when the first runs disagree.
const CAREFUL_QUIET: Duration = Duration::from_secs(5);
const GRACE: Duration = Duration::from_secs(3);
/// Runs mostly wait, but each has its processes in memory.
const MOST_JOBS_PER_CORE: usize = 5;

pub(super) struct Baseline {
    pub states: Vec<EndState>,
    pub traces: Vec<Trace>,
    pub habits: Habits,
    pub waits: Waits,
    pub jobs: usize,
    pub note: Option<String>,
}

/// An undisturbed run changed after a silence this long, so the others were ended too soon.
#[derive(Debug)]
pub(super) struct TooSoon(pub Duration);

impl std::fmt::Display for TooSoon {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "the operator acts after {:?} of silence", self.0)
    }
}

pub(super) struct Learner<'a> {
    pub setup: &'a Setup,
    pub quiet: Duration,
    pub patience: Duration,
    pub jobs: Option<usize>,
}

impl Learner<'_> {
    pub async fn learn(&self) -> Result<Baseline> {
        // Alone, since it is not yet known whether two of the operator can run at once.
        let (began, cpu_before) = (real::now(), cpu_time());
        let first = self.run_alone(&Habits::default(), self.quiet, 0).await?;
        let cores_used = (cpu_time() - cpu_before).div_duration_f64(began.elapsed());
        ensure!(
            first.trace.has_operator_changes(),
            "the operator changed nothing in an undisturbed run, so there is nothing to explore{}",
            first.trace.refusal()
        );
        let habits = Habits::learn(std::slice::from_ref(&first.trace));
        let (mut runs, mut jobs, mut note) = (vec![first], self.jobs.unwrap_or_else(|| jobs_for(cores_used)), None);

        if jobs > 1 && !runs[0].ports.is_empty() {
            runs.push(self.run_alone(&habits, self.quiet, 1).await?);
            if let Some(port) = runs[0].ports.intersection(&runs[1].ports).next() {
                let why = format!(
                    "the operator listens on port {port}, so runs went one at a time; with port 0 they go side by side"
                );
                (jobs, note) = (1, Some(why));
            }
        }
        if jobs > 1 {
            let alone = runs.len();
            let together = tokio::try_join!(self.run(&habits, self.quiet, 2), self.run(&habits, self.quiet, 3));
            let succeeded = together.map(|(one, other)| runs.extend([one, other])).is_ok();
            if !succeeded || expected(&runs).is_err() {
                runs.truncate(alone);
                for number in [4, 5] {
                    runs.push(self.run_alone(&habits, CAREFUL_QUIET + self.quiet, number).await?);
                }
                let why = "runs side by side got in each other's way, so they went one at a time";
                (jobs, note) = (1, Some(why.to_owned()));
            }
        }
        while runs.len() < 3 {
            runs.push(self.run_alone(&habits, self.quiet, runs.len()).await?);
        }
        expected(&runs)?;

        let (states, traces): (_, Vec<_>) = runs.into_iter().map(|run| (run.state, run.trace)).unzip();
        let habits = Habits::learn(&traces);
        let quiet = habits.reaction.mul_f64(1.5).max(Duration::from_secs(1));
        Ok(Baseline { states, traces, habits, waits: self.waits(quiet), jobs, note })
    }

    fn waits(&self, quiet: Duration) -> Waits {
        let grace = GRACE.min(self.patience).max(quiet);
        Waits { quiet, grace, patience: self.patience.max(grace) }
    }

    /// Fails with [`TooSoon`] if a longer `quiet` shows a late change.
    pub async fn run(&self, habits: &Habits, quiet: Duration, number: usize) -> Result<Outcome> {
        let script = Script { disturbance: None, pacing: Pacing::Held, habits, waits: self.waits(quiet), number };
        let tolerated = if quiet > self.quiet { self.quiet.max(habits.reaction.mul_f64(1.5)) } else { Duration::MAX };
        let (silence, outcome) = Run::prepare(self.setup, script).await?.settle(tolerated).await?;
        ensure!(silence <= tolerated, TooSoon(silence));
        Ok(outcome)
    }

    async fn run_alone(&self, habits: &Habits, quiet: Duration, number: usize) -> Result<Outcome> {
        self.setup.all_ended().await;
        let outcome = self.run(habits, quiet, number).await;
        self.setup.all_ended().await;
        outcome
    }
}

fn expected(runs: &[Outcome]) -> Result<Expected> {
    Ok(Expected::learn(&runs.iter().map(|run| run.state.clone()).collect::<Vec<_>>())?)
}

/// Enough to keep the cores busy, though a disturbed run costs more than the one that was measured.
fn jobs_for(cores_used: f64) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    ((0.8 * cores as f64 / cores_used) as usize).clamp(2, MOST_JOBS_PER_CORE * cores)
}
