//! batch.

mod cron_job;
mod indexes;
mod job;
mod job_spec;
mod job_status;
mod job_template;

use kelson_types::batch::v1::{CronJob, Job};

use crate::Registration;

pub const KINDS: &[Registration] =
    &[Registration::of::<CronJob>("batch/v1", "CronJob"), Registration::of::<Job>("batch/v1", "Job")];
