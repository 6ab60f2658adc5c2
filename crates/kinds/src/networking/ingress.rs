//! Ingress.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names, net};
use kelson_types::networking::v1::{HTTPIngressPath, Ingress, IngressBackend, IngressRule};
use serde_json::Value;

use super::ingress_class::validate_typed_reference;
use crate::checks::Checks;
use crate::common::table::{age, join, or, row};
use crate::common::{LegacyAddresses, address_warning};
use crate::core::service;
use crate::{Column, Context, Generation, MetadataAccess, Profile, Rules, Strategy};

/// Named the class before there was a field for it.
pub const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";
const SPEC: FieldPath = FieldPath::new("spec");
const ADDRESSES: FieldPath = FieldPath::new("status.loadBalancer.ingress");
const MAX_SHOWN_HOSTS: usize = 3;

impl Strategy for Ingress {
    const RULES: Rules =
        Rules { generation: Generation::Content, status_metadata: MetadataAccess::ALL, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("Class"),
        Column::string("Hosts"),
        Column::string("Address"),
        Column::string("Ports"),
        Column::AGE,
    ];

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        validate_spec(self, service::name_rule(context.profile), errors);
        let (annotation, field) = (self.metadata.annotations.get(CLASS_ANNOTATION), &self.spec.ingress_class_name);
        if annotation.zip(field.as_ref()).is_some_and(|(annotation, field)| annotation != field) {
            let why = "must match spec.ingressClassName when both are set";
            errors.invalid(&FieldPath::new("annotations").child(CLASS_ANNOTATION), annotation, why);
        }
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        let is_relaxed = service_names(old).any(|name| names::dns_1035_label(name).is_err());
        validate_spec(self, if is_relaxed { names::dns_label } else { service::name_rule(context.profile) }, errors);
    }

    fn validate_status(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        let rule =
            LegacyAddresses::new(context.profile).sparing(old.status.load_balancer.ingress.iter().map(|it| &it.ip));
        for (address, path) in ADDRESSES.items(&self.status.load_balancer.ingress) {
            errors.empty_or_matching(&path.child("ip"), &address.ip, |ip| rule.ip(ip).map(drop));
            errors.empty_or_matching(&path.child("hostname"), &address.hostname, |name| {
                not_an_ip(name).and_then(|()| names::dns_subdomain(name))
            });
        }
    }

    fn warnings(&self, old: Option<&Self>, _: Profile) -> Vec<String> {
        let has_only_annotation =
            self.metadata.annotations.contains_key(CLASS_ANNOTATION) && self.spec.ingress_class_name.is_none();
        if old.is_some() || !has_only_annotation {
            return Vec::new();
        }
        vec![format!("annotation {CLASS_ANNOTATION:?} is deprecated; use spec.ingressClassName")]
    }

    fn subresource_warnings(&self, _: &Self, _: Profile) -> Vec<String> {
        let addresses = ADDRESSES.items(&self.status.load_balancer.ingress);
        addresses.filter_map(|(address, path)| address_warning(path, &address.ip)).collect()
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let addresses = self.status.load_balancer.ingress.iter().map(|address| or(&address.ip, &address.hostname));
        row![
            self.metadata.name,
            self.spec.ingress_class_name.as_deref().unwrap_or("<none>"),
            hosts_cell(&self.spec.rules),
            join(addresses.filter(|address| !address.is_empty()).collect::<BTreeSet<_>>(), ","),
            if self.spec.tls.is_empty() { "80" } else { "80, 443" },
            age(&self.metadata, now),
        ]
    }
}

fn hosts_cell(rules: &[IngressRule]) -> String {
    let shown: Vec<_> =
        rules.iter().enumerate().filter(|(_, rule)| !rule.host.is_empty()).take(MAX_SHOWN_HOSTS).collect();
    let hosts = join(shown.iter().map(|(_, rule)| &rule.host), ",");
    match shown.get(MAX_SHOWN_HOSTS - 1) {
        Some((last, _)) if last + 1 < rules.len() => format!("{hosts} + {} more...", rules.len() - MAX_SHOWN_HOSTS),
        _ => or(&hosts, "*").to_owned(),
    }
}

fn not_an_ip(host: &str) -> names::Verdict {
    if net::parse_legacy_ip(host).is_ok() { Err("must be a DNS name, not an IP address") } else { Ok(()) }
}

fn host_name(host: &str) -> names::Verdict {
    if host.contains('*') { names::wildcard_dns_subdomain(host) } else { names::dns_subdomain(host) }
}

fn service_names(Ingress { spec, .. }: &Ingress) -> impl Iterator<Item = &String> {
    let routes = spec.rules.iter().flat_map(|rule| &rule.ingress_rule_value.http).flat_map(|http| &http.paths);
    let backends = routes.map(|route| &route.backend.service).chain(spec.default_backend.iter().map(|it| &it.service));
    backends.flatten().map(|service| &service.name)
}

fn validate_spec(Ingress { spec, .. }: &Ingress, service_name: names::Rule, errors: &mut FieldErrors) {
    match &spec.default_backend {
        Some(backend) => validate_backend(backend, service_name, &SPEC.child("defaultBackend"), errors),
        None if spec.rules.is_empty() => {
            errors.invalid(&SPEC, (), "either `defaultBackend` or `rules` must be specified")
        }
        None => {}
    }
    for (rule, path) in SPEC.child("rules").items(&spec.rules) {
        errors
            .empty_or_matching(&path.child("host"), &rule.host, |host| not_an_ip(host).and_then(|()| host_name(host)));
        if let Some(http) = &rule.ingress_rule_value.http {
            let path = path.child("http.paths");
            errors.has_items(&path, &http.paths);
            path.items(&http.paths).for_each(|(route, path)| validate_route(route, service_name, &path, errors));
        }
    }
    for (tls, path) in SPEC.child("tls").items(&spec.tls) {
        for (host, path) in path.child("hosts").items(&tls.hosts) {
            errors.matching(&path, host, host_name);
        }
        errors.empty_or_matching(&path.child("secretName"), &tls.secret_name, names::dns_subdomain);
    }
    errors.matching(&SPEC.child("ingressClassName"), &spec.ingress_class_name, names::dns_subdomain);
}

fn validate_route(route: &HTTPIngressPath, service_name: names::Rule, path: &FieldPath, errors: &mut FieldErrors) {
    const TYPES: &[&str] = &["Exact", "ImplementationSpecific", "Prefix"];
    let Some(path_type) = &route.path_type else {
        return errors.required(&path.child("pathType"), "pathType must be specified");
    };
    match path_type.as_str() {
        "Exact" | "Prefix" => errors.matching(&path.child("path"), &route.path, normal_path),
        "ImplementationSpecific" => errors.empty_or_matching(&path.child("path"), &route.path, absolute_path),
        other => errors.one_of(&path.child("pathType"), other, TYPES),
    };
    validate_backend(&route.backend, service_name, &path.child("backend"), errors);
}

fn absolute_path(path: &str) -> names::Verdict {
    if path.starts_with('/') { Ok(()) } else { Err("must be an absolute path") }
}

/// A path that proxies cannot read in different ways.
fn normal_path(path: &str) -> names::Verdict {
    let has_dots = path.split('/').any(|part| matches!(part, "." | ".."));
    if has_dots || ["//", "%2f", "%2F"].iter().any(|sequence| path.contains(sequence)) {
        return Err("must not contain '//', an escaped slash, or a part that is '.' or '..'");
    }
    absolute_path(path)
}

fn validate_backend(backend: &IngressBackend, service_name: names::Rule, path: &FieldPath, errors: &mut FieldErrors) {
    match (&backend.service, &backend.resource) {
        (Some(service), None) => {
            errors.required_matching(&path.child("service.name"), &service.name, service_name);
            match (service.port.name.as_str(), service.port.number) {
                ("", 0) => errors.required(path, "port name or number is required"),
                ("", number) => drop(errors.within(&path.child("service.port.number"), number, 1..=65535)),
                (name, 0) => drop(errors.matching(&path.child("service.port.name"), name, names::port_name)),
                _ => errors.invalid(path, "", "a port has a name or a number, not both"),
            }
        }
        (None, Some(resource)) => {
            validate_typed_reference(
                &resource.api_group,
                &resource.kind,
                &resource.name,
                &path.child("resource"),
                errors,
            );
        }
        _ => errors.invalid(path, "", "set exactly one of service and resource"),
    }
}
