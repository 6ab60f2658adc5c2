//! Hands what the kubelets report to the API server, which serves it as resource metrics.

use std::sync::Arc;

use kelson_controllers::real_nodes::{Measured, NodeUsage, PodUsage, UsageSink};
use kelson_registry::outbound::{Measurement, Measurements, NodeMeasurements, Usage};

pub(super) struct UsageBoard(pub Arc<Measurements>);

impl UsageSink for UsageBoard {
    fn report(&self, node: &str, usage: Option<NodeUsage>) {
        let of_pod = |PodUsage { uid, containers }| {
            (uid, containers.into_iter().map(|(name, measured)| (name, measurement(measured))).collect())
        };
        let of_node = |NodeUsage { whole, pods }| NodeMeasurements {
            whole: whole.map(measurement),
            pods: pods.into_iter().map(of_pod).collect(),
        };
        self.0.replace(node, usage.map(of_node));
    }
}

fn measurement(Measured { time, nanocores, bytes }: Measured) -> Measurement {
    let signed = |amount: u64| amount.try_into().unwrap_or(i64::MAX);
    Measurement { time, usage: Usage { millicores: signed(nanocores.div_ceil(1_000_000)), bytes: signed(bytes) } }
}
