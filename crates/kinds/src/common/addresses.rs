//! IP addresses and CIDR blocks in the fields that once took any spelling.

use std::fmt::Display;
use std::net::IpAddr;

use ipnet::IpNet;
use kelson_meta::net;
use kelson_table::{Gate, Profile};

use crate::checks::Seen;

/// Reads the addresses of one field, as in `errors.check(&path, text, |text| addresses.ip(text))`.
pub(crate) struct LegacyAddresses<'a> {
    is_strict: bool,
    spared: Seen<&'a str>,
}

impl<'a> LegacyAddresses<'a> {
    pub fn new(profile: Profile) -> Self {
        Self { is_strict: profile.is_on(Gate::StrictIPCIDRValidation), spared: Seen::new() }
    }

    /// The values that the stored object has may stay, however they are spelt.
    #[must_use]
    pub fn sparing(self, old: impl IntoIterator<Item = &'a (impl AsRef<str> + ?Sized + 'a)>) -> Self {
        Self { spared: old.into_iter().map(AsRef::as_ref).collect(), ..self }
    }

    pub fn ip(&self, text: &str) -> Result<IpAddr, &'static str> {
        if self.is_strict_about(text) { unambiguous_ip(text) } else { net::parse_legacy_ip(text) }
    }

    pub fn cidr(&self, text: &str) -> Result<IpNet, &'static str> {
        if self.is_strict_about(text) { unambiguous_cidr(text) } else { net::parse_legacy_cidr(text) }
    }

    fn is_strict_about(&self, text: &str) -> bool {
        self.is_strict && !self.spared.contains(&text)
    }
}

fn unambiguous_ip(text: &str) -> Result<IpAddr, &'static str> {
    let ip = net::parse_legacy_ip(text)?;
    match text.parse::<IpAddr>() {
        Err(_) => Err("must not have leading 0s"),
        Ok(written) if written != ip => Err("must not be an IPv4-mapped IPv6 address"),
        Ok(_) => Ok(ip),
    }
}

fn unambiguous_cidr(text: &str) -> Result<IpNet, &'static str> {
    let block = net::parse_legacy_cidr(text)?;
    let (address, length) = text.split_once('/').unwrap_or_default();
    if unambiguous_ip(address)? != block.addr() {
        return Err("must not have bits set beyond the prefix length");
    }
    if length == block.prefix_len().to_string() {
        Ok(block)
    } else {
        Err("must not have leading 0s in the prefix length")
    }
}

/// For an address that is accepted, but that other programs may read differently.
pub(crate) fn address_warning(field: impl Display, text: &str) -> Option<String> {
    net::ip_warning(text).map(|why| format!("{field}: {why}"))
}

pub(crate) fn block_warning(field: impl Display, text: &str) -> Option<String> {
    net::cidr_warning(text).map(|why| format!("{field}: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_spelling_that_programs_read_differently_is_ambiguous() {
        for (text, is_clear) in
            [("2001:DB8:0::01", true), ("::1.2.3.4", true), ("1.2.3.04", false), ("::ffff:102:304", false)]
        {
            assert_eq!(unambiguous_ip(text).is_ok(), is_clear, "{text}");
        }
        for (text, is_clear) in
            [("FD00:0::/64", true), ("0.0.0.0/0", true), ("10.0.0.0/08", false), ("10.0.0.1/8", false)]
        {
            assert_eq!(unambiguous_cidr(text).is_ok(), is_clear, "{text}");
        }
    }

    #[test]
    fn an_ambiguous_value_passes_only_without_the_gate_or_where_it_was_stored() {
        let with_gate = |is_on| LegacyAddresses::new(Profile::default().with(Gate::StrictIPCIDRValidation, is_on));
        let passes = |rule: LegacyAddresses| (rule.ip("010.0.0.1").is_ok(), rule.cidr("10.0.0.1/8").is_ok());
        assert_eq!(passes(with_gate(false)), (true, true));
        assert_eq!(passes(with_gate(true)), (false, false));
        assert_eq!(passes(with_gate(true).sparing(["010.0.0.1"])), (true, false));
    }
}
