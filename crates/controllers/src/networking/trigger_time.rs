//! When the change happened that a write of endpoints passes on. Proxies measure their delay from it.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::{
    objects::{Conditions, Pod, Service},
    runtime::{Change, Key},
};

pub const TRIGGER_TIME: &str = "endpoints.kubernetes.io/last-change-trigger-time";

/// A Service's creation comes before any change to its pods, however old those are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trigger {
    Created(Timestamp),
    Readiness(Timestamp),
}

/// For each Service, the first change since its last reconcile. Only the two above have a time.
#[derive(Clone, Default)]
pub struct TriggerTimes(Arc<Mutex<HashMap<Key, Trigger>>>);

impl TriggerTimes {
    pub fn service_changed(&self, change: &Change<Service>) {
        if let Some(time) = change.new.filter(|_| change.alters(|_| ())).and_then(|it| it.metadata.creation_timestamp) {
            self.0.lock().insert(change.key.clone(), Trigger::Created(time));
        }
    }

    pub fn pod_changed(&self, service: &Service, change: &Change<Pod>) {
        let time = |pod: Option<&Pod>| {
            let selected = pod.filter(|pod| pod.metadata.has_labels(&service.spec.selector))?;
            selected.status.conditions.of_type("Ready")?.last_transition_time
        };
        if let Some(trigger) = time(change.new).filter(|new| Some(*new) > time(change.old)).map(Trigger::Readiness) {
            self.0.lock().entry(service.metadata.key()).and_modify(|it| *it = trigger.min(*it)).or_insert(trigger);
        }
    }

    /// The value of the annotation.
    pub fn take(&self, service: &Key) -> Option<String> {
        let (Trigger::Created(time) | Trigger::Readiness(time)) = self.0.lock().remove(service)?;
        Some(time.to_string())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{at, object};

    #[test]
    fn the_earliest_change_since_the_last_write_is_the_trigger() {
        let cases: [(_, _, &[_], _); 5] = [
            // (rule, the Service is new, each pod's minute of readiness before and after, the trigger)
            ("a pod turns ready", false, &[(Some(1), Some(2))], Some(2)),
            ("two do", false, &[(None, Some(4)), (Some(1), Some(3))], Some(3)),
            ("another change", false, &[(Some(1), Some(1))], None),
            ("a deletion", false, &[(Some(1), None)], None),
            ("a new Service", true, &[(None, Some(1))], Some(9)),
        ];
        let minute = |minute: i32| at(&format!("00:0{minute}:00"));
        let pod = |ready| {
            object::<Pod>(json!({"status": {"conditions": [{"type": "Ready", "lastTransitionTime": minute(ready)}]}}))
        };
        for (rule, is_new, pods, expected) in cases {
            let service: Service = object(json!({"metadata": {"creationTimestamp": minute(9)}}));
            let (times, key) = (TriggerTimes::default(), &service.metadata.key());
            times.service_changed(&Change { key, old: (!is_new).then_some(&service), new: Some(&service) });
            for (old, new) in pods {
                times.pod_changed(&service, &Change { key, old: old.map(pod).as_ref(), new: new.map(pod).as_ref() });
            }
            assert_eq!([times.take(key), times.take(key)], [expected.map(|it| minute(it).to_string()), None], "{rule}");
        }
    }
}
