//! Decides about one pod: filters the nodes, scores those that fit, and otherwise tries to make room.

use std::{cmp::Reverse, sync::Arc};

use super::{
    objects::Objects,
    plugins::{Cycle, Fit, devices::Reservation, scores, volumes::Choice},
    preemption::{self, Preemption},
    reasons::{Blocked, Obstacles, Reason, Tally, none_available},
    snapshot::{NodeId, PodInfo, Role, Snapshot},
};
use crate::objects::devices::ResourceClaim;

/// In a cluster up to this size every node is compared.
const FEWEST_COMPARED: usize = 100;

pub enum Decision {
    Place(Placement),
    Refuse(Refusal),
}

pub struct Placement {
    pub node: String,
    /// The pod is bound only once these claims are.
    pub volumes: Vec<Choice>,
    pub devices: Vec<Reservation>,
}

#[derive(Clone)]
pub struct Refusal {
    /// That of the `PodScheduled` condition.
    pub reason: &'static str,
    pub message: String,
    pub obstacles: Obstacles,
    pub remedy: Remedy,
}

#[derive(Clone)]
pub enum Remedy {
    /// There is none, so a nomination is withdrawn.
    None,
    /// The pod keeps its nomination, as its victims are on their way out.
    Wait,
    Preempt(Preemption),
    /// The pod gives up the claim, and the claim its devices unless it has other users.
    Deallocate(Arc<ResourceClaim>),
}

/// The nodes that the pod does not fit on.
#[derive(Default)]
pub struct Misfits<'a> {
    pub tally: Tally<'a>,
    /// Those where removing pods might help.
    pub crowded: Vec<NodeId>,
}

/// `held` is the node that was kept for the pod while its volumes were bound. `cursor` is where the search starts,
/// so that searches that end early still cover every node.
pub fn decide(
    pod: &PodInfo,
    held: Option<&str>,
    snapshot: &Snapshot,
    objects: &Objects,
    cursor: &mut usize,
) -> Decision {
    let total = snapshot.nodes.len();
    let mut cycle = match Cycle::new(pod, snapshot, objects) {
        Ok(cycle) => cycle,
        Err(blocked) => return Decision::Refuse(refuse_outright(pod, total, blocked)),
    };
    let nominated = snapshot.place_of(&pod.pod.metadata.key()).filter(|(_, role)| *role == Role::Nominee);
    let held = held.and_then(|name| snapshot.node(name));
    cycle.volumes.chosen_node = held.map(|info| info.id);
    let held = held.filter(|_| cycle.volumes.are_bound());
    let favourite = held.or(nominated.map(|(info, _)| info)).filter(|info| cycle.fits(info, &mut Vec::new()));
    let named = cycle.rules.named_nodes().map(|names| {
        (names.is_empty(), Vec::from_iter(names.into_iter().filter_map(|name| Some(snapshot.node(name)?.id))))
    });
    let (fitting, mut misfits) = match (favourite, &named) {
        (Some(info), _) => (vec![info.id], Misfits::default()),
        (None, Some((true, _))) => {
            let conflict = Blocked { why: "pod affinity terms conflict".into(), obstacles: Obstacles::default() };
            return Decision::Refuse(refuse_outright(pod, total, conflict));
        }
        (None, Some((_, nodes))) => filter(&mut cycle, nodes, &mut 0),
        (None, None) => filter(&mut cycle, snapshot.order(), cursor),
    };
    if let Some(fault) = cycle.devices.fault() {
        let (message, obstacles) = (format!("cannot allocate devices: {fault}"), Reason::NoDevices.obstacles());
        return Decision::Refuse(Refusal { reason: "SchedulerError", message, obstacles, remedy: Remedy::None });
    }
    if let Some(placement) = best(&cycle, &fitting).and_then(|node| placement(&cycle, node)) {
        return Decision::Place(placement);
    }
    misfits.tally.add(Reason::NotNamed, named.map_or(0, |(_, nodes)| total - nodes.len()));
    let (mut message, mut obstacles) = (misfits.tally.message(total), misfits.tally.obstacles());
    let has_claims = cycle.devices.are_needed();
    let remedy = match cycle.devices.stranded() {
        Some(claim) => {
            message += " deallocation of ResourceClaim completed";
            Remedy::Deallocate(claim)
        }
        None => preemption::find(&mut cycle, &misfits.crowded, nominated.map(|(info, _)| info), *cursor).map_or_else(
            |failure| {
                message += &remedies_tried(has_claims, &failure.why);
                obstacles = obstacles | failure.obstacles;
                failure.remedy
            },
            Remedy::Preempt,
        ),
    };
    Decision::Refuse(Refusal { reason: "Unschedulable", message, obstacles, remedy })
}

fn refuse_outright(pod: &PodInfo, total: usize, Blocked { why, obstacles }: Blocked) -> Refusal {
    let useless = || none_available(total, &format!("{total} {}", Reason::PreemptionUseless));
    let ending = match obstacles.include(Obstacles::RESOURCE_CLAIMS) {
        true => remedies_tried(true, &preemption::ineligibility(&pod.pod).map_or_else(useless, String::from)),
        // kube-scheduler tries no remedy for a pod that it refused before it came to devices, and ends so.
        false => " not found".into(),
    };
    let message = none_available(total, &why) + &ending;
    Refusal { reason: "Unschedulable", message, obstacles, remedy: Remedy::None }
}

fn remedies_tried(has_claims: bool, preemption: &str) -> String {
    let devices = if has_claims { "still not schedulable" } else { "no new claims to deallocate" };
    format!(" {devices}, preemption: {preemption}")
}

/// Half of the nodes, falling to a twentieth in the largest clusters.
fn enough(nodes: usize) -> usize {
    let percent = 50usize.saturating_sub(nodes / 125).max(5);
    (nodes * percent / 100).max(FEWEST_COMPARED)
}

fn filter<'a>(cycle: &mut Cycle<'a>, nodes: &[NodeId], cursor: &mut usize) -> (Vec<NodeId>, Misfits<'a>) {
    let (snapshot, wanted) = (cycle.snapshot, enough(nodes.len()));
    let (mut fitting, mut misfits, mut why) = (Vec::new(), Misfits::default(), Vec::new());
    let (before, after) = nodes.split_at(*cursor % nodes.len().max(1));
    *cursor = before.len();
    for &node in after.iter().chain(before) {
        *cursor += 1;
        if cycle.fits(&snapshot.nodes[node], &mut why) {
            fitting.push(node);
            if fitting.len() == wanted {
                break;
            }
            continue;
        }
        misfits.crowded.extend(why.iter().all(|reason| reason.yields_to_preemption()).then_some(node));
        why.drain(..).for_each(|reason| misfits.tally.add(reason, 1));
    }
    (fitting, misfits)
}

/// Kubernetes draws lots among equals. Taking the emptiest makes a test's outcome repeat.
fn best(cycle: &Cycle, fitting: &[NodeId]) -> Option<NodeId> {
    if fitting.len() < 2 {
        return fitting.first().copied();
    }
    let scored = fitting.iter().zip(scores::totals(cycle, fitting));
    scored.min_by_key(|(node, score)| (Reverse(*score), cycle.snapshot.nodes[**node].residents.len())).map(|it| *it.0)
}

fn placement(cycle: &Cycle, node: NodeId) -> Option<Placement> {
    let info = &cycle.snapshot.nodes[node];
    let (volumes, devices) = (cycle.volumes.choose(&info.node).ok()?, cycle.devices.reservations(node));
    Some(Placement { node: info.name().to_owned(), volumes, devices })
}
