//! The `Unused` condition, which tells since when no pod has needed a bound claim.

use jiff::Timestamp;

use crate::{
    objects::{Claim, Condition, Conditions, Pod},
    runtime::{Cache, Index, Key, Patch, Plan, WorkQueue},
};

const UNUSED: &str = "Unused";

const BY_NEED: Index<Pod> =
    Index { name: "needed claim", terms: |pod| needs(pod).map(|key| key.to_string()).collect() };

/// Unlike the protection from deletion, this counts a pod that has no node yet, and none that has ended or is
/// being deleted.
fn needs(pod: &Pod) -> impl Iterator<Item = Key> {
    pod.claims().filter(|_| pod.is_active()).map(|name| Key::new(&pod.metadata.namespace, &name))
}

pub fn wake_claims(pods: &Cache<Pod>, queue: WorkQueue) {
    pods.on_change(move |change| {
        if change.alters(Pod::is_active) {
            change.versions().flat_map(needs).for_each(|claim| queue.add(claim));
        }
    });
}

pub fn is_needed(claim: &Key, pods: &Cache<Pod>) -> bool {
    pods.count(&BY_NEED, &claim.to_string()) > 0
}

pub fn plan(claim: &Claim, is_needed: bool, now: Timestamp) -> Plan {
    let wanted = match is_needed {
        true => Condition::new(UNUSED, false, "PodUsingPVC", "A pod is currently referencing this PVC"),
        false => Condition::new(UNUSED, true, "NoPodsUsingPVC", "No pods are currently referencing this PVC"),
    };
    let present = &claim.status.conditions;
    let is_told = present.of_type(UNUSED).is_some_and(|it| it.status == wanted.status);
    if is_told || !claim.is_bound() || claim.metadata.is_deleting() {
        return Plan::new();
    }
    Plan::new().patch(claim, Patch::conditions(&[wanted.after(present, now)]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    #[test]
    fn a_pod_needs_its_claims_until_it_ends() {
        let volumes = json!([{"persistentVolumeClaim": {"claimName": "data"}}, {"name": "tmp", "ephemeral": {}}]);
        for (phase, expected) in [("Pending", "data a-tmp"), ("Succeeded", ""), ("Failed", "")] {
            let pod = object(json!({"spec": {"volumes": volumes}, "status": {"phase": phase}}));
            assert_eq!(needs(&pod).map(|key| key.name().to_owned()).collect::<Vec<_>>().join(" "), expected);
        }
    }

    #[test]
    fn a_bound_claim_says_since_when_it_is_unused() {
        let cases = [
            ("a pending one says nothing", "Pending", None, false, ""),
            ("no pod ever came", "Bound", None, false, "patch a/status status:True 00:00:05"),
            ("a pod comes", "Bound", Some("True"), true, "patch PodUsingPVC status:False"),
            ("and goes", "Bound", Some("False"), false, "patch NoPodsUsingPVC 00:00:05"),
            ("the time then stays", "Bound", Some("True"), false, ""),
        ];
        for (rule, phase, told, is_needed, expected) in cases {
            let condition = told.map(|status| json!({"type": UNUSED, "status": status}));
            let claim = object(json!({"status": {"phase": phase, "conditions": condition.as_slice()}}));
            assert_plan(plan(&claim, is_needed, at("00:00:05")), expected, rule);
        }
    }
}
