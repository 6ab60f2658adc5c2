//! The most pods that one workload may ask for, so that a mistyped number cannot take the server's memory.

use jiff::Timestamp;

use super::replica_set::REPLICA_FAILURE;
use crate::{
    objects::{Condition, set_condition},
    runtime::{Kind, Plan},
};

const REASON: &str = "TooManyReplicas";

/// The value of `--max-workload-pods`.
#[derive(Clone, Copy, Debug)]
pub struct PodBound(pub u32);

impl Default for PodBound {
    /// As many as Kubernetes supports in a whole cluster.
    fn default() -> Self {
        Self(150_000)
    }
}

impl PodBound {
    pub(super) fn admits(self, pods: i32) -> bool {
        i64::from(pods) <= i64::from(self.0)
    }

    /// Makes the `next` conditions say whether `pods` is too many, and plans an Event if the `present` ones did not.
    pub(super) fn report(
        self,
        workload: &impl Kind,
        pods: i32,
        present: &[Condition],
        next: &mut Vec<Condition>,
        now: Timestamp,
    ) -> Plan {
        if self.admits(pods) {
            next.retain(|condition| condition.reason != REASON);
            return Plan::new();
        }
        let message = format!(
            "It asks for {pods} pods, and one workload may have {}, so no pod is added. Ask for fewer, or start kelson \
             with a higher --max-workload-pods",
            self.0
        );
        if let Some(said) = present.iter().find(|condition| condition.message == message) {
            set_condition(next, said.clone());
            return Plan::new();
        }
        set_condition(next, Condition::new(REPLICA_FAILURE, true, REASON, &message).after(present, now));
        Plan::new().warn(workload, REASON, message)
    }
}
