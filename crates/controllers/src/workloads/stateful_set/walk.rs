//! Lets a large set that goes one pod at a time look only at that pod and its neighbours.
//!
//! Looking at all members for each step would cost quadratic work. A walk begins when all members but one are healthy,
//! and ends when any pod further away changes. The status waits for the next look at all of them.

use std::{collections::HashMap, ops::RangeInclusive, sync::Arc, time::Duration};

use kelson_clock::Instant;
use kelson_table::Profile;

use super::{
    model::StatefulSet,
    plan::{self, Members, Scaling, are_updated, is_healthy},
    rollout::goes_one_at_a_time,
};
use crate::{
    objects::Pod,
    runtime::Key,
    workloads::{
        history::{Revision, is_at_revision},
        pods::Availability,
    },
};

/// A smaller set is looked at whole each time.
const MIN_MEMBERS: usize = 64;
/// A walk ends after a step for this share of the members, or after this time for each member.
const MEMBERS_PER_STEP: usize = 8;
const TIME_PER_MEMBER: Duration = Duration::from_millis(1);
const MIN_TIME: Duration = Duration::from_secs(1);

pub struct Walk {
    /// The set's UID and generation.
    spec: (String, i64),
    profile: Profile,
    pub current: Arc<Revision>,
    pub latest: Arc<Revision>,
    /// The ordinal that was last acted on.
    at: i64,
    /// Whether all ordinals above it have an updated pod. Otherwise none has a pod.
    is_rolling: bool,
    steps_left: usize,
    pub ends_at: Instant,
}

/// The walk of each large set, and the lowest and highest ordinal that has changed since the set was last looked at.
#[derive(Default)]
pub struct Walks(HashMap<Key, (Option<Walk>, Option<Span>)>);

type Span = (i64, i64);

impl Walks {
    pub fn touch(&mut self, set: &Key, ordinal: i64) {
        if let Some((_, touched)) = self.0.get_mut(set) {
            let (lowest, highest) = touched.unwrap_or((ordinal, ordinal));
            *touched = Some((lowest.min(ordinal), highest.max(ordinal)));
        }
    }

    /// The ordinal that the set's walk last acted on, which its status may not show yet.
    pub fn position(&self, key: &Key, set: &StatefulSet) -> Option<i64> {
        self.0.get(key)?.0.as_ref().filter(|walk| walk.is_for(set)).map(|walk| walk.at)
    }

    /// Takes the set's walk if it still holds, and notes changes from now on.
    pub fn resume(&mut self, key: &Key, set: &StatefulSet, now: Instant) -> Option<Walk> {
        let (walk, touched) = self.0.insert(key.clone(), (None, None))?;
        walk.filter(|walk| {
            let is_near =
                touched.is_none_or(|(low, high)| walk.window().contains(&low) && walk.window().contains(&high));
            is_near && walk.is_for(set) && walk.steps_left > 0 && now < walk.ends_at
        })
    }

    pub fn keep(&mut self, key: &Key, walk: Option<Walk>) {
        match (walk, self.0.get_mut(key)) {
            (Some(walk), Some((slot, _))) => *slot = Some(walk),
            _ => drop(self.0.remove(key)),
        }
    }
}

impl Walk {
    /// After a look at all `members`, which led to `scaling`.
    pub fn begin(
        set: &StatefulSet,
        members: &Members,
        scaling: &Scaling,
        [current, latest]: [&Arc<Revision>; 2],
        availability: Availability,
        profile: Profile,
        now: Instant,
    ) -> Option<Self> {
        let at = only_ordinal(set, scaling).filter(|_| members.len() >= MIN_MEMBERS)?;
        if !goes_one_at_a_time(set, profile) && !are_updated(members, &latest.metadata.name) {
            return None;
        }
        let (start, top) = (set.ordinals().start, at.max(*members.last_key_value()?.0));
        let is_rolling = top + 1 == set.ordinals().end;
        let is_updated = |(_, pod): (_, &Arc<Pod>)| is_rolling && is_at_revision(pod, &latest.metadata.name);
        let is_sound = *members.first_key_value()?.0 >= start && are_healthy(members, start..=top, at, availability);
        (is_sound && members.range(at + 1..).all(is_updated)).then(|| Self {
            spec: (set.metadata.uid.clone(), set.metadata.generation),
            profile,
            current: current.clone(),
            latest: latest.clone(),
            at,
            is_rolling,
            steps_left: members.len() / MEMBERS_PER_STEP,
            ends_at: now + MIN_TIME.max(TIME_PER_MEMBER * u32::try_from(members.len()).unwrap_or(u32::MAX)),
        })
    }

    fn is_for(&self, set: &StatefulSet) -> bool {
        self.spec.0 == set.metadata.uid && self.spec.1 == set.metadata.generation
    }

    pub fn window(&self) -> RangeInclusive<i64> {
        self.at - 1..=self.at + 1
    }

    /// What a look at all members would do, given those `near` in the window. Nothing if only such a look can tell.
    pub fn step(&mut self, set: &StatefulSet, near: &Members, availability: Availability) -> Option<Scaling> {
        let (at, is_rolling, ordinals) = (self.at, self.is_rolling, set.ordinals());
        let top = if is_rolling { (at + 1).min(ordinals.end - 1) } else { at };
        let is_updated =
            |(ordinal, pod): (&i64, &Arc<Pod>)| *ordinal <= top && is_at_revision(pod, &self.latest.metadata.name);
        if at <= ordinals.start
            || !are_healthy(near, at - 1..=top, at, availability)
            || !near.range(at + 1..).all(is_updated)
        {
            return None;
        }
        let narrowed = set.narrowed((at - 1).min(ordinals.end)..(at + 2).min(ordinals.end));
        let scaling = plan::plan(&narrowed, near, &self.latest.metadata.name, availability, self.profile);
        let is_busy = near.get(&at).is_some_and(|pod| !is_healthy(pod, availability));
        match only_ordinal(set, &scaling) {
            Some(next) if next == at || !is_busy => self.at = next,
            None if is_busy && scaling.create.is_empty() && scaling.delete.is_empty() => return Some(scaling),
            _ => return None,
        }
        // Coming down to the last ordinal, or up to it, is where scaling may turn into a rollout.
        self.is_rolling |= self.at + 1 == ordinals.end;
        self.steps_left -= usize::from(self.at != at);
        Some(scaling)
    }
}

fn only_ordinal(set: &StatefulSet, scaling: &Scaling) -> Option<i64> {
    match (&scaling.create[..], &scaling.delete[..]) {
        ([ordinal], []) => Some(*ordinal),
        ([], [pod]) => set.ordinal_of(&pod.metadata),
        _ => None,
    }
}

fn are_healthy(members: &Members, mut ordinals: RangeInclusive<i64>, except: i64, availability: Availability) -> bool {
    ordinals.all(|ordinal| ordinal == except || members.get(&ordinal).is_some_and(|pod| is_healthy(pod, availability)))
}

#[cfg(test)]
mod tests {
    use kelson_clock::Rng;
    use serde_json::json;

    use super::*;
    use crate::{
        testing::{at, object},
        workloads::fixtures::{names, pods},
    };

    #[test]
    fn a_walk_does_what_a_look_at_all_members_would() {
        let revision: Arc<Revision> = object(json!({"metadata": {"name": "2"}}));
        let (availability, key) = (Availability { min_ready_seconds: 0, now: at("00:00:00") }, Key::cluster("a"));
        let pod = |ordinal: i64, traits: &str| pods(&format!("a-{ordinal}:{traits}")).remove(0);
        let (mut walked, mut surveyed) = (0, 0);
        for seed in 0..200 {
            let mut random = Rng::with_seed(seed);
            let version = kelson_table::Version::all().nth(random.usize(..kelson_table::Version::COUNT)).unwrap();
            let profile = Profile::of(version).with(kelson_table::Gate::MaxUnavailableStatefulSet, random.bool());
            let set: StatefulSet = object(json!({"spec": {
                "replicas": random.i32(70..90),
                "podManagementPolicy": if random.bool() { "Parallel" } else { "OrderedReady" },
                "updateStrategy": {"rollingUpdate": {"partition": random.i32(0..85)}},
            }}));
            let mut members: Members = (0..random.i64(70..90)).map(|it| (it, pod(it, "ready,rev=1"))).collect();
            let mut walks = Walks::default();
            for _ in 0..100 {
                let whole = plan::plan(&set, &members, "2", availability, profile);
                let stepped = walks.resume(&key, &set, Instant::START).and_then(|mut walk| {
                    let near = members.range(walk.window()).map(|(ordinal, pod)| (*ordinal, pod.clone())).collect();
                    Some((walk.step(&set, &near, availability)?, walk))
                });
                let walk = match stepped {
                    Some((step, walk)) => {
                        assert_eq!(
                            (&step.create, names(&step.delete)),
                            (&whole.create, names(&whole.delete)),
                            "{seed}"
                        );
                        walked += 1;
                        Some(walk)
                    }
                    None => {
                        surveyed += usize::from(only_ordinal(&set, &whole).is_some());
                        Walk::begin(&set, &members, &whole, [&revision; 2], availability, profile, Instant::START)
                    }
                };
                let near = walk.as_ref().map_or(0..=90, |walk| walk.at - 2..=walk.at + 2);
                walks.keep(&key, walk);

                // Pods start and stop, and now and then one has a mishap.
                let mut changes = Vec::new();
                for (ordinal, pod) in members.iter().filter(|(_, pod)| !is_healthy(pod, availability) && random.bool())
                {
                    changes.push((*ordinal, (!pod.metadata.is_deleting()).then_some("ready,rev=2")));
                }
                changes.extend(whole.create.iter().map(|ordinal| (*ordinal, Some("running,rev=2"))));
                changes
                    .extend(whole.delete.iter().map(|pod| (set.ordinal_of(&pod.metadata).unwrap(), Some("deleting"))));
                if random.u8(..25) == 0 {
                    let mishap = [None, Some("failed"), Some("running,rev=1"), Some("ready,rev=1")][random.usize(..4)];
                    changes.push((random.i64(near).max(0), mishap));
                }
                for (ordinal, traits) in changes {
                    walks.touch(&key, ordinal);
                    members.remove(&ordinal);
                    members.extend(traits.map(|traits| (ordinal, pod(ordinal, traits))));
                }
            }
        }
        assert!(walked > 5 * surveyed, "{walked} steps, and {surveyed} looks at all members");
    }
}
