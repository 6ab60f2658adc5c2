//! ReplicaSets, and ReplicationControllers, which differ only in how they write their selector.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use async_trait::async_trait;
use jiff::Timestamp;
use kelson_meta::ApiError;
use kelson_table::{Gate, Profile};

use super::{
    PodBound, count,
    ownership::Owner,
    pod_control::{PodControl, Workload},
    pods::{Availability, sort_most_expendable_first},
    rest,
    template::Template,
    up_to,
};
use crate::{
    Config,
    objects::{Condition, Conditions, Meta, PlainSelector, Pod, Selector, whole_seconds},
    runtime::{Controller, Executor, Failure, Key, Patch, Plan, Result, Setup, kind},
    typed::Partial,
};

pub const REPLICA_FAILURE: &str = "ReplicaFailure";

view! {
    pub struct ReplicaSet: apps::v1::ReplicaSet {
        pub metadata: Meta,
        pub spec: SetSpec,
        pub status: SetStatus,
    }

    pub struct SetSpec: apps::v1::ReplicaSetSpec {
        pub replicas: i32,
        pub min_ready_seconds: i32,
        pub selector: Selector,
        pub template: Template,
    }

    pub struct SetStatus: apps::v1::ReplicaSetStatus {
        pub observed_generation: i64,
        pub replicas: i32,
        pub fully_labeled_replicas: i32,
        pub ready_replicas: i32,
        pub available_replicas: i32,
        /// ReplicaSets only.
        pub terminating_replicas: Option<i32>,
        pub conditions: Vec<Condition>,
    }

    pub struct Replication: core::v1::ReplicationController {
        metadata: Meta,
        spec: ReplicationSpec,
        status: SetStatus,
    }

    struct ReplicationSpec: core::v1::ReplicationControllerSpec {
        replicas: i32,
        min_ready_seconds: i32,
        selector: PlainSelector,
        template: Template,
    }
}
kind!(ReplicaSet);
kind!(Replication);
fits!(SetStatus: kelson_types::core::v1::ReplicationControllerStatus {
    observed_generation, replicas, fully_labeled_replicas, ready_replicas, available_replicas, conditions
});

/// What both kinds have.
pub struct Parts<'a> {
    replicas: i32,
    min_ready_seconds: i32,
    template: &'a Template,
    status: &'a SetStatus,
}

pub trait Replicated: Owner {
    /// Whether its status has a field for terminating pods.
    const COUNTS_TERMINATING: bool;

    fn parts(&self) -> Parts<'_>;
    fn status_change(&self, wanted: &SetStatus) -> Option<Patch<Self::Source>>;
}

impl Replicated for ReplicaSet {
    const COUNTS_TERMINATING: bool = true;

    fn parts(&self) -> Parts<'_> {
        let SetSpec { replicas, min_ready_seconds, ref template, .. } = self.spec;
        Parts { replicas, min_ready_seconds, template, status: &self.status }
    }

    fn status_change(&self, wanted: &SetStatus) -> Option<Patch<Self::Source>> {
        Patch::status_change(&self.status, wanted)
    }
}

impl Replicated for Replication {
    const COUNTS_TERMINATING: bool = false;

    fn parts(&self) -> Parts<'_> {
        let ReplicationSpec { replicas, min_ready_seconds, ref template, .. } = self.spec;
        Parts { replicas, min_ready_seconds, template, status: &self.status }
    }

    fn status_change(&self, wanted: &SetStatus) -> Option<Patch<Self::Source>> {
        Patch::status_change(&self.status, wanted)
    }
}

impl Owner for ReplicaSet {
    fn selector(&self) -> &Selector {
        &self.spec.selector
    }
}

impl Owner for Replication {
    fn selector(&self) -> &Selector {
        &self.spec.selector.0
    }
}

impl<O: Replicated> Workload for O {
    fn size(&self) -> i32 {
        self.parts().replicas
    }
}

struct Replicator<O> {
    ownership: PodControl<O>,
    executor: Executor,
}

pub fn build<O: Replicated>(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    Box::new(Replicator::<O> { ownership: PodControl::watch(setup, config), executor: setup.executor() })
}

#[async_trait]
impl<O: Replicated> Controller for Replicator<O> {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(set) = self.ownership.owners.get(key) else { return Ok(()) };
        let mut pods = self.ownership.claim_among(&set, Pod::is_active).await?;
        let scaling = plan_scaling(&*set, &pods, || self.family(&set), self.executor.profile());
        let (reason, scaled) = match &scaling {
            Scaling::Create(count) => {
                let body = Partial::from(&set.parts().template.pod(set.meta(), O::RESOURCE));
                ("FailedCreate", self.ownership.create_pods(&set, &mut std::iter::repeat_n(body, *count)).await)
            }
            Scaling::Delete(surplus) => ("FailedDelete", self.ownership.delete_pods(&set, surplus).await),
            Scaling::None => ("", Ok(())),
        };
        if matches!(scaling, Scaling::None) {
            rest(self.executor.queue(), key, pods.len());
        } else {
            // Counted again, since a Deployment must never take a pod that was just deleted for an available one.
            pods = self.ownership.children.owned_by(&set.meta().uid);
            pods.retain(|pod| pod.is_active() && pod.metadata.is_controlled_by(set.meta()));
        }
        let failure = scaled.as_ref().err().map(|error| (reason, error));
        let (profile, now) = (self.executor.profile(), whole_seconds(self.executor.now()));
        let terminating = count_terminating(&*set, || self.ownership.children.owned_by(&set.meta().uid), profile);
        let report = plan_status(&*set, &pods, terminating, failure, self.ownership.bound, now);
        self.executor.run(key, report).await.and(scaled)
    }
}

impl<O: Replicated> Replicator<O> {
    /// The pods of all sets that have the same controller, such as a Deployment. None if the set has no controller.
    fn family(&self, set: &O) -> Vec<Arc<Pod>> {
        let sets = set.meta().controller().into_iter().flat_map(|owner| self.ownership.owners.owned_by(&owner.uid));
        sets.flat_map(|set| self.ownership.children.owned_by(&set.meta().uid)).collect()
    }
}

enum Scaling {
    None,
    Create(usize),
    Delete(Vec<Arc<Pod>>),
}

fn plan_scaling(
    set: &impl Replicated,
    active: &[Arc<Pod>],
    family: impl FnOnce() -> Vec<Arc<Pod>>,
    profile: Profile,
) -> Scaling {
    let wanted = up_to(set.parts().replicas);
    if set.meta().is_deleting() || wanted == active.len() {
        return Scaling::None;
    }
    if wanted > active.len() {
        return Scaling::Create(wanted - active.len());
    }
    let (mut surplus, family, mut crowds) = (active.to_vec(), family(), HashMap::<&str, usize>::new());
    for pod in family.iter().filter(|pod| pod.is_active()) {
        *crowds.entry(&pod.spec.node_name).or_default() += 1;
    }
    sort_most_expendable_first(&mut surplus, |pod| {
        let cost = pod.metadata.annotation("controller.kubernetes.io/pod-deletion-cost");
        let cost = cost.filter(|_| profile.is_on(Gate::PodDeletionCost));
        let crowd = crowds.get(pod.spec.node_name.as_str()).copied();
        (cost.and_then(|cost| cost.parse::<i32>().ok()).unwrap_or(0), Reverse(crowd))
    });
    surplus.truncate(active.len() - wanted);
    Scaling::Delete(surplus)
}

fn count_terminating<O: Replicated>(set: &O, owned: impl FnOnce() -> Vec<Arc<Pod>>, profile: Profile) -> Option<i32> {
    let is_member = |pod: &Meta| pod.is_controlled_by(set.meta()) && set.selector().matches(&pod.labels);
    let counts = |pod: &Arc<Pod>| pod.metadata.is_deleting() && !pod.is_finished() && is_member(&pod.metadata);
    let is_reported = O::COUNTS_TERMINATING && profile.is_on(Gate::DeploymentReplicaSetTerminatingReplicas);
    is_reported.then(|| count(owned().into_iter().filter(counts)))
}

/// `failure` is the reason and the error if scaling has just failed.
fn plan_status(
    set: &impl Replicated,
    pods: &[Arc<Pod>],
    terminating_replicas: Option<i32>,
    failure: Option<(&str, &ApiError)>,
    bound: PodBound,
    now: Timestamp,
) -> Plan {
    let Parts { min_ready_seconds, template, status: present, .. } = set.parts();
    let mut conditions = present.conditions.clone();
    match failure.filter(|(_, error)| !error.is_namespace_closed()) {
        // It keeps its first message. Each names another random pod, and a new status would cause a retry.
        Some(_) if conditions.is_true(REPLICA_FAILURE) => {}
        Some((reason, error)) => {
            conditions.push(Condition::new(REPLICA_FAILURE, true, reason, error.message()).after(&[], now));
        }
        None => conditions.retain(|condition| condition.r#type != REPLICA_FAILURE),
    }
    let warning = bound.report(set, set.size(), &present.conditions, &mut conditions, now);
    let availability = Availability { min_ready_seconds, now };
    let status = SetStatus {
        observed_generation: set.meta().generation,
        replicas: count(pods),
        fully_labeled_replicas: count(pods.iter().filter(|pod| pod.metadata.has_labels(&template.labels))),
        ready_replicas: count(pods.iter().filter(|pod| pod.is_ready())),
        available_replicas: count(pods.iter().filter(|pod| availability.holds(pod))),
        terminating_replicas,
        conditions,
    };
    Plan::new().wake_at(availability.next_change(pods)).patch(set, set.status_change(&status)).then(warning)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        testing::{assert_plan, at, object},
        workloads::fixtures::{names, pods},
    };

    #[test]
    fn scaling_moves_toward_the_replica_count() {
        let cases = [
            ("a settled set is left alone", 2, None, "a b", ""),
            ("missing pods are created", 3, None, "a", "create 2"),
            ("an unready pod goes first", 1, None, "a:ready b:running", "delete b"),
            ("then one whose node has more of its family", 1, None, "a:on=m b:on=n", "delete b"),
            ("unless it is dearer", 1, None, "a:on=n,cost=1 b:on=m", "delete b"),
            ("a deleted set does not scale", 3, Some(at("00:00:00")), "a", ""),
        ];
        for (rule, replicas, deleted, members, expected) in cases {
            let set = json!({"metadata": {"deletionTimestamp": deleted}, "spec": {"replicas": replicas}});
            let (members, family) = (pods(members), || pods("x:on=n y:on=m,deleting"));
            let both = [
                plan_scaling(&object::<ReplicaSet>(set.clone()), &members, family, Profile::default()),
                plan_scaling(&object::<Replication>(set), &members, family, Profile::default()),
            ];
            for scaling in both {
                let planned = match scaling {
                    Scaling::None => String::new(),
                    Scaling::Create(count) => format!("create {count}"),
                    Scaling::Delete(surplus) => format!("delete {}", names(&surplus)),
                };
                assert_eq!(planned, expected, "{rule}");
            }
        }
    }

    #[test]
    fn the_deletion_cost_counts_only_behind_its_gate() {
        let set: ReplicaSet = object(json!({"spec": {"replicas": 1}}));
        for (is_on, expected) in [(true, "b"), (false, "a")] {
            let profile = Profile::default().with(Gate::PodDeletionCost, is_on);
            let scaling = plan_scaling(&set, &pods("a:on=n,cost=1 b:on=m"), || pods("x:on=n"), profile);
            assert!(matches!(scaling, Scaling::Delete(surplus) if names(&surplus) == expected), "{is_on}");
        }
    }

    #[test]
    fn only_a_replica_set_counts_its_terminating_pods() {
        let set: ReplicaSet =
            object(json!({"spec": {"selector": {"matchExpressions": [{"key": "k", "operator": "DoesNotExist"}]}}}));
        let owned = || {
            let mut pods = pods("b:deleting c:ready d:failed,deleting foreign:deleting");
            let owner = set.metadata.as_controller(<ReplicaSet as crate::runtime::Kind>::RESOURCE);
            for pod in &mut pods[..3] {
                let metadata = &mut Arc::make_mut(pod).metadata;
                (metadata.namespace, metadata.owner_references) = ("ns".into(), vec![owner.clone()].into());
            }
            pods
        };
        let profile = |is_on| Profile::default().with(Gate::DeploymentReplicaSetTerminatingReplicas, is_on);
        assert_eq!(count_terminating(&set, owned, profile(true)), Some(1));
        assert_eq!(count_terminating(&set, owned, profile(false)), None);
        assert_eq!(count_terminating(&Replication::default(), owned, profile(true)), None);
    }

    #[test]
    fn the_status_counts_pods_and_keeps_a_failure() {
        let refusal = ApiError::bad_request("refused");
        let failed = || json!({"conditions": [{"type": REPLICA_FAILURE, "status": "True"}]});
        let cases = [
            ("no change is no write", json!({}), "", None, ""),
            (
                "a ready pod waits",
                json!({}),
                "a:ready",
                None,
                "wake 00:00:10; patch readyReplicas=1 availableReplicas=0",
            ),
            ("a failure shows", json!({}), "", Some(&refusal), "patch a/status FailedCreate refused"),
            ("once", failed(), "", Some(&refusal), ""),
            ("until it is over", failed(), "", None, "patch conditions=null"),
        ];
        for (rule, status, members, error, expected) in cases {
            let set: ReplicaSet = object(json!({"spec": {"minReadySeconds": 10}, "status": status}));
            let failure = error.map(|error| ("FailedCreate", error));
            assert_plan(
                plan_status(&set, &pods(members), None, failure, PodBound::default(), at("00:00:05")),
                expected,
                rule,
            );
        }
    }
}
