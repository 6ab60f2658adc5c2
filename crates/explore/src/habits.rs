//! How the operator and the scenario behave when nothing goes wrong. Waits are measured against this.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::{Actor, Request};

/// What one run did, and when.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub requests: Vec<Request>,
    pub scenario_began: Duration,
    pub scenario_ended: Duration,
    /// How often the operator ended by itself.
    pub exits: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Habits {
    /// What it reads as it starts. Until it has, it is not up.
    pub first_reads: BTreeSet<String>,
    /// The longest that it took to act on a change.
    pub reaction: Duration,
    /// The longest that nothing changed while the scenario ran.
    pub lull: Duration,
    /// It exits by itself, and relies on being started again.
    pub exits: bool,
    /// Even when all is done it writes, as a poller or a heartbeat does. Then only changes count as work.
    pub is_never_still: bool,
    /// How much work it does in a run.
    pub writes: usize,
}

/// A write this long after the last change is no longer an echo of it.
const ECHO: Duration = Duration::from_millis(400);

impl Habits {
    pub fn learn(traces: &[Trace]) -> Self {
        let first_reads = |trace: &Trace| -> BTreeSet<String> {
            // What it reads after a write may depend on what there was to do.
            let early = trace.own().take_while(|it| it.at < trace.scenario_began && !it.is_write());
            early.filter(|it| it.verb != "get" && it.is_read() && it.is_work()).map(|it| it.resource.clone()).collect()
        };
        let is_never_still = traces.iter().any(|trace| trace.idle_writes().next().is_some());
        let writes =
            |trace: &Trace| trace.own().filter(|it| if is_never_still { it.changed } else { it.is_write() }).count();
        Self {
            first_reads: traces.iter().map(first_reads).reduce(|common, next| &common & &next).unwrap_or_default(),
            reaction: traces.iter().map(Trace::reaction).max().unwrap_or_default(),
            lull: traces.iter().map(Trace::lull).max().unwrap_or_default(),
            exits: traces.iter().any(|trace| trace.exits > 0),
            is_never_still,
            writes: traces.iter().map(writes).max().unwrap_or_default(),
        }
    }
}

impl Trace {
    fn own(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| request.actor == Actor::Operator)
    }

    fn changes(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| request.changed)
    }

    fn idle_writes(&self) -> impl Iterator<Item = &Request> {
        let done = self.changes().last().map_or(self.scenario_began, |change| change.at) + ECHO;
        self.own().filter(move |request| request.is_write() && request.at > done)
    }

    /// The longest that the operator took to act on a change.
    pub fn reaction(&self) -> Duration {
        let pairs = self.changes().zip(self.changes().skip(1)).filter(|(_, next)| next.actor == Actor::Operator);
        pairs.map(|(last, next)| next.at.saturating_sub(last.at)).max().unwrap_or_default()
    }

    fn lull(&self) -> Duration {
        let during =
            self.changes().map(|it| it.at).filter(|at| (self.scenario_began..self.scenario_ended).contains(at));
        let moments: Vec<_> = [self.scenario_began].into_iter().chain(during).chain([self.scenario_ended]).collect();
        moments.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).max().unwrap_or_default()
    }

    pub fn has_operator_changes(&self) -> bool {
        self.own().any(|request| request.changed)
    }

    /// A clause on the operator's last request that was refused, if any was. It is often why nothing happens.
    pub fn refusal(&self) -> String {
        let refused = self.own().filter(|request| request.code >= 400 && request.code != 404).last();
        let refused = refused.or_else(|| self.own().last().filter(|request| request.code == 404));
        refused.map(|it| format!("; the operator's `{}` got {}", it.summary(), it.code)).unwrap_or_default()
    }

    /// The write with which the operator most recently kept busy, such as `patch widgets default/a`.
    pub fn last_write(&self) -> Option<String> {
        self.own().filter(|request| request.is_write()).last().map(Request::summary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::request::parse;

    fn habits(runs: &[&str]) -> Habits {
        let (scenario_began, scenario_ended) = (Duration::from_secs(1), Duration::from_secs(9));
        let trace = |run: &&str| Trace { requests: parse(run), scenario_began, scenario_ended, exits: 0 };
        Habits::learn(&runs.iter().map(trace).collect::<Vec<_>>())
    }

    #[test]
    fn habits_are_what_every_run_shows() {
        let learned = habits(&[
            "o list w; o watch c; o get c a; s create w a @2; o list late; o create c a @4; o patch w a =",
            "o list w; s create w a @2; o create c a @3",
        ]);
        let (reaction, lull) = (Duration::from_secs(2), Duration::from_secs(6));
        assert_eq!(
            learned,
            Habits { first_reads: ["w".into()].into(), reaction, lull, exits: false, is_never_still: false, writes: 2 }
        );
    }

    #[test]
    fn the_writes_of_a_poller_count_only_if_they_change_something() {
        let learned = habits(&["s create w a @2; o patch c a; o patch c a = @3; o patch c a = @4"]);
        assert_eq!((learned.is_never_still, learned.writes), (true, 1));
    }
}
