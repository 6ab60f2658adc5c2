//! Spells out what the server would default. An update that leaves a field out may keep its old value, and only a
//! complete spec can be compared with a live one.

use k8s_openapi::api::core::v1::{ClientIPConfig, ServicePort, ServiceSpec, SessionAffinityConfig};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::Error;
use crate::facts::{SpecFacts, family_of};

const AFFINITY_SECONDS: i32 = 3 * 60 * 60;

/// The spec as a create would store it, but for what the server allocates.
pub(super) fn complete(spec: &ServiceSpec) -> Result<ServiceSpec, Error> {
    let mut spec = spec.clone();
    drop_zero_values(&mut spec);
    refuse_fields_of_other_types(&spec)?;

    or_default(&mut spec.type_, "ClusterIP");
    or_default(&mut spec.session_affinity, "None");
    let timeout = spec.session_affinity_config.take().and_then(|config| config.client_ip?.timeout_seconds);
    if spec.session_affinity.as_deref() == Some("ClientIP") {
        let client_ip = ClientIPConfig { timeout_seconds: timeout.or(Some(AFFINITY_SECONDS)) };
        spec.session_affinity_config = Some(SessionAffinityConfig { client_ip: Some(client_ip) });
    }
    if spec.takes_outside_traffic() {
        or_default(&mut spec.external_traffic_policy, "Cluster");
    }
    if spec.is_load_balancer() {
        spec.allocate_load_balancer_node_ports.get_or_insert(true);
    }
    spec.ports.iter_mut().flatten().for_each(complete_port);
    if spec.is_external_name() {
        spec.internal_traffic_policy = None;
    } else {
        or_default(&mut spec.internal_traffic_policy, "Cluster");
        complete_addressing(&mut spec)?;
    }
    Ok(spec)
}

fn or_default(field: &mut Option<String>, default: &str) {
    field.get_or_insert_with(|| default.to_owned());
}

fn drop_zero<T: Default + PartialEq>(field: &mut Option<T>) {
    field.take_if(|value| *value == T::default());
}

/// The server cannot tell these fields' zero values from their absence.
fn drop_zero_values(spec: &mut ServiceSpec) {
    let texts = [
        &mut spec.type_,
        &mut spec.cluster_ip,
        &mut spec.external_name,
        &mut spec.external_traffic_policy,
        &mut spec.load_balancer_ip,
        &mut spec.session_affinity,
    ];
    texts.into_iter().for_each(drop_zero);
    let lists =
        [&mut spec.cluster_ips, &mut spec.external_ips, &mut spec.ip_families, &mut spec.load_balancer_source_ranges];
    lists.into_iter().for_each(drop_zero);
    drop_zero(&mut spec.health_check_node_port);
    drop_zero(&mut spec.ports);
    drop_zero(&mut spec.publish_not_ready_addresses);
    drop_zero(&mut spec.selector);
    for port in spec.ports.iter_mut().flatten() {
        drop_zero(&mut port.name);
        drop_zero(&mut port.node_port);
        drop_zero(&mut port.protocol);
        port.target_port.take_if(|target| [IntOrString::Int(0), IntOrString::String(String::new())].contains(target));
    }
}

fn complete_port(port: &mut ServicePort) {
    or_default(&mut port.protocol, "TCP");
    port.target_port.get_or_insert(IntOrString::Int(port.port));
}

fn complete_addressing(spec: &mut ServiceSpec) -> Result<(), Error> {
    match (&spec.cluster_ip, spec.cluster_ips.as_ref().and_then(|ips| ips.first())) {
        (Some(ip), None) => spec.cluster_ips = Some(vec![ip.clone()]),
        (ip, Some(first)) if ip.as_ref() != Some(first) => {
            return Err(Error::invalid("spec.clusterIP", format!("must be {first:?}, the first of spec.clusterIPs")));
        }
        _ => {}
    }
    let implied: Vec<_> = spec.addresses().into_iter().map_while(family_of).skip(spec.families().len()).collect();
    for family in implied {
        spec.ip_families.get_or_insert_default().push(family.to_owned());
    }
    // Nothing ties a headless Service without a selector to one family.
    let policy = if spec.is_headless() && !spec.has_selector() { "RequireDualStack" } else { "SingleStack" };
    or_default(&mut spec.ip_family_policy, policy);
    Ok(())
}

/// The server drops such a field in the update that changes the type, and refuses it ever after. Refusing it at once
/// gives one answer whatever the live state is.
fn refuse_fields_of_other_types(spec: &ServiceSpec) -> Result<(), Error> {
    let balancer = (spec.is_load_balancer(), "type LoadBalancer");
    let addressed = (!spec.is_external_name(), "a type other than ExternalName");
    let outside = (spec.takes_outside_traffic(), "type NodePort or LoadBalancer, or externalIPs");
    let checked = (spec.needs_health_check_port(), "type LoadBalancer with externalTrafficPolicy Local");
    let on_nodes = (spec.service_type() != "ClusterIP", "type NodePort or LoadBalancer");
    let fields = [
        ("allocateLoadBalancerNodePorts", spec.allocate_load_balancer_node_ports.is_some(), balancer),
        ("loadBalancerClass", spec.load_balancer_class.is_some(), balancer),
        ("clusterIP", spec.cluster_ip.is_some(), addressed),
        ("clusterIPs", spec.cluster_ips.is_some(), addressed),
        ("ipFamilies", spec.ip_families.is_some(), addressed),
        ("ipFamilyPolicy", spec.ip_family_policy.is_some(), addressed),
        ("externalTrafficPolicy", spec.external_traffic_policy.is_some(), outside),
        ("healthCheckNodePort", spec.health_check_node_port.is_some(), checked),
    ]
    .map(|(field, is_set, rule)| (format!("spec.{field}"), is_set, rule));
    let ports = spec.port_list().iter().enumerate();
    let ports =
        ports.map(|(index, port)| (format!("spec.ports[{index}].nodePort"), port.node_port.is_some(), on_nodes));
    match fields.into_iter().chain(ports).find(|(_, is_set, (allowed, _))| *is_set && !allowed) {
        Some((field, _, (_, needs))) => {
            Err(Error::invalid(field, format!("needs {needs}; remove it from this {} Service", spec.service_type())))
        }
        None => Ok(()),
    }
}
