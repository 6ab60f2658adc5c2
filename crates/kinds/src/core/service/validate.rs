//! What a Service's spec may hold, and how it may change.

use std::collections::HashSet;

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::{Change, Gate};
use kelson_types::IntOrString;
use kelson_types::core::v1::{Service, ServicePort, ServiceSpec};

use super::{ServiceShape, validate_addresses};
use crate::Profile;
use crate::common::{LegacyAddresses, address_warning, block_warning, validate_labels};
use crate::core::endpoint_rules::{
    validate_app_protocol, validate_port_number, validate_protocol, validate_reachable_ip,
};

const TYPES: &[&str] = &["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"];
pub(super) const TRAFFIC_POLICIES: &[&str] = &["Cluster", "Local"];
const DISTRIBUTIONS: &[&str] = &["PreferClose", "PreferSameZone", "PreferSameNode"];
const DEPRECATES_PREFER_CLOSE: Change = Change::since("1.35");
const DEPRECATES_EXTERNAL_IPS: Change = Change::since("1.36");
const MAX_AFFINITY_SECONDS: i32 = 24 * 60 * 60;
const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
const TOPOLOGY_MODE: &str = "service.kubernetes.io/topology-mode";
const TOPOLOGY_HINTS: &str = "service.kubernetes.io/topology-aware-hints";
const ONLY_LOAD_BALANCER: &str = "may only be used when `type` is 'LoadBalancer'";

pub(super) fn service(service: &Service, old: Option<&Service>, profile: Profile, errors: &mut FieldErrors) {
    let (spec, path) = (&service.spec, FieldPath::new("spec"));
    errors.check_one_of(&path.child("type"), &spec.r#type, TYPES);
    if spec.has_cluster_ip() {
        validate_addresses(spec, old.map(|old| &old.spec), profile, errors);
    } else {
        external_name(spec, &path, errors);
    }
    if spec.is_headless() && spec.may_have_node_ports() {
        let why = format!("a {} Service cannot be headless", spec.r#type);
        errors.invalid(&path.child("clusterIPs").index(0), "None", why);
    }
    ports(spec, &path.child("ports"), errors);
    validate_labels(&spec.selector, &path.child("selector"), errors);
    affinity(spec, &path, errors);
    let addresses = LegacyAddresses::new(profile).sparing(old.iter().flat_map(|old| &old.spec.external_ips));
    for (index, ip) in spec.external_ips.iter().enumerate() {
        validate_reachable_ip(ip, &addresses, &path.child("externalIPs").index(index), errors);
    }
    load_balancer(spec, &path, errors);
    source_ranges(service, old, profile, errors);
    traffic_policies(spec, &path, errors);
    if let Some(distribution) = &spec.traffic_distribution {
        let known = if profile.is_on(Gate::PreferSameTrafficDistribution) { DISTRIBUTIONS } else { &["PreferClose"] };
        errors.check_one_of(&path.child("trafficDistribution"), distribution, known);
    }
    annotations(service, errors);
}

pub(super) fn changes(spec: &ServiceSpec, old: &ServiceSpec, path: &FieldPath, errors: &mut FieldErrors) {
    validate_addresses::changes(spec, old, path, errors);
    if spec.is_load_balancer() && old.is_load_balancer() && spec.load_balancer_class != old.load_balancer_class {
        errors.invalid(&path.child("loadBalancerClass"), &spec.load_balancer_class, "may not change once set");
    }
    if spec.has_health_check_port()
        && old.has_health_check_port()
        && spec.health_check_node_port != old.health_check_node_port
    {
        errors.forbidden(&path.child("healthCheckNodePort"), "field is immutable");
    }
}

fn external_name(spec: &ServiceSpec, path: &FieldPath, errors: &mut FieldErrors) {
    let set = [
        ("clusterIPs", !spec.cluster_ips.is_empty()),
        ("ipFamilies", !spec.ip_families.is_empty()),
        ("ipFamilyPolicy", spec.ip_family_policy.is_some()),
    ];
    for (field, _) in set.into_iter().filter(|(_, set)| *set) {
        errors.forbidden(&path.child(field), "may not be set for ExternalName services");
    }
    match spec.external_name.strip_suffix('.').unwrap_or(&spec.external_name) {
        "" => errors.required(&path.child("externalName"), "an ExternalName Service needs a host name"),
        host => _ = errors.check(&path.child("externalName"), host, names::dns_subdomain),
    }
}

fn ports(spec: &ServiceSpec, path: &FieldPath, errors: &mut FieldErrors) {
    if spec.ports.is_empty() && spec.has_cluster_ip() && !spec.is_headless() {
        errors.required(path, "only a headless or ExternalName Service may have no ports");
    }
    let (mut names, mut numbers, mut node_ports) = (HashSet::new(), HashSet::new(), HashSet::new());
    for (index, port) in spec.ports.iter().enumerate() {
        let path = path.index(index);
        port_fields(port, &path, errors);
        if port.name.is_empty() && spec.ports.len() > 1 {
            errors.required(&path.child("name"), "each of several ports needs a name");
        } else if !names.insert(&port.name) {
            errors.duplicate(&path.child("name"), port.name.as_str());
        }
        if !numbers.insert((port.port, &port.protocol)) {
            errors.duplicate(&path, format!("{}/{}", port.port, port.protocol));
        }
        if port.node_port != 0 && spec.r#type == "ClusterIP" {
            errors.forbidden(&path.child("nodePort"), "may not be used when `type` is 'ClusterIP'");
        }
        if port.node_port != 0 && !node_ports.insert((port.node_port, &port.protocol)) {
            errors.duplicate(&path.child("nodePort"), port.node_port);
        }
    }
}

fn port_fields(port: &ServicePort, path: &FieldPath, errors: &mut FieldErrors) {
    if !port.name.is_empty() {
        errors.check(&path.child("name"), &port.name, names::dns_label);
    }
    validate_port_number(port.port, &path.child("port"), errors);
    validate_protocol(&port.protocol, &path.child("protocol"), errors);
    validate_app_protocol(port.app_protocol.as_deref(), path, errors);
    match &port.target_port {
        IntOrString::Int(number) => validate_port_number(*number, &path.child("targetPort"), errors),
        IntOrString::String(name) => _ = errors.check(&path.child("targetPort"), name, names::port_name),
    }
}

fn affinity(spec: &ServiceSpec, path: &FieldPath, errors: &mut FieldErrors) {
    errors.check_one_of(&path.child("sessionAffinity"), &spec.session_affinity, &["ClientIP", "None"]);
    let timeout = spec.session_affinity_config.as_ref().and_then(|config| config.client_ip.as_ref()?.timeout_seconds);
    if let Some(seconds) = timeout.filter(|seconds| !(1..=MAX_AFFINITY_SECONDS).contains(seconds))
        && spec.session_affinity == "ClientIP"
    {
        let why = format!("must be from 1 to {MAX_AFFINITY_SECONDS}");
        errors.invalid(&path.child("sessionAffinityConfig").child("clientIP").child("timeoutSeconds"), seconds, why);
    }
}

fn load_balancer(spec: &ServiceSpec, path: &FieldPath, errors: &mut FieldErrors) {
    if spec.is_load_balancer() {
        if let Some(class) = &spec.load_balancer_class {
            errors.check(&path.child("loadBalancerClass"), class, names::qualified_name);
        }
        return;
    }
    let set = [
        (path.child("allocateLoadBalancerNodePorts"), spec.allocate_load_balancer_node_ports.is_some()),
        (path.child("loadBalancerClass"), spec.load_balancer_class.is_some()),
    ];
    for (field, _) in set.iter().filter(|(_, set)| *set) {
        errors.forbidden(field, ONLY_LOAD_BALANCER);
    }
}

/// The annotation counts only where the field is empty.
fn source_ranges(service: &Service, old: Option<&Service>, profile: Profile, errors: &mut FieldErrors) {
    // Kubernetes reports this one field with a capital letter.
    let (field, annotations) =
        (FieldPath::new("spec.LoadBalancerSourceRanges"), FieldPath::new("metadata.annotations"));
    let (ranges, addresses) = (&service.spec.load_balancer_source_ranges, LegacyAddresses::new(profile));
    let path = if !ranges.is_empty() {
        let before = old.iter().flat_map(|old| &old.spec.load_balancer_source_ranges);
        let addresses = addresses.sparing(before.map(|range| range.trim()));
        for (range, path) in field.items(ranges) {
            errors.check(&path, range.trim(), |range| addresses.cidr(range));
        }
        field
    } else if let Some(list) = service.metadata.annotations.get(SOURCE_RANGES) {
        let is_new = old.and_then(|old| old.metadata.annotations.get(SOURCE_RANGES)) != Some(list);
        if is_new && !list.trim().is_empty() {
            for range in list.split(',') {
                errors.check(&annotations.key(SOURCE_RANGES), range.trim(), |range| addresses.cidr(range));
            }
        }
        annotations.key(SOURCE_RANGES)
    } else {
        return;
    };
    if !service.spec.is_load_balancer() {
        errors.forbidden(&path, ONLY_LOAD_BALANCER);
    }
}

fn traffic_policies(spec: &ServiceSpec, path: &FieldPath, errors: &mut FieldErrors) {
    let (external, external_path) = (spec.external_traffic_policy.as_str(), path.child("externalTrafficPolicy"));
    if spec.is_reachable_from_outside() {
        errors.check_one_of(&external_path, external, TRAFFIC_POLICIES);
    } else if !external.is_empty() {
        errors.invalid(&external_path, external, "may only be set for externally-accessible services");
    }
    let (port, port_path) = (spec.health_check_node_port, path.child("healthCheckNodePort"));
    if spec.has_health_check_port() {
        validate_port_number(port, &port_path, errors);
    } else if port != 0 {
        errors.invalid(&port_path, port, "needs `type` 'LoadBalancer' and `externalTrafficPolicy` 'Local'");
    }
    if let Some(internal) = &spec.internal_traffic_policy {
        errors.check_one_of(&path.child("internalTrafficPolicy"), internal, TRAFFIC_POLICIES);
    }
}

fn annotations(service: &Service, errors: &mut FieldErrors) {
    let (annotations, metadata) = (&service.metadata.annotations, FieldPath::new("metadata"));
    let path = metadata.child("annotations");
    if let (Some(mode), Some(hints)) = (annotations.get(TOPOLOGY_MODE), annotations.get(TOPOLOGY_HINTS))
        && mode != hints
    {
        errors.invalid(&path.key(TOPOLOGY_MODE), mode.as_str(), format!("must agree with {TOPOLOGY_HINTS}"));
    }
}

pub(super) fn warnings(service: &Service, profile: Profile) -> Vec<String> {
    let spec = &service.spec;
    let ignored = [
        (spec.is_headless() && !spec.load_balancer_ip.is_empty(), "spec.loadBalancerIP", "a headless Service"),
        (spec.is_headless() && !spec.external_ips.is_empty(), "spec.externalIPs", "a headless Service"),
        (spec.is_headless() && spec.session_affinity != "None", "spec.sessionAffinity", "a headless Service"),
        (!spec.has_cluster_ip() && !spec.external_ips.is_empty(), "spec.externalIPs", "an ExternalName Service"),
        (spec.has_cluster_ip() && !spec.external_name.is_empty(), "spec.externalName", "any type but ExternalName"),
    ];
    let mut warnings: Vec<String> =
        ignored.iter().filter(|rule| rule.0).map(|(_, field, on)| format!("{field} is ignored for {on}")).collect();
    if service.metadata.annotations.contains_key(TOPOLOGY_HINTS) {
        warnings.push(format!("annotation {TOPOLOGY_HINTS} is deprecated: use {TOPOLOGY_MODE}"));
    }
    if profile.has(DEPRECATES_EXTERNAL_IPS) && !spec.external_ips.is_empty() {
        warnings.push("spec.externalIPs is deprecated: some clusters do not route these addresses".to_owned());
    }
    if profile.has(DEPRECATES_PREFER_CLOSE) && spec.traffic_distribution.as_deref() == Some("PreferClose") {
        warnings.push(r#"spec.trafficDistribution: "PreferClose" is deprecated; use "PreferSameZone""#.to_owned());
    }
    let addresses = [
        ("spec.clusterIPs", spec.cluster_ips.as_slice()),
        ("spec.externalIPs", &spec.external_ips),
        ("spec.loadBalancerIP", std::slice::from_ref(&spec.load_balancer_ip)),
    ];
    for (field, ips) in addresses {
        warnings.extend(ips.iter().filter_map(|ip| address_warning(field, ip)));
    }
    let ranges = spec.load_balancer_source_ranges.iter();
    warnings.extend(ranges.filter_map(|range| block_warning("spec.loadBalancerSourceRanges", range)));
    warnings
}
