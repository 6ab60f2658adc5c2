//! Families of metrics whose labels name things that come and go, so that each needs a bound.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use kelson_clock::real;
use kelson_clock::real::Instant;
use parking_lot::Mutex;
use prometheus_client::encoding::{EncodeMetric, MetricEncoder};
use prometheus_client::metrics::{MetricType, TypedMetric};

use prometheus_client::registry::{Metric, Registry};

/// Kubernetes' own, since dashboards and alerts name single buckets.
pub const REQUEST_BUCKETS: [f64; 23] = [
    0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 15.0, 20.0, 30.0,
    45.0, 60.0,
];

const MAX_LABEL_SETS: usize = 2000;

type Labels = Vec<(&'static str, String)>;

/// A family of series that, once full, forgets the one that has been idle for longest.
#[derive(Clone, Debug)]
pub struct Recent<M> {
    series: Arc<Mutex<HashMap<Labels, (Instant, M)>>>,
    make: fn() -> M,
}

impl<M: Metric + TypedMetric + Clone> Recent<M> {
    pub fn new(make: fn() -> M) -> Self {
        Self { series: Arc::default(), make }
    }

    pub fn register(metrics: &mut Registry, name: &str, help: &str, make: fn() -> M) -> Self {
        let family = Self::new(make);
        metrics.register(name, help, family.clone());
        family
    }

    pub fn with(&self, labels: &[(&'static str, &str)]) -> M {
        let labels: Labels = labels.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        let (mut series, now) = (self.series.lock(), real::now());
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

#[cfg(test)]
mod tests {
    use prometheus_client::metrics::counter::Counter;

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
