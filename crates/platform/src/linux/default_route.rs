//! The address by which other machines would reach this one.

use std::net::IpAddr;

/// An address of the interface that the default route leaves by.
pub fn default_route_address(prefer_ipv6: bool) -> Option<IpAddr> {
    [prefer_ipv6, !prefer_ipv6].into_iter().find_map(|ipv6| {
        let table = std::fs::read_to_string(if ipv6 { "/proc/net/ipv6_route" } else { "/proc/net/route" }).ok()?;
        let name = default_interface(&table)?;
        let interfaces = if_addrs::get_if_addrs().ok()?.into_iter();
        interfaces
            .filter(|interface| interface.name == name && !interface.is_loopback() && !interface.is_link_local())
            .map(|interface| interface.ip())
            .find(|address| address.is_ipv6() == ipv6)
    })
}

/// The interface of the default route with the lowest metric, from either family's table.
fn default_interface(table: &str) -> Option<&str> {
    let defaults = table.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [name, "00000000", _, _, _, _, metric, "00000000", ..] => Some((metric.parse().ok()?, name)),
        [_, "00", _, _, _, metric, _, _, _, name] => Some((u32::from_str_radix(metric, 16).ok()?, name)),
        _ => None,
    });
    defaults.filter(|(_, name)| *name != "lo").min().map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cheapest_default_route_wins() {
        let ipv4 = |name, to, metric, mask| format!("{name}\t{to}\t010200C0\t0003\t0\t0\t{metric}\t{mask}\t0\t0\t0\n");
        let ipv6 = |name, length, metric| format!("{0} {length} {0} 00 {0} {metric} 1 0 3 {name}\n", "0".repeat(32));
        let cases = [
            (String::new(), None),
            (ipv4("eth0", "000200C0", 0, "00FFFFFF"), None),
            (ipv4("wlan0", "00000000", 600, "00000000") + &ipv4("eth0", "00000000", 90, "00000000"), Some("eth0")),
            (ipv6("lo", "00", "ffffffff") + &ipv6("eth0", "40", "00000100"), None),
            (ipv6("lo", "00", "ffffffff") + &ipv6("eth1", "00", "00000400"), Some("eth1")),
        ];
        for (table, expected) in cases {
            assert_eq!(default_interface(&table), expected, "{table}");
        }
    }
}
