//! ReplicaSets, and ReplicationControllers, which differ only in how they write their selector.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{
    count,
    family::{Family, Owner},
    pods::{Availability, sort_most_expendable_first},
    rest,
    template::Template,
    up_to, wake_at, write_status,
};
use crate::{
    Config,
    objects::{Condition, Conditions, Labels, Meta, Pod, Selector, now},
    runtime::{Controller, Failure, Key, Queue, Result, Setup, kind},
};

pub const REPLICA_FAILURE: &str = "ReplicaFailure";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ReplicaSet {
    pub metadata: Meta,
    pub spec: SetSpec<Selector>,
    pub status: SetStatus,
}
kind!(ReplicaSet, "apps/v1", "ReplicaSet", "replicasets");

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Replication {
    metadata: Meta,
    #[serde(deserialize_with = "with_plain_selector")]
    spec: SetSpec<Selector>,
    status: SetStatus,
}
kind!(Replication, "v1", "ReplicationController", "replicationcontrollers");

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SetSpec<S: Default> {
    pub replicas: i32,
    pub min_ready_seconds: i32,
    pub selector: S,
    pub template: Template,
}

fn with_plain_selector<'de, D: serde::Deserializer<'de>>(from: D) -> std::result::Result<SetSpec<Selector>, D::Error> {
    let SetSpec::<Labels> { replicas, min_ready_seconds, selector, template } = SetSpec::deserialize(from)?;
    Ok(SetSpec { replicas, min_ready_seconds, selector: selector.into(), template })
}

#[derive(Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SetStatus {
    pub observed_generation: i64,
    pub replicas: i32,
    pub fully_labeled_replicas: i32,
    pub ready_replicas: i32,
    pub available_replicas: i32,
    pub conditions: Vec<Condition>,
}

pub trait Replicated: Owner {
    fn parts(&self) -> (&SetSpec<Selector>, &SetStatus);
}

impl Replicated for ReplicaSet {
    fn parts(&self) -> (&SetSpec<Selector>, &SetStatus) {
        (&self.spec, &self.status)
    }
}

impl Replicated for Replication {
    fn parts(&self) -> (&SetSpec<Selector>, &SetStatus) {
        (&self.spec, &self.status)
    }
}

impl Owner for ReplicaSet {
    fn selector(&self) -> &Selector {
        &self.spec.selector
    }
}

impl Owner for Replication {
    fn selector(&self) -> &Selector {
        &self.spec.selector
    }
}

struct Replicator<O> {
    family: Family<O, Pod>,
    queue: Queue,
}

pub fn build<O: Replicated>(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    Box::new(Replicator::<O> { family: Family::watch(setup), queue: setup.queue() })
}

#[async_trait]
impl<O: Replicated> Controller for Replicator<O> {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(set) = self.family.owners.get(key) else { return Ok(()) };
        let (spec, old_status) = set.parts();
        let mut pods = self.family.claim(&set).await?;
        pods.retain(|pod| pod.is_active());

        let wanted = if set.meta().is_deleting() { pods.len() } else { up_to(spec.replicas) };
        let (reason, scaled) = if wanted > pods.len() {
            let body = spec.template.instance(set.meta(), O::RESOURCE);
            ("FailedCreate", self.family.create_pods(&set, &mut std::iter::repeat_n(body, wanted - pods.len())).await)
        } else if wanted < pods.len() {
            sort_most_expendable_first(&mut pods);
            ("FailedDelete", self.family.delete_pods(&set, &pods[..pods.len() - wanted]).await)
        } else {
            rest(&self.queue, key, pods.len());
            ("", Ok(()))
        };

        // Counted again, since a Deployment must never take a pod that was just deleted for an available one.
        if wanted != pods.len() {
            pods = self.family.children.owned_by(&set.meta().uid);
            pods.retain(|pod| pod.is_active() && pod.metadata.is_controlled_by(set.meta()));
        }
        let availability = Availability { min_ready_seconds: spec.min_ready_seconds, now: now() };
        let failure = scaled.as_ref().err().filter(|error| !error.is_namespace_closed());
        let failure = failure.map(|error| Condition::new(REPLICA_FAILURE, true, reason, error.message()));
        let status = SetStatus {
            observed_generation: set.meta().generation,
            conditions: with_failure(&old_status.conditions, failure),
            ..tally(&pods, &spec.template, availability)
        };
        wake_at(&self.queue, key, availability.next_change(&pods));
        write_status(&self.family.owners, &set, old_status, &status).await.and(scaled)
    }
}

fn tally(pods: &[Arc<Pod>], template: &Template, availability: Availability) -> SetStatus {
    SetStatus {
        replicas: count(pods),
        fully_labeled_replicas: count(pods.iter().filter(|pod| pod.metadata.has_labels(&template.labels))),
        ready_replicas: count(pods.iter().filter(|pod| pod.is_ready())),
        available_replicas: count(pods.iter().filter(|pod| availability.holds(pod))),
        ..SetStatus::default()
    }
}

/// A lasting failure keeps its first message. Each names another random pod, and a new status would cause a retry.
fn with_failure(present: &[Condition], failure: Option<Condition>) -> Vec<Condition> {
    let mut conditions = present.to_vec();
    match failure {
        Some(failure) if !present.is_true(REPLICA_FAILURE) => conditions.push(failure.after(&[], now())),
        Some(_) => {}
        None => conditions.retain(|condition| condition.r#type != REPLICA_FAILURE),
    }
    conditions
}
