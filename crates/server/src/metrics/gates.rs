//! The series from which tools learn which feature gates are on.

use std::fmt;

use kelson_table::{Profile, Stage, gates};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

#[derive(Debug)]
pub(super) struct Gates(pub Profile);

impl Collector for Gates {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let help = "Whether a feature gate is on";
        let mut family = encoder.encode_descriptor("kubernetes_feature_enabled", help, None, MetricType::Gauge)?;
        for state in gates(self.0.version()) {
            let stage = match state.stage() {
                Stage::Alpha => "ALPHA",
                Stage::Beta => "BETA",
                Stage::Stable => "",
                Stage::Deprecated => "DEPRECATED",
            };
            let labels = [("name", state.gate.name()), ("stage", stage)];
            family.encode_family(&labels)?.encode_gauge(&i64::from(self.0.is_on(state.gate)))?;
        }
        Ok(())
    }
}
