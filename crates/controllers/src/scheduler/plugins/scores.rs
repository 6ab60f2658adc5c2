//! How much a pod likes each node that it fits on. Each score runs from 0 to 100, and they are summed by weight.

use kelson_table::{Change, Profile};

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
const DEVICES: i64 = 2;
const STORAGE: i64 = 1;
const LEAST_ALLOCATED: i64 = 1;
const BALANCE: i64 = 1;
const IMAGES: i64 = 1;

const PREFERS_EARLIER_ALTERNATIVES: Change = Change::since("1.35");
const SCORES_CHANGE_OF_BALANCE: Change = Change::since("1.36");
const COUNTS_IMAGE_VOLUMES: Change = Change::since("1.35");
const IMAGE_VOLUMES_RAISE_BOUND: Change = Change::since("1.37");

/// Images that are together smaller than this score nothing, and those above the other bound, for each image, 100.
const SMALLEST_IMAGES: i64 = 23 << 20;
const LARGEST_IMAGE: i64 = 1000 << 20;

pub fn totals(cycle: &Cycle, nodes: &[NodeId]) -> Vec<i64> {
    let Cycle { incoming, snapshot, objects, rules, volumes, devices, .. } = cycle;
    let (pod, demand, profile) = (&*incoming.pod, &*incoming.demand, objects.profile);
    let infos = || nodes.iter().map(|node| &snapshot.nodes[*node]);
    let resources = |info| LEAST_ALLOCATED * least_allocated(demand, info) + BALANCE * balance(demand, info, profile);
    let mut totals: Vec<_> = infos().map(resources).collect();
    let untolerated = |info: &NodeInfo| rules.untolerated(&info.node, "PreferNoSchedule").count() as i64;
    let taints = infos().map(|info| if info.is_guarded { untolerated(info) } else { 0 });
    let alternatives = if profile.has(PREFERS_EARLIER_ALTERNATIVES) { devices.preferences(nodes) } else { Vec::new() };
    let weighted = [
        (-TAINTS, share_of_highest(taints.collect())),
        (NODE_AFFINITY, share_of_highest(infos().map(|info| rules.preference(&info.node)).collect())),
        (POD_AFFINITY, affinity::scores(pod, nodes, snapshot, objects)),
        (SPREAD, spread::scores(pod, rules, nodes, snapshot, objects)),
        (DEVICES, share_of_highest(alternatives)),
        (STORAGE, volumes.scores(infos())),
        (IMAGES, images(pod, nodes, snapshot, profile)),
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

/// How close the used shares of CPU and memory would be, or how much closer. A pod that requests neither cannot
/// change that.
fn balance(demand: &Demand, info: &NodeInfo, profile: Profile) -> i64 {
    let (wanted, used, total) = (&demand.requests, &info.requested, &info.allocatable);
    if wanted.cpu == 0 && wanted.memory == 0 {
        return 0;
    }
    let share = |used: i128, total: i128| (total > 0).then(|| used.min(total) as i64 as f64 / total as i64 as f64);
    let evenness = |cpu, memory| {
        let shares = share(cpu, total.cpu).zip(share(memory, total.memory));
        ((1.0 - shares.map_or(0.0, |(cpu, memory)| ((cpu - memory) / 2.0).abs())) * 100.0) as i64
    };
    let after = evenness(used.cpu + wanted.cpu, used.memory + wanted.memory);
    if profile.has(SCORES_CHANGE_OF_BALANCE) { 50 + (50 + after - evenness(used.cpu, used.memory)) / 2 } else { after }
}

/// An image that few nodes have counts for less, or all of its pods would land on those.
fn images(pod: &Pod, nodes: &[NodeId], snapshot: &Snapshot, profile: Profile) -> Vec<i64> {
    let mounted = if profile.has(COUNTS_IMAGE_VOLUMES) { pod.spec.volumes.images() } else { &[] };
    let containers = pod.spec.init_containers.iter().chain(pod.spec.containers.iter());
    let images = containers.map(|container| &container.image).chain(mounted.iter().map(|(_, image)| image));
    let holders = |image: &str| match image.rfind(':') > image.rfind('/') {
        true => snapshot.image(image),
        false => snapshot.image(&format!("{image}:latest")),
    };
    let present: Vec<_> = images.clone().filter_map(|image| holders(image)).collect();
    if present.is_empty() {
        return Vec::new();
    }
    let uncounted = if profile.has(IMAGE_VOLUMES_RAISE_BOUND) { 0 } else { mounted.len() };
    let largest = LARGEST_IMAGE * (images.count() - uncounted) as i64;
    let score = |node: &NodeId| {
        let sizes = present.iter().filter_map(|sizes| {
            Some((*sizes.get(node)? as f64 * (sizes.len() as f64 / snapshot.nodes.len() as f64)) as i64)
        });
        let sum = sizes.fold(0, i64::saturating_add).clamp(SMALLEST_IMAGES, largest);
        100 * (sum - SMALLEST_IMAGES) / (largest - SMALLEST_IMAGES)
    };
    nodes.iter().map(score).collect()
}
