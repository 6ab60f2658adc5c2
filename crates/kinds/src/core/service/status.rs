//! What a load balancer may report.

use kelson_meta::net::parse_legacy_ip;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::core::v1::{LoadBalancerIngress, Service};

use super::ServiceShape;
use crate::Profile;
use crate::common::{LegacyAddresses, address_warning};

const IP_MODES: &[&str] = &["Proxy", "VIP"];

pub(super) fn validate(service: &Service, old: &Service, profile: Profile, errors: &mut FieldErrors) {
    let (entries, path) = (&service.status.load_balancer.ingress, FieldPath::new("status.loadBalancer.ingress"));
    if !service.spec.is_load_balancer() && !entries.is_empty() {
        return errors.forbidden(&path, "may only be used when `spec.type` is 'LoadBalancer'");
    }
    let addresses = LegacyAddresses::new(profile).sparing(old.status.load_balancer.ingress.iter().map(|it| &it.ip));
    for (index, entry) in entries.iter().enumerate() {
        ingress(entry, &addresses, &path.index(index), errors);
    }
}

fn ingress(entry: &LoadBalancerIngress, addresses: &LegacyAddresses, path: &FieldPath, errors: &mut FieldErrors) {
    if !entry.ip.is_empty() {
        errors.check(&path.child("ip"), &entry.ip, |ip| addresses.ip(ip));
    }
    match entry.ip_mode.as_deref() {
        Some(_) if entry.ip.is_empty() => errors.forbidden(&path.child("ipMode"), "needs `ip` to be set"),
        Some(mode) if !IP_MODES.contains(&mode) => errors.not_supported(&path.child("ipMode"), mode, IP_MODES),
        _ => {}
    }
    if parse_legacy_ip(&entry.hostname).is_ok() {
        errors.invalid(&path.child("hostname"), entry.hostname.as_str(), "must be a DNS name; an address goes in `ip`");
    } else if !entry.hostname.is_empty() {
        errors.check(&path.child("hostname"), &entry.hostname, names::dns_subdomain);
    }
}

pub(super) fn warnings(service: &Service) -> Vec<String> {
    let entries = service.status.load_balancer.ingress.iter();
    entries.filter_map(|entry| address_warning("status.loadBalancer.ingress", &entry.ip)).collect()
}
