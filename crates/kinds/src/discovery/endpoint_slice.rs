//! EndpointSlices: where a Service's traffic goes.

use std::collections::HashSet;

use jiff::Timestamp;
use kelson_meta::net::ip_warning;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Gate;
use kelson_types::discovery::v1::{Endpoint, EndpointPort, EndpointSlice};
use serde_json::Value;

use crate::checks::Checks;
use crate::common::{LegacyAddresses, address_warning};
use crate::core::endpoint_rules::{abbreviate, validate_app_protocol, validate_protocol, validate_reachable_ip};
use crate::core::service::families::family_of;
use crate::{Column, Context, Profile, Strategy};
use kelson_object::age;

const ADDRESS_TYPES: &[&str] = &["FQDN", "IPv4", "IPv6"];
const MAX_ENDPOINTS: usize = 1000;
const MAX_ADDRESSES: usize = 100;
const MAX_PORTS: usize = 20_000;
const MAX_HINTS: usize = 8;

impl Strategy for EndpointSlice {
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("AddressType"),
        Column::string("Ports"),
        Column::string("Endpoints"),
        Column::AGE,
    ];

    fn set_defaults(&mut self, _: Profile) {
        for port in &mut self.ports {
            port.name.get_or_insert_default();
            port.protocol.get_or_insert_with(|| "TCP".into());
        }
    }

    fn drop_disabled(&mut self, old: Option<&Self>, profile: Profile) {
        let hints_at_nodes = |endpoint: &Endpoint| endpoint.hints.as_ref().is_some_and(|it| !it.for_nodes.is_empty());
        if !profile.is_on(Gate::PreferSameTrafficDistribution)
            && !old.is_some_and(|old| old.endpoints.iter().any(hints_at_nodes))
        {
            self.endpoints.iter_mut().flat_map(|endpoint| &mut endpoint.hints).for_each(|it| it.for_nodes.clear());
        }
    }

    fn prepare_create(&mut self, _: &Context) {
        self.metadata.generation = 1;
        drop_topology(self);
    }

    // Unlike other kinds, a slice counts a change of labels, since they tie it to its Service.
    fn prepare_update(&mut self, old: &Self, _: &Context) {
        drop_topology(self);
        if (&self.endpoints, &self.ports, &self.metadata.labels) != (&old.endpoints, &old.ports, &old.metadata.labels) {
            self.metadata.generation = old.metadata.generation.saturating_add(1);
        }
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        errors.required_one_of(&FieldPath::new("addressType"), &self.address_type, ADDRESS_TYPES);
        validate_endpoints(self, context.profile, errors);
        validate_ports(&self.ports, &FieldPath::new("ports"), errors);
    }

    /// Any change to the endpoints must mend all of their addresses.
    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        errors.required_one_of(&FieldPath::new("addressType"), &self.address_type, ADDRESS_TYPES);
        if self.endpoints != old.endpoints {
            validate_endpoints(self, context.profile, errors);
        }
        validate_ports(&self.ports, &FieldPath::new("ports"), errors);
        if self.address_type != old.address_type {
            errors.immutable(&FieldPath::new("addressType"), self.address_type.as_str());
        }
    }

    fn warnings(&self, _: Option<&Self>, _: Profile) -> Vec<String> {
        if self.address_type == "FQDN" {
            return vec!["addressType: FQDN endpoints are deprecated".to_owned()];
        }
        let addresses = self.endpoints.iter().flat_map(|endpoint| &endpoint.addresses);
        addresses.filter_map(|address| address_warning("endpoints", address)).collect()
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let ports = self.ports.iter().map(|port| match (port.port, &port.name) {
            (Some(number), _) => number.to_string(),
            (None, name) => name.clone().unwrap_or_else(|| "*".into()),
        });
        let cells = [
            self.metadata.name.clone(),
            self.address_type.clone(),
            abbreviate(ports, "<unset>"),
            abbreviate(self.endpoints.iter().flat_map(|endpoint| &endpoint.addresses).cloned(), "<unset>"),
            age(self.metadata.creation_timestamp, now),
        ];
        cells.map(Value::from).into()
    }
}

/// The field can be read but not written in v1.
fn drop_topology(slice: &mut EndpointSlice) {
    slice.endpoints.iter_mut().for_each(|endpoint| endpoint.deprecated_topology.clear());
}

fn validate_endpoints(slice: &EndpointSlice, profile: Profile, errors: &mut FieldErrors) {
    let (path, rule) = (FieldPath::new("endpoints"), LegacyAddresses::new(profile));
    if errors.max_items(&path, slice.endpoints.len(), MAX_ENDPOINTS) {
        for (endpoint, path) in path.items(&slice.endpoints) {
            validate_endpoint(endpoint, &slice.address_type, &rule, &path, errors);
        }
    }
}

fn validate_endpoint(
    endpoint: &Endpoint,
    address_type: &str,
    rule: &LegacyAddresses,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let addresses = path.child("addresses");
    if endpoint.addresses.is_empty() {
        errors.required(&addresses, "an endpoint needs at least one address");
    }
    errors.max_items(&addresses, endpoint.addresses.len(), MAX_ADDRESSES);
    for (index, address) in endpoint.addresses.iter().enumerate() {
        match (address_type, rule.ip(address).ok().map(family_of)) {
            ("FQDN", _) => validate_host(address, &addresses.index(index), errors),
            ("IPv6", _) if let Some(why) = ip_warning(address) => errors.invalid(&addresses.index(index), address, why),
            ("IPv4" | "IPv6", Some(family)) if family != address_type => {
                errors.invalid(&addresses, address.as_str(), format!("must be an {address_type} address"));
            }
            ("IPv4" | "IPv6", _) => validate_reachable_ip(address, rule, &addresses.index(index), errors),
            _ => {}
        }
    }
    if let Some(node) = &endpoint.node_name {
        errors.check(&path.child("nodeName"), node, names::dns_subdomain);
    }
    if let Some(hostname) = &endpoint.hostname {
        errors.check(&path.child("hostname"), hostname, names::dns_label);
    }
    if let Some(hints) = &endpoint.hints {
        let path = path.child("hints");
        let zones: Vec<&str> = hints.for_zones.iter().map(|zone| zone.name.as_str()).collect();
        let nodes: Vec<&str> = hints.for_nodes.iter().map(|node| node.name.as_str()).collect();
        validate_hints(&zones, names::label_value, &path.child("forZones"), errors);
        validate_hints(&nodes, names::dns_subdomain, &path.child("forNodes"), errors);
    }
}

fn validate_host(host: &str, path: &FieldPath, errors: &mut FieldErrors) {
    if host.is_empty() {
        errors.required(path, "must be a host name");
    } else {
        errors.check(path, host, names::fully_qualified_domain_name);
    }
}

fn validate_hints(hints: &[&str], rule: names::Rule, path: &FieldPath, errors: &mut FieldErrors) {
    if !errors.max_items(path, hints.len(), MAX_HINTS) {
        return;
    }
    let mut seen = HashSet::new();
    for (index, &name) in hints.iter().enumerate() {
        if !seen.insert(name) {
            errors.duplicate(&path.index(index).child("name"), name);
        }
        errors.check(&path.index(index).child("name"), name, rule);
    }
}

fn validate_ports(ports: &[EndpointPort], path: &FieldPath, errors: &mut FieldErrors) {
    if !errors.max_items(path, ports.len(), MAX_PORTS) {
        return;
    }
    let mut seen = HashSet::new();
    for (index, port) in ports.iter().enumerate() {
        let (path, name) = (path.index(index), port.name.as_deref().unwrap_or_default());
        if !name.is_empty() {
            errors.check(&path.child("name"), name, names::dns_label);
        }
        if !seen.insert(name) {
            errors.duplicate(&path.child("name"), name);
        }
        validate_protocol(port.protocol.as_deref().unwrap_or_default(), &path.child("protocol"), errors);
        validate_app_protocol(port.app_protocol.as_deref(), &path, errors);
    }
}
