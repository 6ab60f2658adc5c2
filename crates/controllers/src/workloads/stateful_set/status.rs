//! A StatefulSet's status.

use kelson_table::{Change, Profile};

use super::{
    model::{StatefulSet, StatefulSetStatus},
    plan::{Members, are_updated},
};
use crate::{
    objects::{Condition, Conditions, set_condition},
    workloads::{count, history::is_at_revision, pods::Availability},
};

/// With `OnDelete` too, the latest revision becomes the current one when all pods have it.
const ON_DELETE_CONVERGES: Change = Change::since("1.37");
/// Only `Recreate` sets this condition.
const PROGRESSING: &str = "Progressing";

pub fn compute(
    set: &StatefulSet,
    pods: &Members,
    [current, latest]: [&str; 2],
    availability: Availability,
    profile: Profile,
) -> StatefulSetStatus {
    let staying = || pods.values().filter(|pod| !pod.metadata.is_deleting());
    let at = |revision| count(staying().filter(|pod| is_at_revision(pod, revision)));
    let ready = count(pods.values().filter(|pod| pod.is_ready()));
    let is_complete = [count(pods), ready, at(latest)] == [set.spec.replicas; 3];
    let converges = set.rolls() || set.recreates() || profile.has(ON_DELETE_CONVERGES);
    let current = if is_complete && converges { latest } else { current };
    let mut conditions = set.status.conditions.clone();
    if let Some(progress) = recreation(set, pods, latest, is_complete) {
        set_condition(&mut conditions, progress.after(&set.status.conditions, availability.now));
    }
    StatefulSetStatus {
        observed_generation: set.metadata.generation,
        replicas: count(pods),
        ready_replicas: ready,
        available_replicas: count(pods.values().filter(|pod| availability.holds(pod))),
        current_replicas: at(current),
        updated_replicas: at(latest),
        current_revision: current.to_owned(),
        update_revision: latest.to_owned(),
        collision_count: set.status.collision_count,
        conditions,
    }
}

fn recreation(set: &StatefulSet, pods: &Members, latest: &str, is_complete: bool) -> Option<Condition> {
    let in_progress = |message| Some(Condition::new(PROGRESSING, true, "RecreateInProgress", message));
    // The old pods may go within the very reconcile that first sees the new template.
    let has_begun = set.status.replicas > 0 && set.status.update_revision != latest;
    match () {
        () if !set.recreates() => None,
        () if !are_updated(pods, latest) => in_progress("The old pods are being deleted"),
        () if !has_begun && !set.status.conditions.is_true(PROGRESSING) => None,
        () if is_complete => Some(Condition::new(PROGRESSING, false, "RecreateCompleted", "The new pods are ready")),
        () => in_progress("The new pods are starting"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        testing::{at, object},
        workloads::fixtures::pods,
    };

    #[test]
    fn the_status_follows_an_update_to_its_end() {
        let running = || json!({"conditions": [{"type": PROGRESSING, "status": "True"}]});
        let before = || json!({"replicas": 1, "updateRevision": "1"});
        let cases = [
            // (rule, version, strategy, status, pods, the current revision and the condition's reason)
            ("OnDelete stays behind", "1.34", "OnDelete", json!({}), "a:ready,rev=2", "1"),
            ("and later catches up", "1.37", "OnDelete", json!({}), "a:ready,rev=2", "2"),
            ("a rolling update has no condition", "1.38", "RollingUpdate", before(), "a:ready,rev=1", "1"),
            ("nor has a first start", "1.38", "Recreate", json!({}), "a:rev=2", "1"),
            ("an old pod is going", "1.38", "Recreate", json!({}), "a:deleting,rev=1", "1 RecreateInProgress"),
            ("or went at once", "1.38", "Recreate", before(), "", "1 RecreateInProgress"),
            ("a new one starts", "1.38", "Recreate", running(), "a:rev=2", "1 RecreateInProgress"),
            ("and is ready", "1.38", "Recreate", running(), "a:ready,rev=2", "2 RecreateCompleted"),
        ];
        for (rule, version, strategy, status, members, expected) in cases {
            let set = object(json!({"spec": {"replicas": 1, "updateStrategy": {"type": strategy}}, "status": status}));
            let availability = Availability { min_ready_seconds: 0, now: at("00:00:05") };
            let profile = Profile::of(version.parse().unwrap());
            let status = compute(&set, &(0..).zip(pods(members)).collect(), ["1", "2"], availability, profile);
            let reason = status.conditions.of_type(PROGRESSING).map_or("", |it| &it.reason);
            assert_eq!(format!("{} {reason}", status.current_revision).trim(), expected, "{rule}");
        }
    }
}
