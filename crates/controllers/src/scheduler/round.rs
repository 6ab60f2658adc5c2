//! What one round does about each waiting pod.

use std::{cmp::Reverse, sync::Arc};

use jiff::Timestamp;

use super::{
    needs::{self, Needs},
    placement::Placer,
    storage::StorageNeeds,
};
use crate::objects::{Claim, Conditions, NodeLease, Pod};

pub const SCHEDULED: &str = "PodScheduled";
/// The most pods that one round writes to, so that a pod of high priority never waits long.
pub const ROUND_SIZE: usize = 512;

pub enum Step {
    Bind(String),
    Provision(String, Vec<Arc<Claim>>),
    Explain(String),
}

/// What a pod's claims need, or why it can go nowhere yet.
type FindStorage<'a> = &'a dyn Fn(&Pod) -> Result<StorageNeeds, String>;

pub fn is_live(lease: &NodeLease, now: Timestamp) -> bool {
    let age = lease.spec.renew_time.map(|renewed| now.duration_since(renewed.0).as_secs());
    age.is_some_and(|age| age < lease.spec.lease_duration_seconds.unwrap_or(40).into())
}

pub fn plan<'a>(waiting: &'a [Arc<Pod>], placer: &mut Placer<'a>, storage: FindStorage) -> Vec<(Arc<Pod>, Step)> {
    let mut waiting: Vec<_> = waiting.iter().collect();
    waiting.sort_by_key(|pod| (Reverse(pod.spec.priority), pod.metadata.creation_timestamp));
    let mut steps = Vec::new();
    // Room only shrinks in a round, so the replicas of a pod that fits nowhere need no search of their own.
    let mut last_refusal: Option<(&Pod, String)> = None;
    for pod in waiting {
        let step = match &last_refusal {
            Some((twin, why)) if twin.spec == pod.spec && pod.claims().next().is_none() => Step::Explain(why.clone()),
            _ => decide(pod, placer, storage).unwrap_or_else(Step::Explain),
        };
        if let Step::Explain(why) = &step {
            last_refusal = Some((pod, why.clone()));
            if pod.status.conditions.of_type(SCHEDULED).is_some_and(|told| told.message == *why) {
                continue;
            }
        }
        steps.push((pod.clone(), step));
        if steps.len() == ROUND_SIZE {
            break;
        }
    }
    steps
}

fn decide<'a>(pod: &'a Pod, placer: &mut Placer<'a>, storage: FindStorage) -> Result<Step, String> {
    if let Some(constraint) = needs::unsupported_constraint(&pod.spec) {
        return Err(needs::unsupported(constraint));
    }
    let storage = storage(pod)?;
    let node = placer.place(&Needs::of(pod, storage.reach))?.metadata.name.clone();
    Ok(if storage.waiting.is_empty() { Step::Bind(node) } else { Step::Provision(node, storage.waiting) })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{scheduler::placement::BoundPods, testing::object};

    struct Empty;

    impl BoundPods for Empty {
        fn on_node(&self, _: &str) -> Vec<Arc<Pod>> {
            Vec::new()
        }

        fn of_owner(&self, _: &str) -> Vec<Arc<Pod>> {
            Vec::new()
        }
    }

    #[test]
    fn the_last_place_goes_to_the_highest_priority_that_can_take_it() {
        let told = json!([{"type": SCHEDULED, "message": "0/1 nodes are available: 1 Too many pods."}]);
        let apart = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{}]}});
        let cases = [
            // The pod `a` is the same in each, and the node has room for one.
            (json!({}), "bind a, explain b"),
            (json!({"spec": {"priority": 1}}), "bind b, explain a"),
            (json!({"status": {"conditions": told}}), "bind a"),
            (json!({"spec": {"priority": 1, "affinity": apart}}), "explain b, bind a"),
            (json!({"spec": {"priority": 1, "volumes": [{"ephemeral": {}}]}}), "provision b, explain a"),
        ];
        let nodes = [object(json!({"status": {"allocatable": {"pods": "1"}}}))];
        let storage =
            |pod: &Pod| Ok(StorageNeeds { waiting: pod.claims().map(|_| Arc::default()).collect(), reach: Vec::new() });
        for (mut b, expected) in cases {
            b["metadata"]["name"] = "b".into();
            let waiting = [object(json!({})), object(b)];
            let show = |(pod, step): (Arc<Pod>, Step)| match step {
                Step::Bind(_) => format!("bind {}", pod.metadata.name),
                Step::Provision(..) => format!("provision {}", pod.metadata.name),
                Step::Explain(_) => format!("explain {}", pod.metadata.name),
            };
            let steps = plan(&waiting, &mut Placer::new(&nodes, &Empty, 0), &storage);
            assert_eq!(steps.into_iter().map(show).collect::<Vec<_>>().join(", "), expected);
        }
    }
}
