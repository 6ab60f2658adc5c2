//! A Deployment's status, and with it the progress deadline.

use std::sync::Arc;

use jiff::Timestamp;
use kelson_table::{Gate, Profile};

use super::model::{Deployment, DeploymentStatus};
use crate::{
    objects::{Condition, Conditions},
    workloads::{
        replica_set::{REPLICA_FAILURE, ReplicaSet},
        seconds_after,
    },
};

const AVAILABLE: &str = "Available";
const PROGRESSING: &str = "Progressing";
const FINISHED: &str = "NewReplicaSetAvailable";
const TIMED_OUT: &str = "ProgressDeadlineExceeded";
const PAUSED: &str = "DeploymentPaused";

/// A Deployment's ReplicaSets after a reconcile.
pub struct Sets {
    /// Oldest first.
    pub old: Vec<Arc<ReplicaSet>>,
    /// The one with the Deployment's template.
    pub new: Option<Arc<ReplicaSet>>,
    /// Whether `new` became the latest revision in this reconcile, by being created or promoted.
    pub started: Option<Start>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Created,
    Promoted,
}

impl Sets {
    pub fn all(&self) -> impl Iterator<Item = &Arc<ReplicaSet>> {
        self.old.iter().chain(&self.new)
    }
}

pub fn compute(deployment: &Deployment, sets: &Sets, profile: Profile, now: Timestamp) -> DeploymentStatus {
    let sum = |part: fn(&ReplicaSet) -> i32| sets.all().map(|set| part(set)).fold(0, i32::saturating_add);
    let available = sum(|set| set.status.available_replicas);
    let mut status = DeploymentStatus {
        observed_generation: deployment.metadata.generation,
        replicas: sum(|set| set.status.replicas),
        updated_replicas: sets.new.as_ref().map_or(0, |set| set.status.replicas),
        ready_replicas: sum(|set| set.status.ready_replicas),
        available_replicas: available,
        unavailable_replicas: (sum(|set| set.spec.replicas) - available).max(0),
        terminating_replicas: terminating(sets)
            .filter(|_| profile.is_on(Gate::DeploymentReplicaSetTerminatingReplicas)),
        collision_count: deployment.status.collision_count,
        conditions: Vec::new(),
    };
    let present = &deployment.status.conditions;
    let availability = if i64::from(available) >= deployment.spec.bounds().min_available {
        Condition::new(AVAILABLE, true, "MinimumReplicasAvailable", "Deployment has minimum availability.")
    } else {
        Condition::new(AVAILABLE, false, "MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
    };
    let failure = sets.new.iter().chain(&sets.old).find_map(|set| set.status.conditions.of_type(REPLICA_FAILURE));
    let foreign = present.iter().filter(|it| ![AVAILABLE, PROGRESSING, REPLICA_FAILURE].contains(&it.r#type.as_str()));
    status.conditions = std::iter::once(dated(availability, present, now))
        .chain(progress(deployment, &status, sets, now))
        .chain(failure.map(|failure| dated(failure.clone(), present, now)))
        .chain(foreign.cloned())
        .collect();
    status
}

/// Unknown while any set has a status without that count, as just after the gate was turned on.
fn terminating(sets: &Sets) -> Option<i32> {
    sets.all().try_fold(0_i32, |sum, set| {
        let count = set.status.terminating_replicas.or((set.status.observed_generation == 0).then_some(0))?;
        Some(sum.saturating_add(count))
    })
}

/// The status when the new ReplicaSet could not be created.
pub fn after_refusal(deployment: &Deployment, why: &str, now: Timestamp) -> DeploymentStatus {
    let mut status = deployment.status.clone();
    let refusal = dated(Condition::new(PROGRESSING, false, "ReplicaSetCreateError", why), &status.conditions, now);
    status.conditions.retain(|condition| condition.r#type != PROGRESSING);
    status.conditions.push(refusal);
    status
}

pub fn is_complete(deployment: &Deployment, status: &DeploymentStatus) -> bool {
    [status.replicas, status.updated_replicas, status.available_replicas] == [deployment.spec.replicas; 3]
}

/// When the rollout times out, unless it advances before.
pub fn deadline(deployment: &Deployment, status: &DeploymentStatus) -> Option<Timestamp> {
    let progress = status.conditions.of_type(PROGRESSING).filter(|_| !deployment.metadata.is_deleting());
    let running = progress.filter(|it| ![FINISHED, TIMED_OUT, PAUSED].contains(&&*it.reason));
    Some(seconds_after(running?.last_update_time?, deployment.spec.progress_deadline_seconds))
}

fn progress(deployment: &Deployment, status: &DeploymentStatus, sets: &Sets, now: Timestamp) -> Option<Condition> {
    let before = &deployment.status;
    let present = before.conditions.of_type(PROGRESSING);
    if deployment.metadata.is_deleting() {
        return present.cloned();
    }
    // The API's way to say that there is no deadline.
    if deployment.spec.progress_deadline_seconds == i32::MAX {
        return None;
    }
    let was = |reason: &str| present.is_some_and(|condition| condition.reason == reason);
    let subject = match &sets.new {
        Some(set) => format!("ReplicaSet {:?}", set.metadata.name),
        None => format!("Deployment {:?}", deployment.metadata.name),
    };
    let (state, reason, message) = if deployment.spec.paused {
        if was(TIMED_OUT) || was(PAUSED) {
            return present.cloned();
        }
        ("Unknown", PAUSED, "The rollout is paused.".to_owned())
    } else if sets.started == Some(Start::Created) && !is_complete(deployment, status) {
        ("True", "NewReplicaSetCreated", format!("{subject} was created."))
    } else if was(FINISHED) && status.replicas == status.updated_replicas && sets.started.is_none() {
        // Scaling and failing pods are no rollout, so they have no deadline.
        return present.cloned();
    } else if is_complete(deployment, status) {
        ("True", FINISHED, format!("{subject} has successfully progressed."))
    } else if has_advanced(before, status) || sets.started.is_some() {
        ("True", "ReplicaSetUpdated", format!("{subject} is progressing."))
    } else if was(PAUSED) {
        ("Unknown", "DeploymentResumed", "The rollout was resumed.".to_owned())
    } else if present.is_none() {
        ("True", "FoundNewReplicaSet", format!("{subject} has the template."))
    } else if deadline(deployment, before).is_some_and(|deadline| deadline < now) {
        ("False", TIMED_OUT, format!("{subject} has timed out progressing."))
    } else {
        return present.cloned();
    };
    let condition = Condition { status: state.into(), ..Condition::new(PROGRESSING, true, reason, message) };
    Some(Condition { last_update_time: Some(now), ..condition.after(&before.conditions, now) })
}

fn has_advanced(before: &DeploymentStatus, after: &DeploymentStatus) -> bool {
    let old_pods = |status: &DeploymentStatus| status.replicas.saturating_sub(status.updated_replicas);
    after.updated_replicas > before.updated_replicas
        || after.ready_replicas > before.ready_replicas
        || after.available_replicas > before.available_replicas
        || old_pods(after) < old_pods(before)
}

/// The present condition if it says the same, or else this one from now.
fn dated(condition: Condition, present: &[Condition], now: Timestamp) -> Condition {
    match present.of_type(&condition.r#type) {
        Some(same) if same.status == condition.status && same.reason == condition.reason => same.clone(),
        _ => Condition { last_update_time: Some(now), ..condition.after(present, now) },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::workloads::fixtures::at;

    #[test]
    fn terminating_pods_are_summed_over_the_sets() {
        let counted = |count: i32| json!({"observedGeneration": 1, "terminatingReplicas": count});
        let cases = [
            ("no sets", true, vec![], Some(0)),
            ("a set with no status yet has none", true, vec![counted(1), counted(2), json!({})], Some(3)),
            ("a set has not counted them", true, vec![counted(1), json!({"observedGeneration": 1})], None),
            ("the gate is off", false, vec![counted(1)], None),
        ];
        for (rule, is_on, statuses, expected) in cases {
            let old = statuses.into_iter().map(|status| crate::testing::object(json!({"status": status}))).collect();
            let profile = Profile::default().with(Gate::DeploymentReplicaSetTerminatingReplicas, is_on);
            let status =
                compute(&Deployment::default(), &Sets { old, new: None, started: None }, profile, at("00:00:00"));
            assert_eq!(status.terminating_replicas, expected, "{rule}");
        }
    }

    #[test]
    fn only_a_stalled_rollout_times_out() {
        let cases = [
            // (rule, last reason, paused, available pods of 2, now, expected reason)
            ("within the deadline", "ReplicaSetUpdated", false, 0, "00:01:00", "ReplicaSetUpdated"),
            ("past it", "ReplicaSetUpdated", false, 0, "00:01:01", TIMED_OUT),
            ("a ready pod renews it", TIMED_OUT, false, 1, "09:00:00", "ReplicaSetUpdated"),
            ("the last one ends it", "ReplicaSetUpdated", false, 2, "09:00:00", FINISHED),
            ("a later outage is no rollout", FINISHED, false, 0, "09:00:00", FINISHED),
            ("a pause stops the clock", "ReplicaSetUpdated", true, 0, "09:00:00", PAUSED),
            ("and resuming restarts it", PAUSED, false, 0, "09:00:00", "DeploymentResumed"),
        ];
        for (rule, reason, paused, available, now, expected) in cases {
            let condition = json!({"type": PROGRESSING, "reason": reason, "lastUpdateTime": at("00:00:00")});
            let deployment = json!({
                "spec": {"replicas": 2, "paused": paused, "progressDeadlineSeconds": 60},
                "status": {"replicas": 2, "updatedReplicas": 2, "conditions": [condition]},
            });
            let set = json!({"status": {"replicas": 2, "availableReplicas": available}});
            let sets = Sets { old: Vec::new(), new: Some(serde_json::from_value(set).unwrap()), started: None };
            let status = compute(&serde_json::from_value(deployment).unwrap(), &sets, Profile::default(), at(now));
            assert_eq!(status.conditions.of_type(PROGRESSING).unwrap().reason, expected, "{rule}");
        }
    }
}
