//! The filters that look at one node alone: cordons, taints, node affinity, host ports, resources and features.

use kelson_table::{Gate, Profile};

use super::devices::Backed;
use crate::{
    objects::{NodeRules, Taint},
    scheduler::{amounts::Demand, reasons::Reason, snapshot::NodeInfo},
};

/// What keeps the pod off the node whatever else runs there.
pub fn admits(rules: &NodeRules, info: &NodeInfo) -> Option<Reason<'static>> {
    let cordon =
        || Taint { key: "node.kubernetes.io/unschedulable".into(), effect: "NoSchedule".into(), ..Taint::default() };
    if info.is_guarded && info.node.spec.unschedulable && !rules.tolerates(&cordon()) {
        Some(Reason::Cordoned)
    } else if info.is_guarded && rules.is_repelled_by(&info.node) {
        Some(Reason::Tainted)
    } else if !info.is_usable {
        Some(Reason::NoLease)
    } else {
        (!rules.selects_all() && !rules.selects(&info.node)).then_some(Reason::NotSelected)
    }
}

pub fn ports(demand: &Demand, info: &NodeInfo) -> Option<Reason<'static>> {
    let is_taken = demand.ports.iter().any(|port| info.ports.iter().any(|taken| taken.clashes_with(port)));
    is_taken.then_some(Reason::PortTaken)
}

pub fn features(demand: &Demand, info: &NodeInfo, profile: Profile) -> Option<Reason<'static>> {
    let lacks = demand.features.iter().any(|feature| !info.node.declares(*feature));
    (lacks && profile.is_on(Gate::NodeDeclaredFeatures)).then_some(Reason::Undeclared)
}

/// Reports each resource of which the node has too little, and tells whether it has enough of all.
pub fn shortages<'a>(demand: &'a Demand, backed: &Backed, info: &NodeInfo, report: &mut dyn FnMut(Reason<'a>)) -> bool {
    let mut has_room = info.residents.len() < info.max_pods;
    if !has_room {
        report(Reason::TooManyPods);
    }
    let mut check = |name, wanted: i128, total: i128, used: i128| {
        if wanted > 0 && wanted > total - used {
            has_room = false;
            report(if wanted > total { Reason::TooSmall(name) } else { Reason::Lacks(name) });
        }
    };
    let (wanted, total, used) = (&demand.requests, &info.allocatable, &info.requested);
    check("cpu", wanted.cpu, total.cpu, used.cpu);
    check("memory", wanted.memory, total.memory, used.memory);
    for (name, amount) in &wanted.others {
        if backed.on(info).all(|(backed, _)| backed != name) {
            check(name, *amount, total.other(name), used.other(name));
        }
    }
    has_room
}
