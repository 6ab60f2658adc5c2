//! Status conditions, in the form that all kinds share.

use jiff::Timestamp;
use kelson_types::{apps, batch, certificates, core, meta};
use serde::Serialize;

use super::whole_seconds;

/// Unlike a view, it writes an empty reason or message, which in a strategic merge patch clears the old one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Option<Timestamp>,
    /// Deployments and certificate requests only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_update_time: Option<Timestamp>,
    /// Nodes only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_heartbeat_time: Option<Timestamp>,
    /// Jobs, pods and claims only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_probe_time: Option<Timestamp>,
}

reads!(Condition: meta::v1::Condition {
    r#type: meta::v1::Condition,
    status: meta::v1::Condition,
    reason: meta::v1::Condition,
    message: meta::v1::Condition,
    last_transition_time: meta::v1::Condition,
    last_update_time: apps::v1::DeploymentCondition,
    last_heartbeat_time: core::v1::NodeCondition,
    last_probe_time: batch::v1::JobCondition,
});

macro_rules! stands_for {
    ($($source:ty $(: $own_field:ident)?,)+) => {$(
        fits!(Condition: $source { r#type, status, reason, message, last_transition_time $(, $own_field)? });
    )+};
}

stands_for! {
    apps::v1::DeploymentCondition: last_update_time,
    apps::v1::ReplicaSetCondition,
    apps::v1::StatefulSetCondition,
    batch::v1::JobCondition: last_probe_time,
    certificates::v1::CertificateSigningRequestCondition: last_update_time,
    core::v1::NamespaceCondition,
    core::v1::NodeCondition: last_heartbeat_time,
    core::v1::PersistentVolumeClaimCondition: last_probe_time,
    core::v1::PodCondition: last_probe_time,
    core::v1::ReplicationControllerCondition,
    meta::v1::Condition,
}

impl Condition {
    pub fn new(r#type: &str, holds: bool, reason: &str, message: impl Into<String>) -> Self {
        Self {
            r#type: r#type.into(),
            status: if holds { "True" } else { "False" }.into(),
            reason: reason.into(),
            message: message.into(),
            ..Self::default()
        }
    }

    /// Dates it as the successor of one of `present`: from now, unless the status stays the same.
    pub fn after(self, present: &[Self], now: Timestamp) -> Self {
        let unchanged = present.of_type(&self.r#type).filter(|old| old.status == self.status);
        Self {
            last_transition_time: unchanged.and_then(|old| old.last_transition_time).or(Some(whole_seconds(now))),
            ..self
        }
    }

    /// The same, with the status `Unknown`.
    pub fn unknown(self) -> Self {
        Self { status: "Unknown".into(), ..self }
    }
}

/// Puts a condition in the place of the one of its type, or else last.
pub fn set_condition(conditions: &mut Vec<Condition>, condition: Condition) {
    match conditions.iter_mut().find(|present| present.r#type == condition.r#type) {
        Some(present) => *present = condition,
        None => conditions.push(condition),
    }
}

pub trait Conditions {
    fn of_type(&self, r#type: &str) -> Option<&Condition>;

    fn is_true(&self, r#type: &str) -> bool {
        self.of_type(r#type).is_some_and(|condition| condition.status == "True")
    }
}

impl Conditions for [Condition] {
    fn of_type(&self, r#type: &str) -> Option<&Condition> {
        self.iter().find(|condition| condition.r#type == r#type)
    }
}
