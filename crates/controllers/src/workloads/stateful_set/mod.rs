//! StatefulSets: numbered pods that keep their names and claims.

mod claims;
pub mod model;
mod plan;
mod rollout;
mod status;
mod walk;

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use model::{StatefulSet, StatefulSetStatus};
use parking_lot::Mutex;
use plan::{Members, POD_INDEX, POD_NAME, Scaling};
use walk::{Walk, Walks};

use super::{
    hash,
    history::{POD_REVISION, Revision},
    ownership::Ownership,
    pod_control::PodControl,
    pods::{Availability, PodBody},
    rest,
};
use crate::{
    Config,
    objects::{Claim, Pod, whole_seconds},
    runtime::{Cache, Controller, Executor, Key, Kind, Patch, Plan, Result, Setup},
    typed::Partial,
};

struct StatefulSets {
    pods: PodControl<StatefulSet>,
    revisions: Ownership<StatefulSet, Revision>,
    claims: Cache<Claim>,
    walks: Arc<Mutex<Walks>>,
    executor: Executor,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let walks = Arc::<Mutex<Walks>>::default();
    let touched = walks.clone();
    // Before the listener that wakes the set.
    setup.watch::<Pod>().on_change(move |change| {
        if let Some((set, digits)) = change.key.name().rsplit_once('-')
            && let Ok(ordinal) = digits.parse()
            && change
                .alters(|pod| (pod.is_ready(), pod.is_active(), &pod.metadata.labels, &pod.metadata.owner_references))
        {
            touched.lock().touch(&Key::new(change.key.namespace(), set), ordinal);
        }
    });
    let (pods, claims) = (PodControl::<StatefulSet>::watch(setup, config), setup.watch::<Claim>());
    let (sets, queue) = (pods.owners.clone(), setup.queue());
    // A pod that is not the set's may have held a name that the set needs.
    pods.children.on_change(move |change| {
        if let Some((name, _)) = change.removed().and_then(|pod| pod.metadata.name.rsplit_once('-'))
            && let Some(set) = sets.get(&Key::new(change.key.namespace(), name))
        {
            queue.add(set.metadata.key());
        }
    });
    let (sets, queue) = (pods.owners.clone(), setup.queue());
    claims.on_change(move |change| {
        if change.alters(|claim| &claim.metadata.owner_references) {
            let sets = sets.in_namespace(change.key.namespace()).into_iter();
            let likely = sets.filter(|set| change.key.name().contains(&set.metadata.name));
            likely.for_each(|set| queue.add(set.metadata.key()));
        }
    });
    Box::new(StatefulSets { pods, revisions: Ownership::watch(setup), claims, walks, executor: setup.executor() })
}

#[async_trait]
impl Controller for StatefulSets {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(set) = self.pods.owners.get(key) else {
            self.walks.lock().keep(key, None);
            return Ok(());
        };
        let (profile, now) = (self.executor.profile(), whole_seconds(self.executor.now()));
        let availability = Availability { min_ready_seconds: set.spec.min_ready_seconds, now };
        if set.metadata.is_deleting() {
            let (pods, members) = self.members(&set).await?;
            rest(self.executor.queue(), key, pods.len());
            let StatefulSetStatus { current_revision, update_revision, .. } = &set.status;
            let status = status::compute(&set, &members, [current_revision, update_revision], availability, profile);
            return self.executor.run(key, Plan::new().patch(&*set, Patch::status_change(&set.status, &status))).await;
        }
        let informed = self.walks.lock().position(key, &set).map(|at| set.having_reached(at));
        let informed = informed.as_ref().unwrap_or(&set);
        if self.walk_on(key, informed, availability).await? {
            return Ok(());
        }
        let history = self
            .revisions
            .record(
                &set,
                &set.spec.template,
                ("controller.kubernetes.io/hash", &|count| hash::of_revision(&set.spec.template, count)),
                set.status.collision_count,
            )
            .await?;
        let latest = &history.latest;
        let current =
            history.earlier.iter().find(|it| it.metadata.name == set.status.current_revision).unwrap_or(latest);
        let (pods, mut members) = self.members(&set).await?;

        let scaling = plan::plan(&set, &members, &latest.metadata.name, availability, profile);
        let instant = self.executor.queue().clock().instant();
        let walk = Walk::begin(&set, &members, &scaling, [current, latest], availability, profile, instant);
        self.walks.lock().keep(key, walk);
        let acted = self.act(key, informed, &members, scaling, [current, latest], availability).await;
        // A pod that was just deleted must not count as current, or its successor would be held back.
        if *acted.as_ref().unwrap_or(&true) {
            members.retain(|_, pod| self.pods.children.get(&pod.metadata.key()).map(|cached| *pod = cached).is_some());
        }
        let revisions = [current, latest].map(|revision| revision.metadata.name.as_str());
        let mut status = status::compute(&set, &members, revisions, availability, profile);
        status.collision_count = history.collisions;
        let warning =
            self.pods.bound.report(&*set, set.spec.replicas, &set.status.conditions, &mut status.conditions, now);

        let labels = pods.iter().filter_map(|pod| pod.metadata.label(POD_REVISION));
        let in_use: HashSet<&str> = labels.chain([status.current_revision.as_str()]).collect();
        // Lost to an edit of the template, the first status would leave no record of the current revision.
        let report = Plan::new().patch(&*set, Patch::status_change(&set.status, &status).map(Patch::any_version));
        let report = report.then(warning).then(history.prune(set.spec.revision_history_limit, &in_use));
        self.executor.run(key, report.wake_at(availability.next_change(&pods))).await?;
        rest(self.executor.queue(), key, pods.len());
        acted.map(drop)
    }
}

impl StatefulSets {
    async fn members(&self, set: &StatefulSet) -> Result<(Vec<Arc<Pod>>, Members)> {
        let pods = self.pods.claim_if(set, &|pod| set.ordinal_of(pod).is_some()).await?;
        let members = pods.iter().filter_map(|pod| Some((set.ordinal_of(&pod.metadata)?, Arc::clone(pod)))).collect();
        Ok((pods, members))
    }

    /// Takes the next step of the set's walk. False if all members must be looked at.
    async fn walk_on(&self, key: &Key, set: &StatefulSet, availability: Availability) -> Result<bool> {
        let (queue, now) = (self.executor.queue(), self.executor.queue().clock().instant());
        let Some(mut walk) = self.walks.lock().resume(key, set, now) else { return Ok(false) };
        let find =
            |ordinal| Some((ordinal, self.pods.children.get(&Key::new(key.namespace(), &set.pod_name(ordinal)))?));
        let near: Members = walk.window().filter_map(find).collect();
        let is_member = |pod: &Arc<Pod>| {
            pod.metadata.is_controlled_by(&set.metadata) && set.spec.selector.matches(&pod.metadata.labels)
        };
        let Some(scaling) = walk.step(set, &near, availability).filter(|_| near.values().all(is_member)) else {
            return Ok(false);
        };
        if let Some(time) = availability.next_change(&Vec::from_iter(near.values().cloned())) {
            queue.add_at(key.clone(), time);
        }
        queue.add_after(key.clone(), walk.ends_at - now);
        let (current, latest) = (walk.current.clone(), walk.latest.clone());
        self.walks.lock().keep(key, Some(walk));
        self.act(key, set, &near, scaling, [&current, &latest], availability).await?;
        Ok(true)
    }

    /// Tells whether it deleted any pod.
    async fn act(
        &self,
        key: &Key,
        set: &StatefulSet,
        members: &Members,
        scaling: Scaling,
        [current, latest]: [&Revision; 2],
        availability: Availability,
    ) -> Result<bool> {
        let find = |name: &str| self.claims.get(&Key::new(key.namespace(), name));
        // Before any pod is deleted, or its claims would outlive it against the policy.
        for (ordinal, pod) in members.iter().filter(|_| !set.spec.volume_claim_templates.is_empty()) {
            let is_surplus = !set.ordinals().contains(ordinal);
            self.executor
                .run(key, claims::apply_retention(set, pod, is_surplus, scaling.has_reached(set, *ordinal), &find))
                .await?;
            if !is_surplus && claims::may_lack_any(set, pod) {
                self.executor.run(key, claims::provide(set, &pod.metadata.name, &find).0).await?;
            }
        }
        let (finished, running): (Vec<_>, Vec<_>) = scaling.delete.iter().cloned().partition(|pod| pod.is_finished());
        self.pods.delete_pods(set, &finished).await?;
        let create = |ordinal| async move {
            let (provision, is_usable) = claims::provide(set, &set.pod_name(ordinal), &find);
            self.executor.run(key, provision).await?;
            let revision = if set.is_held_back(ordinal) { current } else { latest };
            if is_usable { self.pods.create_pod(set, new_pod(set, ordinal, revision)).await } else { Ok(()) }
        };
        self.pods.start_slowly(set, &mut scaling.create.into_iter(), create).await?;
        self.executor.run(key, plan::restore_identity(set, members, availability)).await?;
        // Last, so that a set which cannot make a pod gives up no other.
        self.pods.delete_pods(set, &running).await?;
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
