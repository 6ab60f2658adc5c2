//! Which pods a rolling update replaces next.

use std::{ops::Range, sync::Arc};

use kelson_table::{Change, Gate, Profile};

use super::{
    model::StatefulSet,
    plan::{Members, is_healthy},
};
use crate::{
    objects::Pod,
    workloads::{count, history::is_at_revision, pods::Availability, up_to},
};

/// An outdated pod that is unavailable anyway does not wait for its turn.
const REPLACES_UNAVAILABLE_AT_ONCE: Change = Change::since("1.37");
/// `maxUnavailable` leaves out the pods below the partition.
const MEASURES_ONLY_UPDATABLE: Change = Change::since("1.38");

pub fn next(
    set: &StatefulSet,
    pods: &Members,
    latest: &str,
    availability: Availability,
    profile: Profile,
) -> Vec<Arc<Pod>> {
    if !set.rolls() {
        return Vec::new();
    }
    let is_healthy = |pod: &Pod| is_healthy(pod, availability);
    let is_replaceable = |pod: &Pod| !is_at_revision(pod, latest) && pod.is_active();
    if !profile.is_on(Gate::MaxUnavailableStatefulSet) {
        let mut from_the_top = updatable(set).rev().map(|ordinal| pods.get(&ordinal));
        let next = from_the_top.find(|pod| pod.is_none_or(|pod| !is_at_revision(pod, latest) || !is_healthy(pod)));
        return next.flatten().filter(|pod| is_replaceable(pod)).cloned().into_iter().collect();
    }
    let measured = measured(set, profile);
    let healthy = count(pods.range(measured.clone()).filter(|(_, pod)| is_healthy(pod)));
    let room = up_to(i64::from(max_unavailable(set, profile)) - (measured.end - measured.start - i64::from(healthy)));
    let outdated = || pods.range(updatable(set)).rev().filter(|(_, pod)| is_replaceable(pod));
    if !profile.has(REPLACES_UNAVAILABLE_AT_ONCE) {
        return outdated().take(room).map(|(_, pod)| pod.clone()).collect();
    }
    // One that would come back outdated would be replaced for ever. The highest never does.
    let moves_on = outdated().enumerate().filter(|(rank, (ordinal, _))| *rank == 0 || !set.is_held_back(**ordinal));
    let unavailable = moves_on.map(|(_, (_, pod))| pod).filter(|pod| !is_healthy(pod));
    unavailable.chain(outdated().map(|(_, pod)| pod).filter(|pod| is_healthy(pod)).take(room)).cloned().collect()
}

pub fn goes_one_at_a_time(set: &StatefulSet, profile: Profile) -> bool {
    !set.recreates() && (!profile.is_on(Gate::MaxUnavailableStatefulSet) || max_unavailable(set, profile) == 1)
}

fn max_unavailable(set: &StatefulSet, profile: Profile) -> i32 {
    let Range { start, end } = measured(set, profile);
    let total = (end - start).try_into().unwrap_or(i32::MAX);
    set.max_unavailable().and_then(|stated| stated.share_of(total, false)).unwrap_or(1).max(1)
}

fn updatable(set: &StatefulSet) -> Range<i64> {
    let end = set.ordinals().end;
    set.first_updated_ordinal().min(end)..end
}

fn measured(set: &StatefulSet, profile: Profile) -> Range<i64> {
    if profile.has(MEASURES_ONLY_UPDATABLE) { updatable(set) } else { set.ordinals() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        testing::{at, object},
        workloads::fixtures::{names, pods},
    };

    /// A letter for each ordinal: `o`ld or `n`ew, in capitals if ready, `x` for one that is going, and `-` for none.
    fn members(letters: &str) -> Members {
        let pod = |(letter, ordinal): (char, i64)| {
            let known =
                [('O', "ready,rev=1"), ('o', "rev=1"), ('N', "ready,rev=2"), ('n', "rev=2"), ('x', "ready,deleting")];
            let (_, traits) = known.into_iter().find(|(known, _)| *known == letter)?;
            Some((ordinal, pods(&format!("{ordinal}:{traits}")).remove(0)))
        };
        letters.chars().zip(0..).filter_map(pod).collect()
    }

    #[test]
    fn a_rollout_keeps_within_its_allowance() {
        let rolling = |most, partition: i32| json!({"partition": partition, "maxUnavailable": most});
        let cases = [
            // (rule, version, gate, rollingUpdate, pods, expected)
            ("two at a time", "1.37", true, rolling(json!(2), 0), "OOOOO", "4 3"),
            ("one without the gate", "1.37", false, rolling(json!(2), 0), "OOOOO", "4"),
            ("a share is rounded down", "1.37", true, rolling(json!("50%"), 0), "OOOOO", "4 3"),
            ("but not to none", "1.37", true, rolling(json!("10%"), 0), "OOO", "2"),
            ("room is used as it comes", "1.37", true, rolling(json!(2), 0), "OOOxN", "2"),
            ("a missing pod counts", "1.37", true, rolling(json!(2), 0), "OOO-n", ""),
            ("unavailable pods go at once", "1.37", true, rolling(json!(1), 0), "ooOO", "1 0"),
            ("and leave the rest their room", "1.37", true, rolling(json!(3), 0), "OOOo", "3 2 1"),
            ("but not at first", "1.35", true, rolling(json!(1), 0), "ooOO", ""),
            ("nor one that would come back as it is", "1.37", true, json!(null), "oOo", "2"),
            ("a pod below the partition counts", "1.37", true, rolling(json!("50%"), 2), "oOOOOO", "5 4"),
            ("as does its share", "1.37", true, rolling(json!("50%"), 2), "OOOOOO", "5 4 3"),
            ("until it does not", "1.38", true, rolling(json!("50%"), 2), "ooOOOO", "5 4"),
            ("a partition past the end", "1.38", true, rolling(json!(2), 9), "OO", ""),
        ];
        for (rule, version, is_on, rolling, letters, expected) in cases {
            let set = object(json!({
                "spec": {"replicas": letters.len(), "updateStrategy": {"rollingUpdate": rolling}},
                "status": {"currentReplicas": letters.len()},
            }));
            let profile = Profile::of(version.parse().unwrap()).with(Gate::MaxUnavailableStatefulSet, is_on);
            let availability = Availability { min_ready_seconds: 0, now: at("00:00:05") };
            assert_eq!(names(&next(&set, &members(letters), "2", availability, profile)), expected, "{rule}");
        }
    }
}
