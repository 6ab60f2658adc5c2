//! How much of each resource a pod takes and a node has.

use std::collections::BTreeMap;

use kelson_meta::Quantity;

use crate::objects::{Conditions, Container, Pod, ResourceList};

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

/// What a pod takes of its node.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Demand {
    pub requests: Amounts,
    /// The same, with an amount assumed wherever CPU or memory is not requested.
    pub assumed: Amounts,
    pub ports: Vec<HostPort>,
}

impl Demand {
    pub fn of(pod: &Pod) -> Self {
        let assumed = Amounts { cpu: ASSUMED_CPU, memory: ASSUMED_MEMORY, others: BTreeMap::new() };
        let ports = pod.lasting_containers().flat_map(|container| &container.ports);
        let ports = ports.filter(|port| port.host_port > 0).map(|port| HostPort {
            number: port.host_port,
            protocol: port.protocol.clone(),
            address: Some(port.host_ip.clone()).filter(|address| !matches!(address.as_str(), "" | "0.0.0.0")),
        });
        Self { requests: peak(pod, &Amounts::default()), assumed: peak(pod, &assumed), ports: ports.collect() }
    }
}

/// The most that the pod needs at any time.
fn peak(pod: &Pod, unstated: &Amounts) -> Amounts {
    let (mut lasting, mut peak) = (Amounts::default(), Amounts::default());
    for container in pod.spec.init_containers.iter() {
        let mut meanwhile = held_by(container, pod, unstated);
        meanwhile.add(&lasting, 1);
        peak.combine(&meanwhile, i128::max);
        if container.restart_policy == "Always" {
            lasting = meanwhile;
        }
    }
    pod.spec.containers.iter().for_each(|container| lasting.add(&held_by(container, pod, unstated), 1));
    peak.combine(&lasting, i128::max);
    peak.overwrite(&pod.spec.resources.requests);
    peak.add(&Amounts::parse(&pod.spec.overhead), 1);
    peak
}

/// During a resize a container holds the larger of its old and new amounts.
fn held_by(container: &Container, pod: &Pod, unstated: &Amounts) -> Amounts {
    let mut held = unstated.clone();
    held.overwrite(&container.resources.requests);
    let mut statuses = pod.status.container_statuses.iter().chain(pod.status.init_container_statuses.iter());
    if let Some(status) = statuses.find(|status| status.name == container.name)
        && let Some(actual) = &status.resources
    {
        if pod.status.conditions.of_type("PodResizePending").is_some_and(|it| it.reason == "Infeasible") {
            held = unstated.clone();
            held.overwrite(&actual.requests);
        }
        for list in status.allocated_resources.as_deref().into_iter().chain([&actual.requests]) {
            held.combine(&Amounts::parse(list), i128::max);
        }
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
    fn a_resized_container_holds_the_larger_amount_unless_it_can_never_have_it() {
        let infeasible = json!([{"type": "PodResizePending", "reason": "Infeasible"}]);
        for (wanted, conditions, expected) in [("1", json!([]), 2000), ("3", json!([]), 3000), ("3", infeasible, 2000)]
        {
            let spec = json!({"containers": [{"resources": {"requests": {"cpu": wanted}}}]});
            let statuses = json!([{"resources": {"requests": {"cpu": "2"}}}]);
            let pod =
                object(json!({"spec": spec, "status": {"containerStatuses": statuses, "conditions": conditions}}));
            assert_eq!(Demand::of(&pod).requests.cpu, expected, "{wanted} {conditions}");
        }
    }
}
