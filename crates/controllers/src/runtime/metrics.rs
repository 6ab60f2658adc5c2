//! The `workqueue_*` series.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, MetricEncoder},
    metrics::{MetricType, counter::Counter, histogram::Histogram},
};

use super::{Running, supervisor::Health};

const BUCKETS: [f64; 10] = [1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1.0, 10.0];

/// What a queue counts as it goes.
pub(super) struct Counters {
    pub adds: Counter,
    pub retries: Counter,
    pub waits: Histogram,
    pub runs: Histogram,
}

impl Default for Counters {
    fn default() -> Self {
        let (adds, retries) = Default::default();
        Self { adds, retries, waits: Histogram::new(BUCKETS), runs: Histogram::new(BUCKETS) }
    }
}

/// A queue at one moment.
pub(super) struct Backlog {
    /// The keys that are due and not running.
    pub due: usize,
    /// For how long each running key has run.
    pub running: Vec<Duration>,
}

/// The queues of a process's controllers, as a collector. Clones share them.
#[derive(Clone, Default)]
pub struct QueueMetrics(Arc<Mutex<BTreeMap<&'static str, Weak<Health>>>>);

impl QueueMetrics {
    /// Shows these controllers while they run, in place of any earlier ones with the same names.
    pub fn show(&self, running: &Running) {
        self.0.lock().extend(running.members());
    }
}

impl fmt::Debug for QueueMetrics {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(self.0.lock().keys()).finish()
    }
}

type Encode = fn(&Counters, &Backlog, MetricEncoder) -> fmt::Result;

const FAMILIES: &[(&str, &str, MetricType, Encode)] = &[
    ("workqueue_adds", "Keys that were queued", MetricType::Counter, |counters, _, out| counters.adds.encode(out)),
    ("workqueue_retries", "Reconciles that failed", MetricType::Counter, |counters, _, out| {
        counters.retries.encode(out)
    }),
    ("workqueue_depth", "Keys that are due", MetricType::Gauge, |_, backlog, mut out| out.encode_gauge(&backlog.due)),
    ("workqueue_queue_duration_seconds", "Time that a due key waited", MetricType::Histogram, |counters, _, out| {
        counters.waits.encode(out)
    }),
    ("workqueue_work_duration_seconds", "Time that a reconcile took", MetricType::Histogram, |counters, _, out| {
        counters.runs.encode(out)
    }),
    ("workqueue_unfinished_work_seconds", "Summed age of running reconciles", MetricType::Gauge, |_, now, mut out| {
        out.encode_gauge(&now.running.iter().sum::<Duration>().as_secs_f64())
    }),
    ("workqueue_longest_running_processor_seconds", "Age of the oldest one", MetricType::Gauge, |_, now, mut out| {
        out.encode_gauge(&now.running.iter().max().map_or(0.0, Duration::as_secs_f64))
    }),
];

impl Collector for QueueMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let queues: Vec<_> =
            self.0.lock().iter().filter_map(|(name, it)| Some((*name, it.upgrade()?.queue.clone()?))).collect();
        let rows: Vec<_> = queues.iter().map(|(name, it)| ([("name", *name)], it.counters(), it.backlog())).collect();
        for (name, help, metric_type, encode) in FAMILIES {
            let mut family = encoder.encode_descriptor(name, help, None, *metric_type)?;
            for (labels, counters, backlog) in &rows {
                encode(counters, backlog, family.encode_family(labels)?)?;
            }
        }
        Ok(())
    }
}
