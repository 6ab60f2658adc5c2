//! Makes room for a pod by choosing pods of lower priority to delete, on the node where that does the least harm.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use jiff::Timestamp;

use super::{
    objects::Objects,
    plugins::{Cycle, Fit},
    reasons::{Obstacles, Reason, Tally},
    search::Remedy,
    snapshot::{NodeId, NodeInfo, PodInfo},
};
use crate::objects::{Conditions, Pod, PreemptionPolicy};

/// The condition that a victim gets, and its reason.
pub const DISRUPTION_TARGET: &str = "DisruptionTarget";
pub const PREEMPTED: &str = "PreemptionByScheduler";
const FEWEST_CANDIDATES: usize = 100;

#[derive(Clone)]
pub struct Preemption {
    pub node: String,
    /// The most important first.
    pub victims: Vec<Arc<Pod>>,
    /// The pods of lower priority that were nominated to the node, and must look again.
    pub displaced: Vec<Arc<Pod>>,
}

pub struct Failure {
    pub why: String,
    pub obstacles: Obstacles,
    pub remedy: Remedy,
}

pub struct Candidate {
    node: NodeId,
    pub victims: Vec<Arc<Pod>>,
    /// How many of them a disruption budget does not allow.
    violations: usize,
}

impl Candidate {
    fn harm(&self) -> impl Ord + use<> {
        let worst = self.victims.first().map(|pod| importance(pod));
        // Shifted above zero, so that a further victim always adds to the sum.
        let sum: i64 = self.victims.iter().map(|pod| i64::from(pod.spec.priority) - i64::from(i32::MIN)).sum();
        (self.violations, worst.map(|(priority, _)| priority), sum, self.victims.len(), worst)
    }
}

/// Among equals, the pod that has run longer matters more.
fn importance(pod: &Pod) -> (i32, Reverse<Timestamp>) {
    (pod.spec.priority, Reverse(pod.status.start_time.unwrap_or(Timestamp::MAX)))
}

pub fn ineligibility(pod: &Pod) -> Option<&'static str> {
    (pod.spec.preemption_policy == PreemptionPolicy::Never).then_some("not eligible due to preemptionPolicy=Never.")
}

pub fn is_leaving_by_preemption(pod: &Pod) -> bool {
    let target = || pod.status.conditions.of_type(DISRUPTION_TARGET);
    pod.metadata.is_deleting() && target().is_some_and(|it| it.status == "True" && it.reason == PREEMPTED)
}

/// `crowded` are the nodes where removing pods might help. In a large cluster only some are tried, from `offset` on.
pub fn find(
    cycle: &mut Cycle,
    crowded: &[NodeId],
    nominated: Option<&NodeInfo>,
    offset: usize,
) -> Result<Preemption, Failure> {
    let (snapshot, incoming, objects) = (cycle.snapshot, cycle.incoming, cycle.objects);
    let ineligible = |why: &str, remedy| Failure { why: why.into(), obstacles: Obstacles::NODES, remedy };
    if let Some(why) = ineligibility(&incoming.pod) {
        return Err(ineligible(why, Remedy::None));
    }
    let is_lower = |other: &&PodInfo| other.priority() < incoming.priority();
    if let Some(info) = nominated.filter(|info| crowded.contains(&info.id))
        && info.residents.iter().filter(is_lower).any(|resident| is_leaving_by_preemption(&resident.pod))
    {
        return Err(ineligible("not eligible due to a terminating pod on the nominated node.", Remedy::Wait));
    }
    let (mut candidates, mut tally, mut has_harmless) = (Vec::new(), Tally::default(), false);
    let (before, after) = crowded.split_at(offset % crowded.len().max(1));
    for node in after.iter().chain(before) {
        match victims_on(cycle, incoming.priority(), &snapshot.nodes[*node], objects) {
            Ok(candidate) => {
                has_harmless |= candidate.violations == 0;
                candidates.push(candidate);
            }
            Err(reasons) => reasons.into_iter().for_each(|reason| tally.add(reason, 1)),
        }
        if has_harmless && candidates.len() >= FEWEST_CANDIDATES.max(crowded.len() / 10) {
            break;
        }
    }
    let Some(Candidate { node, victims, .. }) = candidates.into_iter().min_by_key(Candidate::harm) else {
        let total = snapshot.nodes.len();
        tally.add(Reason::PreemptionUseless, total - crowded.len());
        return Err(Failure { why: tally.message(total), obstacles: tally.obstacles(), remedy: Remedy::None });
    };
    let info = &snapshot.nodes[node];
    let displaced = info.nominees.iter().filter(is_lower).map(|nominee| nominee.pod.clone()).collect();
    Ok(Preemption { node: info.name().to_owned(), victims, displaced })
}

/// Takes every pod of lower priority off the node, and then puts back as many as can stay.
pub fn victims_on<'a>(
    pod: &mut impl Fit<'a>,
    priority: i32,
    info: &NodeInfo,
    objects: &Objects,
) -> Result<Candidate, Vec<Reason<'a>>> {
    let (mut trial, mut lower) = info.without_pods_below(priority).ok_or(vec![Reason::NoVictims])?;
    let mut why = Vec::new();
    lower.iter().for_each(|it| pod.suppose(&it.pod, info.id, -1));
    if !pod.fits(&trial, &mut why) {
        lower.iter().for_each(|it| pod.suppose(&it.pod, info.id, 1));
        return Err(why);
    }
    lower.sort_by_key(|it| Reverse(importance(&it.pod)));
    let mut lower: Vec<_> = guarded(&lower, objects).into_iter().zip(lower).collect();
    lower.sort_by_key(|(is_guarded, _)| !is_guarded);
    let mut candidate = Candidate { node: info.id, victims: Vec::new(), violations: 0 };
    for (is_guarded, resident) in lower {
        pod.suppose(&resident.pod, info.id, 1);
        trial.admit(resident);
        if !pod.fits(&trial, &mut why) {
            let victim = trial.release(trial.residents.len() - 1).pod;
            pod.suppose(&victim, info.id, -1);
            candidate.violations += usize::from(is_guarded);
            candidate.victims.push(victim);
        }
    }
    candidate.victims.iter().for_each(|victim| pod.suppose(victim, info.id, 1));
    candidate.victims.sort_by_key(|victim| Reverse(importance(victim)));
    if candidate.victims.is_empty() { Err(vec![Reason::NoVictims]) } else { Ok(candidate) }
}

/// For each pod, whether a budget would be overdrawn by deleting it after those before it.
fn guarded(pods: &[PodInfo], objects: &Objects) -> Vec<bool> {
    let mut budgets = HashMap::<_, Vec<_>>::new();
    let is_guarded = pods.iter().map(|PodInfo { pod, .. }| {
        let namespace = &pod.metadata.namespace;
        let fresh = || objects.budgets.in_namespace(namespace).into_iter().map(|it| (it.disruptions_allowed(), it));
        let mut is_overdrawn = false;
        for (left, budget) in budgets.entry(namespace).or_insert_with(|| fresh().collect()) {
            if budget.counts_preemption_of(pod) {
                *left -= 1;
                is_overdrawn |= *left < 0;
            }
        }
        is_overdrawn
    });
    is_guarded.collect()
}
