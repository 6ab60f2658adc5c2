//! Deletes requests for certificates once nobody can be waiting for them.

use jiff::{SignedDuration, Timestamp};

use super::request::Request;
use crate::{
    Config,
    objects::Meta,
    runtime::{Controller, Kind, Plan, Setup, kind},
};

const POD_REQUEST_LIFE: SignedDuration = SignedDuration::from_mins(15);

view! {
    struct PodRequest: certificates::v1::PodCertificateRequest {
        metadata: Meta,
    }
}
kind!(PodRequest);

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let requests = setup.watch::<Request>();
    requests.wakes(&setup.queue());
    setup.planner(move |key, now| requests.get(key).map_or_else(Plan::new, |request| plan(&request, now)))
}

pub fn build_for_pods(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let requests = setup.watch::<PodRequest>();
    requests.wakes(&setup.queue());
    setup.planner(move |key, now| requests.get(key).map_or_else(Plan::new, |request| plan_for_pod(&request, now)))
}

fn plan_for_pod(request: &PodRequest, now: Timestamp) -> Plan {
    expire(request, request.metadata.creation_timestamp, POD_REQUEST_LIFE, now)
}

fn plan(request: &Request, now: Timestamp) -> Plan {
    let decided = request.status.conditions.iter().filter_map(|condition| condition.last_transition_time).max();
    let (since, hours) = match decided {
        Some(decided) if request.is_closed() => (Some(decided), 1),
        _ => (request.metadata.creation_timestamp, 24),
    };
    expire(request, since, SignedDuration::from_hours(hours), now)
}

fn expire(request: &impl Kind, since: Option<Timestamp>, life: SignedDuration, now: Timestamp) -> Plan {
    match since.and_then(|since| since.checked_add(life).ok()) {
        _ if request.meta().is_deleting() => Plan::new(),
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
    fn the_request_of_a_pod_is_kept_for_a_quarter_of_an_hour() {
        let request = object(json!({"metadata": {"creationTimestamp": at("00:00:00")}}));
        for (now, expected) in [("00:14:59", "wake 00:15:00"), ("00:15:00", "delete a")] {
            assert_plan(plan_for_pod(&request, at(now)), expected, now);
        }
    }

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
