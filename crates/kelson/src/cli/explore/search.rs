//! Trying every disturbance, and confirming what looks wrong.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kelson_clock::real::{self, Instant};
use kelson_explore::{
    Attempt, Difference, Disturbance, EndState, Ending, Expected, Finding, Planned, Problem, Report, Verdict, Waits,
    around, confirm,
};
use tokio::sync::{Mutex, Notify, OnceCell, OwnedMutexGuard, Semaphore, SemaphorePermit};

use super::baseline::{Baseline, Learner};
use super::run::{Outcome, Pacing, Run, Script};

/// Before anything is reported, so many undisturbed runs must agree. A value with few possibilities is then seen to vary.
const WITNESSES: usize = 8;

/// The ID of the finding that a look turned out to be. The first run to show that look holds the lock until it knows.
type Lead = Option<String>;

/// By how a run ended, and the signatures of what differed.
type Leads = HashMap<(Ending, BTreeSet<String>), std::sync::Arc<Mutex<Lead>>>;

pub(super) struct Search<'a> {
    learner: &'a Learner<'a>,
    baseline: &'a Baseline,
    report: &'a RefCell<Report>,
    began: Instant,
    replay_command: &'a [String],
    states: RefCell<Vec<EndState>>,
    expected: RefCell<Rc<Expected>>,
    slots: Semaphore,
    /// For runs that only wait out the patience, and so leave their slots to others.
    waiting_room: Semaphore,
    leads: RefCell<Leads>,
    long_run: OnceCell<()>,
    /// The signatures of what differs when the scenario only waits for the operator after each step.
    up_to_timing: OnceCell<BTreeSet<String>>,
    witnessing: Mutex<()>,
}

impl<'a> Search<'a> {
    pub fn new(
        learner: &'a Learner<'a>,
        baseline: &'a Baseline,
        report: &'a RefCell<Report>,
        began: Instant,
        replay_command: &'a [String],
    ) -> Result<Self> {
        let search = Self {
            learner,
            baseline,
            report,
            began,
            replay_command,
            states: baseline.states.clone().into(),
            expected: Rc::new(Expected::learn(&baseline.states)?).into(),
            slots: Semaphore::new(baseline.jobs),
            waiting_room: Semaphore::new(if baseline.jobs > 1 { 2 * baseline.jobs } else { 0 }),
            leads: RefCell::default(),
            long_run: OnceCell::new(),
            up_to_timing: OnceCell::new(),
            witnessing: Mutex::new(()),
        };
        search.learn_from([])?;
        Ok(search)
    }

    /// Starts no run after `last_start`.
    pub async fn sweep(&self, plan: &[Planned], last_start: Instant, fail_fast: bool) -> Result<()> {
        self.report.borrow_mut().disturbances = plan.iter().map(Attempt::new).collect();
        let (mut untried, mut trials) = (plan.iter().enumerate().peekable(), FuturesUnordered::new());
        // Early, so that it is done when a finding needs it.
        let mut long_run = std::pin::pin!(self.run_long());
        let mut is_long_run_due = self.baseline.jobs > 1;
        let mut slot = Box::pin(self.slot());
        loop {
            // One at a time, a replay would else wait behind every later suspect.
            let has_room = self.baseline.jobs > 1 || trials.is_empty();
            let has_more = has_room && untried.peek().is_some() && real::now() < last_start;
            if !has_more {
                // It would else take the next free slot from a replay.
                slot = Box::pin(self.slot());
            }
            if !has_more && trials.is_empty() || fail_fast && !self.report.borrow().findings.is_empty() {
                return Ok(());
            }
            tokio::select! {
                done = &mut long_run, if is_long_run_due => is_long_run_due = done.map(|()| false)?,
                Some(done) = trials.next() => done?,
                free = &mut slot, if has_more => {
                    slot = Box::pin(self.slot());
                    let free = free?;
                    trials.extend(untried.next().map(|(index, planned)| self.trial(index, planned, free)));
                }
            }
        }
    }

    async fn slot(&self) -> Result<SemaphorePermit<'_>> {
        let slot = self.slots.acquire().await?;
        if self.baseline.jobs == 1 {
            self.learner.setup.all_ended().await;
        }
        Ok(slot)
    }

    async fn trial(&self, index: usize, planned: &Planned, slot: SemaphorePermit<'_>) -> Result<()> {
        let mut lead = Claim::Open;
        let mut verdict = self.attempt(index, planned, Pacing::Held, slot, &mut lead).await?;
        if let Claim::Follows(other) = &lead {
            let finding = other.lock().await.clone();
            verdict = match finding {
                Some(id) => Verdict::LikeFinding(id),
                None => self.attempt(index, planned, Pacing::Held, self.slot().await?, &mut Claim::Alone).await?,
            };
        }
        if verdict == Verdict::ScenarioImpatient {
            verdict = self.attempt(index, planned, Pacing::Slow, self.slot().await?, &mut Claim::Alone).await?;
        }
        if let (Claim::Leads(lead), Verdict::Finding) = (&mut lead, &verdict) {
            **lead = Some(planned.disturbance.to_string());
        }
        self.report.borrow_mut().disturbances[index].verdict = verdict;
        Ok(())
    }

    /// One run with all the operator's time to retry. Its replays begin as soon as it looks wrong.
    async fn attempt(
        &self,
        index: usize,
        planned: &Planned,
        pacing: Pacing,
        slot: SemaphorePermit<'_>,
        claim: &mut Claim,
    ) -> Result<Verdict> {
        let (looks_wrong, is_following) = (Notify::new(), Cell::new(false));
        let suspected = Cell::new(Ending::Differs);
        let first = async {
            let (mut slot, mut seat) = (Some(slot), None);
            let suspect = |problem: Option<&Problem>| {
                seat = seat.take().or_else(|| self.waiting_room.try_acquire().ok());
                slot.take_if(|_| seat.is_some());
                let Some(problem) = problem else { return true };
                self.report.borrow_mut().disturbances[index].verdict = Verdict::Unconfirmed;
                suspected.set(problem.ending);
                is_following.set(self.claim(claim, problem));
                if !is_following.get() {
                    looks_wrong.notify_one();
                }
                !is_following.get()
            };
            self.run(Some(&planned.disturbance), pacing, self.baseline.waits, suspect).await
        };
        let replays = async {
            looks_wrong.notified().await;
            self.replays(&planned.disturbance, suspected.get()).await
        };
        let mut replays = std::pin::pin!(futures::future::maybe_done(replays));
        let mut first = std::pin::pin!(first);
        let (problem, outcome) = tokio::select! {
            first = &mut first => first?,
            () = &mut replays => first.await?,
        };
        match problem.ending {
            _ if is_following.get() => return Ok(Verdict::Unconfirmed),
            _ if !outcome.was_disturbed => return Ok(Verdict::NotReached),
            Ending::Passed => return Ok(Verdict::Passed),
            Ending::ScenarioImpatient => return Ok(Verdict::ScenarioImpatient),
            _ => self.report.borrow_mut().disturbances[index].verdict = Verdict::Unconfirmed,
        }
        suspected.set(problem.ending);
        looks_wrong.notify_one();
        replays.as_mut().await;
        let replays = replays.take_output().transpose()?.unwrap_or_default();
        if replays.is_empty() {
            return Ok(Verdict::NotReproduced);
        }
        self.run_long().await?;

        let replays: Vec<_> = replays.iter().map(|(ending, state)| self.problem(*ending, state)).collect();
        let Some(problem) = confirm(self.problem(problem.ending, &outcome.state), &replays) else {
            return Ok(Verdict::NotReproduced);
        };
        let finding = self.finding(planned, problem, outcome);
        self.report.borrow_mut().findings.push(finding);
        Ok(Verdict::Finding)
    }

    /// Returns whether another run has shown the same already, so that this one need not be waited for.
    fn claim(&self, claim: &mut Claim, problem: &Problem) -> bool {
        if matches!(claim, Claim::Open) {
            let lead = self.leads.borrow_mut().entry(problem.signature()).or_default().clone();
            *claim = match lead.clone().try_lock_owned() {
                Ok(free) if free.is_none() => Claim::Leads(free),
                _ => Claim::Follows(lead),
            };
        }
        matches!(claim, Claim::Follows(_))
    }

    async fn run(
        &self,
        disturbance: Option<&Disturbance>,
        pacing: Pacing,
        waits: Waits,
        suspect: impl FnMut(Option<&Problem>) -> bool,
    ) -> Result<(Problem, Outcome)> {
        let number = if disturbance.is_some() { 0 } else { self.states.borrow().len() };
        let script = Script { disturbance, pacing, habits: &self.baseline.habits, waits, number };
        let expected = self.expected.borrow().clone();
        Run::prepare(self.learner.setup, script).await?.judge(&expected, suspect).await
    }

    /// Empty if any of them goes right. They are paced differently, so that the pacing cannot be the cause.
    async fn replays(&self, disturbance: &Disturbance, suspected: Ending) -> Result<Vec<(Ending, EndState)>> {
        let waits = Waits { patience: self.baseline.waits.grace, ..self.baseline.waits };
        let replay = async |pacing| {
            let _slot = self.slot().await?;
            let (Problem { ending, .. }, outcome) = self.run(Some(disturbance), pacing, waits, |_| true).await?;
            let goes_wrong = outcome.was_disturbed && !matches!(ending, Ending::Passed | Ending::ScenarioImpatient);
            anyhow::Ok(goes_wrong.then_some((ending, outcome.state)))
        };
        let is_scenarios = matches!(suspected, Ending::ScenarioFailed | Ending::ScenarioHangs);
        let other_pacing = if is_scenarios { Pacing::Unheld } else { Pacing::Held };
        let (Some(slow), Some(other)) = tokio::try_join!(replay(Pacing::Slow), replay(other_pacing))? else {
            return Ok(Vec::new());
        };
        self.call_witnesses().await?;
        Ok(vec![slow, other])
    }

    /// At least one undisturbed run comes after the replays, so that what merely follows the clock is seen to vary.
    async fn call_witnesses(&self) -> Result<()> {
        let _turn = self.witnessing.lock().await;
        let undisturbed = async |pacing| {
            let _slot = self.slot().await?;
            self.run(None, pacing, self.baseline.waits, |it| it.is_none_or(|it| it.ending != Ending::Differs)).await
        };
        let stepwise = self.up_to_timing.get_or_try_init(async || {
            let (problem, _) = undisturbed(Pacing::Stepwise).await?;
            let differences = problem.differences.iter().filter(|_| problem.ending == Ending::Differs);
            anyhow::Ok(differences.map(Difference::signature).collect())
        });
        let count = WITNESSES.saturating_sub(self.states.borrow().len()).max(1);
        let runs: FuturesUnordered<_> = (0..count).map(|_| undisturbed(Pacing::Held)).collect();
        let (stepwise, runs) = tokio::join!(stepwise, runs.collect::<Vec<_>>());
        stepwise?;
        for run in runs {
            let (problem, outcome) = run?;
            ensure!(
                matches!(problem.ending, Ending::Passed | Ending::Differs),
                "undisturbed runs disagree: in a later one {}. If the machine is busy, pass a lower --jobs",
                summary(problem.ending, &outcome)
            );
            self.learn_from([outcome.state])?;
        }
        Ok(())
    }

    /// An undisturbed run that is watched for as long as a suspect is, in case the operator has a slow timer.
    async fn run_long(&self) -> Result<()> {
        let run = async || {
            let _slot = if self.baseline.jobs == 1 { Some(self.slot().await?) } else { None };
            let outcome = self.learner.run(&self.baseline.habits, self.baseline.waits.patience, 1).await?;
            self.learn_from([outcome.state])
        };
        self.long_run.get_or_try_init(run).await.copied()
    }

    fn learn_from(&self, more: impl IntoIterator<Item = EndState>) -> Result<()> {
        let (mut states, mut report) = (self.states.borrow_mut(), self.report.borrow_mut());
        states.extend(more);
        // What was found until now was judged by runs that do not agree.
        let expected = Expected::learn(&states).inspect_err(|_| report.retract())?;
        (report.undisturbed_runs, report.varying) = (states.len(), expected.varying());
        self.expected.replace(Rc::new(expected));
        Ok(())
    }

    /// By all that is known now.
    fn problem(&self, ending: Ending, state: &EndState) -> Problem {
        let mut differences = self.expected.borrow().differences(state);
        differences.retain(|it| self.up_to_timing.get().is_none_or(|timing| !timing.contains(&it.signature())));
        Problem { ending, differences }
    }

    fn finding(&self, planned: &Planned, problem: Problem, outcome: Outcome) -> Finding {
        let (id, mut replay) = (planned.disturbance.to_string(), self.replay_command.to_vec());
        replay.splice(2..2, ["--replay".to_owned(), id.clone()]);
        Finding {
            id,
            class: planned.disturbance.class.name(),
            disturbance: planned.description.clone(),
            problem: problem.ending.name(),
            summary: summary(problem.ending, &outcome),
            differences: problem.differences,
            requests: around(&outcome.trace.requests),
            operator_output: outcome.operator_output,
            scenario_output: if outcome.scenario_code == Some(0) { String::new() } else { outcome.scenario_output },
            replay,
            found_after: self.began.elapsed(),
        }
    }
}

/// A run's part in finding out what one look means.
enum Claim {
    Open,
    Leads(OwnedMutexGuard<Lead>),
    Follows(std::sync::Arc<Mutex<Lead>>),
    Alone,
}

fn summary(ending: Ending, outcome: &Outcome) -> String {
    match (ending, outcome.scenario_code) {
        (Ending::Passed | Ending::Differs, _) => "the end state differs".to_owned(),
        (Ending::NeverSettles, _) if outcome.trace.exits > 2 => {
            "the operator never settles, and keeps exiting".to_owned()
        }
        (Ending::NeverSettles, _) => {
            format!(
                "the operator never settles, and keeps writing `{}`",
                outcome.trace.last_write().unwrap_or_default()
            )
        }
        (_, Some(code)) => format!("the scenario fails, with exit code {code}"),
        (_, None) => "the scenario fails to finish".to_owned(),
    }
}

/// A run that looks wrong takes this long to confirm, so none is started later. A small budget is used to its end.
pub(super) fn reserve(budget: Duration, patience: Duration) -> Duration {
    Some(patience.mul_f64(1.5)).filter(|reserve| 2 * *reserve <= budget).unwrap_or_default()
}
