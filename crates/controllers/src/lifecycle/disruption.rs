//! Tells each PodDisruptionBudget how many of its pods may be evicted.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use kelson_meta::ApiError;
use kelson_types::{apps, meta, policy};

use super::disruption_target;
use crate::{
    Config,
    objects::{Condition, Conditions, IntOrString, Meta, Metadata, OwnerReference, Pod, Selector, set_condition},
    runtime::{
        Api, Cache, Controller, Discovery, Executor, Key, MetadataInformer, Patch, Plan, Resource, Result, Setup, kind,
    },
    typed::Partial,
};

const CONDITION: &str = "DisruptionAllowed";
/// A pod whose eviction was granted counts as lost for this long, if it is not deleted after all.
const EVICTION_TIMEOUT: SignedDuration = SignedDuration::from_mins(2);
/// Marks the key of a pod. No budget's name has a slash.
const POD: &str = "pod/";
const DEPLOYMENTS: Resource = Resource::of::<apps::v1::Deployment>();
const REPLICA_SETS: Resource = Resource::of::<apps::v1::ReplicaSet>();

view! {
    pub struct Budget: policy::v1::PodDisruptionBudget {
        pub metadata: Meta,
        spec: BudgetSpec,
        status: BudgetStatus,
    }

    struct BudgetSpec: policy::v1::PodDisruptionBudgetSpec {
        /// Without one, no pod is selected.
        selector: Option<Selector>,
        min_available: Option<IntOrString>,
        max_unavailable: Option<IntOrString>,
    }

    struct BudgetStatus: policy::v1::PodDisruptionBudgetStatus {
        observed_generation: i64,
        expected_pods: i32,
        desired_healthy: i32,
        current_healthy: i32,
        disruptions_allowed: i32,
        disrupted_pods: BTreeMap<String, Timestamp>,
        conditions: Vec<Condition>,
    }

    struct Scale: autoscaling::v1::Scale {
        metadata: Meta,
        spec: ScaleSpec,
    }

    struct ScaleSpec: autoscaling::v1::ScaleSpec {
        replicas: i32,
    }
}
kind!(Budget);

impl Budget {
    pub fn disruptions_allowed(&self) -> i32 {
        self.status.disruptions_allowed
    }

    /// Whether preempting this pod of its namespace would use up a disruption. As in Kubernetes, an empty selector
    /// guards against evictions only.
    pub fn counts_preemption_of(&self, pod: &Pod) -> bool {
        let labels = &pod.metadata.labels;
        self.spec.selector.as_ref().is_some_and(|it| !it.is_empty() && !labels.is_empty() && it.matches(labels))
            && !self.status.disrupted_pods.contains_key(&pod.metadata.name)
    }
}

struct Budgets {
    budgets: Cache<Budget>,
    pods: Cache<Pod>,
    api: Api,
    executor: Executor,
    _owners: [MetadataInformer; 4],
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (budgets, pods) = (setup.watch::<Budget>(), setup.watch::<Pod>());
    budgets.wakes(&setup.queue());
    let (all, queue) = (budgets.clone(), setup.queue());
    pods.on_change(move |change| {
        if change.new.and_then(disruption_target::announcement).is_some() {
            queue.add(Key::new(change.key.namespace(), &format!("{POD}{}", change.key.name())));
        }
        if change
            .alters(|pod| (pod.is_ready(), pod.metadata.is_deleting(), &pod.metadata.labels, pod.metadata.controller()))
        {
            let covers = |selector: &Selector| change.versions().any(|pod| selector.matches(&pod.metadata.labels));
            let budgets = all.in_namespace(change.key.namespace()).into_iter();
            budgets
                .filter(|it| it.spec.selector.as_ref().is_some_and(covers))
                .for_each(|it| queue.add(it.metadata.key()));
        }
    });
    let owners = Resource::SCALED.map(|resource| {
        let (owners, all, queue) = (setup.watch_metadata(&resource), budgets.clone(), setup.queue());
        owners.cache.on_change(move |change| {
            if change.alters(|owner| owner.meta().generation) {
                all.in_namespace(change.key.namespace()).iter().for_each(|budget| queue.add(budget.metadata.key()));
            }
        });
        owners
    });
    Box::new(Budgets { budgets, pods, api: setup.api(), executor: setup.executor(), _owners: owners })
}

#[async_trait]
impl Controller for Budgets {
    async fn reconcile(&self, key: &Key) -> Result {
        if let Some(pod) = key.name().strip_prefix(POD).and_then(|it| self.pods.get(&Key::new(key.namespace(), it))) {
            return self.executor.run(key, disruption_target::plan(&pod, self.executor.now())).await;
        }
        let Some(budget) = self.budgets.get(key) else { return Ok(()) };
        let pods = budget.spec.selector.as_ref().map_or_else(Vec::new, |it| self.pods.selected(key.namespace(), it));
        self.executor.queue().pace(key.clone(), pods.len());
        let expected = match (&budget.spec.max_unavailable, &budget.spec.min_available) {
            (None, Some(IntOrString::Int(_))) => Ok(count(pods.len())),
            (None, None) => Ok(0),
            _ => self.total_scale(&budget, &pods).await,
        };
        self.executor.run(key, plan(&budget, &pods, expected, self.executor.now())).await
    }
}

fn plan(budget: &Budget, pods: &[Arc<Pod>], expected: Result<i32>, now: Timestamp) -> Plan {
    let status = status(budget, pods, expected.as_ref().copied(), now);
    let timeout = |granted: &Timestamp| granted.checked_add(EVICTION_TIMEOUT).unwrap_or(Timestamp::MAX);
    let plan = Plan::new().wake_at(status.disrupted_pods.values().min().map(timeout));
    let plan = plan.patch(budget, (status != budget.status).then(|| patch(&budget.status, &status)));
    match expected {
        Ok(_) => plan,
        Err(error) => plan.warn(budget, "CalculateExpectedPodCountFailed", error.message()).fail(error),
    }
}

impl Budgets {
    /// How many pods the controllers of these pods want in all.
    async fn total_scale(&self, budget: &Budget, pods: &[Arc<Pod>]) -> Result<i32> {
        if pods.iter().any(|pod| pod.metadata.controller().is_none()) {
            let message =
                "Some selected pods have no controller and are not expected; use a whole number in minAvailable";
            self.budgets.warn(budget, "UnmanagedPods", message);
        }
        let controllers: HashSet<_> = pods.iter().filter_map(|pod| pod.metadata.controller()).collect();
        let mut scales = HashMap::new();
        for controller in controllers {
            scales.extend([self.scale(&budget.metadata.namespace, controller.clone()).await?]);
        }
        Ok(scales.into_values().fold(0, i32::saturating_add))
    }

    /// The UID and replica count of what scales a pod's controller: a ReplicaSet's Deployment, or else itself.
    async fn scale(&self, namespace: &str, mut owner: OwnerReference) -> Result<(String, i32)> {
        if owner.is_a(&REPLICA_SETS) {
            let set: Metadata = self.api.get(&REPLICA_SETS.path(&Key::new(namespace, &owner.name))).await?;
            owner = set.metadata.controller().filter(|above| above.is_a(&DEPLOYMENTS)).cloned().unwrap_or(owner);
        }
        let unscaled =
            |why: &str| ApiError::bad_request(format!("cannot read the scale of {} {}: {why}", owner.kind, owner.name));
        let resource = match Resource::SCALED.into_iter().find(|resource| owner.is_a(resource)) {
            Some(resource) => resource,
            None => Discovery::read(&self.api)
                .await?
                .owner(&owner)
                .ok_or_else(|| unscaled("no such kind"))?
                .resource
                .clone(),
        };
        let path = format!("{}/scale", resource.path(&Key::new(namespace, &owner.name)));
        let scale: Scale = self.api.get(&path).await.map_err(|error| unscaled(error.message()))?;
        if scale.metadata.uid != owner.uid {
            return Err(unscaled("it was replaced"));
        }
        Ok((owner.uid.clone(), scale.spec.replicas))
    }
}

fn count(items: usize) -> i32 {
    items.try_into().unwrap_or(i32::MAX)
}

/// If it is unknown how many pods are expected, none may be evicted.
fn status(
    budget: &Budget,
    pods: &[Arc<Pod>],
    expected: std::result::Result<i32, &ApiError>,
    now: Timestamp,
) -> BudgetStatus {
    let present = &budget.status;
    let with_condition = |status: BudgetStatus, reason, message: &str| {
        let condition = Condition::new(CONDITION, status.disruptions_allowed > 0, reason, message);
        let mut conditions = present.conditions.clone();
        set_condition(&mut conditions, condition.after(&present.conditions, now));
        BudgetStatus { conditions, ..status }
    };
    let expected_pods = match expected {
        Ok(expected) => expected,
        Err(error) => {
            return with_condition(
                BudgetStatus { disruptions_allowed: 0, ..present.clone() },
                "SyncFailed",
                error.message(),
            );
        }
    };
    let share = |amount: &IntOrString| amount.share_of(expected_pods, true);
    let desired_healthy = match (&budget.spec.max_unavailable, &budget.spec.min_available) {
        (Some(unavailable), _) => expected_pods.saturating_sub(share(unavailable).unwrap_or(0)).max(0),
        (None, available) => available.as_ref().and_then(share).unwrap_or(0),
    };
    let (mut disrupted_pods, mut healthy) = (BTreeMap::new(), 0);
    for pod in pods.iter().filter(|pod| !pod.metadata.is_deleting()) {
        match present.disrupted_pods.get_key_value(&pod.metadata.name) {
            Some((name, granted)) if now.duration_since(*granted) < EVICTION_TIMEOUT => {
                disrupted_pods.insert(name.clone(), *granted);
            }
            _ => healthy += usize::from(pod.is_ready()),
        }
    }
    let spare = count(healthy).saturating_sub(desired_healthy).max(0);
    let status = BudgetStatus {
        observed_generation: budget.metadata.generation,
        expected_pods,
        desired_healthy,
        current_healthy: count(healthy),
        disruptions_allowed: if expected_pods > 0 { spare } else { 0 },
        disrupted_pods,
        conditions: Vec::new(),
    };
    let reason = if status.disruptions_allowed > 0 { "SufficientPods" } else { "InsufficientPods" };
    with_condition(status, reason, "")
}

/// Strategic, so that other conditions keep the fields that the view lacks.
fn patch(present: &BudgetStatus, wanted: &BudgetStatus) -> Patch<policy::v1::PodDisruptionBudget> {
    let mut condition = Partial::<meta::v1::Condition>::of(&wanted.conditions.of_type(CONDITION));
    set!(condition, observed_generation: wanted.observed_generation);
    let status = Partial::replacing(present, wanted);
    Patch::strategic(fields!(policy::v1::PodDisruptionBudget { status: status, status.conditions: [condition] }))
        .on("status")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{assert_plan, at, object};

    #[test]
    fn only_spare_healthy_pods_may_go() {
        let now: Timestamp = "2026-01-01T00:10:00Z".parse().unwrap();
        let pod = |name| {
            let pod =
                json!({"metadata": {"name": name}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
            Arc::new(serde_json::from_value(pod).unwrap())
        };
        let (pods, failure) = (["a", "b", "c"].map(pod), ApiError::internal("no scale"));
        let cases = [
            // (rule, spec, when a's eviction was granted, expected pods, allowed)
            ("a whole minimum", json!({"minAvailable": 1}), None, Ok(3), 2),
            ("a minimum rounds up", json!({"minAvailable": "50%"}), None, Ok(3), 1),
            ("a maximum rounds up", json!({"maxUnavailable": "10%"}), None, Ok(3), 1),
            ("missing pods use the budget", json!({"maxUnavailable": 1}), None, Ok(4), 0),
            ("so does a granted eviction", json!({"minAvailable": 1}), Some("2026-01-01T00:09:00Z"), Ok(3), 1),
            ("until it times out", json!({"minAvailable": 1}), Some("2026-01-01T00:08:00Z"), Ok(3), 2),
            ("nothing expected allows nothing", json!({"maxUnavailable": 1}), None, Ok(0), 0),
            ("nor does an unknown scale", json!({"maxUnavailable": 1}), None, Err(&failure), 0),
        ];
        for (rule, spec, granted, expected, allowed) in cases {
            let present =
                json!({"disruptionsAllowed": 9, "disruptedPods": Value::from_iter(granted.map(|time| ("a", time)))});
            let budget = serde_json::from_value(json!({"spec": spec, "status": present})).unwrap();
            assert_eq!(status(&budget, &pods, expected, now).disruptions_allowed, allowed, "{rule}");
        }
    }

    #[test]
    fn a_granted_eviction_is_forgotten_in_time() {
        let cases = [
            ("00:01:00", Ok(1), "wake 00:02:00; patch a/status observedGeneration:3"),
            ("00:02:00", Ok(1), "patch disruptedPods=null"),
            ("00:01:00", Err(ApiError::bad_request("no scale")), "wake; patch SyncFailed; warn; fail no scale"),
        ];
        let budget = object(json!({"metadata": {"generation": 3}, "status": {"disruptedPods": {"a": at("00:00:00")}}}));
        for (now, scale, expected) in cases {
            assert_plan(plan(&budget, &[object(json!({}))], scale, at(now)), expected, now);
        }
    }
}
