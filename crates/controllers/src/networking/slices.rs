//! The EndpointSlice controller: lists the pods that each Service selects.
//!
//! While a Service and its slices are as the last reconcile left them, only the pods that changed since are looked
//! at. Anything else, and any failure, leads to a pass over all its pods.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use kelson_table::{Gate, Profile};
use parking_lot::Mutex;

use super::{
    backends,
    hints::{self, Obstacle, Zones},
    model::{Endpoint, Hint, Hints, Readiness, Slice},
    packing::{self, Contents, Shape, Step, Template},
    trigger_time::TriggerTimes,
};
use crate::{
    Config,
    memory::Memory,
    objects::{Node, Pod, Service, Version},
    runtime::{Cache, Controller, Failure, Index, Key, Kind, Result, Setup, WorkQueue},
};

pub(super) const MANAGER: &str = "endpointslice-controller.k8s.io";
pub(super) const CAPACITY: usize = 100;
/// The Services with automatic hints are under the empty term.
const HINTED: Index<Service> =
    Index { name: "hinted", terms: |it| Vec::from_iter(hints::are_automatic(it).then(String::new)) };

struct Slices {
    services: Cache<Service>,
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    slices: Cache<Slice>,
    changes: ChangeLog,
    triggers: TriggerTimes,
    profile: Profile,
    /// How the last attempt at automatic hints went.
    hinting: Memory<Service, Option<std::result::Result<(), Obstacle>>>,
}

#[derive(Clone)]
struct ChangeLog {
    progress: Arc<Mutex<HashMap<Key, Progress>>>,
    queue: WorkQueue,
}

#[derive(Default)]
struct Progress {
    /// The revisions of the Service and its slices when they last agreed.
    settled: BTreeSet<Version>,
    changed_pods: HashSet<String>,
}

impl ChangeLog {
    fn pod_changed(&self, pod: &str, services: Vec<Arc<Service>>) {
        for service in services.iter().map(|service| service.metadata.key()) {
            self.progress.lock().entry(service.clone()).or_default().changed_pods.insert(pod.to_owned());
            self.queue.add(service);
        }
    }
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let services = setup.watch();
    let controller = Slices {
        hinting: Memory::new(&services),
        triggers: TriggerTimes::default(),
        profile: setup.profile(),
        services,
        pods: setup.watch(),
        nodes: setup.watch(),
        slices: setup.watch(),
        changes: ChangeLog { progress: Arc::default(), queue: setup.queue() },
    };
    let (triggers, queue) = (controller.triggers.clone(), setup.queue());
    controller.services.on_change(move |change| {
        triggers.service_changed(&change);
        queue.add(change.key.clone());
    });
    packing::follow(&controller.slices, MANAGER, setup.queue());
    let (services, triggers, changes) =
        (controller.services.clone(), controller.triggers.clone(), controller.changes.clone());
    controller.pods.on_change(move |change| {
        let affected = backends::services_affected(&services, &change);
        affected.iter().for_each(|service| triggers.pod_changed(service, &change));
        changes.pod_changed(change.key.name(), affected);
    });
    let (services, pods, changes) = (controller.services.clone(), controller.pods.clone(), controller.changes.clone());
    controller.nodes.on_change(move |change| {
        if change.alters(hints::weight) {
            services.lookup(&HINTED, "").iter().for_each(|service| changes.queue.add(service.metadata.key()));
        }
        if change.alters(Node::zone) {
            for pod in pods.lookup(&Pod::BY_NODE, change.key.name()) {
                changes.pod_changed(&pod.metadata.name, backends::services_of(&services, &pod));
            }
        }
    });
    Box::new(controller)
}

#[async_trait]
impl Controller for Slices {
    async fn reconcile(&self, key: &Key) -> Result {
        // Taken before the caches are read, so that a later change is noted for the next time.
        let progress = self.changes.progress.lock().remove(key).unwrap_or_default();
        let trigger_time = self.triggers.take(key);
        let Some(service) = self.services.get(key).filter(|service| backends::selects_pods(service)) else {
            return Ok(());
        };
        let present = packing::managed(&self.slices, MANAGER, key);
        let slice_revisions = present.iter().map(|slice| slice.metadata.resource_version);
        let mut revisions: BTreeSet<_> = slice_revisions.chain([service.metadata.resource_version]).collect();
        // One endpoint more or less can move the automatic hints of others.
        let is_hinted = hints::are_automatic(&service);
        let only = (revisions == progress.settled && !is_hinted).then_some(&progress.changed_pods);
        let mut contents = self.contents(&service, only);
        if is_hinted {
            self.hint(&service, &mut contents);
        }

        let template = Template {
            placeholders: service.spec.ip_families.clone(),
            trigger_time,
            ..Template::new(MANAGER, Service::RESOURCE, &service.metadata, backends::labels(&service), CAPACITY)
        };
        let steps = packing::plan(&template, contents, only, &present);
        for replaced in steps.iter().filter_map(Step::subject) {
            revisions.remove(&replaced.metadata.resource_version);
        }
        let written = packing::apply(&self.slices, &template, steps).await.inspect_err(|error| {
            if !error.is_routine() {
                self.services.warn(&service, "FailedToUpdateEndpointSlices", error.message());
            }
        })?;
        revisions.extend(written.iter().map(|slice| slice.metadata.resource_version));
        self.changes.progress.lock().entry(key.clone()).or_default().settled = revisions;
        Ok(())
    }
}

impl Slices {
    fn contents(&self, service: &Service, only: Option<&HashSet<String>>) -> Contents {
        let (namespace, selector) = (&service.metadata.namespace, &service.spec.selector);
        let pods = match only {
            Some(names) => names.iter().filter_map(|name| self.pods.get(&Key::new(namespace, name))).collect(),
            None => self.pods.labelled(namespace, selector),
        };
        let mut contents = Contents::default();
        for pod in pods.iter().filter(|pod| pod.metadata.has_labels(selector) && backends::can_serve(pod)) {
            let node = self.nodes.get(&Key::cluster(&pod.spec.node_name));
            for family in &service.spec.ip_families {
                if let Some(endpoint) = endpoint(service, pod, node.as_deref(), family, self.profile) {
                    contents
                        .add(Shape { address_type: family.clone(), ports: backends::ports(service, pod) }, endpoint);
                }
            }
        }
        contents
    }

    /// Adds the automatic hints, and records an Event if they have come or gone, or are missing for a new reason.
    fn hint(&self, service: &Service, contents: &mut Contents) {
        let nodes = self.nodes.all();
        self.changes.queue.pace(service.metadata.key(), nodes.len() + contents.count());
        let outcome = Zones::of(&nodes).and_then(|zones| {
            service
                .spec
                .ip_families
                .iter()
                .map(|family| zones.assign(contents.of_family(family)))
                .fold(Ok(()), std::result::Result::and)
        });
        if self.hinting.with(&service.metadata, |last| last.replace(outcome)) != Some(outcome) {
            match outcome {
                Ok(()) => self.services.note(service, "TopologyAwareHintsEnabled", "Endpoints have hints for zones"),
                Err(why) => self.services.warn(
                    service,
                    "TopologyAwareHintsDisabled",
                    format!("Endpoints have no hints, as {why}"),
                ),
            }
        }
    }
}

fn endpoint(service: &Service, pod: &Pod, node: Option<&Node>, family: &str, profile: Profile) -> Option<Endpoint> {
    let always_ready = service.spec.publish_not_ready_addresses;
    // A pod whose node is gone is not running, whatever its status says.
    if node.is_none() && !always_ready {
        return None;
    }
    let (serving, terminating) = (pod.is_ready(), pod.metadata.is_deleting());
    let ready = always_ready || (serving && !terminating);
    let (node_name, zone) = (backends::node_name(pod), node.and_then(Node::zone).map(str::to_owned));
    let hint = |name: &Option<String>| name.iter().map(|name| Hint { name: name.clone() }).collect();
    let hints = match service.spec.traffic_distribution.as_str() {
        _ if !ready || hints::are_automatic(service) => Hints::default(),
        "PreferSameZone" | "PreferSameNode" if !profile.is_on(Gate::PreferSameTrafficDistribution) => Hints::default(),
        "PreferClose" | "PreferSameZone" => Hints { for_zones: hint(&zone), for_nodes: Vec::new() },
        "PreferSameNode" => Hints { for_zones: hint(&zone), for_nodes: hint(&node_name) },
        _ => Hints::default(),
    };
    Some(Endpoint {
        addresses: [backends::address(pod, family)?].into(),
        conditions: Readiness { ready: Some(ready), serving: Some(serving), terminating: Some(terminating) },
        hostname: backends::hostname(service, pod),
        node_name,
        zone,
        target_ref: Some(backends::target(pod)),
        hints: (hints != Hints::default()).then(|| hints.into()),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{at, object};

    #[test]
    fn an_endpoint_follows_its_pod_its_node_and_the_service() {
        let (deleted, always) = (Some(at("00:00:00")), || json!({"publishNotReadyAddresses": true}));
        let cases = [
            // (rule, the Service's spec, the pod's deletion, its node exists, ready and zone hints)
            ("a ready pod", json!({}), None, true, Some((true, 0))),
            ("a leaving one", json!({}), deleted, true, Some((false, 0))),
            ("its node is gone", json!({}), None, false, None),
            ("all are published", always(), deleted, false, Some((true, 0))),
            ("a ready one has a hint", json!({"trafficDistribution": "PreferClose"}), None, true, Some((true, 1))),
            (
                "but not by a value whose gate is off",
                json!({"trafficDistribution": "PreferSameZone"}),
                None,
                true,
                Some((true, 0)),
            ),
        ];
        let profile = Profile::default().with(Gate::PreferSameTrafficDistribution, false);
        for (rule, spec, deletion, has_node, expected) in cases {
            let status = json!({"podIPs": [{"ip": "10.0.0.1"}], "conditions": [{"type": "Ready", "status": "True"}]});
            let pod = object(json!({"metadata": {"deletionTimestamp": deletion}, "status": status}));
            let node = object(json!({"metadata": {"labels": {"topology.kubernetes.io/zone": "east"}}}));
            let listed = endpoint(&object(json!({"spec": spec})), &pod, has_node.then_some(&node), "IPv4", profile);
            let show = |it: Endpoint| (it.conditions.ready.unwrap(), it.hints.map_or(0, |hints| hints.for_zones.len()));
            assert_eq!(listed.map(show), expected, "{rule}");
        }
    }
}
