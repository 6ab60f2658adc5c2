//! Deletes CertificateSigningRequests an hour after they are settled, or a day after they were made.

use jiff::{SignedDuration, Timestamp};

use super::request::Request;
use crate::{
    Config,
    runtime::{Controller, Plan, Setup},
};

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let requests = setup.watch::<Request>();
    requests.wakes(&setup.queue());
    setup.planner(move |key, now| requests.get(key).map_or_else(Plan::new, |request| plan(&request, now)))
}

fn plan(request: &Request, now: Timestamp) -> Plan {
    let decided = request.status.conditions.iter().filter_map(|condition| condition.last_transition_time).max();
    let (since, hours) = match decided {
        Some(decided) if request.is_closed() => (Some(decided), 1),
        _ => (request.metadata.creation_timestamp, 24),
    };
    match since.and_then(|since| since.checked_add(SignedDuration::from_hours(hours)).ok()) {
        _ if request.metadata.is_deleting() => Plan::new(),
        Some(expiry) if expiry <= now => Plan::new().delete(request),
        expiry => Plan::new().wake_at(expiry),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    #[test]
    fn a_request_is_kept_for_an_hour_once_it_is_closed() {
        let cases = [
            ("Approved", "05:00:00", "wake 2025-01-02T00:00:00Z"),
            ("Denied", "01:59:59", "wake 02:00:00"),
            ("Denied", "02:00:00", "delete a"),
        ];
        for (decision, now, expected) in cases {
            let conditions = json!([{"type": decision, "status": "True", "lastTransitionTime": at("01:00:00")}]);
            let metadata = json!({"creationTimestamp": at("00:00:00")});
            let request = object(json!({"metadata": metadata, "status": {"conditions": conditions}}));
            assert_plan(plan(&request, at(now)), expected, now);
        }
    }
}
