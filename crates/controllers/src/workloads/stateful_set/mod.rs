//! StatefulSets: numbered pods that keep their names and claims.

mod claims;
mod model;
mod plan;

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use claims::Claims;
use model::StatefulSet;
use plan::Members;
use serde_json::{Value, json};

use super::{
    family::Family,
    history::{POD_REVISION, Revision},
    pods::Availability,
    rest, wake_at, write_status,
};
use crate::{
    Config,
    objects::{Claim, Pod, now},
    runtime::{Controller, Failure, Key, Kind, Queue, Result, Setup},
};

struct StatefulSets {
    pods: Family<StatefulSet, Pod>,
    revisions: Family<StatefulSet, Revision>,
    claims: Claims,
    queue: Queue,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (pods, claims) = (Family::<StatefulSet, Pod>::watch(setup), setup.watch::<Claim>());
    let (sets, queue) = (pods.owners.clone(), setup.queue());
    claims.on_change(move |change| {
        if change.alters(|claim| &claim.metadata.owner_references) {
            let sets = sets.in_namespace(change.key.namespace()).into_iter();
            let likely = sets.filter(|set| change.key.name().contains(&set.metadata.name));
            likely.for_each(|set| queue.add(set.metadata.key()));
        }
    });
    Box::new(StatefulSets { pods, revisions: Family::watch(setup), claims: Claims(claims), queue: setup.queue() })
}

#[async_trait]
impl Controller for StatefulSets {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(set) = self.pods.owners.get(key).filter(|set| !set.metadata.is_deleting()) else { return Ok(()) };
        let history = self.revisions.record(&set, &set.spec.template, "controller.kubernetes.io/hash").await?;
        let latest = &history.latest;
        let current =
            history.earlier.iter().find(|it| it.metadata.name == set.status.current_revision).unwrap_or(latest);
        let pods = self.pods.claim_if(&set, &|pod| set.ordinal_of(pod).is_some()).await?;
        let members: Members =
            pods.iter().filter_map(|pod| Some((set.ordinal_of(&pod.metadata)?, Arc::clone(pod)))).collect();

        let availability = Availability { min_ready_seconds: set.spec.min_ready_seconds, now: now() };
        let acted = self.act(&set, &members, current, latest, availability).await;
        let status = plan::status(&set, &members, &current.metadata.name, &latest.metadata.name, availability);
        write_status(&self.pods.owners, &set, &set.status, &status).await?;

        let labels = pods.iter().filter_map(|pod| pod.metadata.label(POD_REVISION));
        let in_use: HashSet<&str> = labels.chain([status.current_revision.as_str()]).collect();
        self.revisions.prune(&history, set.spec.revision_history_limit, &in_use).await?;
        wake_at(&self.queue, key, availability.next_change(&pods));
        rest(&self.queue, key, pods.len());
        acted
    }
}

impl StatefulSets {
    async fn act(
        &self,
        set: &StatefulSet,
        members: &Members,
        current: &Revision,
        latest: &Revision,
        availability: Availability,
    ) -> Result {
        // Before any pod is deleted, or its claims would outlive it against the policy.
        for (ordinal, pod) in members {
            let is_surplus = !set.ordinals().contains(ordinal);
            self.claims.apply_retention(set, pod, is_surplus).await?;
            if !is_surplus && pod.is_active() && pod.spec.node_name.is_empty() {
                self.provide_claims(set, &pod.metadata.name).await?;
            }
        }
        let plan = plan::plan(set, members, &latest.metadata.name, availability);
        self.pods.delete_pods(set, &plan.delete).await?;
        let mut bodies = Vec::new();
        for ordinal in plan.create {
            if self.provide_claims(set, &set.pod_name(ordinal)).await? {
                bodies.push(new_pod(
                    set,
                    ordinal,
                    if ordinal < set.first_updated_ordinal() { current } else { latest },
                ));
            }
        }
        self.pods.create_pods(set, &mut bodies.into_iter()).await
    }

    async fn provide_claims(&self, set: &StatefulSet, pod: &str) -> Result<bool> {
        self.claims.provide(set, pod).await.inspect_err(|error| {
            if !error.is_namespace_closed() && !error.is_stale() {
                self.pods.owners.warn(
                    set,
                    "FailedCreate",
                    format!("Cannot create a claim for {pod}: {}", error.message()),
                );
            }
        })
    }
}

fn new_pod(set: &StatefulSet, ordinal: i64, revision: &Revision) -> Value {
    let name = set.pod_name(ordinal);
    let mut pod = revision.template.instance(&set.metadata, StatefulSet::RESOURCE);
    pod["metadata"]["name"] = json!(name);
    let labels = &mut pod["metadata"]["labels"];
    labels[POD_REVISION] = json!(revision.metadata.name);
    labels["statefulset.kubernetes.io/pod-name"] = json!(name);
    labels["apps.kubernetes.io/pod-index"] = json!(ordinal.to_string());
    let spec = &mut pod["spec"];
    spec["hostname"] = json!(name);
    spec["subdomain"] = json!(set.spec.service_name);
    let claimed = claims::of_pod(set, &name);
    let mut volumes: Vec<Value> = claimed
        .map(|(_, volume, claim)| json!({"name": volume, "persistentVolumeClaim": {"claimName": claim}}))
        .collect();
    for volume in spec["volumes"].as_array().into_iter().flatten() {
        if volumes.iter().all(|earlier| earlier["name"] != volume["name"]) {
            volumes.push(volume.clone());
        }
    }
    spec["volumes"] = volumes.into();
    pod
}
