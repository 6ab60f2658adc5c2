//! How much of each resource a pod takes and a node has.

use std::collections::BTreeMap;

use kelson_meta::{Quantity, QuantityFormat};
use kelson_table::Gate;

use crate::objects::{Container, Credential, Pod, ResourceList};

/// What scoring assumes of a container that requests none, so that such pods spread too.
const ASSUMED_CPU: i128 = 100;
const ASSUMED_MEMORY: i128 = 200 << 20;

/// CPU in thousandths, and the rest in whole units. The type is wide so that no sum overflows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Amounts {
    pub cpu: i128,
    pub memory: i128,
    pub others: BTreeMap<String, i128>,
}

impl Amounts {
    pub fn parse(list: &ResourceList) -> Self {
        let mut amounts = Self::default();
        amounts.overwrite(list);
        amounts
    }

    pub fn other(&self, name: &str) -> i128 {
        self.others.get(name).copied().unwrap_or(0)
    }

    pub fn add(&mut self, other: &Self, times: i128) {
        self.combine(other, |own, other| own + other * times);
    }

    /// Without the resources of which there is none.
    pub fn to_list(&self) -> ResourceList {
        let narrow = |amount: i128| i64::try_from(amount).unwrap_or(i64::MAX);
        let whole = |amount| {
            let [decimal, binary] = [QuantityFormat::DecimalSi, QuantityFormat::BinarySi]
                .map(|format| Quantity::new(narrow(amount), format).to_string());
            if binary.len() < decimal.len() { binary } else { decimal }
        };
        let all = self.others.iter().map(|(name, amount)| (name.as_str(), *amount));
        let all = all.chain([("cpu", self.cpu), ("memory", self.memory)]).filter(|(_, amount)| *amount > 0);
        let text = |name, amount| match name {
            "cpu" => Quantity::from_milli(narrow(amount), QuantityFormat::DecimalSi).to_string(),
            _ => whole(amount),
        };
        all.map(|(name, amount)| (name.to_owned(), text(name, amount))).collect()
    }

    /// Goes from the wanted amounts to those of another size, given what a status shows.
    fn resize(&mut self, size: Size, actual: &ResourceList, allocated: Option<&ResourceList>) {
        match size {
            Size::Wanted => return,
            Size::Allocated => self.overwrite(actual),
            Size::Larger => self.combine(&Self::parse(actual), i128::max),
        }
        allocated.into_iter().for_each(|list| self.combine(&Self::parse(list), i128::max));
    }

    fn overwrite(&mut self, list: &ResourceList) {
        for (name, text) in list {
            let Ok(quantity) = Quantity::parse(text) else { continue };
            match name.as_str() {
                "cpu" => self.cpu = quantity.milli_value().into(),
                "memory" => self.memory = quantity.value().into(),
                _ => drop(self.others.insert(name.clone(), quantity.value().into())),
            }
        }
    }

    fn combine(&mut self, other: &Self, by: impl Fn(i128, i128) -> i128) {
        (self.cpu, self.memory) = (by(self.cpu, other.cpu), by(self.memory, other.memory));
        for (name, amount) in &other.others {
            match self.others.get_mut(name) {
                Some(own) => *own = by(*own, *amount),
                None => drop(self.others.insert(name.clone(), by(0, *amount))),
            }
        }
    }
}

/// What a pod needs of its node.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Demand {
    pub requests: Amounts,
    /// The same, with an amount assumed wherever CPU or memory is not requested.
    pub assumed: Amounts,
    pub ports: Vec<HostPort>,
    /// Those that the node must declare.
    pub features: Vec<Gate>,
}

/// Which of a pod's sizes counts. They differ during a resize.
#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    Wanted,
    Allocated,
    Larger,
}

impl Demand {
    /// Room is kept for a resize, unless the node can never grant it.
    pub fn of(pod: &Pod) -> Self {
        Self::at(if pod.pending_resize() == Some("Infeasible") { Size::Allocated } else { Size::Larger }, pod)
    }

    pub fn at(size: Size, pod: &Pod) -> Self {
        let assumed = Amounts { cpu: ASSUMED_CPU, memory: ASSUMED_MEMORY, others: BTreeMap::new() };
        let ports = pod.lasting_containers().flat_map(|container| &container.ports);
        let ports = ports.filter(|port| port.host_port > 0).map(|port| HostPort {
            number: port.host_port,
            protocol: port.protocol.clone(),
            address: Some(port.host_ip.clone()).filter(|address| !matches!(address.as_str(), "" | "0.0.0.0")),
        });
        let (requests, assumed) = (peak(pod, size, &Amounts::default()), peak(pod, size, &assumed));
        Self { requests, assumed, ports: ports.collect(), features: features(pod) }
    }
}

fn features(pod: &Pod) -> Vec<Gate> {
    let is_mldsa =
        |(_, it): &(_, Credential)| matches!(it, Credential::Certificate(it) if it.key_type.starts_with("MLDSA"));
    let needs = [
        (Gate::RestartAllContainersOnContainerExits, pod.may_restart_all()),
        (Gate::PodCertificateMLDSA, pod.spec.volumes.credentials().iter().any(is_mldsa)),
    ];
    needs.into_iter().filter_map(|(feature, is_needed)| is_needed.then_some(feature)).collect()
}

/// The most that the pod needs at any time.
fn peak(pod: &Pod, size: Size, unstated: &Amounts) -> Amounts {
    let (mut lasting, mut peak) = (Amounts::default(), Amounts::default());
    for container in pod.spec.init_containers.iter() {
        let mut meanwhile = held_by(container, pod, size, unstated);
        meanwhile.add(&lasting, 1);
        peak.combine(&meanwhile, i128::max);
        if container.restart_policy == "Always" {
            lasting = meanwhile;
        }
    }
    pod.spec.containers.iter().for_each(|container| lasting.add(&held_by(container, pod, size, unstated), 1));
    peak.combine(&lasting, i128::max);
    let stated = &pod.spec.resources.requests;
    peak.overwrite(stated);
    peak.add(&Amounts::parse(&pod.spec.overhead), 1);
    if let Some(actual) = pod.status.resources.as_ref().filter(|_| !stated.is_empty()) {
        let of_pod = |list: &ResourceList| {
            ResourceList::from_iter(stated.keys().filter_map(|name| Some((name.clone(), list.get(name)?.clone()))))
        };
        let allocated = pod.status.allocated_resources.as_deref().map(of_pod);
        peak.resize(size, &of_pod(&actual.requests), allocated.as_ref());
    }
    peak
}

fn held_by(container: &Container, pod: &Pod, size: Size, unstated: &Amounts) -> Amounts {
    let mut held = unstated.clone();
    let mut statuses = pod.status.container_statuses.iter().chain(pod.status.init_container_statuses.iter());
    let status = statuses.find(|status| status.name == container.name);
    let shown = status.and_then(|it| Some((it.resources.as_ref()?, it.allocated_resources.as_deref())));
    if size != Size::Allocated || shown.is_none() {
        held.overwrite(&container.resources.requests);
    }
    if let Some((actual, allocated)) = shown {
        held.resize(size, &actual.requests, allocated);
    }
    held
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    number: i32,
    protocol: String,
    /// `None` is every address.
    address: Option<String>,
}

impl HostPort {
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.number == other.number
            && self.protocol == other.protocol
            && self.address.as_ref().zip(other.address.as_ref()).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::object;

    #[test]
    fn a_pod_needs_its_peak() {
        let cpu = |amount: &str| json!({"resources": {"requests": {"cpu": amount}}});
        let sidecar = json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": "1"}}});
        let cases = [
            ("containers add up", json!({"containers": [cpu("1"), cpu("500m")]}), 1500),
            (
                "init containers take turns",
                json!({"initContainers": [cpu("2"), cpu("3")], "containers": [cpu("1")]}),
                3000,
            ),
            (
                "a sidecar runs beside later ones",
                json!({"initContainers": [sidecar, cpu("3")], "containers": [cpu("1")]}),
                4000,
            ),
            (
                "and beside the containers",
                json!({"initContainers": [cpu("3"), sidecar], "containers": [cpu("4")]}),
                5000,
            ),
            (
                "the pod's own request rules",
                json!({"resources": cpu("2")["resources"], "overhead": {"cpu": "1"}, "containers": [cpu("1")]}),
                3000,
            ),
        ];
        for (rule, spec, expected) in cases {
            assert_eq!(Demand::of(&object(json!({"spec": spec}))).requests.cpu, expected, "{rule}");
        }
    }

    #[test]
    fn a_resized_pod_holds_the_larger_amount_unless_it_can_never_have_it() {
        let infeasible = json!([{"type": "PodResizePending", "reason": "Infeasible"}]);
        for (wanted, conditions, expected) in [("1", json!([]), 2000), ("3", json!([]), 3000), ("3", infeasible, 2000)]
        {
            let spec = json!({"containers": [{"resources": {"requests": {"cpu": wanted}}}]});
            let statuses = json!([{"resources": {"requests": {"cpu": "2"}}}]);
            let pod =
                object(json!({"spec": spec, "status": {"containerStatuses": statuses, "conditions": conditions}}));
            assert_eq!(Demand::of(&pod).requests.cpu, expected, "{wanted} {conditions}");

            let spec = json!({"resources": {"requests": {"cpu": wanted}}});
            let status = json!({"resources": {"requests": {"cpu": "2"}}, "conditions": conditions});
            let pod = object(json!({"spec": spec, "status": status}));
            assert_eq!(Demand::of(&pod).requests.cpu, expected, "the pod's own: {wanted} {conditions}");
        }
    }
}
