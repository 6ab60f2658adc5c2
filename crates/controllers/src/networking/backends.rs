//! Which pods stand behind a Service, and at which address and ports. Slices and Endpoints agree on this.

use std::sync::Arc;

use kelson_meta::net::parse_legacy_ip;

use super::model::Port;
use crate::{
    objects::{IntOrString, Labels, ObjectReference, Pod, Service, Shared},
    repair::own_service,
    runtime::{Cache, Change, label_terms},
};

const HEADLESS_LABEL: &str = "service.kubernetes.io/headless";

/// Whether its backends are found by its selector, and not stated by hand.
pub fn selects_pods(service: &Service) -> bool {
    !service.spec.selector.is_empty()
        && service.spec.r#type != "ExternalName"
        && service.metadata.key() != own_service()
}

pub fn services_of(services: &Cache<Service>, pod: &Pod) -> Vec<Arc<Service>> {
    let terms = label_terms(&pod.metadata.namespace, &pod.metadata.labels);
    let candidates = terms.iter().flat_map(|term| services.lookup(&Service::BY_SELECTOR, term));
    candidates.filter(|service| pod.metadata.has_labels(&service.spec.selector)).collect()
}

/// The Services whose backends a change to a pod may alter. One can come twice.
pub fn services_affected(services: &Cache<Service>, change: &Change<Pod>) -> Vec<Arc<Service>> {
    let relevant = change.alters(|pod| {
        let state = (pod.is_ready(), pod.is_finished(), pod.metadata.is_deleting());
        (state, &pod.metadata.labels, &pod.status.pod_ips, &pod.spec.node_name)
    });
    change.versions().filter(|pod| relevant && can_serve(pod)).flat_map(|pod| services_of(services, pod)).collect()
}

pub fn can_serve(pod: &Pod) -> bool {
    !pod.status.pod_ips.is_empty() && !pod.is_finished()
}

/// `IPv4` or `IPv6`, and the address in its canonical form.
pub fn classify(address: &str) -> Option<(&'static str, String)> {
    let ip = parse_legacy_ip(address).ok()?.to_canonical();
    Some((if ip.is_ipv4() { "IPv4" } else { "IPv6" }, ip.to_string()))
}

pub fn address(pod: &Pod, family: &str) -> Option<String> {
    let mut addresses = pod.status.pod_ips.iter().filter_map(|address| classify(&address.ip));
    addresses.find(|(found, _)| *found == family).map(|(_, address)| address)
}

/// The Service's ports as this pod offers them. A named port that it lacks is left out.
pub fn ports(service: &Service, pod: &Pod) -> Vec<Port> {
    let offered = service.spec.ports.iter().filter_map(|port| {
        let number = match &port.target_port {
            None => port.port,
            Some(IntOrString::Int(number)) => *number,
            Some(IntOrString::String(name)) => {
                let mut declared = pod.lasting_containers().flat_map(|container| &container.ports);
                declared.find(|declared| declared.name == *name && declared.protocol == port.protocol)?.container_port
            }
        };
        let (name, protocol, app_protocol) = (port.name.clone(), port.protocol.clone(), port.app_protocol.clone());
        Some(Port { name, port: number, protocol, app_protocol })
    });
    offered.collect()
}

/// A pod has a DNS name under the Service that its subdomain names.
pub fn hostname(service: &Service, pod: &Pod) -> Option<String> {
    (!pod.spec.hostname.is_empty() && pod.spec.subdomain == service.metadata.name).then(|| pod.spec.hostname.clone())
}

pub fn node_name(pod: &Pod) -> Option<String> {
    (!pod.spec.node_name.is_empty()).then(|| pod.spec.node_name.clone())
}

/// A slice and the Endpoints have the same one.
pub fn target(pod: &Pod) -> Shared<ObjectReference> {
    let [namespace, name, uid] =
        [&pod.metadata.namespace, &pod.metadata.name, &pod.metadata.uid].map(|text| text.as_str().into());
    ObjectReference { kind: "Pod".into(), namespace, name, uid, ..ObjectReference::default() }.into()
}

/// The labels that a Service passes on.
pub fn labels(service: &Service) -> Labels {
    let mut labels = Labels::clone(&service.metadata.labels);
    labels.remove(HEADLESS_LABEL);
    if service.is_headless() {
        labels.insert(HEADLESS_LABEL.into(), String::new());
    }
    labels
}
