//! The configured ranges of cluster IPs and node ports.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use ipnet::{IpNet, Ipv4Net};
use kelson_catalog::Result;

const DEFAULT_NETWORK: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 96, 0, 0), 16);

/// One network, or one of each family with the primary first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceRanges {
    primary: IpNet,
    secondary: Option<IpNet>,
}

impl ServiceRanges {
    pub fn networks(&self) -> Vec<IpNet> {
        [self.primary].into_iter().chain(self.secondary).collect()
    }

    /// The address of the `kubernetes` Service.
    pub fn first_address(&self) -> IpAddr {
        host(self.primary, 0)
    }
}

impl Default for ServiceRanges {
    fn default() -> Self {
        Self { primary: DEFAULT_NETWORK.into(), secondary: None }
    }
}

impl FromStr for ServiceRanges {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let network = |text: &str| match text.trim().parse::<IpNet>() {
            Ok(net) if net.max_prefix_len() - net.prefix_len() < 3 => Err(format!("{net} has fewer than 8 addresses")),
            Ok(net) => Ok(net.trunc()),
            Err(_) => Err(format!("{text:?} is not a network, such as 10.96.0.0/16")),
        };
        match text.split(',').map(network).collect::<Result<Vec<_>, _>>()?[..] {
            [primary] => Ok(Self { primary, secondary: None }),
            [primary, secondary] if primary.addr().is_ipv4() != secondary.addr().is_ipv4() => {
                Ok(Self { primary, secondary: Some(secondary) })
            }
            _ => Err("give one network, or one IPv4 and one IPv6 network".into()),
        }
    }
}

impl fmt::Display for ServiceRanges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.primary.fmt(f)?;
        self.secondary.map_or(Ok(()), |secondary| write!(f, ",{secondary}"))
    }
}

/// How many addresses a network has in all, and how many a Service may have: not the first, nor IPv4's last.
pub(super) fn sizes(net: IpNet) -> (u128, u128) {
    let whole = 1u128.checked_shl((net.max_prefix_len() - net.prefix_len()).into()).unwrap_or(u128::MAX);
    (whole, whole.saturating_sub(if net.addr().is_ipv4() { 2 } else { 1 }))
}

/// The usable address at a position, which must be below the usable size.
pub(super) fn host(net: IpNet, position: u128) -> IpAddr {
    match net.network() {
        IpAddr::V4(base) => Ipv4Addr::from_bits(base.to_bits().wrapping_add(position as u32).wrapping_add(1)).into(),
        IpAddr::V6(base) => Ipv6Addr::from_bits(base.to_bits().wrapping_add(position).wrapping_add(1)).into(),
    }
}

pub(super) fn has_host(net: IpNet, address: IpAddr) -> bool {
    net.contains(&address) && address != net.network() && (address.is_ipv6() || address != net.broadcast())
}

/// Written `30000-32767`, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortRange {
    first: u16,
    last: u16,
}

impl PortRange {
    pub fn ports(self) -> std::ops::RangeInclusive<u16> {
        self.first..=self.last
    }

    pub(super) fn size(self) -> usize {
        usize::from(self.last - self.first) + 1
    }

    pub(super) fn position(self, port: i32) -> Option<usize> {
        usize::try_from(port.checked_sub(self.first.into())?).ok().filter(|&position| position < self.size())
    }

    pub(super) fn port(self, position: u128) -> i32 {
        i32::from(self.first) + position as i32
    }
}

impl Default for PortRange {
    fn default() -> Self {
        Self { first: 30000, last: 32767 }
    }
}

impl FromStr for PortRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse::<u16>().ok();
        let ends = match (text.split_once('-'), text.split_once('+')) {
            (Some((first, last)), _) => number(first).zip(number(last)),
            (_, Some((first, more))) => {
                number(first).and_then(|first| Some((first, first.checked_add(number(more)?)?)))
            }
            _ => number(text).map(|only| (only, only)),
        };
        let (first, last) =
            ends.filter(|&(first, last)| 0 < first && first <= last).ok_or("must be like 30000-32767")?;
        Ok(Self { first, last })
    }
}

impl fmt::Display for PortRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.first, self.last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn service_ranges_are_one_network_or_one_of_each_family() {
        let cases = [
            ("10.0.0.7/24", Some(("10.0.0.0/24", "10.0.0.1"))),
            ("fd00::/108, 10.0.0.0/24", Some(("fd00::/108,10.0.0.0/24", "fd00::1"))),
            ("10.0.0.0/24,10.1.0.0/24", None),
            ("10.0.0.0/30", None),
            ("10.0.0.0", None),
        ];
        for (text, expected) in cases {
            let parsed = text.parse::<ServiceRanges>().ok().map(|r| (r.to_string(), r.first_address().to_string()));
            assert_eq!(parsed, expected.map(|(ranges, first)| (ranges.into(), first.into())), "{text}");
        }
    }

    #[test]
    fn port_ranges_are_read_in_kubernetes_three_forms() {
        let cases = [
            ("1-9", Some("1-9")),
            ("80+2", Some("80-82")),
            ("80", Some("80-80")),
            ("9-1", None),
            ("0-9", None),
            ("65535+1", None),
        ];
        for (text, expected) in cases {
            assert_eq!(text.parse::<PortRange>().ok().map(|range| range.to_string()).as_deref(), expected, "{text}");
        }
    }
}
