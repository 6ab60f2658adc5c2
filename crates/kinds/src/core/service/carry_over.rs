//! What an update inherits from the Service before it, and what it sheds when its type changes.

use kelson_types::core::v1::{Service, ServiceSpec};

use super::ServiceShape;
use super::validate::TRAFFIC_POLICIES;

/// Fills in the allocated values that a manifest leaves out, and keeps `clusterIP` and `clusterIPs` in step for
/// clients that know only the first.
pub fn keep_allocations(spec: &mut ServiceSpec, old: Option<&ServiceSpec>) {
    let Some(old) = old else {
        if spec.cluster_ips.is_empty() && !spec.cluster_ip.is_empty() {
            spec.cluster_ips = vec![spec.cluster_ip.clone()];
        }
        return;
    };
    let both = |applies: fn(&ServiceSpec) -> bool, spec: &ServiceSpec| applies(old) && applies(spec);
    if both(ServiceSpec::has_cluster_ip, spec) && spec.cluster_ip.is_empty() {
        spec.cluster_ip.clone_from(&old.cluster_ip);
    }
    if spec.cluster_ips.is_empty() && (both(ServiceSpec::has_cluster_ip, spec) || spec.cluster_ip == old.cluster_ip) {
        spec.cluster_ips.clone_from(&old.cluster_ips);
    }
    if spec.cluster_ip != old.cluster_ip && spec.cluster_ips == old.cluster_ips {
        spec.cluster_ips = Some(spec.cluster_ip.clone()).filter(|ip| !ip.is_empty()).into_iter().collect();
    }
    if both(ServiceSpec::assigns_node_ports, spec) {
        let requested: Vec<i32> = spec.ports.iter().map(|port| port.node_port).collect();
        for port in spec.ports.iter_mut().filter(|port| port.node_port == 0) {
            let before = old.ports.iter().rfind(|before| before.name == port.name).map(|before| before.node_port);
            port.node_port = before.filter(|number| !requested.contains(number)).unwrap_or(0);
        }
    }
    if both(ServiceSpec::has_health_check_port, spec) && spec.health_check_node_port == 0 {
        spec.health_check_node_port = old.health_check_node_port;
    }
}

/// Clears each field that applied before and no longer does, unless this write changed it: validation then refuses it.
pub(super) fn drop_what_no_longer_applies(service: &mut Service, old: &ServiceSpec) {
    fn clear_if_unchanged<T: PartialEq + Default>(field: &mut T, old: &T) {
        if field == old {
            *field = T::default();
        }
    }
    let spec = &mut service.spec;
    let lost = |applies: fn(&ServiceSpec) -> bool, spec: &ServiceSpec| applies(old) && !applies(spec);
    if lost(ServiceSpec::has_cluster_ip, spec) {
        if spec.cluster_ip == old.cluster_ip && spec.cluster_ips == old.cluster_ips {
            spec.cluster_ip.clear();
            spec.cluster_ips.clear();
        }
        clear_if_unchanged(&mut spec.ip_families, &old.ip_families);
        clear_if_unchanged(&mut spec.ip_family_policy, &old.ip_family_policy);
    }
    let was_held = |number: i32| number == 0 || old.ports.iter().any(|port| port.node_port == number);
    if lost(ServiceSpec::may_have_node_ports, spec) && spec.ports.iter().all(|port| was_held(port.node_port)) {
        spec.ports.iter_mut().for_each(|port| port.node_port = 0);
    }
    if lost(ServiceSpec::has_health_check_port, spec) {
        clear_if_unchanged(&mut spec.health_check_node_port, &old.health_check_node_port);
    }
    if lost(ServiceSpec::is_load_balancer, spec) {
        clear_if_unchanged(&mut spec.allocate_load_balancer_node_ports, &old.allocate_load_balancer_node_ports);
        clear_if_unchanged(&mut spec.load_balancer_class, &old.load_balancer_class);
    }
    if lost(ServiceSpec::is_reachable_from_outside, spec) {
        clear_if_unchanged(&mut spec.external_traffic_policy, &old.external_traffic_policy);
    }
    drop_internal_traffic_policy(spec);
    if !spec.is_load_balancer() {
        service.status.load_balancer.ingress.clear();
    }
}

/// Kubernetes accepts this field on an ExternalName Service, but never shows it. A wrong value is left to be refused.
pub(super) fn drop_internal_traffic_policy(spec: &mut ServiceSpec) {
    if !spec.has_cluster_ip() {
        spec.internal_traffic_policy.take_if(|policy| TRAFFIC_POLICIES.contains(&policy.as_str()));
    }
}
