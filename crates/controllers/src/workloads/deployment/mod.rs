//! Deployments: one ReplicaSet for each template, resized step by step.

mod model;
mod plan;
mod revisions;
mod sizing;
mod status;

use async_trait::async_trait;
use model::Deployment;
use status::{Sets, Start};

use super::{PodBound, ownership::Ownership, replica_set::ReplicaSet};
use crate::{
    Config,
    objects::{Pod, whole_seconds},
    runtime::{Cache, Controller, Executor, Failure, Key, Plan, Result, Setup},
};

struct Deployer {
    ownership: Ownership<Deployment, ReplicaSet>,
    pods: Cache<Pod>,
    bound: PodBound,
    executor: Executor,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let (ownership, pods) = (Ownership::<Deployment, ReplicaSet>::watch(setup), setup.watch::<Pod>());
    // Recreate waits for terminating pods, which a ReplicaSet's status does not always count.
    let (sets, queue) = (ownership.children.clone(), setup.queue());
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
    Box::new(Deployer { ownership, pods, bound: config.max_workload_pods, executor: setup.executor() })
}

#[async_trait]
impl Controller for Deployer {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(deployment) = self.ownership.owners.get(key) else { return Ok(()) };
        let mut sets = plan::sort_sets(&deployment, self.ownership.claim(&deployment).await?);
        let (promotion, started) = plan::promote(&deployment, &sets);
        sets.started = started;
        self.write_sets(key, promotion, &mut sets).await?;
        if !deployment.metadata.is_deleting() {
            let size: i64 = sets.all().map(|set| i64::from(set.spec.replicas)).sum();
            if self.bound.admits(deployment.spec.replicas) || size > deployment.spec.replicas.into() {
                self.resize(key, &deployment, &mut sets).await?;
            }
        }
        let now = whole_seconds(self.executor.now());
        let report =
            plan::report(&deployment, &sets, |set| self.has_pods(set), self.bound, self.executor.profile(), now);
        self.executor.run(key, report).await
    }
}

impl Deployer {
    fn has_pods(&self, set: &ReplicaSet) -> bool {
        self.pods.owned_by(&set.metadata.uid).iter().any(|pod| !pod.is_finished())
    }

    async fn resize(&self, key: &Key, deployment: &Deployment, sets: &mut Sets) -> Result {
        let is_taken = |name: &str| self.ownership.children.get(&Key::new(key.namespace(), name)).is_some();
        let version = self.executor.profile().version();
        let plan::Resizing { create, scale } =
            plan::resize(deployment, sets, |set| self.has_pods(set), is_taken, version);
        if let Err(error) = self.write_sets(key, create, sets).await {
            if !error.is_stale() && !error.is_namespace_closed() {
                let now = whole_seconds(self.executor.now());
                self.executor.run(key, plan::report_refusal(deployment, error.message(), now)).await?;
            }
            return Err(error);
        }
        self.write_sets(key, scale, sets).await
    }

    /// Leaves `sets` as the plan has made them.
    async fn write_sets(&self, key: &Key, plan: Plan, sets: &mut Sets) -> Result {
        let written = self.executor.run_for_answers(key, plan).await?;
        sets.old.iter_mut().chain(&mut sets.new).for_each(|set| *set = written.latest(set));
        if let Some(created) = written.created() {
            (sets.new, sets.started) = (Some(created), Some(Start::Created));
        }
        Ok(())
    }
}
