//! Extended resources that the devices of a class provide, on nodes that have no device plugin for them.

use std::{cmp::Reverse, collections::HashMap};

use kelson_meta::Quantity;
use kelson_table::Gate;

use crate::{
    objects::{
        Container, Pod, RequestMapping,
        devices::{ExactRequest, Request, ResourceClaim},
    },
    scheduler::{amounts::Demand, objects::Objects, snapshot::NodeInfo},
};

/// Before a class's name, it makes a resource that every class provides.
const BY_CLASS_NAME: &str = "deviceclass.resource.kubernetes.io/";

/// The pod's resources that a class provides, each with that class.
#[derive(Default)]
pub struct Backed<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Backed<'a> {
    pub fn of(demand: &'a Demand, objects: &'a Objects) -> Self {
        if demand.requests.others.is_empty() || !objects.profile.is_on(Gate::DRAExtendedResource) {
            return Self::default();
        }
        let classes = objects.classes_by_resource.get_or_init(|| classes_by_resource(objects));
        let wanted = demand.requests.others.iter().filter(|(_, amount)| **amount > 0);
        Self(wanted.filter_map(|(name, _)| Some((name.as_str(), classes.get(name)?.as_str()))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those that take devices on this node.
    pub fn on(&self, info: &NodeInfo) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().copied().filter(|(name, _)| info.allocatable.other(name) <= 0)
    }
}

/// Of several classes for one resource, the newest counts, and then the first by name.
fn classes_by_resource(objects: &Objects) -> HashMap<String, String> {
    let mut classes = Vec::from_iter(objects.device_classes.all());
    classes.sort_by_key(|class| (class.metadata.creation_timestamp, Reverse(&class.metadata.name)));
    let entries = classes.into_iter().flat_map(|class| {
        let name = &class.metadata.name;
        [format!("{BY_CLASS_NAME}{name}"), class.spec.extended_resource_name.clone()].map(|it| (it, name.clone()))
    });
    entries.collect()
}

/// A claim for these resources of the pod, which has no name yet, and the requests that each container uses.
pub fn claim(pod: &Pod, resources: &[(&str, &str)]) -> (ResourceClaim, Vec<RequestMapping>) {
    let containers = Vec::from_iter(pod.spec.init_containers.iter().chain(pod.spec.containers.iter()));
    let is_lasting = |at: &usize| *at >= pod.spec.init_containers.len() || containers[*at].is_sidecar();
    let (mut claim, mut mappings) = (ResourceClaim::default(), Vec::new());
    for &(resource, class) in resources {
        let amount = |at: usize| amount(containers[at], resource);
        let name = |at: usize| {
            let position = containers[at].resources.requests.keys().take_while(|it| *it != resource).count();
            format!("container-{at}-request-{position}")
        };
        let (lasting, passing): (Vec<_>, Vec<_>) =
            (0..containers.len()).filter(|at| amount(*at) > 0).partition(is_lasting);
        // Each request is known by the container that it is named after.
        let mut counts = Vec::from_iter(lasting.iter().map(|at| (*at, amount(*at))));
        let mut uses = Vec::from_iter(lasting.iter().map(|at| (*at, *at)));
        // An init container borrows the devices of those that start after it. One more request covers the rest of all.
        let mut shortfalls = Vec::new();
        for at in passing {
            let mut missing = amount(at);
            for later in lasting.iter().filter(|later| **later > at) {
                uses.extend((missing > 0).then_some((at, *later)));
                missing = missing.saturating_sub(amount(*later));
            }
            shortfalls.extend((missing > 0).then_some((at, missing)));
        }
        if let Some(&largest) = shortfalls.iter().min_by_key(|(_, missing)| Reverse(*missing)) {
            counts.push(largest);
            uses.extend(shortfalls.iter().map(|(at, _)| (*at, largest.0)));
        }
        claim.spec.devices.requests.extend(counts.into_iter().map(|(at, count)| {
            let (device_class_name, allocation_mode) = (class.into(), "ExactCount".into());
            let exactly = Some(ExactRequest { device_class_name, allocation_mode, count, ..<_>::default() });
            Request { name: name(at), exactly, first_available: Vec::new() }
        }));
        mappings.extend(uses.into_iter().map(|(user, request)| RequestMapping {
            container_name: containers[user].name.clone(),
            resource_name: resource.into(),
            request_name: name(request),
        }));
    }
    claim.spec.devices.requests.sort_by(|a, b| a.name.cmp(&b.name));
    (claim, mappings)
}

fn amount(container: &Container, resource: &str) -> i64 {
    container.resources.requests.get(resource).and_then(|text| Quantity::parse(text).ok()).map_or(0, |it| it.value())
}
