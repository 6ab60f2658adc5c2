//! NetworkPolicy.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names, net};
use kelson_types::IntOrString;
use kelson_types::networking::v1::{IPBlock, NetworkPolicy, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec};
use serde_json::Value;

use crate::checks::Checks;
use crate::common::table::{age, row};
use crate::common::{LegacyAddresses, block_warning, format_selector, validate_label_selector};
use crate::{Column, Context, Generation, Profile, Rules, Strategy};

const SPEC: FieldPath = FieldPath::new("spec");

impl Strategy for NetworkPolicy {
    const RULES: Rules = Rules { generation: Generation::Content, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("Pod-Selector"), Column::AGE];

    fn set_defaults(&mut self, _: Profile) {
        let NetworkPolicySpec { ingress, egress, policy_types, .. } = &mut self.spec;
        if policy_types.is_empty() {
            policy_types.push("Ingress".to_owned());
            policy_types.extend((!egress.is_empty()).then(|| "Egress".to_owned()));
        }
        let ports = ingress.iter_mut().map(|rule| &mut rule.ports).chain(egress.iter_mut().map(|rule| &mut rule.ports));
        for port in ports.flatten() {
            port.protocol.get_or_insert_with(|| "TCP".to_owned());
        }
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        validate_spec(&self.spec, &LegacyAddresses::new(context.profile), errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        let mut before = Vec::new();
        visit_rules(&old.spec, &mut |_, _, peers, _| before.extend(peers.iter().flat_map(blocks)));
        validate_spec(&self.spec, &LegacyAddresses::new(context.profile).sparing(before), errors);
    }

    fn warnings(&self, _: Option<&Self>, _: Profile) -> Vec<String> {
        let mut warnings = Vec::new();
        visit_rules(&self.spec, &mut |_, _, peers, path| {
            for (peer, path) in path.items(peers) {
                warnings.extend(blocks(peer).filter_map(|block| block_warning(path.child("ipBlock"), block)));
            }
        });
        warnings
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        row![self.metadata.name, format_selector(Some(&self.spec.pod_selector)), age(&self.metadata, now)]
    }
}

fn blocks(peer: &NetworkPolicyPeer) -> impl Iterator<Item = &String> {
    peer.ip_block.iter().flat_map(|block| std::iter::once(&block.cidr).chain(&block.except))
}

fn validate_spec(spec: &NetworkPolicySpec, addresses: &LegacyAddresses, errors: &mut FieldErrors) {
    validate_label_selector(&spec.pod_selector, &SPEC.child("podSelector"), errors);
    visit_rules(spec, &mut |ports, ports_path, peers, peers_path| {
        ports_path.items(ports).for_each(|(port, path)| validate_port(port, &path, errors));
        peers_path.items(peers).for_each(|(peer, path)| validate_peer(peer, addresses, &path, errors));
    });
    let (types, path) = (&spec.policy_types, SPEC.child("policyTypes"));
    if types.len() > 2 {
        return errors.invalid(&path, types, "may have at most two entries");
    }
    for (policy_type, path) in path.items(types) {
        errors.one_of(&path, policy_type, &["Ingress", "Egress"]);
    }
}

/// Shows `visit` the ports and the peers of each rule, in both directions, beside their paths.
fn visit_rules<'a>(
    spec: &'a NetworkPolicySpec,
    visit: &mut impl FnMut(&[NetworkPolicyPort], &FieldPath, &'a [NetworkPolicyPeer], &FieldPath),
) {
    for (rule, path) in SPEC.child("ingress").items(&spec.ingress) {
        visit(&rule.ports, &path.child("ports"), &rule.from, &path.child("from"));
    }
    for (rule, path) in SPEC.child("egress").items(&spec.egress) {
        visit(&rule.ports, &path.child("ports"), &rule.to, &path.child("to"));
    }
}

fn validate_port(port: &NetworkPolicyPort, path: &FieldPath, errors: &mut FieldErrors) {
    errors.one_of(&path.child("protocol"), &port.protocol, &["TCP", "UDP", "SCTP"]);
    if let Some(IntOrString::Int(first)) = port.port {
        errors.within(&path.child("port"), first, 1..=65535);
        errors.within(&path.child("endPort"), port.end_port, i64::from(first.max(1))..=65535);
        return;
    }
    if let Some(IntOrString::String(name)) = &port.port {
        errors.matching(&path.child("port"), name, names::port_name);
    }
    if let Some(last) = port.end_port {
        errors.invalid(&path.child("endPort"), last, "needs a numeric port to start the range");
    }
}

fn validate_peer(peer: &NetworkPolicyPeer, addresses: &LegacyAddresses, path: &FieldPath, errors: &mut FieldErrors) {
    for (field, selector) in [("podSelector", &peer.pod_selector), ("namespaceSelector", &peer.namespace_selector)] {
        if let Some(selector) = selector {
            validate_label_selector(selector, &path.child(field), errors);
        }
    }
    if let Some(block) = &peer.ip_block {
        validate_ip_block(block, addresses, &path.child("ipBlock"), errors);
    }
    match (peer.ip_block.is_some(), peer.pod_selector.is_some() || peer.namespace_selector.is_some()) {
        (false, false) => errors.required(path, "must specify a peer"),
        (true, true) => errors.forbidden(path, "an ipBlock cannot be combined with selectors"),
        _ => {}
    }
}

fn validate_ip_block(block: &IPBlock, addresses: &LegacyAddresses, path: &FieldPath, errors: &mut FieldErrors) {
    errors.required_matching(&path.child("cidr"), &block.cidr, |cidr| addresses.cidr(cidr).map(drop));
    let Ok(whole) = net::parse_legacy_cidr(&block.cidr) else { return };
    for (exception, path) in path.child("except").items(&block.except) {
        errors.check(&path, exception, |text| match addresses.cidr(text)? {
            part if whole.contains(&part) && part != whole => Ok(()),
            _ => Err("must be a strict subset of `cidr`"),
        });
    }
}
