//! Carries what the server allocated over to the desired spec, as far as it still applies.

use k8s_openapi::api::core::v1::{ServicePort, ServiceSpec};

use crate::facts::{SpecFacts, canonical, family_of};

/// Fills the gaps of a completed `spec` from `live`.
pub(super) fn keep(spec: &mut ServiceSpec, live: &ServiceSpec) {
    if !spec.is_external_name() {
        keep_families(spec, live);
        if !spec.is_headless() {
            keep_addresses(spec, live);
        }
    }
    if spec.needs_health_check_port() && spec.health_check_node_port.is_none() {
        spec.health_check_node_port = live.health_check_node_port.filter(|port| !spec.node_ports().contains(port));
    }
    if spec.allocates_node_ports() {
        keep_node_ports(spec, live);
    }
}

fn keep_families(spec: &mut ServiceSpec, live: &ServiceSpec) {
    // A headless Service without a selector lists both families even where the cluster serves one.
    let second_is_nominal = live.is_headless() && !live.has_selector() && !spec.is_headless();
    let single = spec.ip_family_policy.as_deref() == Some("SingleStack") || second_is_nominal;
    let room = if single { 1 } else { 2 };
    for family in live.families() {
        if spec.families().len() < room && !spec.families().contains(family) {
            spec.ip_families.get_or_insert_default().push(family.clone());
        }
    }
}

fn keep_addresses(spec: &mut ServiceSpec, live: &ServiceSpec) {
    let held = live.addresses();
    // A pinned address takes its live spelling, which the server compares as text.
    let respell = |ip| held.iter().copied().find(|held| canonical(held) == canonical(ip)).unwrap_or(ip);
    let pinned: Vec<&str> = spec.addresses().into_iter().map(respell).collect();
    let open_families = spec.families().iter().skip(pinned.len());
    let kept = open_families.map_while(|family| held.iter().copied().find(|ip| family_of(ip) == Some(family)));
    let addresses: Vec<String> = pinned.iter().copied().chain(kept).map(str::to_owned).collect();
    spec.cluster_ip = addresses.first().cloned();
    spec.cluster_ips = spec.cluster_ip.is_some().then_some(addresses);
}

type SamePort = fn(&ServicePort, &ServicePort) -> bool;

/// From the surest sign that two ports are the same one to the weakest.
const MATCHES: [SamePort; 3] = [
    |new, old| new.port == old.port && new.protocol == old.protocol,
    |new, old| new.name == old.name,
    |new, old| new.port == old.port,
];

fn keep_node_ports(spec: &mut ServiceSpec, live: &ServiceSpec) {
    let mut taken: Vec<_> = spec.port_list().iter().filter_map(|p| Some((p.node_port?, p.protocol.clone()))).collect();
    for (rank, is_same) in MATCHES.into_iter().enumerate() {
        for port in spec.ports.iter_mut().flatten().filter(|port| port.node_port.is_none()) {
            // Two protocols go on sharing a number, but a weaker match does not start to.
            let is_free = |number: &i32| {
                spec.health_check_node_port != Some(*number)
                    && !taken.iter().any(|(used, protocol)| used == number && (rank > 0 || *protocol == port.protocol))
            };
            let matches = live.port_list().iter().filter(|old| is_same(port, old));
            port.node_port = matches.filter_map(|old| old.node_port).find(is_free);
            taken.extend(port.node_port.map(|number| (number, port.protocol.clone())));
        }
    }
}

/// `spec` without the addresses and node ports that `holder` has. They are free only once `holder` is gone.
pub(super) fn without_claims_of(holder: &ServiceSpec, spec: &ServiceSpec) -> ServiceSpec {
    let mut spec = spec.clone();
    let (held_addresses, held_ports) = (holder.addresses(), holder.node_ports());
    if let Some(first_held) = spec.addresses().iter().position(|ip| held_addresses.contains(ip)) {
        spec.cluster_ips.iter_mut().for_each(|ips| ips.truncate(first_held));
        spec.cluster_ips.take_if(|ips| ips.is_empty());
        spec.cluster_ip.take_if(|_| first_held == 0);
    }
    spec.health_check_node_port.take_if(|port| held_ports.contains(port));
    for port in spec.ports.iter_mut().flatten() {
        port.node_port.take_if(|port| held_ports.contains(port));
    }
    spec
}
