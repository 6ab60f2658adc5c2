//! Nodes grouped into domains by the value of one label, and counts for each domain.

use std::{collections::HashMap, sync::Arc};

use super::{
    census::CountByNode,
    snapshot::{NodeId, NodeInfo},
};

pub struct Topology {
    /// For each node. One without the label is in no domain.
    domains: Vec<Option<u32>>,
    pub size: usize,
}

impl Topology {
    pub fn of(nodes: &[NodeInfo], key: &str) -> Self {
        let (mut numbers, mut domains) = (HashMap::new(), Vec::with_capacity(nodes.len()));
        for info in nodes {
            let next = numbers.len() as u32;
            domains.push(info.node.metadata.label(key).map(|value| *numbers.entry(value).or_insert(next)));
        }
        Self { domains, size: numbers.len() }
    }

    #[inline]
    pub fn domain(&self, node: NodeId) -> Option<usize> {
        self.domains[node].map(|domain| domain as usize)
    }
}

pub struct DomainCounts {
    pub topology: Arc<Topology>,
    pub by_domain: Vec<i64>,
    pub total: i64,
}

impl DomainCounts {
    pub fn new(topology: Arc<Topology>) -> Self {
        Self { by_domain: vec![0; topology.size], topology, total: 0 }
    }

    #[inline]
    pub fn add(&mut self, node: NodeId, count: i64) {
        if let Some(domain) = self.topology.domain(node) {
            self.by_domain[domain] += count;
            self.total += count;
        }
    }

    pub fn add_all(&mut self, nodes: &CountByNode, weight: i64) {
        nodes.iter().for_each(|(node, count)| self.add(*node, count * weight));
    }

    /// The count of the node's domain, if it is in one.
    #[inline]
    pub fn at(&self, node: NodeId) -> Option<i64> {
        self.topology.domain(node).map(|domain| self.by_domain[domain])
    }
}
