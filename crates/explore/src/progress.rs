//! When a run is over.
//!
//! A run that has reached the expected state ends soon. Any other is given all the operator's time to retry.

use std::time::Duration;

use crate::Habits;

#[derive(Clone, Copy, Debug)]
pub struct Waits {
    /// Without a change for this long, a state that is right is final.
    pub quiet: Duration,
    /// After this long, a state that is wrong is worth replaying.
    pub grace: Duration,
    /// After this long, it is final.
    pub patience: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scenario {
    Running,
    Succeeded,
    Failed,
}

/// A run as it stands.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub scenario: Scenario,
    pub is_as_expected: bool,
    /// The operator is up, has had a look at the last change, and is not about to retry.
    pub is_attentive: bool,
    /// Since anything changed, the disturbance came, or the operator came back from it.
    pub idle: Duration,
    /// Since the operator last did work, as [`Habits`] counts that.
    pub still: Duration,
    /// Since the scenario's last change or the disturbance, and the operator's work in that time.
    pub unprompted: (Duration, usize),
    /// The operator was still recovering when the scenario had gone on without it.
    pub has_outlasted_scenario: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Wait,
    /// Wait on, though it looks as if it will end so.
    Suspect(Ending),
    End(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ending {
    Passed,
    Differs,
    NeverSettles,
    ScenarioFailed,
    ScenarioHangs,
    /// The scenario gave up while the operator was still recovering, which proves nothing.
    ScenarioImpatient,
}

/// Work that changes nothing need only pause this long, as a slow resync does.
const PAUSE: Duration = Duration::from_secs(1);

impl Progress {
    pub fn next(&self, habits: &Habits, waits: Waits) -> Next {
        let after = |time: Duration, allowance: Duration, ending| match time.saturating_sub(allowance) {
            time if time >= waits.patience => Next::End(ending),
            time if time >= waits.grace => Next::Suspect(ending),
            _ => Next::Wait,
        };
        let (unprompted, work) = self.unprompted;
        let is_changing = self.idle < waits.grace;
        let is_restless = work > 2 * habits.writes + 5 && (is_changing || self.is_as_expected && self.still < PAUSE);
        let is_calm = self.is_attentive && self.idle >= waits.quiet && self.still >= PAUSE.min(waits.quiet);
        let usual_work = habits.reaction * u32::try_from(habits.writes).unwrap_or(u32::MAX);
        // Retries that come seldom, and each leave a mark, would keep a run from ever being idle.
        let is_overdue =
            !self.is_as_expected && work > habits.writes && unprompted >= 2 * waits.patience + usual_work + habits.lull;
        match self.scenario {
            Scenario::Succeeded if is_calm && self.is_as_expected => Next::End(Ending::Passed),
            Scenario::Failed if is_calm && self.has_outlasted_scenario => Next::End(Ending::ScenarioImpatient),
            _ if is_restless => after(unprompted, habits.reaction, Ending::NeverSettles),
            _ if is_overdue && is_changing => Next::End(Ending::NeverSettles),
            Scenario::Running => after(self.idle, habits.lull, Ending::ScenarioHangs),
            // All is as it should be, and the operator has nothing that would make it look.
            Scenario::Succeeded if self.is_as_expected && self.idle >= waits.patience => Next::End(Ending::Passed),
            Scenario::Succeeded if self.is_as_expected => Next::Wait,
            Scenario::Succeeded => after(self.idle, habits.reaction, Ending::Differs),
            Scenario::Failed if self.has_outlasted_scenario => {
                after(self.idle, Duration::ZERO, Ending::ScenarioImpatient)
            }
            Scenario::Failed => after(self.idle, habits.reaction, Ending::ScenarioFailed),
        }
    }
}

#[cfg(test)]
mod tests {
    use Ending::*;
    use Next::*;

    use super::*;

    #[test]
    fn only_a_right_state_ends_a_run_early() {
        let seconds = Duration::from_secs;
        let waits = Waits { quiet: seconds(2), grace: seconds(4), patience: seconds(30) };
        let habits = Habits { reaction: seconds(1), lull: seconds(10), writes: 3, ..Habits::default() };
        // (rule, what holds, seconds idle, seconds still, seconds unprompted, work since, next)
        let cases = [
            ("right, but just changed", "succeeded right", 1, 1, 1, 1, Wait),
            ("right and quiet", "succeeded right", 2, 2, 2, 1, End(Passed)),
            ("right, but a retry may come", "succeeded right inattentive", 9, 9, 9, 1, Wait),
            ("right, and no retry came", "succeeded right inattentive", 30, 30, 30, 1, End(Passed)),
            ("wrong for a moment", "succeeded", 4, 4, 4, 1, Wait),
            ("wrong for a while", "succeeded", 5, 5, 5, 1, Suspect(Differs)),
            ("wrong for good", "succeeded", 31, 31, 31, 1, End(Differs)),
            ("wrong, with retries that fail", "succeeded", 31, 0, 31, 99, End(Differs)),
            ("slow and steady", "succeeded", 3, 3, 70, 11, Wait),
            ("slow, and never there", "succeeded", 3, 3, 73, 4, End(NeverSettles)),
            ("busy for a while", "succeeded", 0, 0, 9, 99, Suspect(NeverSettles)),
            ("busy for good", "running", 0, 0, 31, 99, End(NeverSettles)),
            ("writes that change nothing", "succeeded right", 31, 0, 31, 99, End(NeverSettles)),
            ("busy, and then done", "succeeded right", 2, 2, 31, 99, End(Passed)),
            ("a scenario that sleeps", "running", 13, 13, 13, 1, Wait),
            ("a scenario that waits", "running", 40, 40, 40, 1, End(ScenarioHangs)),
            ("a failure, with time to retry", "failed", 9, 9, 9, 1, Suspect(ScenarioFailed)),
            ("a failure for good", "failed", 31, 31, 31, 1, End(ScenarioFailed)),
            ("a failure before the retry", "failed outlasted", 2, 2, 9, 1, End(ScenarioImpatient)),
        ];
        for (rule, holds, idle, still, unprompted, work, expected) in cases {
            let scenario = match holds.split(' ').next() {
                Some("running") => Scenario::Running,
                Some("failed") => Scenario::Failed,
                _ => Scenario::Succeeded,
            };
            let progress = Progress {
                scenario,
                is_as_expected: holds.contains("right"),
                is_attentive: !holds.contains("inattentive"),
                idle: seconds(idle),
                still: seconds(still),
                unprompted: (seconds(unprompted), work),
                has_outlasted_scenario: holds.contains("outlasted"),
            };
            assert_eq!(progress.next(&habits, waits), expected, "{rule}");
        }
    }
}
