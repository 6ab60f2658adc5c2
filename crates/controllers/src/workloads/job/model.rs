use jiff::Timestamp;
use kelson_table::{Gate, Profile};

use super::policy::{FailurePolicy, SuccessPolicy};
use crate::{
    objects::{Condition, Meta, Selector},
    runtime::kind,
    workloads::{ownership::Owner, pod_control::Workload, template::Template},
};

/// Keeps a pod until its Job has counted it.
pub const TRACKING: &str = "batch.kubernetes.io/job-tracking";

view! {
    pub struct Job: batch::v1::Job {
        pub metadata: Meta,
        pub spec: JobSpec,
        pub status: JobStatus,
    }
}
kind!(Job);

impl Owner for Job {
    const FINALIZER: Option<&str> = Some(TRACKING);

    fn selector(&self) -> &Selector {
        &self.spec.selector
    }
}

impl Workload for Job {
    const PACES_FAILURES: bool = true;

    fn size(&self) -> i32 {
        self.spec.parallelism.min(self.spec.completions.unwrap_or(i32::MAX))
    }
}

view! {
    pub struct JobSpec: batch::v1::JobSpec {
        pub selector: Selector,
        pub template: Template,
        pub parallelism: i32,
        pub completions: Option<i32>,
        pub suspend: bool,
        pub active_deadline_seconds: Option<i64>,
        pub backoff_limit: i32,
        pub backoff_limit_per_index: Option<i32>,
        pub max_failed_indexes: Option<i32>,
        pub pod_failure_policy: FailurePolicy,
        pub success_policy: SuccessPolicy,
        pub ttl_seconds_after_finished: Option<i32>,
        completion_mode: String,
        pod_replacement_policy: String,
        managed_by: Option<String>,
    }

    pub struct JobStatus: batch::v1::JobStatus {
        pub conditions: Vec<Condition>,
        pub start_time: Option<Timestamp>,
        pub completion_time: Option<Timestamp>,
        pub active: i32,
        pub ready: Option<i32>,
        pub terminating: Option<i32>,
        pub succeeded: i32,
        pub failed: i32,
        pub completed_indexes: String,
        pub failed_indexes: Option<String>,
        pub uncounted_terminated_pods: Uncounted,
    }

    /// The UIDs of ended pods that may still have their finalizer.
    pub struct Uncounted: batch::v1::UncountedTerminatedPods {
        pub succeeded: Vec<String>,
        pub failed: Vec<String>,
    }
}

impl Job {
    /// Its `Complete` or `Failed` condition, once it has one.
    pub fn ending(&self) -> Option<&Condition> {
        self.status.conditions.iter().find(|it| it.status == "True" && matches!(&*it.r#type, "Complete" | "Failed"))
    }

    pub fn is_managed_elsewhere(&self, profile: Profile) -> bool {
        let manager = self.spec.managed_by.as_ref().filter(|_| profile.is_on(Gate::JobManagedBy));
        manager.is_some_and(|manager| manager != "kubernetes.io/job-controller")
    }

    pub fn is_indexed(&self) -> bool {
        self.spec.completion_mode == "Indexed"
    }

    /// Whether a pod that is being deleted keeps its place until it has stopped.
    pub fn waits_for_terminating_pods(&self) -> bool {
        self.spec.pod_replacement_policy == "Failed"
    }
}
