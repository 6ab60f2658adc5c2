//! NO_PROXY, read as Go programs read it.

use std::net::IpAddr;

use ipnet::IpNet;

use super::Address;

/// The hosts that are reached without the proxy.
#[derive(Clone, Debug, Default)]
pub struct NoProxy(Vec<Entry>);

#[derive(Clone, Debug)]
struct Entry {
    text: String,
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone, Debug)]
enum Hosts {
    All,
    Network(IpNet),
    /// The suffix starts with a dot.
    Domain {
        suffix: String,
        with_itself: bool,
    },
}

impl NoProxy {
    /// Entries that make no sense are passed over, as in Go: the variable is shared with other programs.
    pub fn parse(text: &str) -> Self {
        Self(text.split(',').filter_map(|entry| Entry::parse(&entry.trim().to_ascii_lowercase())).collect())
    }

    /// The first entry that covers an address.
    pub fn covering(&self, address: &Address) -> Option<&str> {
        let host = address.host.to_ascii_lowercase();
        let ip = host.parse::<IpAddr>().ok().map(|ip| ip.to_canonical());
        let covers = |entry: &&Entry| {
            let has_host = match &entry.hosts {
                Hosts::All => true,
                Hosts::Network(network) => ip.is_some_and(|ip| network.contains(&ip)),
                Hosts::Domain { suffix, with_itself } => {
                    ip.is_none()
                        && (host.ends_with(suffix) || (*with_itself && suffix.strip_prefix('.') == Some(&host)))
                }
            };
            has_host && entry.port.is_none_or(|port| port == address.port)
        };
        self.0.iter().find(covers).map(|entry| entry.text.as_str())
    }
}

impl Entry {
    fn parse(text: &str) -> Option<Self> {
        let entry = |hosts, port| Some(Self { text: text.to_owned(), hosts, port });
        if text == "*" {
            return entry(Hosts::All, None);
        }
        if let Ok(network) = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
            return entry(Hosts::Network(network), None);
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, "")) => (host, None),
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (text, None),
        };
        if let Ok(ip) = host.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>() {
            return entry(Hosts::Network(ip.into()), port);
        }
        match host.strip_prefix("*.").or_else(|| host.strip_prefix('.')) {
            _ if host.is_empty() => None,
            Some(domain) => entry(Hosts::Domain { suffix: format!(".{domain}"), with_itself: false }, port),
            None => entry(Hosts::Domain { suffix: format!(".{host}"), with_itself: true }, port),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_cover_what_they_cover_in_go() {
        let cases = [
            ("example.com", "example.com", 443, true),
            ("example.com", "a.example.com", 443, true),
            ("example.com", "notexample.com", 443, false),
            (".example.com", "example.com", 443, false),
            (".example.com", "a.b.example.com", 443, true),
            ("*.example.com", "a.example.com", 443, true),
            ("*.example.com", "example.com", 443, false),
            (" other ,, .SVC ", "Hook.Default.svc", 443, true),
            ("example.com:8443", "example.com", 443, false),
            ("example.com:8443", "a.example.com", 8443, true),
            ("a, *", "anything", 1, true),
            ("10.96.0.0/16", "10.96.3.4", 443, true),
            ("10.96.0.0/16", "10.97.3.4", 443, false),
            ("10.96.0.0/16", "hook.default.svc", 443, false),
            ("10.96.0.1:443", "10.96.0.1", 443, true),
            ("10.96.0.1:443", "10.96.0.1", 444, false),
            (".0.1", "10.96.0.1", 443, false),
            ("fd00::/8", "fd00::1", 443, true),
            ("fd00:0::1", "fd00::1", 443, true),
            ("[fd00::1]:443", "fd00::1", 443, true),
            ("[fd00::1]:443", "fd00::1", 80, false),
            (":443, example.com:https", "example.com", 443, false),
            ("", "example.com", 443, false),
        ];
        for (list, host, port, covered) in cases {
            assert_eq!(
                NoProxy::parse(list).covering(&Address::new(host, port)).is_some(),
                covered,
                "{list:?} {host}:{port}"
            );
        }
    }
}
