//! What a pod asks of a node, and what stops it from being placed anywhere.

use super::amounts::Amounts;
use crate::objects::{NodeRules, NodeSelector, Pod, PodSpec};

#[derive(Clone, PartialEq)]
pub struct HostPort {
    number: i32,
    protocol: String,
    /// `None` is every address.
    address: Option<String>,
}

impl HostPort {
    pub fn all_of(pod: &Pod) -> impl Iterator<Item = Self> {
        let ports = pod.lasting_containers().flat_map(|container| &container.ports);
        ports.filter(|port| port.host_port > 0).map(|port| Self {
            number: port.host_port,
            protocol: port.protocol.clone(),
            address: Some(port.host_ip.clone()).filter(|address| !matches!(address.as_str(), "" | "0.0.0.0")),
        })
    }

    pub fn clashes_with(&self, other: &Self) -> bool {
        self.number == other.number
            && self.protocol == other.protocol
            && self.address.as_ref().zip(other.address.as_ref()).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

pub struct Needs<'a> {
    pub pod: &'a Pod,
    pub rules: NodeRules<'a>,
    pub amounts: Amounts<'a>,
    pub host_ports: Vec<HostPort>,
    /// Where each of its volumes can be reached.
    pub volume_reach: Vec<NodeSelector>,
}

impl<'a> Needs<'a> {
    pub fn of(pod: &'a Pod, volume_reach: Vec<NodeSelector>) -> Self {
        let (rules, amounts) = (NodeRules::of(&pod.spec), Amounts::needed_by(&pod.spec));
        Self { pod, rules, amounts, host_ports: HostPort::all_of(pod).collect(), volume_reach }
    }
}

/// A hard constraint that this scheduler cannot honour. Placing the pod anyway would hide that it is broken.
pub fn unsupported_constraint(spec: &PodSpec) -> Option<&'static str> {
    let [attracts, repels] = [&spec.affinity.pod_affinity, &spec.affinity.pod_anti_affinity]
        .map(|terms| !terms.required_during_scheduling_ignored_during_execution.is_empty());
    let must_spread = spec.topology_spread_constraints.iter().any(|it| it.when_unsatisfiable == "DoNotSchedule");
    [
        (attracts, "a required podAffinity"),
        (repels, "a required podAntiAffinity"),
        (must_spread, "a topology spread constraint with DoNotSchedule"),
        (!spec.resource_claims.is_empty(), "resourceClaims"),
    ]
    .into_iter()
    .find_map(|(is_present, name)| is_present.then_some(name))
}

pub fn unsupported(what: &str) -> String {
    format!("kelson's scheduler does not support {what}. Run kube-scheduler with --controllers=all,-scheduler.")
}
