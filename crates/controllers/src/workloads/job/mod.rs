//! Jobs: pods that run until enough of them have succeeded.

mod backoff;
mod indexes;
mod model;
mod outcome;
mod plan;
mod policy;
mod strays;
mod tracking;
pub mod ttl;

use async_trait::async_trait;
use backoff::Failures;
use futures::future::join_all;
pub use model::Job;
use model::{JobStatus, TRACKING};
use plan::{NewPod, SUSPENDED};
use strays::is_counting;
use tracking::{INDEX, INDEX_FAILURES, INDEX_IGNORED_FAILURES};

use super::{
    pod_control::{PodControl, Workload},
    pods::{MAX_BATCH, PodBody},
    rest,
};
use crate::{
    Config,
    memory::Memory,
    objects::{Pod, whole_seconds},
    runtime::{Controller, Executor, Failure, Key, Kind, Patch, Plan, Result, Setup},
    typed::Partial,
};

/// Marks the key of a pod that may have lost its Job. No Job's name has a slash.
const STRAY: &str = "pod/";
/// A generated name is cut to this length before its random part.
const MAX_NAME_PREFIX: usize = 58;

struct Jobs {
    ownership: PodControl<Job>,
    failures: Memory<Job, Failures>,
    executor: Executor,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let (ownership, queue) = (PodControl::<Job>::watch(setup, config), setup.queue());
    let check = move |pod: &Pod| {
        if pod.metadata.has_finalizer(TRACKING) {
            queue.add(Key::new(&pod.metadata.namespace, &format!("{STRAY}{}", pod.metadata.name)));
        }
    };
    let (pods, check_pod) = (ownership.children.clone(), check.clone());
    ownership.children.on_change(move |change| change.new.into_iter().for_each(&check_pod));
    let profile = setup.profile();
    ownership.owners.on_change(move |change| {
        if let Some(job) = change.old.filter(|_| change.alters(|job| is_counting(job, profile))) {
            pods.owned_by(&job.metadata.uid).iter().for_each(|pod| check(pod));
        }
    });
    Box::new(Jobs { failures: Memory::new(&ownership.owners), ownership, executor: setup.executor() })
}

#[async_trait]
impl Controller for Jobs {
    async fn reconcile(&self, key: &Key) -> Result {
        if let Some(pod) = key.name().strip_prefix(STRAY) {
            return self.release_if_stray(key, pod).await;
        }
        let profile = self.executor.profile();
        let job =
            self.ownership.owners.get(key).filter(|job| job.ending().is_none() && !job.is_managed_elsewhere(profile));
        let Some(job) = job else { return Ok(()) };
        let pods = self.ownership.claim(&job).await?;
        let now = whole_seconds(self.executor.now());
        let mut plan = self.failures.with(&job.metadata, |failures| plan::plan(&job, &pods, failures, profile, now));
        let warning =
            self.ownership.bound.report(&*job, job.size(), &job.status.conditions, &mut plan.status.conditions, now);
        self.executor
            .run(key, report(&job, &plan.status).then(warning).wake_at(plan.wake.iter().copied().min()))
            .await?;
        rest(self.executor.queue(), key, pods.len());

        for batch in plan.release.chunks(MAX_BATCH) {
            join_all(batch.iter().map(|pod| self.release(pod))).await.into_iter().collect::<Result>()?;
        }
        self.ownership.delete_pods(&job, &plan.delete).await?;
        self.ownership.create_pods(&job, &mut plan.create.iter().map(|new| new_pod(&job, *new))).await
    }
}

impl Jobs {
    async fn release(&self, pod: &Pod) -> Result {
        match self.ownership.children.patch(pod, Patch::remove_finalizer_from_any_version(TRACKING)).await {
            Err(error) if !error.is_missing() => Err(error),
            _ => Ok(()),
        }
    }

    async fn release_if_stray(&self, key: &Key, pod: &str) -> Result {
        let Some(pod) = self.ownership.children.get(&Key::new(key.namespace(), pod)) else { return Ok(()) };
        let (jobs, job) =
            (&self.ownership.owners, pod.metadata.controller().map(|it| Key::new(key.namespace(), &it.name)));
        let profile = self.executor.profile();
        let mut plan = strays::plan(&pod, job.as_ref().and_then(|job| jobs.get(job)).as_deref(), profile);
        // The pod may have reached its cache before the Job did.
        if let Some(job) = job.filter(|_| !plan.is_empty()) {
            plan = strays::plan(&pod, jobs.fetch(&job).await?.as_deref(), profile);
        }
        self.executor.run(key, plan).await
    }
}

/// Writes the status, and records an Event for each new condition that deserves one.
fn report(job: &Job, status: &JobStatus) -> Plan {
    let written = Plan::new().patch(job, Patch::status_change(&job.status, status));
    let new = status.conditions.iter().filter(|condition| !job.status.conditions.contains(condition));
    new.fold(written, |plan, condition| match (condition.r#type.as_str(), condition.status == "True") {
        ("Complete", _) => plan.note(job, "Completed", "Job completed"),
        ("Failed", _) => plan.warn(job, outcome::event_reason(condition), &condition.message),
        (SUSPENDED, true) => plan.note(job, "Suspended", &condition.message),
        (SUSPENDED, false) => plan.note(job, "Resumed", &condition.message),
        _ => plan,
    })
}

fn new_pod(job: &Job, new: NewPod) -> PodBody {
    let mut pod = job.spec.template.pod(&job.metadata, Job::RESOURCE);
    pod.metadata.finalizers.push(TRACKING.into());
    let Some(index) = new.index else { return Partial::from(&pod) };
    let (name, suffix) = (&job.metadata.name, format!("-{index}-"));
    let metadata = &mut pod.metadata;
    metadata.generate_name = [name.get(..MAX_NAME_PREFIX - suffix.len()).unwrap_or(name), &suffix].concat();
    metadata.labels.insert(INDEX.into(), index.to_string());
    metadata.annotations.insert(INDEX.into(), index.to_string());
    if job.spec.backoff_limit_per_index.is_some() {
        metadata.annotations.insert(INDEX_FAILURES.into(), new.index_failures.to_string());
    }
    if new.ignored_failures > 0 {
        metadata.annotations.insert(INDEX_IGNORED_FAILURES.into(), new.ignored_failures.to_string());
    }
    pod.spec.hostname = format!("{name}-{index}");
    let path = format!("metadata.labels['{INDEX}']");
    let variable = fields!(core::v1::EnvVar { name: "JOB_COMPLETION_INDEX", value_from.field_ref.field_path: path });
    let variable = variable.into_whole();
    for container in pod.spec.init_containers.iter_mut().chain(&mut pod.spec.containers) {
        if container.env.iter().all(|stated| stated.name != variable.name) {
            container.env.push(variable.clone());
        }
    }
    Partial::from(&pod)
}
