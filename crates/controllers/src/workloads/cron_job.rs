//! CronJobs: a Job for each scheduled time. Its name holds the time, so none is made twice.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::{Timestamp, tz::TimeZone};
use kelson_meta::Schedule;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{job::Job, seconds_after, template::Template, up_to, wake_at, write_status};
use crate::{
    Config,
    objects::{Meta, any_time, now},
    runtime::{Cache, Controller, Failure, Key, Kind, Queue, Result, Setup, kind},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct CronJob {
    metadata: Meta,
    spec: CronJobSpec,
    status: CronJobStatus,
}
kind!(CronJob, "batch/v1", "CronJob", "cronjobs");

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CronJobSpec {
    schedule: String,
    time_zone: Option<String>,
    starting_deadline_seconds: Option<i64>,
    concurrency_policy: String,
    suspend: bool,
    job_template: Template,
    successful_jobs_history_limit: i32,
    failed_jobs_history_limit: i32,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct CronJobStatus {
    active: Vec<Value>,
    #[serde(deserialize_with = "any_time")]
    last_schedule_time: Option<Timestamp>,
    #[serde(deserialize_with = "any_time")]
    last_successful_time: Option<Timestamp>,
}

/// Where a CronJob stands in its schedule.
#[derive(Debug, Default, PartialEq)]
struct Timing {
    /// The latest time that has no Job yet. Earlier ones are skipped.
    due: Option<Timestamp>,
    is_too_late: bool,
    next: Option<Timestamp>,
}

impl CronJob {
    fn zone(&self) -> std::result::Result<TimeZone, String> {
        let named = |name: &String| {
            kelson_meta::time_zone::named(name).ok_or_else(|| format!("{name:?} is not a known time zone"))
        };
        self.spec.time_zone.as_ref().map_or_else(|| Ok(kelson_meta::time_zone::system()), named)
    }

    fn timing(&self, now: Timestamp) -> std::result::Result<Timing, String> {
        let (schedule, zone) = (Schedule::parse(&self.spec.schedule)?, self.zone()?);
        let since = self.status.last_schedule_time.or(self.metadata.creation_timestamp).unwrap_or(now);
        let due = schedule.latest(since, now, &zone);
        let deadline = due.zip(self.spec.starting_deadline_seconds).map(|(due, seconds)| seconds_after(due, seconds));
        Ok(Timing {
            due,
            is_too_late: deadline.is_some_and(|it| it < now),
            next: schedule.next(due.unwrap_or(since), &zone),
        })
    }
}

struct Cron {
    cron_jobs: Cache<CronJob>,
    jobs: Cache<Job>,
    queue: Queue,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (cron_jobs, jobs, queue) = (setup.watch(), setup.watch::<Job>(), setup.queue());
    cron_jobs.wakes(&queue);
    jobs.wakes_controller(CronJob::RESOURCE, &queue);
    Box::new(Cron { cron_jobs, jobs, queue })
}

#[async_trait]
impl Controller for Cron {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(cron) = self.cron_jobs.get(key).filter(|cron| !cron.metadata.is_deleting()) else { return Ok(()) };
        let mut jobs = self.jobs.owned_by(&cron.metadata.uid);
        jobs.retain(|job| job.metadata.is_controlled_by(&cron.metadata) && job.metadata.namespace == key.namespace());
        // A Job that was made by hand from the template does not hold up the schedule.
        let is_listed = |job: &Job| cron.status.active.iter().any(|listed| listed["uid"] == job.metadata.uid);
        let (mut active, mut ended): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| job.ending().is_none());
        active.retain(|job| is_listed(job));

        let mut last_schedule_time = cron.status.last_schedule_time;
        match cron.timing(now()) {
            _ if cron.spec.suspend => {}
            Err(why) => self.cron_jobs.warn(&cron, "UnparseableSchedule", why),
            Ok(timing) => {
                wake_at(&self.queue, key, timing.next);
                if let Some(due) = timing.due
                    && self.may_start(&cron, &timing, &active)
                {
                    self.start(&cron, due, &mut active).await?;
                    last_schedule_time = Some(due);
                }
            }
        }
        let successes = ended.iter().filter_map(|job| job.status.completion_time);
        let status = CronJobStatus {
            active: active.iter().map(|job| listing(&cron, job)).collect(),
            last_schedule_time,
            last_successful_time: successes.chain(cron.status.last_successful_time).max(),
        };
        write_status(&self.cron_jobs, &cron, &cron.status, &status).await?;

        ended.retain(|job| !job.metadata.is_deleting());
        ended.sort_by_key(|job| (job.status.start_time, job.metadata.creation_timestamp));
        let (succeeded, failed): (Vec<_>, Vec<_>) = ended.iter().partition(|job| job.status.completion_time.is_some());
        let limits =
            [(succeeded, cron.spec.successful_jobs_history_limit), (failed, cron.spec.failed_jobs_history_limit)];
        for (jobs, limit) in limits {
            for job in &jobs[..jobs.len().saturating_sub(up_to(limit))] {
                self.delete(&cron, job).await?;
            }
        }
        Ok(())
    }
}

impl Cron {
    fn may_start(&self, cron: &CronJob, timing: &Timing, active: &[Arc<Job>]) -> bool {
        if timing.is_too_late {
            self.cron_jobs.warn(cron, "MissSchedule", "A Job was not started within startingDeadlineSeconds");
        } else if cron.spec.concurrency_policy == "Forbid" && !active.is_empty() {
            self.cron_jobs.note(cron, "JobAlreadyActive", "A Job is due, but the last one still runs");
        } else {
            return true;
        }
        false
    }

    async fn start(&self, cron: &CronJob, due: Timestamp, active: &mut Vec<Arc<Job>>) -> Result {
        let key = Key::new(&cron.metadata.namespace, &format!("{}-{}", cron.metadata.name, due.as_second() / 60));
        if cron.spec.concurrency_policy == "Replace" {
            for job in std::mem::take(active).iter().filter(|job| job.metadata.name != key.name()) {
                self.delete(cron, job).await?;
            }
        }
        let job = match self.jobs.get(&key) {
            // Made before a crash or a lost race kept it out of the status.
            Some(job) => job,
            None => self.create(cron, &key, due).await?,
        };
        let is_running = job.metadata.is_controlled_by(&cron.metadata) && job.ending().is_none();
        if is_running && active.iter().all(|other| other.metadata.uid != job.metadata.uid) {
            active.push(job);
        }
        Ok(())
    }

    async fn create(&self, cron: &CronJob, key: &Key, due: Timestamp) -> Result<Arc<Job>> {
        let mut body = cron.spec.job_template.instance(&cron.metadata, CronJob::RESOURCE);
        body["metadata"]["generateName"] = Value::Null;
        body["metadata"]["name"] = json!(key.name());
        let offset = cron.zone().unwrap_or(TimeZone::UTC).to_offset(due);
        let local = if offset.is_zero() { due.to_string() } else { due.display_with_offset(offset).to_string() };
        body["metadata"]["annotations"]["batch.kubernetes.io/cronjob-scheduled-timestamp"] = json!(local);
        let created = self.jobs.create(key.namespace(), body).await;
        match &created {
            Ok(_) => self.cron_jobs.note(cron, "SuccessfulCreate", format!("Created job {}", key.name())),
            Err(error) if error.is_stale() || error.is_namespace_closed() => {}
            Err(error) => self.cron_jobs.warn(cron, "FailedCreate", format!("Error creating job: {}", error.message())),
        }
        created
    }

    async fn delete(&self, cron: &CronJob, job: &Job) -> Result {
        self.jobs.delete_with(job, json!({"propagationPolicy": "Background"})).await?;
        self.cron_jobs.note(cron, "SuccessfulDelete", format!("Deleted job {}", job.metadata.name));
        Ok(())
    }
}

/// A Job's entry in the status. It keeps its first version, or each change to the Job would cause a write.
fn listing(cron: &CronJob, job: &Job) -> Value {
    let listed = cron.status.active.iter().find(|listed| listed["uid"] == job.metadata.uid);
    listed.cloned().unwrap_or_else(|| job.metadata.reference(Job::RESOURCE))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::fixtures::at;

    #[test]
    fn only_the_latest_missed_time_is_due() {
        let cases = [
            ("nothing yet", json!({}), "00:09:59", (None, false, "00:10:00")),
            ("on time", json!({"startingDeadlineSeconds": 0}), "00:10:00", (Some("00:10:00"), false, "00:20:00")),
            ("after an outage", json!({}), "08:15:00", (Some("08:10:00"), false, "08:20:00")),
            (
                "past the deadline",
                json!({"startingDeadlineSeconds": 60}),
                "08:15:00",
                (Some("08:10:00"), true, "08:20:00"),
            ),
        ];
        for (rule, mut spec, now, (due, is_too_late, next)) in cases {
            json_patch::merge(&mut spec, &json!({"schedule": "*/10 * * * *", "timeZone": "UTC"}));
            let cron = json!({"spec": spec, "status": {"lastScheduleTime": at("00:00:00")}});
            let timing = serde_json::from_value::<CronJob>(cron).unwrap().timing(at(now));
            assert_eq!(timing, Ok(Timing { due: due.map(at), is_too_late, next: Some(at(next)) }), "{rule}");
        }
    }
}
