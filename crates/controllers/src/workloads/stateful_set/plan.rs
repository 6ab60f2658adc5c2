//! Which pods a StatefulSet creates and deletes next.

use std::{collections::BTreeMap, sync::Arc};

use kelson_table::Profile;

use super::{model::StatefulSet, rollout};
use crate::{
    objects::Pod,
    runtime::{Patch, Plan},
    workloads::{MAX_BURST, history::is_at_revision, pods::Availability},
};

pub const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";
pub const POD_INDEX: &str = "apps.kubernetes.io/pod-index";

pub type Members = BTreeMap<i64, Arc<Pod>>;

#[derive(Default)]
pub struct Scaling {
    pub create: Vec<i64>,
    pub delete: Vec<Arc<Pod>>,
    /// The ordinal at which a set that goes in order has stopped.
    pub waits_at: Option<i64>,
}

impl Scaling {
    /// Whether the set has come to this member. Surplus ones come after all others.
    pub fn has_reached(&self, set: &StatefulSet, ordinal: i64) -> bool {
        self.waits_at.is_none_or(|stop| (set.ordinals().start..stop).contains(&ordinal))
    }
}

pub fn is_healthy(pod: &Pod, availability: Availability) -> bool {
    pod.is_active() && availability.holds(pod)
}

pub fn are_updated(pods: &Members, latest: &str) -> bool {
    pods.values().all(|pod| is_at_revision(pod, latest))
}

pub fn plan(set: &StatefulSet, pods: &Members, latest: &str, availability: Availability, profile: Profile) -> Scaling {
    let mut plan = Scaling::default();
    if set.recreates() && !are_updated(pods, latest) {
        let outdated = pods.values().rev().filter(|pod| !is_at_revision(pod, latest) && !pod.metadata.is_deleting());
        return Scaling { delete: outdated.cloned().collect(), ..plan };
    }
    let is_healthy = |pod: &Pod| is_healthy(pod, availability);
    for ordinal in set.ordinals() {
        match pods.get(&ordinal) {
            Some(pod) if is_healthy(pod) => continue,
            Some(pod) if pod.is_finished() && !pod.metadata.is_deleting() => plan.delete.push(pod.clone()),
            Some(_) => {}
            None => plan.create.push(ordinal),
        }
        if set.is_ordered() || plan.create.len() >= MAX_BURST {
            return Scaling { waits_at: set.is_ordered().then_some(ordinal), ..plan };
        }
    }

    let surplus = pods.iter().rev().filter(|(ordinal, _)| !set.ordinals().contains(ordinal));
    let surplus: Vec<&Arc<Pod>> = surplus.map(|(_, pod)| pod).collect();
    if let (true, Some((highest, lower))) = (set.is_ordered(), surplus.split_first()) {
        // An unhealthy pod waits for the ones below it, so that the set loses one member at a time.
        if !highest.metadata.is_deleting() && (is_healthy(highest) || lower.iter().all(|pod| is_healthy(pod))) {
            plan.delete.push(Arc::clone(highest));
        }
        return plan;
    }
    plan.delete.extend(surplus.into_iter().filter(|pod| !pod.metadata.is_deleting()).cloned());

    plan.delete.extend(rollout::next(set, pods, latest, availability, profile));
    plan
}

/// Gives pods back the labels by which a Service selects one of them. In order, it stops at the first that is not well.
pub fn restore_identity(set: &StatefulSet, pods: &Members, availability: Availability) -> Plan {
    let in_turn = |(expected, (ordinal, pod)): &(i64, (&i64, &Arc<Pod>))| {
        !set.is_ordered() || (expected == *ordinal && is_healthy(pod, availability))
    };
    let reached = set.ordinals().zip(pods.range(set.ordinals())).take_while(in_turn).map(|(_, member)| member);
    let altered =
        reached.filter(|(_, pod)| !pod.is_finished() && pod.metadata.label(POD_NAME) != Some(&pod.metadata.name));
    let restore = |(ordinal, pod): (&i64, &Arc<Pod>)| {
        let labels = fields!(meta::v1::ObjectMeta { labels[POD_NAME]: pod.metadata.name, labels[POD_INDEX]: ordinal.to_string() });
        Plan::new().patch(&**pod, Patch::metadata(labels))
    };
    altered.map(restore).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        testing::{assert_plan, object},
        workloads::fixtures::{at, names, pods, steps},
    };

    #[test]
    fn a_lost_pod_comes_back_at_the_revision_of_its_place() {
        let cases = [
            ("the rollout has yet to reach two", json!({"type": "RollingUpdate"}), [true, true, false]),
            ("a partition decides alone", json!({"rollingUpdate": {"partition": 1}}), [true, false, false]),
            ("Recreate has no way back", json!({"type": "Recreate"}), [false; 3]),
            ("OnDelete updates any", json!({"type": "OnDelete"}), [false; 3]),
        ];
        for (rule, strategy, expected) in cases {
            let set: StatefulSet =
                object(json!({"spec": {"updateStrategy": strategy}, "status": {"currentReplicas": 2}}));
            assert_eq!([0, 1, 2].map(|ordinal| set.is_held_back(ordinal)), expected, "{rule}");
        }
    }

    #[test]
    fn pods_get_their_name_label_back() {
        let cases = [
            ("OrderedReady", "a-0:ready a-1:running a-2:ready", "patch a-0 pod-name=a-0 pod-index=0"),
            ("OrderedReady", "a-1:ready", ""),
            ("Parallel", "a-0:failed a-1:deleting a-3:ready", "patch a-1 pod-name=a-1"),
        ];
        for (policy, text, expected) in cases {
            let set: StatefulSet = object(json!({"spec": {"replicas": 3, "podManagementPolicy": policy}}));
            let members = pods(text).into_iter().map(|pod| (set.ordinal_of(&pod.metadata).unwrap(), pod)).collect();
            let availability = Availability { min_ready_seconds: 0, now: at("00:00:05") };
            assert_plan(restore_identity(&set, &members, availability), expected, text);
        }
    }

    #[test]
    fn pods_come_and_go_in_order() {
        let parallel = || json!({"podManagementPolicy": "Parallel"});
        let recreate = || json!({"updateStrategy": {"type": "Recreate"}});
        let old = "a-0:ready,rev=1 a-1:ready,rev=1";
        let cases = [
            ("the first comes alone", json!({}), "", "create 0"),
            ("the next waits for it", json!({}), "a-0:running", ""),
            ("and for its minimum time", json!({"minReadySeconds": 10}), "a-0:ready", ""),
            ("in parallel, all come", parallel(), "", "create 0 1"),
            ("from another start", json!({"ordinals": {"start": 5}}), "a-0:ready", "create 5"),
            ("a failed pod is replaced", json!({}), "a-0:failed a-1:ready", "delete a-0"),
            ("the highest goes first", json!({"replicas": 0}), old, "delete a-1"),
            ("and must be gone", json!({"replicas": 0}), "a-0:ready a-1:deleting", ""),
            ("updates go downward", json!({}), old, "delete a-1"),
            ("one at a time", parallel(), "a-0:ready,rev=1 a-1:running,rev=2", ""),
            ("even past a gap", parallel(), "a-0:ready,rev=1", "create 1"),
            ("not below the partition", json!({"updateStrategy": {"rollingUpdate": {"partition": 2}}}), old, ""),
            ("not with OnDelete", json!({"updateStrategy": {"type": "OnDelete"}}), old, ""),
            (
                "Recreate stops all, ready or not",
                recreate(),
                "a-0:rev=1 a-1:ready,rev=2 a-2:ready,rev=1",
                "delete a-2 a-0",
            ),
            ("and waits until they are gone", recreate(), "a-1:deleting,rev=1", ""),
            ("and then starts in order", recreate(), "", "create 0"),
        ];
        for (rule, mut spec, members, expected) in cases {
            spec.as_object_mut().unwrap().entry("replicas").or_insert(json!(2));
            let set: StatefulSet = serde_json::from_value(json!({"metadata": {"name": "a"}, "spec": spec})).unwrap();
            let members = pods(members).into_iter().map(|pod| (set.ordinal_of(&pod.metadata).unwrap(), pod)).collect();
            let availability = Availability { min_ready_seconds: set.spec.min_ready_seconds, now: at("00:00:05") };
            let plan = plan(&set, &members, "2", availability, Profile::default());
            let created = plan.create.iter().map(i64::to_string).collect::<Vec<_>>().join(" ");
            assert_eq!(steps(&[("create", created), ("delete", names(&plan.delete))]), expected, "{rule}");
        }
    }
}
