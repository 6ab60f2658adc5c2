//! Preemption for a running pod whose node has deferred its resize. Its kubelet grants the resize once there is room.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use kelson_clock::Instant;

use super::{
    NAME,
    amounts::Demand,
    hints::Changes,
    objects::Objects,
    plugins::Fit,
    preemption::{self, Preemption, is_leaving_by_preemption},
    reasons::Reason,
    snapshot::{NodeId, NodeInfo, Snapshot},
};
use crate::{objects::Pod, runtime::Key};

const RETRY: Duration = Duration::from_secs(10);

pub fn is_deferred(pod: &Pod) -> bool {
    pod.pending_resize() == Some("Deferred") && pod.is_active() && *pod.spec.scheduler_name == NAME
}

/// The pods with a deferred resize, each with the time of its next try. One without waits for its node to change.
#[derive(Default)]
pub struct Resizes(BTreeMap<Key, Option<Instant>>);

impl Resizes {
    pub fn set(&mut self, key: &Key, is_deferred: bool) {
        match is_deferred {
            true => _ = self.0.entry(key.clone()).or_insert(Some(Instant::START)),
            false => _ = self.0.remove(key),
        }
    }

    /// Tells whether the pod is one of these.
    pub fn retry_later(&mut self, key: &Key, now: Instant) -> bool {
        self.0.get_mut(key).map(|due| *due = Some(now + RETRY)).is_some()
    }

    pub fn next_retry(&self) -> Option<Instant> {
        self.0.values().flatten().min().copied()
    }

    /// A node loses pods for one resize at a time, since that may make room for the others too.
    pub fn plan(
        &mut self,
        changes: &Changes,
        snapshot: &Snapshot,
        objects: &Objects,
        now: Instant,
    ) -> Vec<(Arc<Pod>, Preemption)> {
        let (mut planned, mut cleared) = (Vec::new(), HashSet::new());
        for (key, due) in &mut self.0 {
            let is_due = due.take_if(|due| *due <= now).is_some();
            let Some((info, _)) = snapshot.place_of(key).filter(|_| due.is_none()) else { continue };
            let has_changed = changes.nodes.contains(info.name()) || changes.freed_nodes.contains(info.name());
            if (is_due || has_changed)
                && !cleared.contains(&info.id)
                && let Some(preemption) = make_room(key, info, objects)
            {
                cleared.insert(info.id);
                planned.push(preemption);
            }
        }
        planned
    }
}

fn make_room(key: &Key, info: &NodeInfo, objects: &Objects) -> Option<(Arc<Pod>, Preemption)> {
    let mut others = info.clone();
    let resized = others.release(info.residents.iter().position(|it| it.is(key))?);
    let is_clearing =
        info.residents.iter().any(|it| it.priority() < resized.priority() && is_leaving_by_preemption(&it.pod));
    let is_allowed = info.node.spec.pod_preemption_policy.disable_resize_preemption.is_empty()
        && preemption::ineligibility(&resized.pod).is_none();
    if is_clearing || !is_allowed {
        return None;
    }
    let victims =
        preemption::victims_on(&mut Room(&resized.demand), resized.priority(), &others, objects).ok()?.victims;
    Some((resized.pod.clone(), Preemption { node: info.name().to_owned(), victims, displaced: Vec::new() }))
}

/// Only CPU and memory can be resized, and no other rule applies to a pod that runs already.
struct Room<'a>(&'a Demand);

impl<'a> Fit<'a> for Room<'a> {
    fn fits(&mut self, NodeInfo { allocatable, requested, .. }: &NodeInfo, _: &mut Vec<Reason<'a>>) -> bool {
        let has = |wanted: i128, free: i128| wanted == 0 || wanted <= free;
        has(self.0.requests.cpu, allocatable.cpu - requested.cpu)
            && has(self.0.requests.memory, allocatable.memory - requested.memory)
    }

    fn suppose(&mut self, _: &Pod, _: NodeId, _: i64) {}
}
