//! The rules for addresses and ports that Services, Endpoints and EndpointSlices share.

use std::net::IpAddr;

use kelson_meta::{FieldErrors, FieldPath, names};

use crate::common::LegacyAddresses;

const PROTOCOLS: &[&str] = &["SCTP", "TCP", "UDP"];
/// A table cell lists this many addresses or ports, and counts the rest.
const SHOWN: usize = 3;

pub(crate) fn validate_port_number(port: i32, path: &FieldPath, errors: &mut FieldErrors) {
    if let Err(why) = names::port_number(port) {
        errors.invalid(path, port, why);
    }
}

pub(crate) fn validate_protocol(protocol: &str, path: &FieldPath, errors: &mut FieldErrors) {
    errors.check_one_of(path, protocol, PROTOCOLS);
}

pub(crate) fn validate_app_protocol(name: Option<&str>, port: &FieldPath, errors: &mut FieldErrors) {
    if let Some(name) = name {
        errors.check(&port.child("appProtocol"), name, names::qualified_name);
    }
}

/// Refuses addresses that mean something else on every machine, since a proxy would send traffic to itself.
pub(crate) fn validate_reachable_ip(
    text: &str,
    addresses: &LegacyAddresses,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let address = match addresses.ip(text) {
        Ok(address) => address,
        Err(why) => return errors.invalid(path, text, why),
    };
    let link_local = match address {
        IpAddr::V4(v4) => v4.is_link_local() || matches!(v4.octets(), [224, 0, 0, _]),
        IpAddr::V6(v6) => v6.is_unicast_link_local() || v6.segments()[0] & 0xff0f == 0xff02,
    };
    let special =
        [(address.is_unspecified(), "unspecified"), (address.is_loopback(), "loopback"), (link_local, "link-local")];
    if let Some((_, class)) = special.iter().find(|(applies, _)| *applies) {
        errors.invalid(path, text, format!("may not be a {class} address, which other machines cannot reach"));
    }
}

/// The first few items, and how many more there are.
pub(crate) fn abbreviate(mut items: impl Iterator<Item = String>, empty: &str) -> String {
    let shown: Vec<String> = items.by_ref().take(SHOWN).collect();
    match items.count() {
        _ if shown.is_empty() => empty.to_owned(),
        0 => shown.join(","),
        more => format!("{} + {more} more...", shown.join(",")),
    }
}
