//! Deployments: one ReplicaSet for each template, resized step by step.

mod model;
mod revisions;
mod sizing;
mod status;

use std::sync::Arc;

use async_trait::async_trait;
use model::{Bounds, Deployment};
use revisions::{DESIRED_REPLICAS, MAX_REPLICAS, REVISION, number};
use serde_json::json;
use sizing::Size;
use status::{Sets, Start};

use super::{family::Family, replica_set::ReplicaSet, seconds_after, up_to, wake_at};
use crate::{
    Config,
    objects::{Meta, Pod, now},
    runtime::{Cache, Controller, Failure, Key, Kind, Patch, Queue, Result, Setup},
};

const HASH_LABEL: &str = "pod-template-hash";

struct Deployer {
    family: Family<Deployment, ReplicaSet>,
    pods: Cache<Pod>,
    queue: Queue,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (family, pods) = (Family::<Deployment, ReplicaSet>::watch(setup), setup.watch::<Pod>());
    // Recreate waits for terminating pods, which no ReplicaSet's status counts.
    let (sets, queue) = (family.children.clone(), setup.queue());
    pods.on_change(move |change| {
        let Some(pod) = change.old.filter(|_| change.alters(Pod::is_finished)) else { return };
        let key = |name: &str| Key::new(&pod.metadata.namespace, name);
        let set = pod.metadata.controller().and_then(|owner| sets.get(&key(&owner.name)));
        if let Some(deployment) =
            set.as_ref().filter(|set| set.spec.replicas == 0).and_then(|set| set.metadata.controller())
        {
            queue.add(key(&deployment.name));
        }
    });
    Box::new(Deployer { family, pods, queue: setup.queue() })
}

#[async_trait]
impl Controller for Deployer {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(deployment) = self.family.owners.get(key) else { return Ok(()) };
        let mut old = self.family.claim(&deployment).await?;
        old.sort_by_key(|set| (set.metadata.creation_timestamp, number(&set.metadata, REVISION)));
        let is_new =
            |set: &Arc<ReplicaSet>| set.spec.template.equals_but_for_label(&deployment.spec.template, HASH_LABEL);
        let new = old.iter().position(is_new).map(|at| old.remove(at));
        let mut sets = Sets { old, new, started: None };
        if !deployment.metadata.is_deleting() {
            self.promote(&deployment, &mut sets).await?;
            self.resize(&deployment, &mut sets).await?;
        }

        let status = status::compute(&deployment, &sets, now());
        let revision = sets.new.as_ref().and_then(|set| set.metadata.annotation(REVISION));
        let revision = revision.or(deployment.metadata.annotation(REVISION));
        if status != deployment.status || revision != deployment.metadata.annotation(REVISION) {
            // Through the status, as any other change to an annotation would be a new generation.
            let body = json!({"metadata": {"annotations": {REVISION: revision}}, "status": status});
            self.family.owners.patch(&deployment, Patch::merge(body).on("status")).await?;
        }
        wake_at(&self.queue, key, status::deadline(&deployment, &status).map(|deadline| seconds_after(deadline, 1)));
        if deployment.spec.paused || status::is_complete(&deployment, &status) {
            self.prune(&deployment, sets.old).await?;
        }
        Ok(())
    }
}

impl Deployer {
    /// Makes the set that already has the template the latest revision, which is all that a rollback takes.
    async fn promote(&self, deployment: &Deployment, sets: &mut Sets) -> Result {
        let Some(set) = &mut sets.new else { return Ok(()) };
        let mut annotations = revisions::as_latest(deployment, &set.metadata, &sets.old);
        annotations.retain(|key, value| set.metadata.annotation(key) != Some(value));
        let min_ready_seconds = deployment.spec.min_ready_seconds;
        if !annotations.is_empty() || set.spec.min_ready_seconds != min_ready_seconds {
            sets.started = annotations.contains_key(REVISION).then_some(Start::Promoted);
            let body =
                json!({"metadata": {"annotations": annotations}, "spec": {"minReadySeconds": min_ready_seconds}});
            *set = self.family.children.patch(set, Patch::merge(body).any_version()).await?;
        }
        Ok(())
    }

    async fn resize(&self, deployment: &Deployment, sets: &mut Sets) -> Result {
        let (spec, bounds) = (&deployment.spec, deployment.spec.bounds());
        let mut sizes: Vec<Size> = sets.all().map(|set| size_of(set)).collect();
        let active: Vec<_> = sets.all().filter(|set| set.spec.replicas > 0).map(|set| &set.metadata).collect();
        let outdated =
            active.into_iter().find(|set| number(set, DESIRED_REPLICAS).is_some_and(|it| it != bounds.desired));
        if spec.paused || outdated.is_some() {
            let has_taken_over = sets.new.as_ref().is_some_and(|new| size_of(new).available == bounds.desired);
            if has_taken_over && outdated.is_none() {
                sizes[..sets.old.len()].fill(Size::default());
            } else if outdated.is_some() || sizes.iter().filter(|size| size.replicas > 0).count() <= 1 {
                sizing::rescale(bounds, &mut sizes, outdated.and_then(|set| number(set, MAX_REPLICAS)).unwrap_or(0));
            }
        } else {
            let mut new = sizes.split_off(sets.old.len()).pop().unwrap_or_default();
            let may_start = !spec.recreates() || sets.old.iter().all(|set| self.is_drained(set));
            if spec.recreates() {
                sizes.fill(Size::default());
                new.replicas = if may_start { bounds.desired } else { new.replicas };
            } else {
                sizing::roll(bounds, &mut sizes, &mut new);
            }
            if sets.new.is_none() && may_start {
                sets.new = Some(self.create(deployment, sets, new.replicas).await?);
                sets.started = Some(Start::Created);
            }
            sizes.push(new);
        }
        for (set, size) in sets.old.iter_mut().chain(&mut sets.new).zip(sizes) {
            self.scale(deployment, set, size.replicas, bounds).await?;
        }
        Ok(())
    }

    fn is_drained(&self, set: &ReplicaSet) -> bool {
        is_empty(set) && self.pods.owned_by(&set.metadata.uid).iter().all(|pod| pod.is_finished())
    }

    async fn create(&self, deployment: &Deployment, sets: &Sets, replicas: i64) -> Result<Arc<ReplicaSet>> {
        let (meta, spec) = (&deployment.metadata, &deployment.spec);
        let is_taken = |name: &str| self.family.children.get(&Key::new(&meta.namespace, name)).is_some();
        let (name, hash) = spec.template.versioned_name(meta, is_taken);
        let (mut template, mut selector) = (spec.template.to_json(), spec.selector.to_json());
        template["metadata"]["labels"][HASH_LABEL] = json!(hash);
        selector["matchLabels"][HASH_LABEL] = json!(hash);
        let mut annotations = revisions::as_latest(deployment, &Meta::default(), &sets.old);
        annotations.extend(revisions::sized_for(spec.bounds()));
        let body = json!({
            "metadata": {
                "name": name,
                "labels": template["metadata"]["labels"],
                "annotations": annotations,
                "ownerReferences": [meta.as_controller(Deployment::RESOURCE)],
            },
            "spec": {"replicas": replicas, "minReadySeconds": spec.min_ready_seconds, "selector": selector, "template": template},
        });
        let created = self.family.children.create(&meta.namespace, body).await;
        match &created {
            Ok(_) => self.note_scaling(deployment, &name, 0, replicas),
            Err(error) if error.is_stale() || error.is_namespace_closed() => {}
            Err(error) => {
                self.family.owners.warn(deployment, "ReplicaSetCreateError", error.message());
                let status = status::after_refusal(deployment, error.message(), now());
                super::write_status(&self.family.owners, deployment, &deployment.status, &status).await?;
            }
        }
        created
    }

    async fn scale(&self, deployment: &Deployment, set: &mut Arc<ReplicaSet>, replicas: i64, bounds: Bounds) -> Result {
        let (before, replicas) = (i64::from(set.spec.replicas), replicas.min(i32::MAX.into()));
        let annotations = revisions::sized_for(bounds);
        let is_noted = annotations.iter().all(|(key, value)| set.metadata.annotation(key) == Some(value));
        if before != replicas || (replicas > 0 && !is_noted) {
            // The set's own controller writes its status all the time, which is no reason to fail.
            let body = json!({"metadata": {"annotations": annotations}, "spec": {"replicas": replicas}});
            *set = self.family.children.patch(set, Patch::merge(body).any_version()).await?;
            self.note_scaling(deployment, &set.metadata.name, before, replicas);
        }
        Ok(())
    }

    fn note_scaling(&self, deployment: &Deployment, set: &str, from: i64, to: i64) {
        if from != to {
            let message =
                format!("Scaled {} replica set {set} from {from} to {to}", if to > from { "up" } else { "down" });
            self.family.owners.note(deployment, "ScalingReplicaSet", message);
        }
    }

    async fn prune(&self, deployment: &Deployment, mut old: Vec<Arc<ReplicaSet>>) -> Result {
        old.retain(|set| !set.metadata.is_deleting());
        old.sort_by_key(|set| number(&set.metadata, REVISION));
        old.truncate(old.len().saturating_sub(up_to(deployment.spec.revision_history_limit)));
        for set in old.iter().filter(|set| is_empty(set)) {
            self.family.children.delete(set).await?;
        }
        Ok(())
    }
}

fn size_of(set: &ReplicaSet) -> Size {
    Size { replicas: set.spec.replicas.into(), available: set.status.available_replicas.min(set.spec.replicas).into() }
}

fn is_empty(set: &ReplicaSet) -> bool {
    set.spec.replicas == 0 && set.status.replicas == 0 && set.status.observed_generation >= set.metadata.generation
}
