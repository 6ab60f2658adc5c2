//! Deletes a Job once `ttlSecondsAfterFinished` has passed since it ended.

use jiff::Timestamp;

use super::Job;
use crate::{
    Config,
    runtime::{Controller, DeleteOptions, Plan, Propagation, Setup},
    workloads::seconds_after,
};

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let jobs = setup.watch::<Job>();
    jobs.wakes(&setup.queue());
    setup.planner(move |key, now| jobs.get(key).map_or_else(Plan::new, |job| plan(&job, now)))
}

fn expiry(job: &Job) -> Option<Timestamp> {
    Some(seconds_after(job.ending()?.last_transition_time?, job.spec.ttl_seconds_after_finished?))
}

fn plan(job: &Job, now: Timestamp) -> Plan {
    match expiry(job).filter(|_| !job.metadata.is_deleting()) {
        // The version guards against a longer time to live that the cache has yet to see.
        Some(expiry) if expiry <= now => {
            Plan::new().delete_with(job, DeleteOptions::propagating(Propagation::Foreground).if_unchanged())
        }
        expiry => Plan::new().wake_at(expiry),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    #[test]
    fn a_finished_job_goes_when_its_time_is_up() {
        let cases = [
            ("no time to live", None, "True", ""),
            ("not finished", Some(0), "False", ""),
            ("not yet", Some(61), "True", "wake 00:01:01"),
            ("now", Some(60), "True", "delete a Foreground resourceVersion=7"),
        ];
        for (rule, ttl, complete, expected) in cases {
            let condition = json!({"type": "Complete", "status": complete, "lastTransitionTime": at("00:00:00")});
            let job = object(json!({
                "metadata": {"resourceVersion": "7"},
                "spec": {"ttlSecondsAfterFinished": ttl},
                "status": {"conditions": [condition]},
            }));
            assert_plan(plan(&job, at("00:01:00")), expected, rule);
        }
    }
}
