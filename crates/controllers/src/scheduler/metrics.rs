//! The `scheduler_*` series.

use std::{fmt, sync::Arc, time::Duration};

use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{
        MetricType,
        counter::{ConstCounter, Counter},
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
};

use super::NAME;

/// More attempts than this share one label.
const MAX_ATTEMPTS: u32 = 15;

#[derive(Clone, Copy)]
pub enum Attempt {
    Scheduled,
    Unschedulable,
    Error,
}

/// A collector, which shows nothing until a scheduler runs. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct SchedulerMetrics(Arc<Mutex<Option<Box<Series>>>>);

/// By one label.
type Histograms = Family<[(&'static str, String); 1], Histogram, fn() -> Histogram>;

#[derive(Debug)]
struct Series {
    searches: Histogram,
    /// In the order of [`Attempt`].
    attempts: [(u64, Histogram); 3],
    by_attempts: Histograms,
    preemptions: Counter,
    /// Pods that are due, that rest after an error, and that fit nowhere.
    pending: [usize; 3],
}

impl Default for Series {
    fn default() -> Self {
        let quick = || Histogram::new(exponential_buckets(0.001, 2.0, 15));
        Self {
            searches: quick(),
            attempts: [(); 3].map(|()| (0, quick())),
            by_attempts: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.01, 2.0, 20))),
            preemptions: Counter::default(),
            pending: [0; 3],
        }
    }
}

impl SchedulerMetrics {
    fn update(&self, change: impl FnOnce(&mut Series)) {
        change(self.0.lock().get_or_insert_default());
    }

    /// A round has decided about `count` pods, and took `each` for one on average.
    pub(super) fn planned(&self, count: usize, each: Duration) {
        self.update(|series| (0..count).for_each(|_| series.searches.observe(each.as_secs_f64())));
    }

    pub(super) fn attempted(&self, result: Attempt, took: Duration) {
        self.update(|series| {
            let (count, durations) = &mut series.attempts[result as usize];
            *count += 1;
            durations.observe(took.as_secs_f64());
        });
    }

    pub(super) fn bound(&self, attempts: u32, since_queued: Duration) {
        let label = if attempts < MAX_ATTEMPTS { attempts.to_string() } else { format!("{MAX_ATTEMPTS}+") };
        self.update(|series| {
            series.by_attempts.get_or_create(&[("attempts", label)]).observe(since_queued.as_secs_f64())
        });
    }

    pub(super) fn preempted(&self) {
        self.update(|series| _ = series.preemptions.inc());
    }

    pub(super) fn set_pending(&self, pending: [usize; 3]) {
        self.update(|series| series.pending = pending);
    }
}

impl Collector for SchedulerMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Some(series) = &*self.0.lock() else { return Ok(()) };
        let results = ["scheduled", "unschedulable", "error"].map(|result| [("profile", NAME), ("result", result)]);

        let (name, help) = ("scheduler_schedule_attempts", "Attempts to schedule a pod");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
        for (labels, (count, _)) in results.iter().zip(&series.attempts) {
            ConstCounter::new(*count).encode(family.encode_family(labels)?)?;
        }
        let (name, help) =
            ("scheduler_scheduling_attempt_duration_seconds", "Time to decide about a pod and write that");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
        for (labels, (_, durations)) in results.iter().zip(&series.attempts) {
            durations.encode(family.encode_family(labels)?)?;
        }
        let (name, help) = ("scheduler_scheduling_algorithm_duration_seconds", "Time to decide about a pod");
        series.searches.encode(encoder.encode_descriptor(name, help, None, MetricType::Histogram)?)?;
        let (name, help) =
            ("scheduler_pod_scheduling_sli_duration_seconds", "Time from a pod's first attempt to its binding");
        series.by_attempts.encode(encoder.encode_descriptor(name, help, None, MetricType::Histogram)?)?;
        let (name, help) = ("scheduler_preemption_attempts", "Times that pods were evicted to make room");
        series.preemptions.encode(encoder.encode_descriptor(name, help, None, MetricType::Counter)?)?;

        let mut family = encoder.encode_descriptor(
            "scheduler_pending_pods",
            "Pods that wait for a node",
            None,
            MetricType::Gauge,
        )?;
        let mut queues = ["active", "backoff", "unschedulable"].into_iter().zip(series.pending);
        queues.try_for_each(|(queue, count)| family.encode_family(&[("queue", queue)])?.encode_gauge(&count))
    }
}
