//! Controllers that deal with nodes that fail or go, and with the pods on them.

mod eviction;
mod health;
mod pod_cleanup;
mod renewals;
#[cfg(test)]
mod tests;
mod zones;

use jiff::Timestamp;
pub use renewals::Renewals;

use crate::{
    Config,
    objects::{Condition, Pod},
    runtime::Spec,
};

pub const CONTROLLERS: &[Spec<Config>] = &[
    Spec { workers: 16, ..Spec::new("node-lifecycle", "node-controller", health::build) },
    Spec { component: "taint-eviction-controller", ..Spec::new("taint-eviction", "node-controller", eviction::build) },
    Spec::new("podgc", "pod-garbage-collector", pod_cleanup::build),
];

/// Tells a pod's owner that the cluster ends it, through no fault of its own.
fn disruption(pod: &Pod, reason: &str, message: &str, now: Timestamp) -> Condition {
    Condition::new("DisruptionTarget", true, reason, message).after(&pod.status.conditions, now)
}
