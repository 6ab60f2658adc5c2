//! The pod's own name, and how it resolves others.

use kelson_meta::{FieldErrors, FieldPath, names, net};
use kelson_types::core::v1::{PodDNSConfig, PodSpec};

use crate::checks::Checks;

// What the resolvers of common C libraries can take.
const MAX_NAMESERVERS: usize = 3;
const MAX_SEARCHES: usize = 32;
const MAX_SEARCH_LINE: usize = 2048;

pub(super) fn validate_name_resolution(spec: &PodSpec, path: &FieldPath, errors: &mut FieldErrors) {
    errors.empty_or_matching(&path.child("hostname"), &spec.hostname, names::dns_label);
    errors.empty_or_matching(&path.child("subdomain"), &spec.subdomain, names::dns_label);
    let aliases_path = path.child("hostAliases");
    for (i, alias) in spec.host_aliases.iter().enumerate() {
        let path = aliases_path.index(i);
        errors.matching(&path.child("ip"), &alias.ip, ip_address);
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
        Some(config) => validate_config(config, &path, errors),
        None => {}
    }
}

fn validate_config(config: &PodDNSConfig, path: &FieldPath, errors: &mut FieldErrors) {
    let PodDNSConfig { nameservers, searches, options } = config;
    if nameservers.len() > MAX_NAMESERVERS {
        let why = format_args!("may have at most {MAX_NAMESERVERS} entries");
        errors.invalid(&path.child("nameservers"), nameservers.len(), why);
    }
    for (i, server) in nameservers.iter().enumerate() {
        errors.matching(&path.child("nameservers").index(i), server, ip_address);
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

fn ip_address(text: &str) -> Result<(), &'static str> {
    net::parse_legacy_ip(text).map(drop)
}
