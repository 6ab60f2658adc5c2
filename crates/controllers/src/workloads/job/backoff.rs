//! How long a Job waits before it replaces a pod that has failed.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    model::{Job, TRACKING},
    tracking::has_failed,
};
use crate::{
    objects::{Conditions, Phase, Pod},
    workloads::{count, seconds_after},
};

const FIRST_DELAY_SECONDS: i64 = 10;
const MAX_DELAY_SECONDS: i64 = 600;
/// So many failures reach the longest delay.
const MAX_FAILURES: usize = 7;

/// A Job's failures since its last success. They are remembered, as their pods may go before the delay is over.
#[derive(Default, PartialEq)]
pub struct Failures {
    last_success: Option<Timestamp>,
    /// The end and the UID of each, oldest first.
    recent: Vec<(Timestamp, String)>,
}

impl Failures {
    /// Seeing a pod again changes nothing.
    pub fn observe(&mut self, job: &Job, pods: &[Arc<Pod>]) {
        // The pods that the Job itself deletes lose their finalizer first.
        let counted = || pods.iter().filter(|pod| !pod.metadata.is_deleting() || pod.metadata.has_finalizer(TRACKING));
        let successes = counted().filter(|pod| pod.status.phase == Phase::Succeeded).map(|pod| end_time(pod));
        self.last_success = successes.max().max(self.last_success);
        let is_new = |pod: &Pod| self.recent.iter().all(|(_, uid)| *uid != pod.metadata.uid);
        let failed = counted().filter(|pod| has_failed(job, pod) && is_new(pod));
        let failed: Vec<_> = failed.map(|pod| (end_time(pod), pod.metadata.uid.clone())).collect();
        self.recent.extend(failed);
        self.recent.retain(|(end, _)| Some(*end) >= self.last_success);
        self.recent.sort_unstable();
        self.recent = self.recent.split_off(self.recent.len().saturating_sub(MAX_FAILURES));
    }

    pub fn end_of_delay(&self) -> Option<Timestamp> {
        end_of_delay(count(&self.recent), self.recent.last()?.0)
    }
}

pub fn end_of_delay(failures: i32, last: Timestamp) -> Option<Timestamp> {
    (failures > 0).then(|| seconds_after(last, MAX_DELAY_SECONDS.min(FIRST_DELAY_SECONDS << (failures - 1).min(10))))
}

/// As near as the pod tells.
pub fn end_time(pod: &Pod) -> Timestamp {
    let (meta, containers) = (&pod.metadata, pod.status.container_statuses.iter());
    let ends: Option<Vec<_>> = containers.map(|it| it.state.terminated.as_ref()?.finished_at).collect();
    let stopped = ends.into_iter().flatten().max();
    let unready = || pod.status.conditions.of_type("Ready").filter(|it| it.status == "False")?.last_transition_time;
    let grace = meta.deletion_grace_period_seconds.unwrap_or(0);
    let deleted = || Some(seconds_after(meta.deletion_timestamp?, grace.saturating_neg()));
    stopped.or_else(unready).or_else(deleted).or(meta.creation_timestamp).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::fixtures::{at, pods};

    #[test]
    fn a_failure_delays_the_next_pod_even_once_its_own_is_gone() {
        let cases = [
            // (rule, the pods at each look, the end of the delay)
            ("a failure", "a:failed", Some("00:00:10")),
            ("counts once", "a:failed,tracked | a:failed", Some("00:00:10")),
            ("and outlives its pod", "a:failed | b:failed | ", Some("00:00:20")),
            ("a deletion is one", "a:deleting,tracked | ", Some("00:00:10")),
            ("unless it is the Job's own", "a:deleting | a:deleting,failed", None),
            ("the limit", "a:failed b:failed c:failed d:failed e:failed f:failed g:failed h:failed", Some("00:10:00")),
        ];
        for (rule, looks, expected) in cases {
            let mut failures = Failures::default();
            looks.split('|').for_each(|look| failures.observe(&Job::default(), &pods(look)));
            assert_eq!(failures.end_of_delay(), expected.map(at), "{rule}");
        }
    }
}
