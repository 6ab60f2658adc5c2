//! Leads the pods' range of each other node to that node.

use std::{collections::BTreeMap, net::Ipv4Addr, sync::Arc, time::Duration};

use async_trait::async_trait;
use ipnet::Ipv4Net;
use kelson_meta::ApiError;

use super::{Machine, Settings};
use crate::{
    objects::Node,
    real_nodes::Ranges,
    runtime::{Cache, Controller, Executor, Key, Plan, Result, Setup},
};

/// The kernel forgets a link's routes when the link goes down.
const CHECK_AGAIN: Duration = Duration::from_secs(30);

/// The gateway of each range.
pub type Routes = BTreeMap<Ipv4Net, Ipv4Addr>;

struct Router {
    nodes: Cache<Node>,
    ranges: Ranges,
    machine: Arc<dyn Machine>,
    executor: Executor,
}

pub fn build(setup: &Setup, settings: &Settings) -> Box<dyn Controller> {
    let (nodes, queue, own) = (setup.watch::<Node>(), setup.queue(), Key::cluster(&settings.node));
    nodes.on_change(move |change| {
        if change.alters(|node| (&node.spec.pod_cidrs, node.address())) {
            queue.add(own.clone());
        }
    });
    Box::new(Router { nodes, ranges: settings.ranges, machine: settings.machine.clone(), executor: setup.executor() })
}

#[async_trait]
impl Controller for Router {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(node) = self.nodes.get(key).filter(|node| !node.spec.pod_cidrs.is_empty()) else { return Ok(()) };
        let own = range_of(&node, self.ranges).ok_or_else(|| {
            let why =
                format!("this node's pod range is outside {}: delete its Node, and start it again", self.ranges.pods);
            ApiError::unavailable(why)
        })?;
        let routes = routes(own, &self.nodes.all(), self.ranges);
        if let Err(why) = self.machine.set_pod_network(own, &routes).await {
            self.nodes.warn(&node, "PodNetworkFailed", why.clone());
            return Err(ApiError::unavailable(why));
        }
        self.executor.run(key, Plan::new().wake_after(CHECK_AGAIN)).await
    }
}

fn range_of(node: &Node, ranges: Ranges) -> Option<Ipv4Net> {
    let own = node.spec.pod_cidrs.iter().find_map(|range| range.parse::<Ipv4Net>().ok());
    own.map(|range| range.trunc()).filter(|range| ranges.pods.contains(range))
}

/// A node can give itself a range as it registers. So one of another size gets no route, and nor does one that an
/// older node has.
fn routes(own: Ipv4Net, nodes: &[Arc<Node>], ranges: Ranges) -> Routes {
    let mut nodes = Vec::from_iter(nodes);
    nodes.sort_by_key(|node| std::cmp::Reverse(node.metadata.creation_timestamp));
    let route = |node: &Arc<Node>| range_of(node, ranges).zip(node.address().filter(|it| ranges.suit_a_node(*it)));
    nodes
        .into_iter()
        .filter_map(route)
        .filter(|(range, _)| *range != own && range.prefix_len() == own.prefix_len())
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        real_nodes::example_ranges,
        testing::{at, object},
    };

    #[test]
    fn a_node_draws_only_the_traffic_of_its_own_pods() {
        let nodes = [
            ("10.244.0.0/24", "192.0.2.1", "00:00:00"),
            ("10.244.1.0/24", "192.0.2.2", "00:00:00"),
            ("10.244.1.0/24", "192.0.2.3", "00:00:01"),
            ("10.244.1.0/25", "192.0.2.4", "00:00:00"),
            ("198.51.100.0/24", "192.0.2.5", "00:00:00"),
            ("10.244.2.0/24", "127.0.0.1", "00:00:00"),
        ];
        let nodes = nodes.map(|(range, address, made)| {
            let status = json!({"addresses": [{"type": "InternalIP", "address": address}]});
            Arc::new(object(
                json!({"metadata": {"creationTimestamp": at(made)}, "spec": {"podCIDRs": [range]}, "status": status}),
            ))
        });
        let routes = routes("10.244.0.0/24".parse().unwrap(), &nodes, example_ranges());
        assert_eq!(format!("{routes:?}"), "{10.244.1.0/24: 192.0.2.2}");
    }
}
