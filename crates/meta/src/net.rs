//! IP addresses and CIDR blocks in API fields.
//!
//! New fields take only unambiguous forms ([`parse_ip`], [`parse_cidr`]). Older fields, which are most, still take
//! leading zeros, IPv4-mapped addresses and host bits ([`parse_legacy_ip`], [`parse_legacy_cidr`]), with a warning.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

const NOT_AN_IP: &str = "must be a valid IP address, such as 10.9.8.7 or 2001:db8::ffff";
const NOT_A_CIDR: &str = "must be a valid CIDR block, such as 10.9.8.0/24 or 2001:db8::/64";

/// An address in its one canonical spelling.
pub fn parse_ip(text: &str) -> Result<IpAddr, &'static str> {
    let ip = parse_legacy_ip(text)?;
    if ip.to_string() == text {
        Ok(ip)
    } else {
        Err("must be in canonical form: lower case, shortened, not IPv4-mapped")
    }
}

/// A block in its one canonical spelling, with no bits set after the prefix.
pub fn parse_cidr(text: &str) -> Result<IpNet, &'static str> {
    let block = parse_cidr_keeping_host_bits(text)?;
    if block != block.trunc() {
        return Err("must have no bits set after the prefix length");
    }
    if block.to_string() == text {
        Ok(block)
    } else {
        Err("must be in canonical form: lower case, shortened, not IPv4-mapped")
    }
}

/// An address in any spelling. Leading zeros are decimal, and an IPv4-mapped address is IPv4.
pub fn parse_legacy_ip(text: &str) -> Result<IpAddr, &'static str> {
    parse_any_spelling(text).map(|ip| ip.to_canonical()).ok_or(NOT_AN_IP)
}

/// A block in any spelling. Bits after the prefix are cleared.
pub fn parse_legacy_cidr(text: &str) -> Result<IpNet, &'static str> {
    parse_cidr_keeping_host_bits(text).map(|block| block.trunc())
}

/// What to tell the writer of an address that only [`parse_legacy_ip`] accepts.
pub fn ip_warning(text: &str) -> Option<String> {
    let canonical = parse_legacy_ip(text).ok()?.to_string();
    (canonical != text).then(|| format!("non-standard IP address {text:?}: write it as {canonical:?}"))
}

/// What to tell the writer of a block that only [`parse_legacy_cidr`] accepts.
pub fn cidr_warning(text: &str) -> Option<String> {
    let block = parse_cidr_keeping_host_bits(text).ok()?;
    if block != block.trunc() {
        let (network, host) = (block.trunc(), IpNet::from(block.addr()));
        return Some(format!("CIDR value {text:?} is ambiguous: write \"{network}\" or \"{host}\""));
    }
    (block.to_string() != text).then(|| format!("non-standard CIDR value {text:?}: write it as \"{block}\""))
}

fn parse_cidr_keeping_host_bits(text: &str) -> Result<IpNet, &'static str> {
    let (address, length) = text.split_once('/').ok_or(NOT_A_CIDR)?;
    let (written, length) = parse_any_spelling(address).zip(parse_decimal(length)).ok_or(NOT_A_CIDR)?;
    let block = match length.checked_sub(96) {
        Some(ipv4_length) if written != written.to_canonical() => IpNet::new(written.to_canonical(), ipv4_length),
        _ => IpNet::new(written, length),
    };
    block.map_err(|_| NOT_A_CIDR)
}

fn parse_any_spelling(text: &str) -> Option<IpAddr> {
    match text.rsplit_once(':') {
        None => parse_ipv4(text).map(IpAddr::V4),
        Some((head, tail)) if tail.contains('.') => parse_ipv6(&format!("{head}:{}", parse_ipv4(tail)?)),
        Some(_) => parse_ipv6(text),
    }
}

fn parse_ipv6(text: &str) -> Option<IpAddr> {
    text.parse::<Ipv6Addr>().ok().map(IpAddr::V6)
}

fn parse_ipv4(text: &str) -> Option<Ipv4Addr> {
    let mut parts = text.split('.');
    let mut octet = || parse_decimal(parts.next()?);
    let address = Ipv4Addr::new(octet()?, octet()?, octet()?, octet()?);
    parts.next().is_none().then_some(address)
}

fn parse_decimal(text: &str) -> Option<u8> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_legacy_fields_take_other_spellings_of_an_address() {
        let cases = [
            ("10.0.0.1", Some("10.0.0.1")),
            ("010.0.0.001", Some("10.0.0.1")),
            ("::ffff:1.2.3.04", Some("1.2.3.4")),
            ("2001:DB8:0::1", Some("2001:db8::1")),
            ("fe80::1%eth0", None),
            ("1.2.3", None),
            ("1.2.3.4.5", None),
            ("1.2.3.256", None),
            ("+1.2.3.4", None),
        ];
        for (text, canonical) in cases {
            assert_eq!(parse_legacy_ip(text).ok().map(|ip| ip.to_string()).as_deref(), canonical);
            assert_eq!(parse_ip(text).is_ok(), canonical == Some(text), "{text}");
            assert_eq!(ip_warning(text).is_some(), canonical.is_some_and(|canonical| canonical != text), "{text}");
        }
    }

    #[test]
    fn only_legacy_fields_take_other_spellings_of_a_block() {
        let cases = [
            ("10.0.0.0/8", Some("10.0.0.0/8")),
            ("10.0.0.1/8", Some("10.0.0.0/8")),
            ("10.0.0.0/08", Some("10.0.0.0/8")),
            ("::ffff:1.2.3.0/120", Some("1.2.3.0/24")),
            ("10.0.0.0/33", None),
            ("10.0.0.0", None),
        ];
        for (text, canonical) in cases {
            assert_eq!(parse_legacy_cidr(text).ok().map(|block| block.to_string()).as_deref(), canonical);
            assert_eq!(parse_cidr(text).is_ok(), canonical == Some(text), "{text}");
            assert_eq!(cidr_warning(text).is_some(), canonical.is_some_and(|canonical| canonical != text), "{text}");
        }
    }
}
