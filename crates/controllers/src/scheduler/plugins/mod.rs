//! The filters and scores of kube-scheduler's default profile. They are pure functions of a snapshot.

pub mod affinity;
pub mod devices;
pub mod node;
pub mod scores;
pub mod spread;
pub mod volumes;

use affinity::InterPod;
use devices::Devices;
use spread::HardSpread;
use volumes::Volumes;

use super::{
    objects::Objects,
    reasons::{Blocked, Reason},
    snapshot::{NodeId, NodeInfo, PodInfo, Snapshot},
};
use crate::objects::{NodeRules, Pod};

/// Judges whether one pod fits on a node.
pub trait Fit<'a> {
    /// If it does not, `why` gains the reasons.
    fn fits(&mut self, info: &NodeInfo, why: &mut Vec<Reason<'a>>) -> bool;

    /// Counts as if another pod came to a node (1) or left it (-1). The caller undoes it.
    fn suppose(&mut self, other: &Pod, node: NodeId, change: i64);
}

/// One pod, and what is worked out about it once for all nodes.
pub struct Cycle<'a> {
    pub incoming: &'a PodInfo,
    pub snapshot: &'a Snapshot,
    pub objects: &'a Objects,
    pub rules: NodeRules<'a>,
    pub volumes: Volumes<'a>,
    pub devices: Devices<'a>,
    spread: HardSpread<'a>,
    inter_pod: InterPod<'a>,
}

impl<'a> Cycle<'a> {
    pub fn new(incoming: &'a PodInfo, snapshot: &'a Snapshot, objects: &'a Objects) -> Result<Self, Blocked> {
        let (pod, rules) = (&*incoming.pod, NodeRules::of(&incoming.pod.spec));
        Ok(Self {
            volumes: Volumes::of(pod, snapshot, objects)?,
            devices: Devices::of(incoming, objects)?,
            spread: HardSpread::of(pod, &rules, snapshot, objects),
            inter_pod: InterPod::of(pod, snapshot, objects),
            incoming,
            snapshot,
            objects,
            rules,
        })
    }

    /// The first filter that fails gives the reasons, so the order is the one that Kubernetes has.
    fn passes(&self, info: &NodeInfo, why: &mut Vec<Reason<'a>>) -> bool {
        let mut passes = |reason: Option<Reason<'a>>| reason.map(|reason| why.push(reason)).is_none();
        let demand = &*self.incoming.demand;
        passes(node::admits(&self.rules, info))
            && passes(node::ports(demand, info))
            && node::shortages(demand, &self.devices.backed, info, &mut |reason| _ = passes(Some(reason)))
            && self.volumes.filter(info, &mut |reason| _ = passes(Some(reason)))
            && passes(self.spread.filter(info.id))
            && passes(self.inter_pod.filter(info.id))
            && passes(self.devices.filter(info))
            && passes(node::features(demand, info, self.objects.profile))
    }
}

impl<'a> Fit<'a> for Cycle<'a> {
    /// It must fit both with and without the nominees that rank as high.
    fn fits(&mut self, info: &NodeInfo, why: &mut Vec<Reason<'a>>) -> bool {
        let incoming = self.incoming;
        if let Some(crowded) = info.with_nominees_before(incoming) {
            let nominees = || info.nominees_before(incoming);
            nominees().for_each(|nominee| self.suppose(&nominee.pod, info.id, 1));
            let fits = self.passes(&crowded, why);
            nominees().for_each(|nominee| self.suppose(&nominee.pod, info.id, -1));
            if !fits {
                return false;
            }
        }
        self.passes(info, why)
    }

    fn suppose(&mut self, other: &Pod, node: NodeId, change: i64) {
        self.volumes.suppose(other, change);
        self.spread.suppose(other, node, change);
        self.inter_pod.suppose(other, node, change);
    }
}
