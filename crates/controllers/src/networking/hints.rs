//! Hints for `topology-mode: Auto`, which give each zone endpoints in proportion to its CPU.

use std::{collections::BTreeMap, sync::Arc};

use kelson_meta::Quantity;

use super::model::{Endpoint, Hint, Hints};
use crate::objects::{Node, Service};

/// If both are there, the older one decides.
const ANNOTATIONS: [&str; 2] = ["service.kubernetes.io/topology-aware-hints", "service.kubernetes.io/topology-mode"];
const CONTROL_PLANE_LABELS: [&str; 2] = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
/// The most traffic that an endpoint may be expected to get, as a multiple of its even share.
const MAX_LOAD: f64 = 1.2;

/// Why there are no hints.
pub type Obstacle = &'static str;

pub fn are_automatic(service: &Service) -> bool {
    matches!(ANNOTATIONS.iter().find_map(|key| service.metadata.annotation(key)), Some("Auto" | "auto"))
}

/// The zone and the CPU of a node that traffic is expected from.
pub fn weight(node: &Node) -> Option<(Option<&str>, Option<&String>)> {
    let counts = node.is_ready() && CONTROL_PLANE_LABELS.iter().all(|label| node.metadata.label(label).is_none());
    counts.then(|| (node.zone(), node.status.allocatable.get("cpu")))
}

/// Each zone's share of the CPU.
pub struct Zones(BTreeMap<String, f64>);

impl Zones {
    pub fn of(nodes: &[Arc<Node>]) -> Result<Self, Obstacle> {
        let mut zones = BTreeMap::<String, f64>::new();
        for (zone, cpu) in nodes.iter().filter_map(|node| weight(node)) {
            let cpu = cpu.and_then(|cpu| cpu.parse::<Quantity>().ok()).filter(Quantity::is_positive);
            let (zone, cpu) =
                zone.filter(|zone| !zone.is_empty()).zip(cpu).ok_or("a node states no zone or no allocatable CPU")?;
            *zones.entry(zone.to_owned()).or_default() += cpu.milli_value() as f64;
        }
        let total: f64 = zones.values().sum();
        zones.values_mut().for_each(|cpu| *cpu /= total);
        if zones.len() < 2 { Err("fewer than two zones have ready nodes") } else { Ok(Self(zones)) }
    }

    /// Hints all the ready endpoints of one address family, or none.
    pub fn assign<'a>(&self, endpoints: impl Iterator<Item = &'a mut Endpoint>) -> Result<(), Obstacle> {
        let ready: Vec<_> = endpoints.filter(|endpoint| endpoint.conditions.ready == Some(true)).collect();
        let total = ready.len() as f64;
        let least: f64 = self.0.values().map(|share| (share * total * (1.0 / MAX_LOAD)).ceil().max(1.0)).sum();
        if least > total {
            return Err("there are too few ready endpoints to load them evenly");
        }
        let zones: Option<Vec<_>> = ready.iter().map(|endpoint| endpoint.zone.clone()).collect();
        let mut zones = zones.ok_or("an endpoint has no zone")?;
        let mut members = BTreeMap::<String, Vec<usize>>::new();
        zones.iter().enumerate().for_each(|(position, zone)| members.entry(zone.clone()).or_default().push(position));
        let surplus = |(zone, share): (&'_ String, &f64)| members.get(zone).map_or(0, Vec::len) as f64 - share * total;
        let mut surplus: Vec<_> = self.0.iter().map(|entry| (entry.0, surplus(entry))).collect();
        // An endpoint moves from the richest zone to the poorest for as long as that brings both nearer their share.
        loop {
            surplus.sort_by(|a, b| a.1.total_cmp(&b.1));
            let [(poorest, lack), .., (richest, excess)] = &mut surplus[..] else { break };
            let is_worth_it = excess.min(-*lack) >= 0.5 && excess.max(-*lack) >= 1.0;
            let Some(moved) = members.get_mut(*richest).filter(|_| is_worth_it).and_then(Vec::pop) else { break };
            zones[moved].clone_from(poorest);
            (*lack, *excess) = (*lack + 1.0, *excess - 1.0);
        }
        for (endpoint, name) in ready.into_iter().zip(zones) {
            endpoint.hints = Some(Hints { for_zones: vec![Hint { name }], for_nodes: Vec::new() }.into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::object;

    /// A node is its zone's letter and its CPU. An endpoint is its zone's letter, in capitals if it is not ready.
    fn hints(nodes: &str, endpoints: &str) -> Result<String, Obstacle> {
        let node = |word: &str| {
            let (zone, cpu) = word.split_at(1);
            let label = if zone == "*" { CONTROL_PLANE_LABELS[0] } else { "topology.kubernetes.io/zone" };
            let status = json!({"allocatable": {"cpu": cpu}, "conditions": [{"type": "Ready", "status": "True"}]});
            object(json!({"metadata": {"labels": {label: zone}}, "status": status}))
        };
        let endpoint = |zone: char| {
            object(json!({"zone": (zone != '?').then_some(zone), "conditions": {"ready": !zone.is_uppercase()}}))
        };
        let mut endpoints: Vec<Endpoint> = endpoints.chars().map(endpoint).collect();
        Zones::of(&nodes.split(' ').map(node).collect::<Vec<_>>())?.assign(endpoints.iter_mut())?;
        Ok(endpoints.iter().map(|it| it.hints.as_ref().map_or("-", |hints| &hints.for_zones[0].name)).collect())
    }

    #[test]
    fn zones_get_endpoints_in_proportion_to_their_cpu() {
        let cases = [
            ("each keeps its own", "a4 b4 *", "abA", Some("ab-")),
            ("a zone lends to a larger one", "a4 b4 b8", "aaaa", Some("abbb")),
            ("but not for half an endpoint", "a4 b4", "aaaabbb", Some("aaaabbb")),
            ("one would be overloaded", "a4 b4", "aab", None),
            ("none is ready", "a4 b4", "AB", None),
            ("one zone", "a4 a4", "aa", None),
            ("a node without CPU", "a4 b4 b0", "ab", None),
            ("an endpoint without a zone", "a4 b4", "a?", None),
        ];
        for (rule, nodes, endpoints, expected) in cases {
            assert_eq!(hints(nodes, endpoints).ok().as_deref(), expected, "{rule}");
        }
    }
}
