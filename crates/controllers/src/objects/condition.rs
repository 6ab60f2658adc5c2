//! Status conditions, in the form that all kinds share.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{meta::any_time, time_json};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    #[serde(deserialize_with = "any_time")]
    pub last_transition_time: Option<Timestamp>,
    /// Deployments only.
    #[serde(deserialize_with = "any_time", skip_serializing_if = "Option::is_none")]
    pub last_update_time: Option<Timestamp>,
    /// Nodes only.
    #[serde(deserialize_with = "any_time", skip_serializing_if = "Option::is_none")]
    pub last_heartbeat_time: Option<Timestamp>,
    /// Jobs only.
    #[serde(deserialize_with = "any_time", skip_serializing_if = "Option::is_none")]
    pub last_probe_time: Option<Timestamp>,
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
        Self { last_transition_time: unchanged.and_then(|old| old.last_transition_time).or(Some(now)), ..self }
    }

    pub fn to_json(&self) -> Value {
        json!({
            "type": self.r#type,
            "status": self.status,
            "reason": self.reason,
            "message": self.message,
            "lastTransitionTime": self.last_transition_time.map(time_json),
        })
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
