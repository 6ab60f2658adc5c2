//! Endpoints, the older form of a Service's backends.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::core::v1::{EndpointAddress, EndpointSubset, Endpoints};
use serde_json::Value;

use super::endpoint_rules::{
    abbreviate, validate_app_protocol, validate_port_number, validate_protocol, validate_reachable_ip,
};
use crate::common::{LegacyAddresses, address_warning};
use crate::{Column, Context, Profile, Rules, Strategy};
use kelson_object::age;

impl Strategy for Endpoints {
    const RULES: Rules = Rules { create_on_update: true, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("Endpoints"), Column::AGE];

    fn set_defaults(&mut self, _: Profile) {
        let ports = self.subsets.iter_mut().flat_map(|subset| &mut subset.ports);
        ports.filter(|port| port.protocol.is_empty()).for_each(|port| port.protocol = "TCP".into());
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        let rule = LegacyAddresses::new(context.profile);
        for (index, subset) in self.subsets.iter().enumerate() {
            validate_subset(subset, &rule, &FieldPath::new("subsets").index(index), errors);
        }
    }

    /// Any change to the subsets must mend all of their addresses.
    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        if self.subsets != old.subsets {
            self.validate(context, errors);
        }
    }

    fn warnings(&self, _: Option<&Self>, _: Profile) -> Vec<String> {
        let addresses = self.subsets.iter().flat_map(|s| s.addresses.iter().chain(&s.not_ready_addresses));
        addresses.filter_map(|address| address_warning("subsets", &address.ip)).collect()
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let backends =
            abbreviate(self.subsets.iter().flat_map(backends), if self.subsets.is_empty() { "<none>" } else { "" });
        [self.metadata.name.clone(), backends, age(self.metadata.creation_timestamp, now)].map(Value::from).into()
    }
}

/// Each ready address with each port, or alone where the subset has none.
fn backends(subset: &EndpointSubset) -> impl Iterator<Item = String> {
    let ports = subset.ports.iter().map(|port| Some(port.port)).chain(subset.ports.is_empty().then_some(None));
    ports.flat_map(|port| {
        subset.addresses.iter().map(move |EndpointAddress { ip, .. }| match port {
            None => ip.clone(),
            Some(port) if ip.contains(':') => format!("[{ip}]:{port}"),
            Some(port) => format!("{ip}:{port}"),
        })
    })
}

fn validate_subset(subset: &EndpointSubset, rule: &LegacyAddresses, path: &FieldPath, errors: &mut FieldErrors) {
    if subset.addresses.is_empty() && subset.not_ready_addresses.is_empty() {
        errors.required(path, "a subset needs `addresses` or `notReadyAddresses`");
    }
    for (field, addresses) in [("addresses", &subset.addresses), ("notReadyAddresses", &subset.not_ready_addresses)] {
        for (index, address) in addresses.iter().enumerate() {
            validate_address(address, rule, &path.child(field).index(index), errors);
        }
    }
    let ports = path.child("ports");
    for (index, port) in subset.ports.iter().enumerate() {
        let path = ports.index(index);
        if !port.name.is_empty() {
            errors.check(&path.child("name"), &port.name, names::dns_label);
        } else if subset.ports.len() > 1 {
            errors.required(&path.child("name"), "each of several ports needs a name");
        }
        validate_port_number(port.port, &path.child("port"), errors);
        validate_protocol(&port.protocol, &path.child("protocol"), errors);
        validate_app_protocol(port.app_protocol.as_deref(), &path, errors);
    }
}

fn validate_address(address: &EndpointAddress, rule: &LegacyAddresses, path: &FieldPath, errors: &mut FieldErrors) {
    validate_reachable_ip(&address.ip, rule, &path.child("ip"), errors);
    if !address.hostname.is_empty() {
        errors.check(&path.child("hostname"), &address.hostname, names::dns_label);
    }
    if let Some(node) = &address.node_name {
        errors.check(&path.child("nodeName"), node, names::dns_subdomain);
    }
}
