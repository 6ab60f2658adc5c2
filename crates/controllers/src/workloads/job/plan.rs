//! A Job's next status, and the pods that it creates and deletes.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use kelson_table::{Gate, Profile};

use super::{
    backoff::{Failures, end_of_delay, end_time},
    model::{Job, JobStatus, TRACKING},
    outcome::{self, WILL_SUCCEED},
    tracking::{Counts, has_failed, ignored_index_failures, index_failures, index_of},
};
use crate::{
    objects::{Condition, Conditions, Pod},
    workloads::{MAX_BURST, count, pods::sort_most_expendable_first, up_to},
};

pub const SUSPENDED: &str = "Suspended";

/// To be carried out in the order of its fields.
#[derive(Default)]
pub struct JobPlan {
    pub status: JobStatus,
    /// Pods that lose their finalizer. One that has not ended is then never counted.
    pub release: Vec<Arc<Pod>>,
    pub delete: Vec<Arc<Pod>>,
    pub create: Vec<NewPod>,
    pub wake: Vec<Timestamp>,
}

#[derive(Clone, Copy, Default)]
pub struct NewPod {
    pub index: Option<i32>,
    pub index_failures: i32,
    pub ignored_failures: i32,
}

pub fn plan(job: &Job, pods: &[Arc<Pod>], failures: &mut Failures, profile: Profile, now: Timestamp) -> JobPlan {
    failures.observe(job, pods);
    let recorded = outcome::recorded(job).cloned();
    let mut counts = Counts::update(job, pods, recorded.is_some());
    let active: Vec<Arc<Pod>> = pods.iter().filter(|pod| pod.is_active()).cloned().collect();
    let terminating = count(pods.iter().filter(|pod| pod.metadata.is_deleting() && !pod.is_finished()));
    counts.status.active = count(&active);
    counts.status.ready = Some(count(active.iter().filter(|pod| pod.is_ready())));
    counts.status.terminating = Some(terminating);
    // Suspending a work queue that a pod has found empty ends it.
    let is_ending = recorded.is_some() || (job.spec.suspend && counts.succeeded >= job.spec.completions.unwrap_or(1));
    if !is_ending && !job.metadata.is_deleting() {
        follow_suspension(job, &mut counts.status, profile, now);
    }

    let mut plan = JobPlan { release: std::mem::take(&mut counts.release), ..JobPlan::default() };
    match recorded.clone().or_else(|| outcome::decide(job, &counts, pods, now)) {
        None if job.metadata.is_deleting() => {}
        None => {
            plan.wake.extend(outcome::deadline(job, counts.status.start_time));
            PodManager { job, pods, counts: &counts, failures, now }.adjust(active, &mut plan);
        }
        Some(outcome) => {
            let succeeds = outcome.r#type == WILL_SUCCEED;
            if recorded.is_none() {
                set_condition(&mut counts.status, outcome, now);
            } else if active.is_empty() && terminating == 0 && !counts.is_open {
                let r#type = if succeeds { "Complete" } else { "Failed" }.to_owned();
                set_condition(&mut counts.status, Condition { r#type, ..outcome }, now);
                // The API asks an ended Job for a start, which a suspension may have taken away.
                if job.spec.completions != Some(0) {
                    counts.status.start_time.get_or_insert(now);
                }
                counts.status.completion_time = counts.status.start_time.max(Some(now)).filter(|_| succeeds);
            }
            // The pods that a failure cuts short count as failed. Those that a success makes needless do not.
            plan.release.extend(active.iter().filter(|_| succeeds).cloned());
            plan.delete = active;
        }
    }
    JobPlan { status: counts.status, ..plan }
}

fn follow_suspension(job: &Job, status: &mut JobStatus, profile: Profile, now: Timestamp) {
    match (job.spec.suspend, status.conditions.is_true(SUSPENDED)) {
        (true, false) => {
            set_condition(status, Condition::new(SUSPENDED, true, "JobSuspended", "Job suspended"), now);
            status.start_time.take_if(|_| profile.is_on(Gate::MutableSchedulingDirectivesForSuspendedJobs));
        }
        (true, true) => {}
        (false, true) => {
            set_condition(status, Condition::new(SUSPENDED, false, "JobResumed", "Job resumed"), now);
            status.start_time = Some(now);
        }
        (false, false) => status.start_time = status.start_time.or(Some(now)),
    }
}

fn set_condition(status: &mut JobStatus, condition: Condition, now: Timestamp) {
    status.conditions.retain(|present| present.r#type != condition.r#type);
    status.conditions.push(Condition { last_probe_time: Some(now), last_transition_time: Some(now), ..condition });
}

/// Keeps the right number of pods at work while the Job's outcome is open.
struct PodManager<'a> {
    job: &'a Job,
    pods: &'a [Arc<Pod>],
    counts: &'a Counts,
    failures: &'a Failures,
    now: Timestamp,
}

impl PodManager<'_> {
    fn adjust(&self, mut active: Vec<Arc<Pod>>, plan: &mut JobPlan) {
        let (job, counts) = (self.job, self.counts);
        let wanted = match job.spec.completions {
            _ if job.spec.suspend => 0,
            Some(completions) => completions.saturating_sub(counts.succeeded).min(job.spec.parallelism),
            // Workers share a queue, and the first to succeed shows that it is empty. The others finish their work.
            None if counts.succeeded > 0 => count(&active),
            None => job.spec.parallelism,
        };
        let wanted = up_to(wanted);

        sort_most_expendable_first(&mut active, |_| ());
        active.reverse();
        let mut taken = HashSet::new();
        let has_work = |pod: &mut Arc<Pod>| {
            !job.is_indexed() || index_of(job, pod).is_some_and(|index| !self.is_finished(index) && taken.insert(index))
        };
        let mut kept: Vec<_> = active.extract_if(.., has_work).collect();
        active.extend(kept.drain(wanted.min(kept.len())..));
        active.truncate(MAX_BURST);
        plan.release.extend(active.iter().cloned());
        plan.delete = active;

        let leaving = self.pods.iter().filter(|pod| pod.metadata.is_deleting() && !pod.is_finished());
        let leaving: Vec<_> = leaving.filter(|_| job.waits_for_terminating_pods()).collect();
        taken.extend(leaving.iter().filter_map(|pod| index_of(job, pod)));
        let missing = wanted.saturating_sub(kept.len() + leaving.len()).min(MAX_BURST);
        if missing > 0 {
            self.fill(missing, &taken, plan);
        }
    }

    fn fill(&self, missing: usize, taken: &HashSet<i32>, plan: &mut JobPlan) {
        let job = self.job;
        let mut may_start = |time: Option<Timestamp>| {
            let later = time.filter(|time| *time > self.now);
            plan.wake.extend(later);
            later.is_none()
        };
        let is_limited_per_index = job.spec.backoff_limit_per_index.is_some();
        if !is_limited_per_index && !may_start(self.failures.end_of_delay()) {
            return;
        }
        if !job.is_indexed() {
            plan.create = vec![NewPod::default(); missing];
            return;
        }
        // The counted and the ignored failures of each index, and the time of the last.
        let mut failures: HashMap<i32, (i32, i32, Timestamp)> = HashMap::new();
        // A pod that the Job has deleted itself is no longer tracked, and hands nothing on.
        let tracked = self.pods.iter().filter(|pod| is_limited_per_index && pod.metadata.has_finalizer(TRACKING));
        for pod in tracked.filter(|pod| has_failed(job, pod)) {
            if let Some(index) = index_of(job, pod) {
                let failure = failures.entry(index).or_default();
                *failure = (index_failures(job, pod), ignored_index_failures(job, pod), end_time(pod)).max(*failure);
            }
        }
        let open = self.counts.completed_indexes.missing(job.spec.completions.unwrap_or(0));
        let open = open.filter(|index| !taken.contains(index) && !self.is_finished(*index));
        let startable = open.filter_map(|index| {
            let (index_failures, ignored_failures, last) = failures.get(&index).copied().unwrap_or_default();
            let new = NewPod { index: Some(index), index_failures, ignored_failures };
            may_start(end_of_delay(index_failures.saturating_add(ignored_failures), last)).then_some(new)
        });
        plan.create = startable.take(missing).collect();
    }

    fn is_finished(&self, index: i32) -> bool {
        self.counts.completed_indexes.contains(index) || self.counts.failed_indexes.contains(index)
    }
}

#[cfg(test)]
mod tests;
