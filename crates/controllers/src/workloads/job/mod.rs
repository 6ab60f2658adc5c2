//! Jobs: pods that run until enough of them have succeeded.

mod fate;
mod indexes;
mod ledger;
mod model;
mod plan;
mod policy;
pub mod ttl;

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use ledger::{INDEX, INDEX_FAILURES, INDEX_IGNORED_FAILURES};
pub use model::Job;
use model::{JobStatus, TRACKING};
use plan::{NewPod, SUSPENDED};
use serde_json::{Value, json};

use super::{family::Family, pods::MAX_BATCH, rest, template::append, wake_at, write_status};
use crate::{
    Config,
    objects::{Pod, now},
    runtime::{Controller, Failure, Key, Kind, Patch, Queue, Result, Setup},
};

/// Marks the key of a pod that may have lost its Job. No Job's name has a slash.
const STRAY: &str = "pod/";
/// A generated name is cut to this length before its random part.
const MAX_NAME_PREFIX: usize = 58;

struct Jobs {
    family: Family<Job, Pod>,
    queue: Queue,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (family, queue) = (Family::<Job, Pod>::watch(setup), setup.queue());
    let check = move |pod: &Pod| {
        if pod.metadata.has_finalizer(TRACKING) {
            queue.add(Key::new(&pod.metadata.namespace, &format!("{STRAY}{}", pod.metadata.name)));
        }
    };
    let (pods, check_pod) = (family.children.clone(), check.clone());
    family.children.on_change(move |change| change.new.into_iter().for_each(&check_pod));
    family.owners.on_change(move |change| {
        if let Some(job) = change.old.filter(|_| change.alters(is_counting)) {
            pods.owned_by(&job.metadata.uid).iter().for_each(|pod| check(pod));
        }
    });
    Box::new(Jobs { family, queue: setup.queue() })
}

/// Whether anything will still count the Job's pods.
fn is_counting(job: &Job) -> bool {
    job.is_managed_elsewhere() || (job.ending().is_none() && !job.metadata.is_deleting())
}

#[async_trait]
impl Controller for Jobs {
    async fn reconcile(&self, key: &Key) -> Result {
        if let Some(pod) = key.name().strip_prefix(STRAY) {
            return self.release_if_stray(&Key::new(key.namespace(), pod)).await;
        }
        let job = self.family.owners.get(key).filter(|job| is_counting(job) && !job.is_managed_elsewhere());
        let Some(job) = job else { return Ok(()) };
        let pods = self.family.claim(&job).await?;
        let plan = plan::plan(&job, &pods, now());
        write_status(&self.family.owners, &job, &job.status, &plan.status).await?;
        self.announce(&job, &plan.status);
        wake_at(&self.queue, key, plan.wake.iter().copied().min());
        rest(&self.queue, key, pods.len());

        for batch in plan.release.chunks(MAX_BATCH) {
            join_all(batch.iter().map(|pod| self.release(pod))).await.into_iter().collect::<Result>()?;
        }
        self.family.delete_pods(&job, &plan.delete).await?;
        self.family.create_pods(&job, &mut plan.create.iter().map(|new| new_pod(&job, *new))).await
    }
}

impl Jobs {
    async fn release(&self, pod: &Pod) -> Result {
        let body = json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [TRACKING]}});
        match self.family.children.patch(pod, Patch::strategic(body).any_version()).await {
            Err(error) if !error.is_missing() => Err(error),
            _ => Ok(()),
        }
    }

    async fn release_if_stray(&self, key: &Key) -> Result {
        let Some(pod) = self.family.children.get(key).filter(|pod| pod.metadata.has_finalizer(TRACKING)) else {
            return Ok(());
        };
        if let Some(owner) = pod.metadata.controller() {
            let job = Key::new(key.namespace(), &owner.name);
            let counts =
                |job: Option<Arc<Job>>| job.is_some_and(|job| job.metadata.uid == owner.uid && is_counting(&job));
            let jobs = &self.family.owners;
            // The pod may have reached its cache before the Job did.
            if !owner.is_a(Job::RESOURCE) || counts(jobs.get(&job)) || counts(jobs.fetch(&job).await?) {
                return Ok(());
            }
        }
        self.release(&pod).await
    }

    fn announce(&self, job: &Job, status: &JobStatus) {
        let jobs = &self.family.owners;
        for condition in status.conditions.iter().filter(|condition| !job.status.conditions.contains(condition)) {
            match (condition.r#type.as_str(), condition.status == "True") {
                ("Complete", _) => jobs.note(job, "Completed", "Job completed"),
                ("Failed", _) => jobs.warn(job, fate::event_reason(condition), &condition.message),
                (SUSPENDED, true) => jobs.note(job, "Suspended", &condition.message),
                (SUSPENDED, false) => jobs.note(job, "Resumed", &condition.message),
                _ => {}
            }
        }
    }
}

fn new_pod(job: &Job, new: NewPod) -> Value {
    let mut pod = job.spec.template.instance(&job.metadata, Job::RESOURCE);
    append(&mut pod["metadata"]["finalizers"], json!(TRACKING));
    let Some(index) = new.index else { return pod };
    let (name, suffix) = (&job.metadata.name, format!("-{index}-"));
    let metadata = &mut pod["metadata"];
    metadata["generateName"] = json!([name.get(..MAX_NAME_PREFIX - suffix.len()).unwrap_or(name), &suffix].concat());
    metadata["labels"][INDEX] = json!(index.to_string());
    metadata["annotations"][INDEX] = json!(index.to_string());
    if job.spec.backoff_limit_per_index.is_some() {
        metadata["annotations"][INDEX_FAILURES] = json!(new.index_failures.to_string());
    }
    if new.ignored_failures > 0 {
        metadata["annotations"][INDEX_IGNORED_FAILURES] = json!(new.ignored_failures.to_string());
    }
    pod["spec"]["hostname"] = json!(format!("{name}-{index}"));
    let field = json!({"fieldPath": format!("metadata.labels['{INDEX}']")});
    let variable = json!({"name": "JOB_COMPLETION_INDEX", "valueFrom": {"fieldRef": field}});
    for list in ["initContainers", "containers"] {
        for container in pod["spec"][list].as_array_mut().into_iter().flatten() {
            if !container["env"].as_array().is_some_and(|env| env.iter().any(|it| it["name"] == variable["name"])) {
                append(&mut container["env"], variable.clone());
            }
        }
    }
    pod
}
