//! The metrics of calls to webhooks.

use std::time::Duration;

use kelson_catalog::Recent;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

const WEBHOOK_BUCKETS: [f64; 8] = [0.005, 0.025, 0.1, 0.5, 1.0, 2.5, 10.0, 25.0];

/// How a call to an admission webhook ended.
#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    Allowed,
    Denied(u16),
    Failed,
    FailureIgnored,
}

pub(crate) struct WebhookMetrics {
    durations: Recent<Histogram>,
    calls: Recent<Counter>,
    // These two only rise, but as counters they would get a suffix that Kubernetes' names lack.
    rejections: Recent<Gauge>,
    failures_ignored: Recent<Gauge>,
}

impl WebhookMetrics {
    pub fn register(metrics: &mut Registry) -> Self {
        let webhook = |suffix| format!("apiserver_admission_webhook_{suffix}");
        Self {
            durations: Recent::register(
                metrics,
                &webhook("admission_duration_seconds"),
                "Time that a webhook took to answer",
                || Histogram::new(WEBHOOK_BUCKETS),
            ),
            calls: Recent::register(metrics, &webhook("request"), "Calls to a webhook", Counter::default),
            rejections: Recent::register(
                metrics,
                &webhook("rejection_count"),
                "Requests that a webhook denied, or that failed because it did",
                Gauge::default,
            ),
            failures_ignored: Recent::register(
                metrics,
                &webhook("fail_open_count"),
                "Failed calls that a failure policy of Ignore passed over",
                Gauge::default,
            ),
        }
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
        self.durations.with(&[name, operation, rejected, step]).observe(took.as_secs_f64());
        self.calls.with(&[("code", &code), name, operation, rejected, step]).inc();
        if let Some(error_type) = error_type {
            let labels = [("error_type", error_type), name, operation, ("rejection_code", &code), step];
            self.rejections.with(&labels).inc();
        }
        if matches!(verdict, Verdict::FailureIgnored) {
            self.failures_ignored.with(&[name, step]).inc();
        }
    }
}
