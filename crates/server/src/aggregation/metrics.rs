//! The series on which APIServices are unavailable.

use std::fmt;
use std::sync::Weak;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;

use super::{Aggregator, GROUP, PLURAL};

/// Weak, because the registry holds its collectors.
#[derive(Debug)]
pub(super) struct Availability(pub Weak<Aggregator>);

impl Collector for Availability {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Some(aggregator) = self.0.upgrade() else { return Ok(()) };
        let (name, remotes) = ("aggregator_unavailable_apiservice", aggregator.remotes());
        let mut family =
            encoder.encode_descriptor(name, "Whether an APIService is unavailable", None, MetricType::Gauge)?;
        for service in aggregator.registry.cached(GROUP, PLURAL, "") {
            let is_down = remotes.iter().any(|it| it.name == service.name() && it.state().problem.is_some());
            family.encode_family(&[("name", service.name())])?.encode_gauge(&i64::from(is_down))?;
        }
        let mut family = encoder.encode_descriptor(name, "Times that it became so", None, MetricType::Counter)?;
        for remote in &remotes {
            for (reason, count) in remote.outages.lock().clone() {
                ConstCounter::new(count)
                    .encode(family.encode_family(&[("name", &*remote.name), ("reason", reason)])?)?;
            }
        }
        Ok(())
    }
}
