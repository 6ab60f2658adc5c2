//! One run: a fork, the operator, the scenario, and at most one disturbance.

mod director;
mod disturb;
mod endings;
mod stage;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kelson_clock::real::{self, Instant};
use kelson_explore::{Disturbance, EndState, Habits, Trace, Waits};
use tokio_util::task::TaskTracker;

use self::director::STEP_QUIET;
use self::stage::{Life, Phase, Stage, State, TICK};
use super::clusters::{Copy, Original};
use super::process::{Program, listening_ports};
use crate::scratch_folder::ScratchFolder;

/// A Deployment's pod waits longer and longer too, but from ten seconds.
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1);
/// So many exits without a request are a mistake in the command.
const FALSE_STARTS: usize = 3;
const LONGEST_WARM_UP: Duration = Duration::from_secs(5);

/// What all runs have in common.
pub(super) struct Setup {
    pub original: Original,
    pub operator: Vec<OsString>,
    pub scenario: Vec<OsString>,
    pub start_timeout: Duration,
    pub keepers: TaskTracker,
}

impl Setup {
    /// Resolves when no process of any run is left, and so no port is taken.
    pub async fn all_ended(&self) {
        self.keepers.wait().await;
    }
}

/// How the scenario is kept in step with the operator.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pacing {
    /// After a disturbance, it waits until the operator seems to have recovered.
    Held,
    /// It waits a good while longer.
    Slow,
    Unheld,
    /// Each of its writes waits for the operator.
    Stepwise,
}

pub(super) struct Script<'a> {
    pub disturbance: Option<&'a Disturbance>,
    pub pacing: Pacing,
    pub habits: &'a Habits,
    pub waits: Waits,
    /// Counts the undisturbed runs, so that each has other revisions.
    pub number: usize,
}

pub(super) struct Run<'a> {
    setup: &'a Setup,
    copy: Copy,
    stage: Arc<Stage>,
    pacing: Pacing,
    waits: Waits,
    operator: Program<'a>,
    scenario: Program<'a>,
    /// The scenario's exit code, and when it ended.
    exit: Cell<Option<(i32, Instant)>>,
    is_disturbing: Cell<bool>,
    _folder: ScratchFolder,
}

/// What a run leaves.
pub(super) struct Outcome {
    pub state: EndState,
    pub trace: Trace,
    pub was_disturbed: bool,
    pub scenario_code: Option<i32>,
    pub ports: BTreeSet<u16>,
    pub operator_output: String,
    pub scenario_output: String,
}

impl<'a> Run<'a> {
    pub async fn prepare(setup: &'a Setup, script: Script<'_>) -> Result<Self> {
        let Script { disturbance, pacing, habits, waits, number } = script;
        let (copy, mirror) = setup.original.fork().await?;
        copy.skip_revisions(number).await?;
        let (user, is_stepwise) = (setup.original.user.clone(), pacing == Pacing::Stepwise);
        let stage = Arc::new(Stage::new(user, habits.clone(), disturbance.cloned(), is_stepwise, mirror));
        copy.server.lab().context("the cluster has no test lab")?.set_director(stage.clone());
        let folder = ScratchFolder::new().context("cannot make a temporary folder")?;
        let program =
            |words, name, kubeconfig| Program::new(words, folder.path().join(name), kubeconfig, &setup.keepers);
        let operator = program(&setup.operator, "operator", &copy.operator_kubeconfig)?;
        let scenario = program(&setup.scenario, "scenario", &copy.admin_kubeconfig)?;
        let (exit, is_disturbing) = Default::default();
        Ok(Self { setup, copy, stage, pacing, waits, operator, scenario, exit, is_disturbing, _folder: folder })
    }

    /// Keeps the operator, the scenario and the disturbance going until `ending` resolves.
    async fn play<T>(&self, ending: impl Future<Output = Result<T>>) -> Result<(T, Outcome)> {
        let ended = async { Ok((ending.await?, self.outcome())) };
        let background =
            async { tokio::try_join!(self.supervise(), self.play_scenario(), self.play_disturbance(), self.follow()) };
        tokio::select! {
            ended = ended => ended,
            Err(error) = background => Err(error),
        }
    }

    fn outcome(&self) -> Outcome {
        let keeper = self.stage.state().operator.as_ref().and_then(|life| life.keeper);
        let ports = listening_ports(keeper.filter(|_| self.stage.disturbance.is_none()));
        let state = self.stage.state();
        Outcome {
            state: state.mirror.state.clone(),
            trace: state.trace.clone(),
            was_disturbed: state.phase >= Phase::Reached,
            scenario_code: self.exit.get().map(|(code, _)| code),
            ports,
            operator_output: self.operator.tail(),
            scenario_output: self.scenario.tail(),
        }
    }

    /// The controllers change things too, with no request that the run would see.
    async fn follow(&self) -> Result<Infallible> {
        loop {
            self.stage.state().catch_up(&self.copy.server);
            real::sleep(TICK).await;
        }
    }

    /// Runs the operator whenever it is wanted, and starts it again if it exits.
    async fn supervise(&self) -> Result<Infallible> {
        let (stage, mut backoff) = (&self.stage, FIRST_BACKOFF);
        loop {
            stage.until(|state| state.wants_operator).await;
            let leases = stage.state().leases.clone();
            for (namespace, name) in leases {
                self.copy.expire_lease(&namespace, &name).await;
            }
            let mut process = self.operator.start()?;
            stage.update(|state| state.operator = Some(Life::kept_by(process.keeper())));
            let code = tokio::select! {
                code = process.ended() => Some(code),
                () = stage.until(|state| !state.wants_operator) => None,
            };
            if code.is_none() {
                process.kill().await;
            }
            stage.update(|state| state.operator = None);
            if let Some(code) = code {
                let is_hopeless = stage.update(|state| {
                    state.trace.exits += 1;
                    if !stage.habits.exits {
                        state.note_work();
                    }
                    !state.has_operator_asked && state.trace.exits >= FALSE_STARTS
                });
                ensure!(
                    !is_hopeless,
                    "the operator exits with {code} before it makes any request{}",
                    last_lines(&self.operator)
                );
                real::sleep(backoff).await;
                backoff = LONGEST_BACKOFF.min(2 * backoff);
            }
        }
    }

    async fn play_scenario(&self) -> Result<()> {
        let (stage, habits, limit) = (&self.stage, &self.stage.habits, self.setup.start_timeout);
        if !stage.within(limit, |state| state.has_operator_asked).await {
            let hint = "it must find the cluster by $KUBECONFIG, or needs a longer --start-timeout";
            bail!("the operator made no request in {limit:?}: {hint}{}", last_lines(&self.operator));
        }
        // Until its habits are known, only a longer pause shows that it has opened all its watches.
        let pause = if habits.first_reads.is_empty() { 3 * STEP_QUIET } else { STEP_QUIET / 2 };
        let is_listening = |life: &Life| life.last_novelty.is_some_and(|last| last.elapsed() >= pause);
        let is_ready = |state: &State| {
            let is_up = state.is_operator_up(habits) && state.operator.as_ref().is_some_and(is_listening);
            is_up && state.last_change.elapsed() >= pause
        };
        // It may need what the scenario installs.
        stage.within(LONGEST_WARM_UP, is_ready).await;
        stage.until(|state| !state.holds_scenario).await;

        stage.update(|state| state.trace.scenario_began = state.began.elapsed());
        stage.update(State::prompt);
        let code = self.scenario.start()?.ended().await;
        stage.update(|state| state.trace.scenario_ended = state.began.elapsed());
        self.exit.set(Some((code, real::now())));
        Ok(())
    }

    async fn play_disturbance(&self) -> Result<()> {
        let Some(class) = self.stage.disturbance.as_ref().map(|it| it.class).filter(|it| !it.is_stale()) else {
            return Ok(());
        };
        self.stage.until(|state| state.phase >= Phase::Reached).await;
        self.is_disturbing.set(true);
        self.disturb(class).await?;
        self.is_disturbing.set(false);
        Ok(())
    }
}

/// To follow the message of an error.
fn last_lines(program: &Program) -> String {
    let tail: String = program.tail().lines().map(|line| format!("\n  {line}")).collect();
    if tail.is_empty() { tail } else { format!(". Its last lines:{tail}") }
}
