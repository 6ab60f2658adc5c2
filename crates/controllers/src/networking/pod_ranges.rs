//! Gives each node its own part of the cluster's pod ranges.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use ipnet::IpNet;
use kelson_meta::ApiError;
use parking_lot::Mutex;

use crate::{
    Config,
    objects::Node,
    runtime::{Cache, Controller, Executor, Key, Patch, Plan, Result, Setup},
};

/// A range holds at most 2^16 nodes, which bounds the search for a free part.
const MAX_NODE_BITS: u8 = 16;

/// The ranges that nodes get their pod CIDRs from. By default there are none, and nodes get none.
#[derive(Clone, Debug, Default)]
pub struct PodRanges {
    /// Each with the prefix length of a node's part.
    ranges: Vec<(IpNet, u8)>,
    reserved: Vec<IpNet>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PodRangeError {
    #[error("give at most one pod range of each IP family")]
    Families,
    #[error("a node's part of {0} needs a prefix length of {min} to {max}, not {1}", min = .0.prefix_len(), max = longest_prefix(.0))]
    Prefix(IpNet, u8),
}

fn longest_prefix(range: &IpNet) -> u8 {
    (range.prefix_len() + MAX_NODE_BITS).min(range.max_prefix_len())
}

impl PodRanges {
    /// Each range comes with the prefix length of a node's part. No part will overlap `reserved`.
    pub fn new(ranges: Vec<(IpNet, u8)>, reserved: Vec<IpNet>) -> std::result::Result<Self, PodRangeError> {
        let ipv4 = ranges.iter().filter(|(range, _)| range.addr().is_ipv4()).count();
        if ipv4 > 1 || ranges.len() - ipv4 > 1 {
            return Err(PodRangeError::Families);
        }
        match ranges.iter().find(|(range, prefix)| !(range.prefix_len()..=longest_prefix(range)).contains(prefix)) {
            Some(&(range, prefix)) => Err(PodRangeError::Prefix(range, prefix)),
            None => Ok(Self { ranges, reserved }),
        }
    }
}

/// How often each CIDR is in use. Notices of a change can cross, so a count may dip below zero for a moment.
#[derive(Default)]
struct Taken(BTreeMap<IpNet, i32>);

impl Taken {
    fn count(&mut self, cidr: IpNet, change: i32) {
        let uses = self.0.entry(cidr.trunc()).or_default();
        *uses += change;
        if *uses == 0 {
            self.0.remove(&cidr.trunc());
        }
    }

    fn overlaps(&self, part: IpNet) -> bool {
        let within = self.0.range(part..).next().is_some_and(|(next, _)| part.contains(next));
        within || std::iter::successors(part.supernet(), IpNet::supernet).any(|around| self.0.contains_key(&around))
    }

    /// The first free part after `last`, so that a freed one is reused as late as can be.
    fn next_free(&self, range: IpNet, prefix: u8, last: Option<IpNet>) -> Option<IpNet> {
        let parts = range.subnets(prefix).ok()?;
        parts.skip_while(|part| Some(*part) <= last).chain(parts).find(|part| !self.overlaps(*part))
    }
}

struct Allocator {
    /// Absent when there is nothing to give out.
    nodes: Option<Cache<Node>>,
    ranges: Vec<(IpNet, u8)>,
    taken: Arc<Mutex<Taken>>,
    last_given: Mutex<Vec<IpNet>>,
    executor: Executor,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let PodRanges { ranges, reserved } = config.pod_ranges.clone();
    let taken = Arc::new(Mutex::new(Taken(reserved.iter().map(|range| (range.trunc(), 1)).collect())));
    let nodes = (!ranges.is_empty()).then(|| {
        let (nodes, taken, queue) = (setup.watch::<Node>(), taken.clone(), setup.queue());
        nodes.on_change(move |change| {
            let mut taken = taken.lock();
            for (node, sign) in [(change.new, 1), (change.old, -1)] {
                let cidrs = node.iter().flat_map(|node| &node.spec.pod_cidrs).filter_map(|cidr| cidr.parse().ok());
                cidrs.for_each(|cidr| taken.count(cidr, sign));
            }
            queue.add(change.key.clone());
        });
        nodes
    });
    Box::new(Allocator { nodes, ranges, taken, last_given: Mutex::default(), executor: setup.executor() })
}

#[async_trait]
impl Controller for Allocator {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(nodes) = &self.nodes else { return Ok(()) };
        let Some(node) = nodes.get(key).filter(|node| node.spec.pod_cidrs.is_empty()) else { return Ok(()) };
        let (plan, parts) = plan(&node, &self.ranges, &self.taken.lock(), &self.last_given.lock());
        self.executor.run(key, plan).await?;
        *self.last_given.lock() = parts;
        Ok(())
    }
}

/// Also returns the parts that it gives.
fn plan(node: &Node, ranges: &[(IpNet, u8)], taken: &Taken, last_given: &[IpNet]) -> (Plan, Vec<IpNet>) {
    let mut parts = Vec::new();
    for (index, &(range, prefix)) in ranges.iter().enumerate() {
        let Some(free) = taken.next_free(range, prefix, last_given.get(index).copied()) else {
            let why = format!("the pod range {range} has no free /{prefix} left");
            return (Plan::new().warn(node, "CIDRNotAvailable", &why).fail(ApiError::unavailable(why)), Vec::new());
        };
        parts.push(free);
    }
    let cidrs: Vec<_> = parts.iter().map(IpNet::to_string).collect();
    let patch = Patch::merge(fields!(core::v1::Node { spec.pod_cidr: cidrs.first(), spec.pod_cidrs: cidrs }));
    (Plan::new().patch(node, patch), parts)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, object};

    fn net(text: &str) -> IpNet {
        text.parse().unwrap()
    }

    #[test]
    fn a_part_overlaps_nothing_in_use() {
        let cases = [
            // (rule, in use, last given, expected)
            ("the first part comes first", "", None, Some("10.0.0.0/24")),
            ("a larger CIDR blocks its parts", "10.0.0.0/23", None, Some("10.0.2.0/24")),
            ("a smaller one blocks its part", "10.0.0.128/25", None, Some("10.0.1.0/24")),
            ("a freed part waits its turn", "", Some("10.0.1.0/24"), Some("10.0.2.0/24")),
            ("the search wraps around", "10.0.0.0/24", Some("10.0.3.0/24"), Some("10.0.1.0/24")),
            ("a full range gives nothing", "10.0.0.0/8", None, None),
        ];
        for (rule, in_use, last, expected) in cases {
            let taken = Taken(in_use.split_whitespace().map(|cidr| (net(cidr), 1)).collect());
            assert_eq!(taken.next_free(net("10.0.0.0/22"), 24, last.map(net)), expected.map(net), "{rule}");
        }
    }

    #[test]
    fn unusable_ranges_are_refused() {
        let error = |ranges: &[(&str, u8)]| {
            let ranges = ranges.iter().map(|(range, prefix)| (net(range), *prefix)).collect();
            PodRanges::new(ranges, Vec::new()).err()
        };
        assert_eq!(error(&[("10.0.0.0/16", 24), ("fd00::/48", 64)]), None);
        assert_eq!(error(&[("10.0.0.0/16", 24), ("10.1.0.0/16", 24)]), Some(PodRangeError::Families));
        assert_eq!(error(&[("10.0.0.0/25", 24)]), Some(PodRangeError::Prefix(net("10.0.0.0/25"), 24)));
        assert_eq!(error(&[("fd00::/32", 64)]), Some(PodRangeError::Prefix(net("fd00::/32"), 64)));
    }

    #[test]
    fn a_node_gets_a_part_of_every_range_or_none() {
        let ranges = [(net("10.0.0.0/23"), 24), (net("fd00::/64"), 64)];
        let cases = [
            ("10.0.0.0/24", "patch a podCIDR=10.0.1.0/24 podCIDRs=[10.0.1.0/24,fd00::/64]"),
            ("fd00::/64", "warn CIDRNotAvailable; fail fd00::/64"),
        ];
        for (in_use, expected) in cases {
            assert_plan(plan(&object(json!({})), &ranges, &Taken([(net(in_use), 1)].into()), &[]).0, expected, in_use);
        }
    }
}
