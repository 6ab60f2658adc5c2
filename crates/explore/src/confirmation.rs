//! Whether replays bear out what a run showed.

use std::collections::BTreeSet;

use crate::{Difference, Ending};

/// How a run ended, and how its end state differs.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub ending: Ending,
    pub differences: Vec<Difference>,
}

impl Problem {
    /// Runs that have the same one most likely show the same bug.
    pub fn signature(&self) -> (Ending, BTreeSet<String>) {
        // The state of an operator that never settles is different at every look.
        let differences = self.differences.iter().filter(|_| self.ending != Ending::NeverSettles);
        (self.ending, differences.map(Difference::signature).collect())
    }

    fn is_real(&self) -> bool {
        match self.ending {
            Ending::Passed | Ending::ScenarioImpatient => false,
            Ending::Differs => !self.differences.is_empty(),
            Ending::NeverSettles | Ending::ScenarioFailed | Ending::ScenarioHangs => true,
        }
    }
}

/// What is left of `first`, if every replay went wrong too. Of a different end state, that is what they all share.
///
/// Replays are paced in other ways and wait less, so one bug may end them in other ways.
pub fn confirm(mut first: Problem, replays: &[Problem]) -> Option<Problem> {
    let alike = || replays.iter().filter(|replay| replay.ending == first.ending);
    let needs_its_like = first.ending == Ending::Differs;
    let is_borne_out = !replays.is_empty() && replays.iter().all(Problem::is_real);
    if !is_borne_out || needs_its_like && alike().next().is_none() {
        return None;
    }
    if first.ending == Ending::Differs {
        let seen: Vec<_> = alike().map(|replay| replay.signature().1).collect();
        first.differences.retain(|difference| seen.iter().all(|seen| seen.contains(&difference.signature())));
    }
    first.is_real().then_some(first)
}

#[cfg(test)]
mod tests {
    use Ending::*;

    use super::*;
    use crate::Key;

    fn problem((ending, missing): (Ending, &str)) -> Problem {
        let key = |resource: char| Key { resource: resource.into(), namespace: String::new(), name: "x".into() };
        Problem { ending, differences: missing.chars().map(|it| Difference::Missing { object: key(it) }).collect() }
    }

    #[test]
    fn a_finding_is_what_every_replay_shows() {
        let cases = [
            ("the same", (Differs, "a"), [(Differs, "a"), (Differs, "a")], Some((Differs, "a"))),
            ("one passes", (Differs, "a"), [(Differs, "a"), (Passed, "")], None),
            ("only a part", (Differs, "ab"), [(Differs, "bc"), (Differs, "ab")], Some((Differs, "b"))),
            ("another difference", (Differs, "a"), [(Differs, "a"), (Differs, "b")], None),
            ("since learned to vary", (Differs, ""), [(Differs, ""), (Differs, "")], None),
            ("a slow replay timed out", (Differs, "a"), [(ScenarioFailed, ""), (Differs, "a")], Some((Differs, "a"))),
            ("both timed out", (Differs, "a"), [(ScenarioFailed, ""), (ScenarioFailed, "")], None),
            ("replays wait less", (ScenarioFailed, "a"), [(ScenarioHangs, "a"); 2], Some((ScenarioFailed, "a"))),
            ("a hasty scenario", (ScenarioFailed, ""), [(ScenarioFailed, ""), (ScenarioImpatient, "")], None),
            ("a loop", (NeverSettles, ""), [(NeverSettles, "a"), (Differs, "a")], Some((NeverSettles, ""))),
        ];
        for (rule, first, replays, expected) in cases {
            assert_eq!(confirm(problem(first), &replays.map(problem)), expected.map(problem), "{rule}");
        }
        assert_eq!(confirm(problem((ScenarioFailed, "")), &[]), None);
    }
}
