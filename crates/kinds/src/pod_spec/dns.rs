//! The pod's own name, and how it resolves others.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Profile;
use kelson_types::core::v1::{PodDNSConfig, PodSpec};

use crate::checks::Checks;
use crate::common::LegacyAddresses;

// What the resolvers of common C libraries can take.
const MAX_NAMESERVERS: usize = 3;
const MAX_SEARCHES: usize = 32;
const MAX_SEARCH_LINE: usize = 2048;
/// What Linux takes as a host name.
const MAX_HOST_NAME: usize = 64;

pub(super) fn validate_name_resolution(spec: &PodSpec, profile: Profile, path: &FieldPath, errors: &mut FieldErrors) {
    let addresses = LegacyAddresses::new(profile);
    validate_hostname_override(spec, &path.child("hostnameOverride"), errors);
    errors.empty_or_matching(&path.child("hostname"), &spec.hostname, names::dns_label);
    errors.empty_or_matching(&path.child("subdomain"), &spec.subdomain, names::dns_label);
    let aliases_path = path.child("hostAliases");
    for (i, alias) in spec.host_aliases.iter().enumerate() {
        let path = aliases_path.index(i);
        errors.matching(&path.child("ip"), &alias.ip, |text| addresses.ip(text).map(drop));
        for (j, hostname) in alias.hostnames.iter().enumerate() {
            errors.matching(&path.child("hostnames").index(j), hostname, names::dns_subdomain);
        }
    }

    let policies = &["ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"];
    errors.required_one_of(&path.child("dnsPolicy"), &spec.dns_policy, policies);
    let path = path.child("dnsConfig");
    let unassisted = spec.dns_policy == "None";
    match &spec.dns_config {
        None if unassisted => errors.required(&path, "dnsPolicy None needs a dnsConfig"),
        Some(config) if unassisted && config.nameservers.is_empty() => {
            errors.required(&path.child("nameservers"), "dnsPolicy None needs a nameserver");
        }
        Some(config) => validate_config(config, &addresses, &path, errors),
        None => {}
    }
}

fn validate_config(config: &PodDNSConfig, addresses: &LegacyAddresses, path: &FieldPath, errors: &mut FieldErrors) {
    let PodDNSConfig { nameservers, searches, options } = config;
    if nameservers.len() > MAX_NAMESERVERS {
        let why = format_args!("may have at most {MAX_NAMESERVERS} entries");
        errors.invalid(&path.child("nameservers"), nameservers.len(), why);
    }
    for (i, server) in nameservers.iter().enumerate() {
        errors.matching(&path.child("nameservers").index(i), server, |text| addresses.ip(text).map(drop));
    }
    let line = searches.iter().map(|domain| domain.len() + 1).sum::<usize>().saturating_sub(1);
    if searches.len() > MAX_SEARCHES || line > MAX_SEARCH_LINE {
        let why = format_args!("may have at most {MAX_SEARCHES} entries, and {MAX_SEARCH_LINE} characters in all");
        errors.invalid(&path.child("searches"), searches.len(), why);
    }
    for (i, domain) in searches.iter().enumerate().filter(|(_, domain)| *domain != ".") {
        let domain = domain.strip_suffix('.').unwrap_or(domain);
        errors.matching(&path.child("searches").index(i), domain, names::dns_subdomain_with_underscore);
    }
    for (i, _) in options.iter().enumerate().filter(|(_, option)| option.name.is_empty()) {
        errors.required(&path.child("options").index(i), "an option needs a name");
    }
}

fn validate_hostname_override(spec: &PodSpec, path: &FieldPath, errors: &mut FieldErrors) {
    let Some(name) = &spec.hostname_override else { return };
    errors.matching(path, name, names::dns_subdomain);
    errors.max_bytes(path, name.len(), MAX_HOST_NAME);
    let rivals = [("hostNetwork", spec.host_network), ("setHostnameAsFQDN", spec.set_hostname_as_fqdn == Some(true))];
    for (field, _) in rivals.into_iter().filter(|(_, set)| *set) {
        errors.forbidden(path, format_args!("cannot be set when {field} is true"));
    }
}
