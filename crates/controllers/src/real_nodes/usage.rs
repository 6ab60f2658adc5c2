//! Asks each kubelet what its machine and its pods use, for the resource metrics API.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use kelson_meta::ApiError;
use serde::Deserialize;

use super::Settings;
use crate::{
    objects::{Node, or_default},
    runtime::{Api, Cache, Controller, Executor, Key, Kind, Plan, Result, Setup},
};

/// A kubelet measures no more often.
const INTERVAL: Duration = Duration::from_secs(15);
const TIMEOUT: Duration = Duration::from_secs(10);

/// Takes each node's latest figures, or hears that there are none.
pub trait UsageSink: Send + Sync {
    fn report(&self, node: &str, usage: Option<NodeUsage>);
}

#[derive(Debug, PartialEq)]
pub struct NodeUsage {
    pub whole: Option<Measured>,
    pub pods: Vec<PodUsage>,
}

#[derive(Debug, PartialEq)]
pub struct PodUsage {
    pub uid: String,
    pub containers: Vec<(String, Measured)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measured {
    pub time: Timestamp,
    pub nanocores: u64,
    /// The working set.
    pub bytes: u64,
}

/// The parts of the kubelet's Summary API that are read.
#[derive(Deserialize)]
struct Summary {
    node: Stats,
    #[serde(default, deserialize_with = "or_default")]
    pods: Vec<PodStats>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodStats {
    pod_ref: PodReference,
    #[serde(default, deserialize_with = "or_default")]
    containers: Vec<Stats>,
}

#[derive(Deserialize)]
struct PodReference {
    uid: String,
}

#[derive(Deserialize)]
struct Stats {
    #[serde(default)]
    name: String,
    cpu: Option<Sample>,
    memory: Option<Sample>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sample {
    time: Option<Timestamp>,
    usage_nano_cores: Option<u64>,
    working_set_bytes: Option<u64>,
}

impl Stats {
    fn measured(&self) -> Option<Measured> {
        let (cpu, memory) = (self.cpu.as_ref()?, self.memory.as_ref()?);
        Some(Measured { time: cpu.time?, nanocores: cpu.usage_nano_cores?, bytes: memory.working_set_bytes? })
    }
}

impl From<Summary> for NodeUsage {
    /// A pod with a container that is not measured yet is left out, or an autoscaler would take it for idle.
    fn from(summary: Summary) -> Self {
        let of_pod = |pod: PodStats| {
            let containers = pod.containers.iter().map(|it| Some((it.name.clone(), it.measured()?)));
            Some(PodUsage { uid: pod.pod_ref.uid, containers: containers.collect::<Option<_>>()? })
        };
        Self { whole: summary.node.measured(), pods: summary.pods.into_iter().filter_map(of_pod).collect() }
    }
}

struct Scraper {
    nodes: Cache<Node>,
    sink: Option<Arc<dyn UsageSink>>,
    api: Api,
    executor: Executor,
}

pub fn build(setup: &Setup, settings: &Settings) -> Box<dyn Controller> {
    let (nodes, queue) = (setup.watch::<Node>(), setup.queue());
    nodes.on_change(move |change| {
        if change.alters(Node::is_ready) {
            queue.add(change.key.clone());
        }
    });
    Box::new(Scraper { nodes, sink: settings.usage.clone(), api: setup.api(), executor: setup.executor() })
}

#[async_trait]
impl Controller for Scraper {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(sink) = &self.sink else { return Ok(()) };
        let report = |usage| sink.report(key.name(), usage);
        if !self.nodes.get(key).is_some_and(|node| node.is_ready()) {
            report(None);
            return Ok(());
        }
        let path = format!("{}/proxy/stats/summary?only_cpu_and_memory=true", Node::RESOURCE.path(key));
        let summary = kelson_clock::real::timeout(TIMEOUT, self.api.get::<Summary>(&path)).await;
        let summary = summary.map_err(ApiError::internal).flatten();
        report(
            summary.inspect_err(|error| tracing::info!(node = %key, %error, "no metrics")).ok().map(NodeUsage::from),
        );
        self.executor.run(key, Plan::new().wake_after(INTERVAL)).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::at;

    #[test]
    fn a_pod_counts_once_all_its_containers_are_measured() {
        let time = at("00:00:00");
        let whole = json!({"name": "a", "cpu": {"time": time, "usageNanoCores": 5}, "memory": {"workingSetBytes": 7}});
        let fresh = json!({"name": "b", "cpu": {"time": time}, "memory": {"workingSetBytes": 7}});
        let pods = json!([{"podRef": {"uid": "1"}, "containers": [whole]}, {"podRef": {"uid": "2"}, "containers": [whole, fresh]}]);
        let summary: Summary = serde_json::from_value(json!({"node": whole, "pods": pods})).unwrap();
        let measured = Measured { time, nanocores: 5, bytes: 7 };
        let pods = vec![PodUsage { uid: "1".into(), containers: vec![("a".into(), measured)] }];
        assert_eq!(NodeUsage::from(summary), NodeUsage { whole: Some(measured), pods });
    }
}
