//! Whether a call goes straight to its address or through HTTPS_PROXY.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;

use super::{Address, NoProxy};

#[derive(Clone, Debug, Default)]
pub struct ProxySettings {
    /// An unusable value fails the calls that need the proxy, and no others.
    proxy: Option<Result<Proxy, &'static str>>,
    no_proxy: NoProxy,
}

#[derive(Clone)]
pub(super) struct Proxy {
    pub address: Address,
    pub uses_tls: bool,
    /// The value of Proxy-Authorization.
    pub credentials: Option<String>,
}

/// Leaves out the credentials.
impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.address)
    }
}

/// How a call travels, with the reason in words.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Way {
    /// What is dialled, or what the proxy is asked for.
    pub address: Address,
    pub is_tunnelled: bool,
    pub description: String,
}

/// The value of a variable such as HTTPS_PROXY, or of its lower-case form if it is unset or empty.
pub fn proxy_variable(name: &str) -> String {
    let values = [name, &name.to_lowercase()].map(|name| std::env::var(name).unwrap_or_default());
    values.into_iter().find(|value| !value.is_empty()).unwrap_or_default()
}

impl ProxySettings {
    pub fn from_environment() -> Self {
        Self::new(&proxy_variable("HTTPS_PROXY"), &proxy_variable("NO_PROXY"))
    }

    pub fn new(https_proxy: &str, no_proxy: &str) -> Self {
        let https_proxy = Some(https_proxy.trim()).filter(|url| !url.is_empty());
        Self { proxy: https_proxy.map(Proxy::parse), no_proxy: NoProxy::parse(no_proxy) }
    }

    pub(super) fn proxy(&self) -> Option<&Proxy> {
        self.proxy.as_ref()?.as_ref().ok()
    }

    /// Chooses for a target that has these names and resolves to this address. A proxy would be asked for `tunnel_to`.
    pub(super) fn choose(&self, names: &[Address], resolved: Address, tunnel_to: &Address) -> Result<Way, String> {
        let Some(proxy) = &self.proxy else { return Ok(Way::direct(resolved, "HTTPS_PROXY is not set")) };
        if resolved.is_loopback() {
            return Ok(Way::direct(resolved, "loopback is never proxied"));
        }
        let mut known: Vec<&Address> = names.iter().chain([&resolved]).collect();
        known.dedup();
        if let Some((entry, name)) = known.iter().find_map(|name| Some((self.no_proxy.covering(name)?, name))) {
            let why = format!("the NO_PROXY entry {entry:?} covers {}", name.host);
            return Ok(Way::direct(resolved, &why));
        }
        let hosts: Vec<&str> = known.iter().map(|name| name.host.as_str()).collect();
        let why = format!("no NO_PROXY entry covers {}", hosts.join(" or "));
        let proxy = proxy.as_ref().map_err(|fault| format!("{why}, and HTTPS_PROXY {fault}"))?;
        let description = format!("through the proxy {} to {tunnel_to}, because {why}", proxy.address);
        Ok(Way { address: tunnel_to.clone(), is_tunnelled: true, description })
    }
}

impl Way {
    pub fn direct(address: Address, why: &str) -> Self {
        Self { description: format!("directly to {address}, because {why}"), address, is_tunnelled: false }
    }
}

impl Proxy {
    /// An error never repeats the text, which may hold a password.
    fn parse(text: &str) -> Result<Self, &'static str> {
        let with_scheme = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
        let url = url::Url::parse(&with_scheme).map_err(|_| "is not a URL")?;
        if !["http", "https"].contains(&url.scheme()) {
            return Err("must be an http or https URL");
        }
        // An unescaped `/`, `?` or `#` in a password would make the user's name pass for the host.
        if url[url::Position::BeforePath..].contains('@') {
            return Err("has credentials that are not percent-encoded");
        }
        let (host, port) = url.host_str().zip(url.port_or_known_default()).ok_or("has no host")?;
        let credentials = (!url.username().is_empty() || url.password().is_some()).then(|| {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            format!("Basic {}", BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<u8>>()))
        });
        Ok(Self { address: Address::new(host, port), uses_tls: url.scheme() == "https", credentials })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(https_proxy: &str, no_proxy: &str, resolved: &str) -> Result<Way, String> {
        let names = ["hook.shop.svc", "hook.shop.svc.cluster.local"].map(|name| Address::new(name, 443));
        ProxySettings::new(https_proxy, no_proxy).choose(&names, Address::new(resolved, 443), &names[0])
    }

    #[test]
    fn any_name_or_the_address_avoids_the_proxy_and_the_way_says_why() {
        let cases = [
            ("", "", "10.96.0.7", "directly to 10.96.0.7:443, because HTTPS_PROXY is not set"),
            ("proxy:3128", "", "127.0.0.1", "directly to 127.0.0.1:443, because loopback is never proxied"),
            ("proxy:3128", ".svc", "10.96.0.7", "entry \".svc\" covers hook.shop.svc"),
            ("proxy:3128", "cluster.local", "10.96.0.7", "covers hook.shop.svc.cluster.local"),
            ("proxy:3128", "10.96.0.0/16", "10.96.0.7", "covers 10.96.0.7"),
            (
                "proxy:3128",
                "example.com",
                "10.96.0.7",
                "through the proxy proxy:3128 to hook.shop.svc:443, because no NO_PROXY entry covers hook.shop.svc or \
              hook.shop.svc.cluster.local or 10.96.0.7",
            ),
        ];
        for (proxy, no_proxy, resolved, expected) in cases {
            let way = choose(proxy, no_proxy, resolved).unwrap();
            assert!(way.description.ends_with(expected), "{way:?}");
            assert_eq!(way.is_tunnelled, expected.starts_with("through"));
        }
    }

    #[test]
    fn credentials_are_sent_and_never_shown() {
        let settings = ProxySettings::new("http://me:s%40cret@proxy:3128", "");
        assert_eq!(settings.proxy().unwrap().credentials.as_deref(), Some("Basic bWU6c0BjcmV0"));
        for url in
            ["http://me:s%40cret@proxy:3128", "socks5://me:cret@proxy", "http://me:cret@", "http://cret:1/x@proxy"]
        {
            let shown = format!("{:?} {:?}", ProxySettings::new(url, ""), choose(url, "", "10.96.0.7"));
            assert!(!shown.contains("cret") && !shown.contains("bWU6"), "{shown}");
        }
    }

    #[test]
    fn an_unusable_proxy_is_never_bypassed() {
        assert!(choose("socks5://proxy", "", "10.96.0.7").unwrap_err().ends_with("must be an http or https URL"));
        assert!(choose("socks5://proxy", ".svc", "10.96.0.7").is_ok());
    }
}
