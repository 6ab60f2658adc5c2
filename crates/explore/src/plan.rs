//! Which disturbances to try, and in which order.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{Actor, Class, Disturbance, Request, Target, Trace};

#[derive(Clone, Debug)]
pub struct Planned {
    pub disturbance: Disturbance,
    pub description: String,
}

/// The classes take turns, so that a budget that runs out has still seen some of each.
pub fn plan(traces: &[Trace], seed: u64) -> Vec<Planned> {
    let changes = |trace: &&Trace| trace.requests.iter().filter(|it| it.changed).count();
    let Some(Trace { requests, .. }) = traces.iter().max_by_key(changes) else { return Vec::new() };
    let (reads, stable) = (Reads::of(requests), stable_objects(traces));
    let mut by_class = BTreeMap::<Class, Vec<Planned>>::new();
    let mut counts = HashMap::<_, Count>::new();
    for (at, write) in requests.iter().enumerate().filter(|(_, request)| request.is_write()) {
        let object = (write.namespace.clone(), write.name.clone());
        // The name of a new object is in the body, and may be yet to be generated.
        let object = Some(object).filter(|object| write.verb != "create" && stable.contains(object));
        let mut count = Count::default();
        for object in BTreeSet::from([None, object.clone()]) {
            count = counts.entry((write.actor as u8, &write.verb, &write.resource, object)).or_default().add(write);
        }
        let target = Target { verb: write.verb.clone(), resource: write.resource.clone(), object };
        for class in classes(write, &requests[at + 1..], &reads) {
            let nth = if class.follows_the_write() { count.changes } else { count.attempts };
            let disturbance = Disturbance { class, target: target.clone(), nth };
            by_class
                .entry(class)
                .or_default()
                .push(Planned { disturbance, description: class.describe(&write.summary()) });
        }
    }
    let mut random = fastrand::Rng::with_seed(seed);
    by_class.values_mut().for_each(|planned| random.shuffle(planned));
    let mut turns: Vec<_> = by_class.into_values().flat_map(|planned| planned.into_iter().enumerate()).collect();
    turns.sort_by_key(|(turn, _)| *turn);
    turns.into_iter().map(|(_, planned)| planned).collect()
}

#[derive(Clone, Copy, Default)]
struct Count {
    attempts: usize,
    changes: usize,
}

impl Count {
    fn add(&mut self, write: &Request) -> Self {
        self.attempts += 1;
        self.changes += usize::from(write.changed);
        *self
    }
}

/// How the operator learns of things.
struct Reads<'a> {
    collections: BTreeSet<&'a str>,
    watches: bool,
    allows_stale: bool,
}

impl<'a> Reads<'a> {
    fn of(requests: &'a [Request]) -> Self {
        let reads = || requests.iter().filter(|it| it.actor == Actor::Operator && it.is_read() && it.is_work());
        Self {
            collections: reads().map(Request::collection).collect(),
            watches: reads().any(|it| it.verb == "watch"),
            allows_stale: reads().any(|it| it.allows_stale),
        }
    }
}

fn stable_objects(traces: &[Trace]) -> BTreeSet<(String, String)> {
    let written = |trace: &Trace| -> BTreeSet<_> {
        trace.requests.iter().filter(|it| it.is_write()).map(|it| (it.namespace.clone(), it.name.clone())).collect()
    };
    traces.iter().map(written).reduce(|common, next| &common & &next).unwrap_or_default()
}

fn classes(write: &Request, later: &[Request], reads: &Reads) -> Vec<Class> {
    if !write.changed {
        return Vec::new();
    }
    if write.actor == Actor::Operator {
        let stale = reads.allows_stale.then_some(Class::StaleOwn);
        return [Class::Kill, Class::Fail, Class::LostAnswer].into_iter().chain(stale).collect();
    }
    let mut later = later.iter().filter(|it| it.changed);
    let has_effect = later.clone().next().is_some_and(|next| next.actor == Actor::Operator);
    if !has_effect && !reads.collections.contains(write.collection()) {
        return Vec::new();
    }
    let is_same = |next: &Request| next.collection() == write.collection() && next.name == write.name;
    // If the operator writes to it first, then it has a finalizer, and would not go without the operator.
    let next = later.find(|it| it.actor == Actor::Scenario || is_same(it));
    let is_remade = write.verb == "delete" && next.is_some_and(|next| next.actor == Actor::Scenario && is_same(next));
    let classes = [
        (Class::Away, true),
        (Class::AwayUntilRemade, is_remade),
        (Class::CutWatch, reads.watches),
        (Class::ExpiredWatch, reads.watches),
        (Class::StaleBefore, reads.allows_stale),
        (Class::StaleAfter, reads.allows_stale),
    ];
    classes.into_iter().filter_map(|(class, applies)| applies.then_some(class)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::request::parse;

    fn ids(runs: &[&str], seed: u64) -> Vec<String> {
        let traces: Vec<_> = runs.iter().map(|run| Trace { requests: parse(run), ..Trace::default() }).collect();
        plan(&traces, seed).iter().map(|planned| planned.disturbance.to_string()).collect()
    }

    #[test]
    fn only_what_can_happen_to_this_operator_is_planned() {
        let cases: [(&str, &[&str], &str); 9] = [
            ("each write", &["o create c a"], "fail:1:create:c kill:1:create:c lost-answer:1:create:c"),
            (
                "a write that changes nothing is only counted",
                &["o patch c a =; o patch c a"],
                "fail:2:patch:c:/a kill:1:patch:c:/a lost-answer:1:patch:c:/a",
            ),
            (
                "a name that varies is left out",
                &["o patch c a", "o patch c b"],
                "fail:1:patch:c kill:1:patch:c lost-answer:1:patch:c",
            ),
            ("events and leases", &["o create events a; o update leases.coordination.k8s.io a"], ""),
            ("polling has no watch to cut", &["o list w; s create w a; s create other a"], "away:1:create:w"),
            ("a watch", &["o watch w; s create w a"], "away:1:create:w cut-watch:1:create:w expired-watch:1:create:w"),
            (
                "a list that may be stale",
                &["o list w ~; s create w a; o create c a"],
                "away:1:create:w fail:1:create:c kill:1:create:c lost-answer:1:create:c \
                 stale-after:1:create:w stale-before:1:create:w stale-own:1:create:c",
            ),
            (
                "an object that is made again",
                &["o list w; s delete w a; s create w a"],
                "away-until-remade:1:delete:w:/a away:1:create:w away:1:delete:w:/a",
            ),
            (
                "one that has a finalizer",
                &["o list w; s delete w a; o patch w a; s create w a"],
                "away:1:create:w away:1:delete:w:/a fail:1:patch:w:/a kill:1:patch:w:/a lost-answer:1:patch:w:/a",
            ),
        ];
        for (rule, runs, expected) in cases {
            let mut ids = ids(runs, 1);
            ids.sort();
            assert_eq!(ids.join(" "), expected, "{rule}");
        }
    }

    #[test]
    fn the_seed_sets_the_order_and_the_classes_take_turns() {
        let run = ["o create a a; o create b a; o create c a; o create d a"];
        assert_eq!(ids(&run, 1), ids(&run, 1));
        assert_ne!(ids(&run, 1), ids(&run, 2));
        let first: Vec<_> = ids(&run, 1).iter().take(3).map(|id| id.split(':').next().unwrap().to_owned()).collect();
        assert_eq!(first, ["kill", "fail", "lost-answer"]);
    }
}
