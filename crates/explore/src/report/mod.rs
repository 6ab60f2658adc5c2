//! What an exploration tells the user, as text, JSON or JUnit.

mod junit;
#[cfg(test)]
mod tests;
mod text;

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;

use crate::{Difference, Ending, Planned, Request};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub findings: Vec<Finding>,
    /// Why no judgement was possible.
    pub error: Option<String>,
    /// Every disturbance that was planned.
    pub disturbances: Vec<Attempt>,
    pub undisturbed_runs: usize,
    /// The fields that were learned to vary by themselves.
    pub varying: BTreeSet<String>,
    pub notes: Vec<String>,
    pub seed: u64,
    #[serde(rename = "seconds", serialize_with = "crate::request::seconds")]
    pub took: Duration,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub id: String,
    pub class: &'static str,
    pub disturbance: String,
    pub problem: &'static str,
    pub summary: String,
    pub differences: Vec<Difference>,
    pub requests: Vec<Request>,
    /// The last lines of each.
    pub operator_output: String,
    pub scenario_output: String,
    /// The words of the command that replays it.
    #[serde(serialize_with = "text::as_command")]
    pub replay: Vec<String>,
    /// Since the exploration began.
    #[serde(rename = "foundAfterSeconds", serialize_with = "crate::request::seconds")]
    pub found_after: Duration,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub id: String,
    pub class: &'static str,
    pub disturbance: String,
    #[serde(flatten)]
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "verdict", content = "finding", rename_all = "camelCase")]
pub enum Verdict {
    Passed,
    Finding,
    /// It looked like the finding with this ID, and so was not waited for.
    LikeFinding(String),
    /// The write that it was meant for did not come.
    NotReached,
    NotReproduced,
    ScenarioImpatient,
    /// It looked wrong when the exploration ended.
    Unconfirmed,
    NotTried,
}

impl Attempt {
    pub fn new(planned: &Planned) -> Self {
        let (id, class) = (planned.disturbance.to_string(), planned.disturbance.class.name());
        Self { id, class, disturbance: planned.description.clone(), verdict: Verdict::NotTried }
    }
}

impl Verdict {
    /// Why there is no judgement of it.
    fn excuse(&self) -> Option<&'static str> {
        match self {
            Self::Passed | Self::Finding | Self::LikeFinding(_) => None,
            Self::NotReached => Some("the write that was to be disturbed did not come"),
            Self::NotReproduced => Some("something went wrong once, but not in every replay"),
            Self::ScenarioImpatient => Some("the scenario gave up while the operator was still recovering"),
            Self::Unconfirmed => Some("something looked wrong, but the exploration ended before it was confirmed"),
            Self::NotTried => Some("the exploration ended first"),
        }
    }
}

impl Ending {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Differs => "endStateDiffers",
            Self::NeverSettles => "neverSettles",
            Self::ScenarioFailed | Self::ScenarioImpatient => "scenarioFails",
            Self::ScenarioHangs => "scenarioHangs",
        }
    }
}

impl Report {
    fn count(&self, is_counted: impl Fn(&Verdict) -> bool) -> usize {
        self.disturbances.iter().filter(|attempt| is_counted(&attempt.verdict)).count()
    }

    fn judged(&self) -> usize {
        self.count(|verdict| verdict.excuse().is_none())
    }

    /// For when the undisturbed runs that the findings were judged by turn out to disagree.
    pub fn retract(&mut self) {
        self.findings.clear();
        let blamed =
            self.disturbances.iter_mut().filter(|it| matches!(it.verdict, Verdict::Finding | Verdict::LikeFinding(_)));
        blamed.for_each(|attempt| attempt.verdict = Verdict::Unconfirmed);
    }

    /// Gives the reason if, though nothing broke off, "no findings" would say too much.
    pub fn conclude(&mut self) {
        if self.error.is_some() || !self.findings.is_empty() {
            return;
        }
        if self.count(|verdict| *verdict == Verdict::Unconfirmed) > 0 {
            self.error = Some("the budget ran out while something looked wrong; pass a larger --budget".into());
        } else if self.judged() == 0 {
            self.error = Some("no disturbed run could be judged".into());
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self.findings.is_empty() {
            true if self.error.is_some() => 2,
            true => 0,
            false => 1,
        }
    }
}
