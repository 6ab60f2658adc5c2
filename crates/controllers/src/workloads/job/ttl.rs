//! Deletes a Job once `ttlSecondsAfterFinished` has passed since it ended.

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::json;

use super::Job;
use crate::{
    Config,
    runtime::{Cache, Controller, Key, Queue, Result, Setup},
    workloads::seconds_after,
};

struct Reaper {
    jobs: Cache<Job>,
    queue: Queue,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (jobs, queue) = (setup.watch(), setup.queue());
    jobs.wakes(&queue);
    Box::new(Reaper { jobs, queue })
}

fn expiry(job: &Job) -> Option<Timestamp> {
    Some(seconds_after(job.ending()?.last_transition_time?, job.spec.ttl_seconds_after_finished?))
}

#[async_trait]
impl Controller for Reaper {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(job) = self.jobs.get(key).filter(|job| !job.metadata.is_deleting()) else { return Ok(()) };
        match expiry(&job) {
            Some(expiry) if expiry <= Timestamp::now() => {
                // The version guards against a longer time to live that the cache has yet to see.
                let preconditions = json!({"resourceVersion": job.metadata.version()});
                self.jobs
                    .delete_with(&job, json!({"propagationPolicy": "Foreground", "preconditions": preconditions}))
                    .await?;
            }
            Some(expiry) => self.queue.add_at(key.clone(), expiry),
            None => {}
        }
        Ok(())
    }
}
