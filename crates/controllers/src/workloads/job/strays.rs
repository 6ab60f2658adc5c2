//! Frees the pods that no Job will ever count, which their finalizer would keep for ever.

use kelson_table::Profile;

use super::model::{Job, TRACKING};
use crate::{
    objects::Pod,
    runtime::{Kind, Patch, Plan},
};

/// Whether anything will still count the Job's pods.
pub fn is_counting(job: &Job, profile: Profile) -> bool {
    job.is_managed_elsewhere(profile) || job.ending().is_none()
}

/// `job` is the one that has the name of the pod's controller.
pub fn plan(pod: &Pod, job: Option<&Job>, profile: Profile) -> Plan {
    let is_looked_after = pod.metadata.controller().is_some_and(|owner| {
        !owner.is_a(Job::RESOURCE) || job.is_some_and(|job| job.metadata.uid == owner.uid && is_counting(job, profile))
    });
    let is_stray = pod.metadata.has_finalizer(TRACKING) && !is_looked_after;
    Plan::new().patch(pod, is_stray.then(|| Patch::remove_finalizer(&pod.metadata, TRACKING)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, object};

    #[test]
    fn another_manager_counts_only_behind_its_gate() {
        let job: Job = object(json!({"spec": {"managedBy": "x"}}));
        for is_on in [true, false] {
            assert_eq!(
                job.is_managed_elsewhere(Profile::default().with(kelson_table::Gate::JobManagedBy, is_on)),
                is_on
            );
        }
    }

    #[test]
    fn a_pod_keeps_its_finalizer_while_something_counts_it() {
        let ended = || json!({"conditions": [{"type": "Failed", "status": "True"}]});
        let freed = "patch a finalizers=[other]";
        let cases = [
            // (rule, the kind of its controller, the Job of that name, expected)
            ("its Job runs", Some("Job"), Some(json!({})), ""),
            ("has ended", Some("Job"), Some(json!({"status": ended()})), freed),
            ("is another's to count", Some("Job"), Some(json!({"spec": {"managedBy": "x"}, "status": ended()})), ""),
            ("is gone", Some("Job"), None, freed),
            ("was made again", Some("Job"), Some(json!({"metadata": {"uid": "new"}})), freed),
            ("it is an orphan", None, None, freed),
            ("something else controls it", Some("Workflow"), None, ""),
        ];
        for (rule, kind, job, expected) in cases {
            let owner =
                kind.map(|kind| json!({"apiVersion": "batch/v1", "kind": kind, "uid": "a", "controller": true}));
            let pod =
                object(json!({"metadata": {"finalizers": [TRACKING, "other"], "ownerReferences": owner.as_slice()}}));
            assert_plan(plan(&pod, job.map(object).as_ref(), Profile::default()), expected, rule);
        }
    }
}
