//! `pods/eviction`: a deletion that respects disruption budgets.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kelson_catalog::{
    Answer, Api, Call, Endpoint, Failure, Lookup, Result, UNSAFE_DELETE_OPTION, Verb, tree_of, validate_delete,
};
use kelson_kinds::Object;
use kelson_kinds::common::to_selector;
use kelson_kinds::core::pod::{condition_is_true, is_finished, set_condition};
use kelson_meta::{ApiError, FieldErrors, FieldPath, GroupResource};
use kelson_store::Store;
use kelson_types::Json;
use kelson_types::core::v1::{Pod, PodCondition};
use kelson_types::meta::v1::{Condition, DeleteOptions, Preconditions};
use kelson_types::policy::v1::{Eviction, PodDisruptionBudget};
use kelson_verbs::check_delete_preconditions;
use serde_json::Value;

/// Evictions that the budget's controller has not yet seen through. More would make the status too large.
const MAX_PENDING_DISRUPTIONS: usize = 2000;
const BUDGETS: &str = "poddisruptionbudgets";

pub struct Evictions {
    budgets: Lookup<PodDisruptionBudget>,
}

#[async_trait]
impl Endpoint for Evictions {
    fn upgrade(&self, body: &mut Value) {
        if let Some(version) = body.get_mut("apiVersion").filter(|version| *version == "policy/v1beta1") {
            *version = "policy/v1".into();
        }
    }

    async fn create(&self, api: &dyn Api, call: &Call, object: Box<dyn Object>) -> Result<Answer> {
        let eviction: &Eviction = object.downcast_ref().ok_or_else(|| ApiError::internal("the body is no Eviction"))?;
        call.check_posted_name(&eviction.metadata.name)?;
        let mut options = eviction.delete_options.as_deref().cloned().unwrap_or_default();
        if options.dry_run.is_empty() {
            options.dry_run.clone_from(&call.options.dry_run);
        }
        if let Some(asked @ true) = options.ignore_store_read_error_with_cluster_breaking_potential {
            let mut errors = FieldErrors::default();
            errors.invalid(
                &FieldPath::new("deleteOptions").child(UNSAFE_DELETE_OPTION),
                asked,
                "cannot be set for an eviction",
            );
            call.refuse_invalid(&call.name, errors)?;
        }
        validate_delete(&options, &Verb::Delete, api.profile())?;
        let mut pod_call = call.on_parent();
        pod_call.options.dry_run.clone_from(&options.dry_run);

        let mut attempts = api.attempts(call);
        let uid = loop {
            if let Some(outcome) = attempts.judge(self.condemn(api, &pod_call, &options).await).await {
                break outcome?;
            }
        };
        drop(attempts);
        options.preconditions = Some(Box::new(Preconditions { uid: Some(uid), resource_version: None }));
        let deleted = api.delete(&pod_call, &options).await?;
        Ok(crate::success::success(api, deleted.object()))
    }
}

impl Evictions {
    pub fn new(store: &Store) -> Self {
        Self { budgets: Lookup::new(store, "policy", BUDGETS) }
    }

    /// Gets the budget's consent, and marks the pod as a target of disruption. Gives the pod's UID.
    async fn condemn(&self, api: &dyn Api, call: &Call, options: &DeleteOptions) -> Result<String, Failure> {
        let pod = Pod::from_value(tree_of(&*api.latest(call).await?)?);
        check_delete_preconditions(call, options, &pod.metadata)?;
        let is_running =
            !is_finished(&pod) && pod.status.phase != "Pending" && pod.metadata.deletion_timestamp.is_none();
        let budget = if is_running { self.budget_of(&pod)? } else { None };
        let protector = budget.filter(|budget| protects(budget, &pod));
        if let Some(budget) = &protector {
            let budget_call = Call {
                resource: api.resource("policy/v1", BUDGETS)?,
                name: budget.metadata.name.clone(),
                ..call.clone()
            };
            api.rewrite(&budget_call, &|it| it.downcast_mut().map_or(Ok(()), |it| spend(it, &call.name, api.now())))
                .await?;
        }
        // A pod that goes for free must still be as it was when that was decided.
        let marked = api
            .rewrite(call, &|live| {
                let (now, then) = (live.meta(), &pod.metadata);
                if now.uid != then.uid || (protector.is_none() && now.resource_version != then.resource_version) {
                    return Err(call.stale());
                }
                if let Some(pod) = live.downcast_mut() {
                    mark_as_target(pod, api.now());
                }
                Ok(())
            })
            .await;
        match marked {
            Ok(_) => Ok(pod.metadata.uid),
            Err(error) if error.is_conflict() && protector.is_none() => Err(Failure::Raced),
            Err(error) => Err(error.into()),
        }
    }

    fn budget_of(&self, pod: &Pod) -> Result<Option<Arc<PodDisruptionBudget>>> {
        let mut budgets = self.budgets.all_cached(&pod.metadata.namespace)?;
        budgets.retain(|budget| {
            let selector = budget.spec.selector.as_deref().and_then(|selector| to_selector(selector).ok());
            selector.is_some_and(|selector| selector.matches_labels(&pod.metadata.labels))
        });
        if let [first, second, ..] = budgets.as_slice() {
            let (first, second) = (&first.metadata.name, &second.metadata.name);
            let why =
                format!("This pod has more than one PodDisruptionBudget ({first}, {second}), so it cannot be evicted.");
            return Err(ApiError::new(500, "", why));
        }
        Ok(budgets.pop())
    }
}

/// A pod that is not ready adds nothing to the budget, and is kept only in the hope that it will.
fn protects(PodDisruptionBudget { spec, status, .. }: &PodDisruptionBudget, pod: &Pod) -> bool {
    let is_met = status.desired_healthy > 0 && status.current_healthy >= status.desired_healthy;
    condition_is_true(pod, "Ready") || !(is_met || spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow"))
}

fn spend(
    PodDisruptionBudget { metadata, status, .. }: &mut PodDisruptionBudget,
    pod: &str,
    now: Timestamp,
) -> Result<()> {
    let name = &metadata.name;
    let refusal = |cause: String| {
        let error = ApiError::too_many_requests("Cannot evict pod as it would violate the pod's disruption budget.");
        error.with_cause("DisruptionBudget", "", cause)
    };
    if status.observed_generation < metadata.generation {
        return Err(refusal(format!("The disruption budget {name} has not been counted yet.")).with_retry_after(10));
    }
    if status.disrupted_pods.len() > MAX_PENDING_DISRUPTIONS {
        let why = "too many evictions are waiting for the disruption controller";
        return Err(ApiError::forbidden(&GroupResource::new("policy", BUDGETS), name, why));
    }
    if status.disruptions_allowed <= 0 {
        let (needed, healthy) = (status.desired_healthy, status.current_healthy);
        return Err(refusal(format!("The disruption budget {name} needs {needed} healthy pods and has {healthy}.")));
    }
    let now = now.into();
    status.disruptions_allowed -= 1;
    // The controller counts these as gone already, so it does not hand the allowance out again.
    status.disrupted_pods.insert(pod.to_owned(), now);
    if status.disruptions_allowed == 0 {
        status.conditions.retain(|condition| condition.r#type != "DisruptionAllowed");
        status.conditions.push(Condition {
            r#type: "DisruptionAllowed".into(),
            status: "False".into(),
            reason: "InsufficientPods".into(),
            observed_generation: status.observed_generation,
            last_transition_time: now,
            message: String::new(),
        });
    }
    Ok(())
}

fn mark_as_target(pod: &mut Pod, now: Timestamp) {
    let condition = PodCondition {
        r#type: "DisruptionTarget".into(),
        status: "True".into(),
        reason: "EvictionByEvictionAPI".into(),
        message: "Eviction API: evicting".into(),
        ..Default::default()
    };
    set_condition(&mut pod.status, condition, now);
}
