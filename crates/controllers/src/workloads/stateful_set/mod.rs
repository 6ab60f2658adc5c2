//! StatefulSets: numbered pods that keep their names and claims.

mod claims;
pub mod model;
mod plan;

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use model::StatefulSet;
use plan::{Members, POD_INDEX, POD_NAME};

use super::{
    history::{POD_REVISION, Revision},
    ownership::Ownership,
    pod_control::PodControl,
    pods::{Availability, PodBody},
    rest,
};
use crate::{
    Config,
    objects::{Claim, whole_seconds},
    runtime::{Cache, Controller, Executor, Key, Kind, Patch, Plan, Result, Setup},
    typed::Partial,
};

struct StatefulSets {
    pods: PodControl<StatefulSet>,
    revisions: Ownership<StatefulSet, Revision>,
    claims: Cache<Claim>,
    executor: Executor,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let (pods, claims) = (PodControl::<StatefulSet>::watch(setup, config), setup.watch::<Claim>());
    let (sets, queue) = (pods.owners.clone(), setup.queue());
    claims.on_change(move |change| {
        if change.alters(|claim| &claim.metadata.owner_references) {
            let sets = sets.in_namespace(change.key.namespace()).into_iter();
            let likely = sets.filter(|set| change.key.name().contains(&set.metadata.name));
            likely.for_each(|set| queue.add(set.metadata.key()));
        }
    });
    Box::new(StatefulSets { pods, revisions: Ownership::watch(setup), claims, executor: setup.executor() })
}

#[async_trait]
impl Controller for StatefulSets {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(set) = self.pods.owners.get(key).filter(|set| !set.metadata.is_deleting()) else { return Ok(()) };
        let history = self
            .revisions
            .record(&set, &set.spec.template, "controller.kubernetes.io/hash", set.status.collision_count)
            .await?;
        let latest = &history.latest;
        let current =
            history.earlier.iter().find(|it| it.metadata.name == set.status.current_revision).unwrap_or(latest);
        let pods = self.pods.claim_if(&set, &|pod| set.ordinal_of(pod).is_some()).await?;
        let mut members: Members =
            pods.iter().filter_map(|pod| Some((set.ordinal_of(&pod.metadata)?, Arc::clone(pod)))).collect();

        let now = whole_seconds(self.executor.now());
        let availability = Availability { min_ready_seconds: set.spec.min_ready_seconds, now };
        let acted = self.act(key, &set, &members, current, latest, availability).await;
        // A pod that was just deleted must not count as current, or its successor would be held back.
        if *acted.as_ref().unwrap_or(&true) {
            members.retain(|_, pod| self.pods.children.get(&pod.metadata.key()).map(|cached| *pod = cached).is_some());
        }
        let mut status = plan::status(&set, &members, &current.metadata.name, &latest.metadata.name, availability);
        status.collision_count = history.collisions;
        let warning =
            self.pods.bound.report(&*set, set.spec.replicas, &set.status.conditions, &mut status.conditions, now);

        let labels = pods.iter().filter_map(|pod| pod.metadata.label(POD_REVISION));
        let in_use: HashSet<&str> = labels.chain([status.current_revision.as_str()]).collect();
        let report = Plan::new().patch(&*set, Patch::status_change(&set.status, &status));
        let report = report.then(warning).then(history.prune(set.spec.revision_history_limit, &in_use));
        self.executor.run(key, report.wake_at(availability.next_change(&pods))).await?;
        rest(self.executor.queue(), key, pods.len());
        acted.map(drop)
    }
}

impl StatefulSets {
    /// Tells whether it deleted any pod.
    async fn act(
        &self,
        key: &Key,
        set: &StatefulSet,
        members: &Members,
        current: &Revision,
        latest: &Revision,
        availability: Availability,
    ) -> Result<bool> {
        let find = |name: &str| self.claims.get(&Key::new(key.namespace(), name));
        // Before any pod is deleted, or its claims would outlive it against the policy.
        for (ordinal, pod) in members.iter().filter(|_| !set.spec.volume_claim_templates.is_empty()) {
            let is_surplus = !set.ordinals().contains(ordinal);
            self.executor.run(key, claims::apply_retention(set, pod, is_surplus, &find)).await?;
            if !is_surplus && claims::may_lack_any(set, pod) {
                self.executor.run(key, claims::provide(set, &pod.metadata.name, &find).0).await?;
            }
        }
        let scaling = plan::plan(set, members, &latest.metadata.name, availability);
        self.pods.delete_pods(set, &scaling.delete).await?;
        let create = |ordinal| async move {
            let (provision, is_usable) = claims::provide(set, &set.pod_name(ordinal), &find);
            self.executor.run(key, provision).await?;
            let revision = if set.is_held_back(ordinal) { current } else { latest };
            if is_usable { self.pods.create_pod(set, new_pod(set, ordinal, revision)).await } else { Ok(()) }
        };
        self.pods.start_slowly(set, &mut scaling.create.into_iter(), create).await?;
        self.executor.run(key, plan::restore_identity(set, members, availability)).await?;
        Ok(!scaling.delete.is_empty())
    }
}

fn new_pod(set: &StatefulSet, ordinal: i64, revision: &Revision) -> PodBody {
    let name = set.pod_name(ordinal);
    let mut pod = revision.data.template.pod(&set.metadata, StatefulSet::RESOURCE);
    pod.metadata.labels.extend([
        (POD_REVISION.into(), revision.metadata.name.clone()),
        (POD_NAME.into(), name.clone()),
        (POD_INDEX.into(), ordinal.to_string()),
    ]);
    let claimed = claims::of_pod(set, &name).map(|(template, claim)| {
        fields!(core::v1::Volume { name: template.metadata.name, persistent_volume_claim.claim_name: claim })
            .into_whole()
    });
    for volume in std::mem::replace(&mut pod.spec.volumes, claimed.collect()) {
        if pod.spec.volumes.iter().all(|earlier| earlier.name != volume.name) {
            pod.spec.volumes.push(volume);
        }
    }
    pod.spec.subdomain = set.spec.service_name.clone();
    (pod.spec.hostname, pod.metadata.name) = (name.clone(), name);
    Partial::from(&pod)
}
