//! What every workload does with its pods.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use jiff::Timestamp;

use super::seconds_after;
use crate::{
    objects::{Conditions, Phase, Pod},
    typed::Partial,
};

pub type PodBody = Partial<kelson_types::core::v1::Pod>;

/// Writes that are sent together share one commit.
pub const MAX_BATCH: usize = 128;

/// Judges which pods have been ready for long enough.
#[derive(Clone, Copy)]
pub struct Availability {
    pub min_ready_seconds: i32,
    pub now: Timestamp,
}

impl Availability {
    pub fn holds(self, pod: &Pod) -> bool {
        self.start(pod).is_some_and(|start| start <= self.now)
    }

    /// When the next of these pods becomes available by the passing of time alone.
    pub fn next_change(self, pods: &[Arc<Pod>]) -> Option<Timestamp> {
        pods.iter().filter_map(|pod| self.start(pod)).filter(|start| *start > self.now).min()
    }

    fn start(self, pod: &Pod) -> Option<Timestamp> {
        match self.min_ready_seconds {
            0 => pod.is_ready().then_some(Timestamp::MIN),
            seconds => ready_since(pod).map(|since| seconds_after(since, seconds)),
        }
    }
}

fn ready_since(pod: &Pod) -> Option<Timestamp> {
    pod.status.conditions.of_type("Ready").filter(|ready| ready.status == "True")?.last_transition_time
}

/// Puts first the pods whose loss hurts least.
pub fn sort_most_expendable_first(pods: &mut [Arc<Pod>]) {
    let mut crowds: HashMap<String, usize> = HashMap::new();
    for pod in pods.iter() {
        *crowds.entry(pod.spec.node_name.clone()).or_default() += 1;
    }
    pods.sort_by_cached_key(|pod| {
        let progress = [Phase::Unknown, Phase::Running].iter().position(|phase| *phase == pod.status.phase);
        let cost = pod.metadata.annotation("controller.kubernetes.io/pod-deletion-cost");
        let restarts = pod.status.container_statuses.iter().map(|container| container.restart_count).max();
        (
            (!pod.spec.node_name.is_empty(), progress, pod.is_ready()),
            cost.and_then(|cost| cost.parse::<i32>().ok()).unwrap_or(0),
            Reverse((
                crowds.get(&pod.spec.node_name).copied(),
                ready_since(pod),
                restarts,
                pod.metadata.creation_timestamp,
            )),
        )
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::fixtures::{names, pods};

    #[test]
    fn the_least_useful_pod_goes_first() {
        let mut pods =
            pods("dear:ready,on=a,cost=5 lone:ready,on=b crowded:ready,on=a unready:running,on=c starting:on=d new");
        sort_most_expendable_first(&mut pods);
        assert_eq!(names(&pods), "new starting unready crowded lone dear");
    }
}
