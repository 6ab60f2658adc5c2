//! How much a pod likes each node that it fits on. Each score runs from 0 to 100, and they are summed by weight.

use super::{Cycle, affinity, spread};
use crate::{
    objects::Pod,
    scheduler::{
        amounts::Demand,
        snapshot::{NodeId, NodeInfo, Snapshot},
    },
};

const TAINTS: i64 = 3;
const NODE_AFFINITY: i64 = 2;
const POD_AFFINITY: i64 = 2;
const SPREAD: i64 = 2;
const LEAST_ALLOCATED: i64 = 1;
const BALANCE: i64 = 1;
const IMAGES: i64 = 1;

/// Images that are together smaller than this score nothing, and those above the other bound, for each container, 100.
const SMALLEST_IMAGES: i64 = 23 << 20;
const LARGEST_IMAGE: i64 = 1000 << 20;

pub fn totals(cycle: &Cycle, nodes: &[NodeId]) -> Vec<i64> {
    let Cycle { incoming, snapshot, objects, rules, .. } = cycle;
    let (pod, demand) = (&*incoming.pod, &*incoming.demand);
    let infos = || nodes.iter().map(|node| &snapshot.nodes[*node]);
    let resources = |info| LEAST_ALLOCATED * least_allocated(demand, info) + BALANCE * balance(demand, info);
    let mut totals: Vec<_> = infos().map(resources).collect();
    let taints = infos().map(|info| rules.untolerated(&info.node, "PreferNoSchedule").count() as i64);
    let weighted = [
        (-TAINTS, share_of_highest(taints.collect())),
        (NODE_AFFINITY, share_of_highest(infos().map(|info| rules.preference(&info.node)).collect())),
        (POD_AFFINITY, affinity::scores(pod, nodes, snapshot, objects)),
        (SPREAD, spread::scores(pod, rules, nodes, snapshot, objects)),
        (IMAGES, images(pod, nodes, snapshot)),
    ];
    for (weight, scores) in weighted {
        totals.iter_mut().zip(scores).for_each(|(total, score)| *total += weight * score);
    }
    totals
}

fn share_of_highest(values: Vec<i64>) -> Vec<i64> {
    match values.iter().max() {
        Some(&highest) if highest > 0 => values.iter().map(|value| 100 * value / highest).collect(),
        _ => Vec::new(),
    }
}

/// The mean share of CPU and memory that would stay free.
fn least_allocated(demand: &Demand, info: &NodeInfo) -> i64 {
    let free = |used: i128, total: i128| {
        (total > 0).then(|| ((total - used).max(0) as i64).saturating_mul(100) / total as i64)
    };
    let cpu = free(info.assumed.cpu + demand.assumed.cpu, info.allocatable.cpu);
    match (cpu, free(info.assumed.memory + demand.assumed.memory, info.allocatable.memory)) {
        (Some(cpu), Some(memory)) => (cpu + memory) / 2,
        (cpu, memory) => cpu.or(memory).unwrap_or(0),
    }
}

/// How close the used shares of CPU and memory would be. A pod that requests neither cannot change that.
fn balance(demand: &Demand, info: &NodeInfo) -> i64 {
    let (wanted, used, total) = (&demand.requests, &info.requested, &info.allocatable);
    if wanted.cpu == 0 && wanted.memory == 0 {
        return 0;
    }
    let share = |used: i128, total: i128| (total > 0).then(|| used.min(total) as i64 as f64 / total as i64 as f64);
    let shares = share(used.cpu + wanted.cpu, total.cpu).zip(share(used.memory + wanted.memory, total.memory));
    ((1.0 - shares.map_or(0.0, |(cpu, memory)| ((cpu - memory) / 2.0).abs())) * 100.0) as i64
}

/// An image that few nodes have counts for less, or all of its pods would land on those.
fn images(pod: &Pod, nodes: &[NodeId], snapshot: &Snapshot) -> Vec<i64> {
    let containers = || pod.spec.init_containers.iter().chain(pod.spec.containers.iter());
    let holders = |image: &str| match image.rfind(':') > image.rfind('/') {
        true => snapshot.image(image),
        false => snapshot.image(&format!("{image}:latest")),
    };
    let present: Vec<_> = containers().filter_map(|container| holders(&container.image)).collect();
    if present.is_empty() {
        return Vec::new();
    }
    let largest = LARGEST_IMAGE * containers().count() as i64;
    let score = |node: &NodeId| {
        let sizes = present.iter().filter_map(|sizes| {
            Some((*sizes.get(node)? as f64 * (sizes.len() as f64 / snapshot.nodes.len() as f64)) as i64)
        });
        let sum = sizes.fold(0, i64::saturating_add).clamp(SMALLEST_IMAGES, largest);
        100 * (sum - SMALLEST_IMAGES) / (largest - SMALLEST_IMAGES)
    };
    nodes.iter().map(score).collect()
}
