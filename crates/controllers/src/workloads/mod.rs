//! Controllers that keep pods in line with a template.
//!
//! They share `ownership` (adoption and release), `pod_control` (creating and deleting) and `history` (revisions).
//! None creates a pod twice, because a cache shows a controller's own writes at once.

mod bound;
mod cron_job;
mod daemon_set;
mod deployment;
mod ephemeral_volume;
#[cfg(test)]
mod fixtures;
mod hash;
mod history;
mod job;
mod ownership;
mod pod_control;
mod pods;
mod replacements;
mod replica_set;
mod stateful_set;
mod template;

pub use ownership::Owner;
pub use replica_set::{ReplicaSet, Replication};
pub use stateful_set::model::StatefulSet;

use std::time::Duration;

pub use bound::PodBound;
use jiff::{SignedDuration, Timestamp};

use crate::{
    Config,
    runtime::{Key, Spec, WorkQueue},
};

pub const CONTROLLERS: &[Spec<Config>] = &[
    Spec::new("replicaset", "replicaset-controller", replica_set::build::<replica_set::ReplicaSet>),
    Spec::new("replicationcontroller", "replication-controller", replica_set::build::<replica_set::Replication>),
    Spec::new("deployment", "deployment-controller", deployment::build),
    Spec::new("statefulset", "statefulset-controller", stateful_set::build),
    Spec { component: "daemonset-controller", ..Spec::new("daemonset", "daemon-set-controller", daemon_set::build) },
    Spec::new("job", "job-controller", job::build),
    Spec::new("ttl-after-finished", "ttl-after-finished-controller", job::ttl::build),
    Spec::new("cronjob", "cronjob-controller", cron_job::build),
    Spec::new("ephemeral-volume", "ephemeral-volume-controller", ephemeral_volume::build),
];

/// The most pods that one reconcile creates or deletes in all but the largest workloads, so that it soon sees a changed spec.
const MAX_BURST: usize = 500;
/// The rest that a workload gets for each pod that it looked at. Without it, every pod's change would cost a look at
/// all the others.
const REST_PER_POD: Duration = Duration::from_micros(25);

fn rest(queue: &WorkQueue, key: &Key, pods: usize) {
    queue.hold(key.clone(), REST_PER_POD * u32::try_from(pods).unwrap_or(u32::MAX));
}

fn seconds_after(time: Timestamp, seconds: impl Into<i64>) -> Timestamp {
    time.checked_add(SignedDuration::from_secs(seconds.into())).unwrap_or(Timestamp::MAX)
}

/// A count as the API writes it.
fn count<T>(items: impl IntoIterator<Item = T>) -> i32 {
    items.into_iter().count().try_into().unwrap_or(i32::MAX)
}

/// How many to take, of a number that may be negative.
fn up_to(count: impl Into<i64>) -> usize {
    usize::try_from(count.into()).unwrap_or(0)
}
