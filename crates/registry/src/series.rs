//! The registry's metrics. Their labels name things that come and go, so each family has a bound.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kelson_meta::GroupResource;
use parking_lot::Mutex;
use prometheus_client::encoding::{EncodeMetric, MetricEncoder};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::{MetricType, TypedMetric};
use prometheus_client::registry::{Metric, Registry};

/// Kubernetes' own, since dashboards and alerts name single buckets.
pub const REQUEST_BUCKETS: [f64; 23] = [
    0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 15.0, 20.0, 30.0,
    45.0, 60.0,
];
const WEBHOOK_BUCKETS: [f64; 8] = [0.005, 0.025, 0.1, 0.5, 1.0, 2.5, 10.0, 25.0];
const MAX_LABEL_SETS: usize = 2000;

type Labels = Vec<(&'static str, String)>;

/// A family of series that, once full, forgets the one that has been idle for longest.
#[derive(Clone, Debug)]
pub(crate) struct Recent<M> {
    series: Arc<Mutex<HashMap<Labels, (Instant, M)>>>,
    make: fn() -> M,
}

impl<M: Metric + TypedMetric + Clone> Recent<M> {
    pub fn register(metrics: &mut Registry, name: &str, help: &str, make: fn() -> M) -> Self {
        let family = Self { series: Arc::default(), make };
        metrics.register(name, help, family.clone());
        family
    }

    pub fn with(&self, labels: &[(&'static str, &str)]) -> M {
        let labels: Labels = labels.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        let (mut series, now) = (self.series.lock(), Instant::now());
        if series.len() >= MAX_LABEL_SETS
            && !series.contains_key(&labels)
            && let Some(idlest) = series.iter().min_by_key(|(_, (used, _))| used).map(|(labels, _)| labels.clone())
        {
            series.remove(&idlest);
        }
        let (used, metric) = series.entry(labels).or_insert_with(|| (now, (self.make)()));
        *used = now;
        metric.clone()
    }
}

impl<M: EncodeMetric + TypedMetric + Clone> EncodeMetric for Recent<M> {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        // Writes must not wait while the text is made.
        let series = self.series.lock().clone();
        series.iter().try_for_each(|(labels, (_, metric))| metric.encode(encoder.encode_family(labels)?))
    }

    fn metric_type(&self) -> MetricType {
        M::TYPE
    }
}

/// How a call to an admission webhook ended.
#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    Allowed,
    Denied(u16),
    Failed,
    FailureIgnored,
}

pub(crate) struct Series {
    commits: Recent<Histogram>,
    webhook_durations: Recent<Histogram>,
    webhook_calls: Recent<Counter>,
    // These two only rise, but as counters they would get a suffix that Kubernetes' names lack.
    webhook_rejections: Recent<Gauge>,
    webhook_failures_ignored: Recent<Gauge>,
}

impl Series {
    pub fn register(metrics: &mut Registry) -> Self {
        let webhook = |suffix| format!("apiserver_admission_webhook_{suffix}");
        Self {
            commits: Recent::register(metrics, "etcd_request_duration_seconds", "Time to commit to the store", || {
                Histogram::new(REQUEST_BUCKETS)
            }),
            webhook_durations: Recent::register(
                metrics,
                &webhook("admission_duration_seconds"),
                "Time that a webhook took to answer",
                || Histogram::new(WEBHOOK_BUCKETS),
            ),
            webhook_calls: Recent::register(metrics, &webhook("request"), "Calls to a webhook", Counter::default),
            webhook_rejections: Recent::register(
                metrics,
                &webhook("rejection_count"),
                "Requests that a webhook denied, or that failed because it did",
                Gauge::default,
            ),
            webhook_failures_ignored: Recent::register(
                metrics,
                &webhook("fail_open_count"),
                "Failed calls that a failure policy of Ignore passed over",
                Gauge::default,
            ),
        }
    }

    pub async fn time_commit<T>(&self, name: &GroupResource, operation: &str, commit: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let outcome = commit.await;
        let labels = [("group", &*name.group), ("operation", operation), ("resource", &name.resource)];
        self.commits.with(&labels).observe(began.elapsed().as_secs_f64());
        outcome
    }

    pub fn called_webhook(&self, name: &str, operation: &str, mutates: bool, verdict: Verdict, took: Duration) {
        let (code, error_type) = match verdict {
            Verdict::Allowed => (200, None),
            Verdict::Denied(code) => (code, Some("no_error")),
            Verdict::Failed => (503, Some("calling_webhook_error")),
            Verdict::FailureIgnored => (503, None),
        };
        let (name, operation, code) = (("name", name), ("operation", operation), code.to_string());
        let step = ("type", if mutates { "admit" } else { "validating" });
        let rejected = ("rejected", if error_type.is_some() { "true" } else { "false" });
        self.webhook_durations.with(&[name, operation, rejected, step]).observe(took.as_secs_f64());
        self.webhook_calls.with(&[("code", &code), name, operation, rejected, step]).inc();
        if let Some(error_type) = error_type {
            let labels = [("error_type", error_type), name, operation, ("rejection_code", &code), step];
            self.webhook_rejections.with(&labels).inc();
        }
        if matches!(verdict, Verdict::FailureIgnored) {
            self.webhook_failures_ignored.with(&[name, step]).inc();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_family_forgets_what_is_idle_and_keeps_what_is_busy() {
        let family: Recent<Counter> = Recent::register(&mut Registry::default(), "calls", "", Counter::default);
        let rounds = MAX_LABEL_SETS + 10;
        for round in 0..rounds {
            family.with(&[("name", &round.to_string())]).inc();
            family.with(&[("name", "busy")]).inc();
        }
        assert_eq!(family.series.lock().len(), MAX_LABEL_SETS);
        assert_eq!(family.with(&[("name", "busy")]).get(), rounds as u64);
        assert_eq!(family.with(&[("name", "0")]).get(), 0);
    }
}
