//! How much of each resource a pod takes and a node has.

use std::collections::BTreeMap;

use kelson_meta::Quantity;

use crate::objects::{PodSpec, ResourceList};

/// Thousandths of a unit, by resource name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Amounts<'a>(BTreeMap<&'a str, i64>);

impl<'a> Amounts<'a> {
    pub fn parse(list: &'a ResourceList) -> Self {
        let milli = |text: &str| Quantity::parse(text).map_or(0, |quantity| quantity.milli_value());
        Self(list.iter().map(|(name, text)| (name.as_str(), milli(text))).collect())
    }

    /// The most that the pod needs at any time, and its place among the node's pods.
    pub fn needed_by(spec: &'a PodSpec) -> Self {
        let (mut lasting, mut peak) = (Self::default(), Self::default());
        for container in spec.init_containers.iter() {
            let mut meanwhile = Self::parse(&container.resources.requests);
            meanwhile.combine(&lasting, i64::saturating_add);
            peak.combine(&meanwhile, i64::max);
            if container.restart_policy == "Always" {
                lasting = meanwhile;
            }
        }
        for container in spec.containers.iter() {
            lasting.combine(&Self::parse(&container.resources.requests), i64::saturating_add);
        }
        peak.combine(&lasting, i64::max);
        peak.combine(&Self::parse(&spec.resources.requests), |_, for_whole_pod| for_whole_pod);
        peak.combine(&Self::parse(&spec.overhead), i64::saturating_add);
        peak.0.insert("pods", 1000);
        peak
    }

    pub fn get(&self, name: &str) -> i64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// Takes away what a pod needs. A resource that is not here stays absent, which reads as none left.
    pub fn subtract(&mut self, needed: &Amounts) {
        self.0.iter_mut().for_each(|(name, left)| *left = left.saturating_sub(needed.get(name)));
    }

    /// A resource of which `free` has too little.
    pub fn lacking_in(&self, free: &Amounts) -> Option<&'a str> {
        self.0.iter().find(|(name, needed)| **needed > free.get(name).max(0)).map(|(name, _)| *name)
    }

    fn combine(&mut self, other: &Self, by: fn(i64, i64) -> i64) {
        for (name, amount) in &other.0 {
            let own = self.0.entry(name).or_default();
            *own = by(*own, *amount);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
            assert_eq!(Amounts::needed_by(&serde_json::from_value(spec).unwrap()).get("cpu"), expected, "{rule}");
        }
    }
}
