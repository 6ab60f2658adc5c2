//! The far end of a `proxy` subresource, whose name has the form `[SCHEME:]NAME[:PORT]`.

use std::net::IpAddr;

use kelson_catalog::{Call, Result};
use kelson_meta::ApiError;
use kelson_outbound::{Address, Client, Target, Trust};
use kelson_table::Change;
use kelson_types::core::v1::{EndpointAddress, Endpoints, Pod, Service};

use super::{Destination, Locator};

const PROXIES_BY_SLICES: Change = Change::since("1.37");

#[derive(Debug, PartialEq)]
struct Named<'a> {
    uses_tls: bool,
    name: &'a str,
    /// A number, the name of a Service's port, or empty.
    port: &'a str,
}

impl<'a> Named<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (scheme, name, port) = match text.split(':').collect::<Vec<_>>()[..] {
            [name] => ("", name, ""),
            [name, port] => ("", name, port),
            [scheme @ ("" | "http" | "https"), name, port] => (scheme, name, port),
            _ => return None,
        };
        (!name.is_empty()).then_some(Self { uses_tls: scheme == "https", name, port })
    }

    fn port_number(&self) -> Result<Option<u16>> {
        let refuse = |_| ApiError::bad_request(format!("the port {:?} is not a port number", self.port));
        (!self.port.is_empty()).then(|| self.port.parse().map_err(refuse)).transpose()
    }
}

impl Locator<'_> {
    pub(super) async fn proxy_to(&self, call: &Call, path: &str) -> Result<Destination> {
        let named = Named::parse(&call.name).ok_or_else(|| {
            ApiError::bad_request(format!("{:?} is not of the form NAME, NAME:PORT or http[s]:NAME:PORT", call.name))
        })?;
        let client = match call.resource.name.resource.as_str() {
            "nodes" => self.node_client(&named).await?,
            "pods" => self.workload_client(&named, self.pod_address(&call.namespace, &named)?)?,
            _ => self.workload_client(&named, self.service_address(&call.namespace, &named)?)?,
        };
        Ok(Destination { client, path: path.to_owned(), query: Vec::new() })
    }

    /// The server's certificate is shown to the kubelet's own port and to nothing else.
    async fn node_client(&self, named: &Named<'_>) -> Result<Client> {
        let kubelet = self.kubelet_address(named.name)?;
        let resolved = tokio::net::lookup_host((kubelet.host.as_str(), kubelet.port)).await;
        let resolved = resolved.map_err(|why| ApiError::bad_request(format!("cannot look up {}: {why}", kubelet.host)));
        resolved?.try_for_each(|address| proxyable(&address.ip().to_string()).map(drop))?;
        match named.port_number()?.filter(|&port| port != kubelet.port) {
            None => self.kubelet_client(kubelet, true),
            Some(port) => self.workload_client(named, Address { port, ..kubelet }),
        }
    }

    fn workload_client(&self, named: &Named, address: Address) -> Result<Client> {
        let client = match named.uses_tls {
            true => self.streams.outbound.client(Target::Host(address), &Trust::Anyone, None),
            false => self.streams.outbound.plain_client(address),
        };
        client.map_err(ApiError::internal)
    }

    fn pod_address(&self, namespace: &str, named: &Named) -> Result<Address> {
        let pod: Pod = self.core("pods", namespace, named.name)?;
        self.refuse_simulated_pod(&pod)?;
        let declared = pod.spec.containers.iter().find_map(|it| u16::try_from(it.ports.first()?.container_port).ok());
        let port = named.port_number()?.or(declared).unwrap_or(if named.uses_tls { 443 } else { 80 });
        Ok(Address::new(proxyable(&pod.status.pod_ip)?, port))
    }

    fn service_address(&self, namespace: &str, named: &Named) -> Result<Address> {
        let name = named.name;
        let port_name = match named.port.parse::<i64>() {
            Err(_) => named.port.to_owned(),
            Ok(number) => {
                let ports = self.core::<Service>("services", namespace, name)?.spec.ports;
                let missing = || ApiError::unavailable(format!("no service port {number} found for service {name:?}"));
                ports.into_iter().find(|port| i64::from(port.port) == number).ok_or_else(missing)?.name
            }
        };
        let mut candidates = match self.streams.verbs.profile().has(PROXIES_BY_SLICES) {
            true => self.in_slices(namespace, name, &port_name)?,
            false => self.in_endpoints(namespace, name, &port_name)?,
        };
        self.streams.random.rng().shuffle(&mut candidates);
        let mut note = "";
        for (address, port) in candidates {
            match self.pod_behind(namespace, &address) {
                Some(pod) if self.refuse_simulated_pod(&pod).is_err() => {
                    note = ": its pods are simulated, and run no code";
                }
                Some(_) => return Ok(Address::new(proxyable(&address.ip)?, port)),
                None => {}
            }
        }
        Err(ApiError::unavailable(format!("no endpoints available for service {name:?}{note}")))
    }

    /// The ready addresses of a Service's port.
    fn in_endpoints(&self, namespace: &str, service: &str, port_name: &str) -> Result<Vec<(EndpointAddress, u16)>> {
        let endpoints = self.core("endpoints", namespace, service);
        let Endpoints { subsets, .. } = endpoints.map_err(|error| error.with_details("", "services", service))?;
        let mut found = Vec::new();
        for subset in subsets {
            let port = subset.ports.iter().find(|port| port.name == port_name);
            let Some(port) = port.and_then(|port| port.port.try_into().ok()) else { continue };
            found.extend(subset.addresses.into_iter().map(|address| (address, port)));
        }
        Ok(found)
    }

    fn in_slices(&self, namespace: &str, service: &str, port_name: &str) -> Result<Vec<(EndpointAddress, u16)>> {
        let mut found = Vec::new();
        for slice in self.slices(namespace, service)? {
            let port = slice.ports.iter().find(|port| port.name.as_deref().unwrap_or_default() == port_name);
            let Some(port) = port.and_then(|port| port.port?.try_into().ok()) else { continue };
            let ready = slice.endpoints.into_iter().filter(|endpoint| endpoint.conditions.ready != Some(false));
            found.extend(ready.filter_map(|endpoint| {
                let (ip, target_ref) = (endpoint.addresses.into_iter().next()?, endpoint.target_ref);
                Some((EndpointAddress { ip, target_ref, ..EndpointAddress::default() }, port))
            }));
        }
        Ok(found)
    }

    /// Whoever may write endpoints could name any address, so only that of a pod in the same namespace counts.
    fn pod_behind(&self, namespace: &str, address: &EndpointAddress) -> Option<Pod> {
        let reference = address.target_ref.as_ref().filter(|it| it.kind == "Pod" && it.namespace == namespace)?;
        let pod: Pod = self.core("pods", namespace, &reference.name).ok()?;
        pod.status.pod_ips.iter().any(|own| own.ip == address.ip).then_some(pod)
    }
}

/// Keeps the proxy away from what only the server's own machine can reach, such as a cloud's metadata service.
fn proxyable(ip: &str) -> Result<&str> {
    let is_allowed = ip.parse().is_ok_and(|ip: IpAddr| {
        let is_local = match ip.to_canonical() {
            IpAddr::V4(ip) => ip.is_link_local() || ip.is_broadcast(),
            IpAddr::V6(ip) => ip.is_unicast_link_local(),
        };
        let ip = ip.to_canonical();
        !(is_local || ip.is_loopback() || ip.is_unspecified() || ip.is_multicast())
    });
    let why = if ip.is_empty() { "the pod has no IP yet".to_owned() } else { format!("{ip} is not global unicast") };
    if is_allowed { Ok(ip) } else { Err(ApiError::bad_request(format!("address not allowed: {why}"))) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_global_unicast_addresses_are_proxied_to() {
        for ip in ["10.0.0.1", "192.0.2.1", "fd00::1", "::ffff:10.0.0.1"] {
            assert!(proxyable(ip).is_ok(), "{ip}");
        }
        let refused = "127.0.0.2 0.0.0.0 169.254.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 ff02::1 ::ffff:127.0.0.1";
        for ip in refused.split(' ').chain(["", "localhost", "0177.0.0.1"]) {
            assert!(proxyable(ip).is_err(), "{ip}");
        }
    }
}
