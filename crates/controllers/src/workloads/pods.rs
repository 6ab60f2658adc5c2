//! What every workload does with its pods.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use futures::future::join_all;
use jiff::Timestamp;

use super::{
    MAX_BURST,
    ownership::{Owner, Ownership},
    seconds_after,
};
use crate::{
    objects::{Conditions, Phase, Pod},
    runtime::{Failure, Result},
    typed::Partial,
};

pub type PodBody = Partial<kelson_types::core::v1::Pod>;

/// Writes that are sent together share one commit.
pub const MAX_BATCH: usize = 128;

impl<O: Owner> Ownership<O, Pod> {
    /// Starts with one pod and doubles, so that a template that is refused costs one request.
    pub async fn create_pods(&self, owner: &O, bodies: &mut (dyn Iterator<Item = PodBody> + Send)) -> Result {
        let mut bodies = bodies.take(MAX_BURST);
        let mut size = 1;
        loop {
            let batch: Vec<_> = bodies.by_ref().take(size).map(|body| self.create_pod(owner, body)).collect();
            if batch.is_empty() {
                return Ok(());
            }
            join_all(batch).await.into_iter().collect::<Result>()?;
            size = MAX_BATCH.min(size * 2);
        }
    }

    async fn create_pod(&self, owner: &O, body: PodBody) -> Result {
        let created = self.children.create(&owner.meta().namespace, body).await;
        match &created {
            Ok(pod) => self.owners.note(owner, "SuccessfulCreate", format!("Created pod: {}", pod.metadata.name)),
            Err(error) if error.is_namespace_closed() => {}
            Err(error) => self.owners.warn(owner, "FailedCreate", format!("Error creating: {}", error.message())),
        }
        created.map(drop)
    }

    pub async fn delete_pods(&self, owner: &O, pods: &[Arc<Pod>]) -> Result {
        for batch in pods[..pods.len().min(MAX_BURST)].chunks(MAX_BATCH) {
            join_all(batch.iter().map(|pod| self.delete_pod(owner, pod))).await.into_iter().collect::<Result>()?;
        }
        Ok(())
    }

    async fn delete_pod(&self, owner: &O, pod: &Pod) -> Result {
        let deleted = self.children.delete(pod).await;
        match &deleted {
            Ok(()) => self.owners.note(owner, "SuccessfulDelete", format!("Deleted pod: {}", pod.metadata.name)),
            Err(error) => self.owners.warn(owner, "FailedDelete", format!("Error deleting: {}", error.message())),
        }
        deleted
    }
}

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
