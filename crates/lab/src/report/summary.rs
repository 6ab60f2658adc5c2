//! A client's requests summed up, with what looks wasteful among them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::SignedDuration;
use kelson_catalog::Catalog;
use serde::{Deserialize, Serialize};

use super::Fight;
use crate::record::{Cut, Recording, Request};

/// A hot loop is this many equal requests within the window. Leader election, at one every 2 s, stays well below.
const HOT_REQUESTS: usize = 20;
const HOT_WINDOW: SignedDuration = SignedDuration::from_secs(20);

/// What one user has asked of a cluster, or what all have.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    pub user: Option<String>,
    pub total: usize,
    /// By user, verb and resource, the most frequent first.
    pub requests: Vec<Tally>,
    /// Equal requests that came 20 times within 20 s.
    pub hot_loops: Vec<Repeat>,
    /// Updates, patches and deletes that left their object as it was.
    pub no_op_writes: Vec<Repeat>,
    pub fights: Vec<Fight>,
    /// Set if requests have been dropped.
    pub cut: Option<Cut>,
    /// Set if changes have been dropped, among which there may have been fights.
    pub history_cut: Option<Cut>,
    pub notes: Vec<String>,
    /// Every request in order, if that was asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<Request>,
}

/// The requests of one user with one verb on one resource.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Tally {
    pub user: String,
    pub verb: String,
    /// Such as `deployments.apps/status`, or a path.
    pub resource: String,
    pub count: usize,
    /// How often each HTTP code was the answer.
    pub codes: BTreeMap<u16, usize>,
    /// How many of them a fault rule fired on.
    pub faulted: usize,
}

/// Requests that are the same in all but their bodies.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Repeat {
    pub user: String,
    pub verb: String,
    /// Such as `deployments.apps/status`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub count: usize,
    /// The most that came within 20 s.
    pub peak: usize,
}

impl Recording {
    pub fn summary(&self, user: Option<&str>, with_log: bool, catalog: &Catalog) -> Summary {
        let ((log, cut), (fights, history_cut)) = (self.requests(user, 0), self.fights(user, catalog));
        let stranger = user.filter(|_| log.is_empty() && cut.is_none());
        Summary {
            user: user.map(String::from),
            total: log.len(),
            requests: tallies(&log),
            hot_loops: hot_loops(&log),
            no_op_writes: repeats(log.iter().filter(|request| request.no_op)),
            fights,
            cut,
            history_cut,
            notes: Vec::from_iter(stranger.map(super::note_on_stranger)),
            log: if with_log { log } else { Vec::new() },
        }
    }
}

fn tallies(log: &[Request]) -> Vec<Tally> {
    let mut tallies = BTreeMap::<_, Tally>::new();
    for request in log {
        let tally = tallies.entry((&request.user, request.target(), &request.verb)).or_default();
        tally.count += 1;
        tally.faulted += usize::from(request.fault.is_some());
        *tally.codes.entry(request.code).or_default() += 1;
    }
    let named = tallies.into_iter().map(|((user, resource, verb), it)| Tally {
        user: user.clone(),
        verb: verb.clone(),
        resource,
        ..it
    });
    let mut tallies: Vec<_> = named.collect();
    tallies.sort_by_key(|tally| Reverse(tally.count));
    tallies
}

fn hot_loops(log: &[Request]) -> Vec<Repeat> {
    // Each run of kubectl asks for discovery, and reviews that are created without a name differ in their bodies.
    let is_comparable = |it: &&Request| !it.resource.is_empty() && (it.verb != "create" || !it.name.is_empty());
    let mut repeats = repeats(log.iter().filter(is_comparable));
    repeats.retain(|repeat| repeat.peak >= HOT_REQUESTS);
    repeats
}

fn repeats<'a>(requests: impl Iterator<Item = &'a Request>) -> Vec<Repeat> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for it in requests {
        let same = [&it.user, &it.verb, &it.namespace, &it.name, &it.label_selector, &it.field_selector];
        groups.entry((it.target(), same)).or_default().push(it.time);
    }
    let repeats = groups.into_iter().map(|((resource, same), mut times)| {
        times.sort_unstable();
        let since = |end: usize| times[..end].partition_point(|time| times[end].duration_since(*time) > HOT_WINDOW);
        let peak = (0..times.len()).map(|end| end + 1 - since(end)).max().unwrap_or_default();
        let [user, verb, namespace, name, ..] = same.map(String::clone);
        Repeat { user, verb, resource, namespace, name, count: times.len(), peak }
    });
    let mut repeats: Vec<_> = repeats.collect();
    repeats.sort_by_key(|repeat| Reverse(repeat.count));
    repeats
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn a_hot_loop_is_one_request_that_comes_often() {
        let cases = [
            // (rule, resource, requests, milliseconds between them, names, peak)
            ("a tight loop", "pods", 50, 10, 1, Some(50)),
            ("one each second", "pods", 100, 1000, 1, Some(21)),
            ("a short burst", "pods", 19, 1, 1, None),
            ("leader election", "leases", 500, 2000, 1, None),
            ("many objects", "pods", 500, 1, 500, None),
            ("discovery", "", 500, 1, 1, None),
        ];
        for (rule, resource, count, gap, names, expected) in cases {
            let request = |index: i64| Request {
                time: Timestamp::from_millisecond(index * gap).unwrap(),
                resource: resource.into(),
                name: (index % names).to_string(),
                ..Request::default()
            };
            let log: Vec<_> = (0..count).map(request).collect();
            assert_eq!(hot_loops(&log).first().map(|found| found.peak), expected, "{rule}");
        }
    }
}
