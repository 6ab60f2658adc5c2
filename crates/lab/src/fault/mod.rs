//! Rules that make requests fail, wait, or see less than the truth.

mod check;
mod matching;
mod rules;
mod status;
mod valve;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use matching::Subject;
pub use rules::{Faults, Outcome, Verdict};
pub use valve::{Hold, Valve, WatchEnd};

/// The verbs that can change an object.
pub const WRITES: [&str; 5] = ["create", "update", "patch", "delete", "deletecollection"];

/// Which requests to disturb, how often, and how. A matcher that is not set matches every request.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Fault {
    /// Verbs as RBAC has them, such as `create`. A request must have one of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub verbs: Vec<String>,
    /// A resource as kubectl names it, such as `secrets`, `deploy` or `widgets.example.com`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// A subresource, such as `status`. An empty one stands for the object itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subresource: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The object's name. That of a create is read from its body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The user who sends the request, or whom it impersonates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// Leaves out the writes that change nothing. Only for [`Effect::LostAnswer`] and [`Effect::Freeze`].
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_changes: bool,
    /// The first matching request to fire on, counted from 1. Unless `times` is set, it is also the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nth: Option<u64>,
    /// How often to fire at most.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times: Option<u64>,
    /// The chance of firing on each matching request, from 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probability: Option<f64>,
    /// The same seed picks the same matching requests. The default is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// How long a request waits first. For [`Effect::LostAnswer`] it is the answer that waits, and for
    /// [`Effect::HoldWatch`] this is how long the hold lasts.
    #[serde(skip_serializing_if = "Option::is_none", with = "duration")]
    pub delay: Option<Duration>,
    /// With none, the request is only delayed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// The HTTP code for [`Effect::Fail`], which is 500 by default, or for [`Effect::LostAnswer`], which has 504.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The `reason` in that answer, such as `AlreadyExists`, in place of the usual one for its code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What [`Effect::StaleList`] shows. The default is the revision at which the rule is added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
}

/// What a rule does when it fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    /// Refuses the request, which then does nothing. A rule with a `status` and no effect has this one.
    Fail,
    /// Carries out a write, and answers that it failed. Only writes that succeed match.
    LostAnswer,
    /// Carries out a write, and answers neither it nor any later request of its user. When the rule is removed, those
    /// fail. Only writes that succeed match.
    Freeze,
    /// Keeps changes back from a watch until the rule is removed.
    HoldWatch,
    /// Ends a watch.
    CutWatch,
    /// Ends a watch with the error 410, after which a client must list again.
    ExpireWatch,
    /// Shows an older state in a list, or at the start of a watch, whose `resourceVersion` allows that.
    StaleList,
}

/// A fault that is in force, and what it has done so far.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rule {
    /// Counted from 1 in each cluster.
    pub id: u64,
    /// How many requests it has matched.
    pub matched: u64,
    /// How many of those it has disturbed.
    pub fired: u64,
    /// As it was given, with its defaults filled in.
    pub fault: Fault,
}

/// Durations as Kubernetes writes them, such as `1.5s`.
mod duration {
    use std::time::Duration;

    use jiff::SignedDuration;
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    pub fn serialize<S: Serializer>(duration: &Option<Duration>, out: S) -> Result<S::Ok, S::Error> {
        let duration = SignedDuration::try_from(duration.unwrap_or_default()).map_err(ser::Error::custom)?;
        out.serialize_str(&format!("{duration:#}").replace(' ', ""))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
        let parse = |text: String| {
            let duration = text.parse::<SignedDuration>().ok().and_then(|it| it.try_into().ok());
            duration.ok_or_else(|| de::Error::custom(format!("{text:?} is not a duration such as 500ms or 2s")))
        };
        Option::deserialize(input)?.map(parse).transpose()
    }
}
