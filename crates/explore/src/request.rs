//! A request of the operator or of the scenario.

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Actor {
    #[default]
    Operator,
    Scenario,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// Since the run began.
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub at: Duration,
    pub actor: Actor,
    pub verb: String,
    /// With its group and subresource, such as `deployments.apps/scale`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub code: u16,
    /// Whether it changed anything that is compared. A newer time alone is no change.
    pub changed: bool,
    /// A read that the API may answer with an older state.
    #[serde(skip)]
    pub allows_stale: bool,
    /// What the disturbance did to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disturbed: Option<&'static str>,
}

pub(crate) fn seconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_millis() as f64 / 1000.0)
}

impl Request {
    pub fn is_read(&self) -> bool {
        ["get", "list", "watch"].contains(&self.verb.as_str())
    }

    /// Events, Leases and reviews are no part of the work.
    pub fn is_work(&self) -> bool {
        let plural = self.resource.split(['.', '/']).next().unwrap_or_default();
        let is_review = plural.ends_with("reviews") && self.resource.ends_with(".k8s.io");
        !is_review && !["events", "leases"].contains(&plural)
    }

    pub fn is_write(&self) -> bool {
        !self.is_read() && self.is_work()
    }

    /// Without the subresource.
    pub fn collection(&self) -> &str {
        self.resource.split('/').next().unwrap_or_default()
    }

    /// Such as `create secrets default/db`.
    pub(crate) fn summary(&self) -> String {
        let slash = if self.namespace.is_empty() || self.name.is_empty() { "" } else { "/" };
        let namespace = if self.name.is_empty() { "" } else { &self.namespace };
        format!("{} {} {namespace}{slash}{}", self.verb, self.resource, self.name).trim_end().to_owned()
    }
}

impl fmt::Display for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let actor = if self.actor == Actor::Operator { "operator" } else { "scenario" };
        write!(formatter, "{:6.2}s {actor} {} {}", self.at.as_secs_f64(), self.code, self.summary())?;
        self.disturbed.map_or(Ok(()), |how| write!(formatter, "  <- {how}"))
    }
}

/// The requests that lead up to the disturbance and follow it. Reads that only poll are left out.
pub fn around(requests: &[Request]) -> Vec<Request> {
    const BEFORE: usize = 5;
    const AFTER: usize = 12;
    let mut seen = std::collections::HashSet::new();
    let mut telling: Vec<_> = Vec::new();
    for request in requests.iter().filter(|it| it.is_work()) {
        if request.changed || request.disturbed.is_some() {
            seen.clear();
        }
        let is_new = seen.insert((request.summary(), request.code));
        if request.disturbed.is_some() || is_new && (request.actor == Actor::Operator || request.is_write()) {
            telling.push(request);
        }
    }
    let centre = telling.iter().position(|it| it.disturbed.is_some()).unwrap_or_default();
    telling.into_iter().take(centre + 1 + AFTER).skip(centre.saturating_sub(BEFORE)).cloned().collect()
}

/// For tests: `o` or `s` for the actor, the verb, the resource, the name, and `=` if nothing changed or `~` if it may
/// be stale. Each comes 100 ms after the last, unless `@SECONDS` says when.
#[cfg(test)]
pub(crate) fn parse(text: &str) -> Vec<Request> {
    let mut at = Duration::ZERO;
    let request = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let given = words.iter().find_map(|word| word.strip_prefix('@')?.parse().ok());
        at = given.map_or(at + Duration::from_millis(100), Duration::from_secs_f64);
        let mut request = Request {
            at,
            actor: if words[0] == "o" { Actor::Operator } else { Actor::Scenario },
            verb: words[1].into(),
            resource: words[2].into(),
            name: words.get(3).filter(|it| it.starts_with(char::is_alphabetic)).unwrap_or(&"").to_string(),
            code: 200,
            allows_stale: words.contains(&"~"),
            disturbed: words.contains(&"!").then_some("here"),
            ..Request::default()
        };
        request.changed = request.is_write() && !words.contains(&"=");
        request
    };
    text.split(';').map(request).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polling_and_events_are_left_out_of_a_report() {
        let all =
            parse("o list w; o list w; s get w a; s create w a; o create events e; o create c a !; o list w; o list w");
        let shown: Vec<_> = around(&all).iter().map(Request::summary).collect();
        assert_eq!(shown, ["list w", "create w a", "create c a", "list w"]);
    }
}
