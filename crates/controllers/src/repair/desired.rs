//! What the `kubernetes` Service, Endpoints and EndpointSlices should say, and how a live one differs.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
};

use kelson_types::{
    HasMetadata,
    core::v1::{Endpoints, Service},
    discovery::v1::EndpointSlice,
};
use serde_json::{Map, Value};

use crate::typed::Partial;

pub const NAME: &str = "kubernetes";
/// A slice has one list of ports, so each further port that servers listen on needs another.
pub const EXTRA_SLICE_PREFIX: &str = "kubernetes-port-";
pub const SERVICE_NAME_LABEL: &str = "kubernetes.io/service-name";

/// One object as it should be.
pub struct Desired<S> {
    pub name: String,
    /// Others may add labels to these.
    pub labels: &'static [(&'static str, &'static str)],
    /// All but its metadata and status, with every default spelled out.
    pub content: Partial<S>,
}

impl<S: HasMetadata> Desired<S> {
    /// The body that creates it.
    pub fn whole(&self) -> Partial<S> {
        let labels = BTreeMap::from_iter(self.labels.iter().copied());
        self.content.clone().with_metadata(fields!(meta::v1::ObjectMeta { name: self.name, labels: labels }))
    }
}

pub fn service(cluster_ip: IpAddr, servers: &[SocketAddr]) -> Desired<Service> {
    let target = servers.iter().map(SocketAddr::port).min().unwrap_or(443);
    let port =
        fields!(core::v1::ServicePort { name: "https", protocol: "TCP", port: 443, target_port: i32::from(target) });
    let content = fields!(core::v1::Service {
        spec.r#type: "ClusterIP",
        spec.cluster_ip: cluster_ip,
        spec.cluster_ips: [cluster_ip],
        spec.ip_families: [family(cluster_ip)],
        spec.ip_family_policy: "SingleStack",
        spec.internal_traffic_policy: "Cluster",
        spec.session_affinity: "None",
        spec.ports: [port],
    });
    Desired { name: NAME.into(), labels: &[("component", "apiserver"), ("provider", "kubernetes")], content }
}

pub fn endpoints(cluster_ip: IpAddr, servers: &[SocketAddr]) -> Desired<Endpoints> {
    let subset = |(port, ips): (u16, BTreeSet<String>)| {
        let addresses = Vec::from_iter(ips.iter().map(|ip| fields!(core::v1::EndpointAddress { ip: ip })));
        let port = fields!(core::v1::EndpointPort { name: "https", protocol: "TCP", port: i32::from(port) });
        fields!(core::v1::EndpointSubset { addresses: addresses, ports: [port] })
    };
    let subsets: Vec<_> = reachable(cluster_ip, servers).into_iter().map(subset).collect();
    let content =
        if subsets.is_empty() { Partial::object() } else { fields!(core::v1::Endpoints { subsets: subsets }) };
    Desired { name: NAME.into(), labels: &[("endpointslice.kubernetes.io/skip-mirror", "true")], content }
}

pub fn slices(cluster_ip: IpAddr, servers: &[SocketAddr]) -> Vec<Desired<EndpointSlice>> {
    let empty = |name| {
        let content = fields!(discovery::v1::EndpointSlice { address_type: family(cluster_ip) });
        Desired { name, labels: &[(SERVICE_NAME_LABEL, NAME)], content }
    };
    let mut slices = Vec::new();
    for (port, ips) in reachable(cluster_ip, servers) {
        let mut slice = empty(if slices.is_empty() { NAME.into() } else { format!("{EXTRA_SLICE_PREFIX}{port}") });
        let endpoints =
            ips.iter().map(|ip| fields!(discovery::v1::Endpoint { addresses: [ip], conditions.ready: true }));
        let port = fields!(discovery::v1::EndpointPort { name: "https", protocol: "TCP", port: i32::from(port) });
        set!(slice.content, endpoints: Vec::from_iter(endpoints), ports: [port]);
        slices.push(slice);
    }
    if slices.is_empty() {
        slices.push(empty(NAME.into()));
    }
    slices
}

/// The addresses at which a pod could reach a server through the cluster IP, by port.
fn reachable(cluster_ip: IpAddr, servers: &[SocketAddr]) -> BTreeMap<u16, BTreeSet<String>> {
    let mut by_port = BTreeMap::<_, BTreeSet<_>>::new();
    for server in servers {
        let link_local = match server.ip() {
            IpAddr::V4(ip) => ip.is_link_local(),
            IpAddr::V6(ip) => ip.is_unicast_link_local(),
        };
        let ip = server.ip();
        if ip.is_ipv4() == cluster_ip.is_ipv4() && !(link_local || ip.is_loopback() || ip.is_unspecified()) {
            by_port.entry(server.port()).or_default().insert(ip.to_string());
        }
    }
    by_port
}

fn family(ip: IpAddr) -> &'static str {
    if ip.is_ipv4() { "IPv4" } else { "IPv6" }
}

/// The merge patch that turns `live` into `wanted`. The fields that it sets are added to `fields`.
pub fn difference(live: &Value, wanted: &Value, path: &str, fields: &mut Vec<String>) -> Value {
    let names: BTreeSet<_> = [live, wanted].into_iter().filter_map(Value::as_object).flat_map(Map::keys).collect();
    let is_blank = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    let mut patch = Map::new();
    for name in names {
        let (live, wanted, path) = (&live[name], &wanted[name], format!("{path}{name}"));
        if live.is_object() && wanted.is_object() && live != wanted {
            patch.insert(name.clone(), difference(live, wanted, &format!("{path}."), fields));
        } else if live != wanted && !(is_blank(live) && is_blank(wanted)) {
            patch.insert(name.clone(), wanted.clone());
            fields.push(path);
        }
    }
    patch.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_port_gets_a_slice_of_the_servers_that_pods_can_reach() {
        let cases = [
            ("192.0.2.1:6443", "kubernetes 6443 192.0.2.1"),
            ("192.0.2.2:6443 192.0.2.1:6443 192.0.2.1:6443", "kubernetes 6443 192.0.2.1 192.0.2.2"),
            ("192.0.2.1:7443 192.0.2.2:6443", "kubernetes 6443 192.0.2.2, kubernetes-port-7443 7443 192.0.2.1"),
            ("127.0.0.1:6443 0.0.0.0:6443 169.254.0.1:6443 [2001:db8::1]:6443", "kubernetes null"),
        ];
        for (servers, expected) in cases {
            let servers: Vec<_> = servers.split(' ').map(|server| server.parse().unwrap()).collect();
            let show = |slice: &Desired<EndpointSlice>| {
                let endpoints = slice.content.as_json()["endpoints"].as_array().into_iter().flatten();
                let ips: String = endpoints.map(|it| format!(" {}", it["addresses"][0].as_str().unwrap())).collect();
                format!("{} {}{ips}", slice.name, slice.content.as_json()["ports"][0]["port"])
            };
            let slices = slices([10, 96, 0, 1].into(), &servers);
            assert_eq!(slices.iter().map(show).collect::<Vec<_>>().join(", "), expected);
        }
    }

    #[test]
    fn a_difference_restores_changed_fields_and_removes_added_ones() {
        let wanted = json!({"spec": {"type": "ClusterIP", "ports": [443], "same": 1}});
        let live = json!({"spec": {"type": "NodePort", "selector": {"a": "b"}, "same": 1}, "endpoints": []});
        let mut fields = Vec::new();
        let patch = difference(&live, &wanted, "", &mut fields);
        assert_eq!(patch, json!({"spec": {"type": "ClusterIP", "ports": [443], "selector": null}}));
        assert_eq!(fields, ["spec.ports", "spec.selector", "spec.type"]);
    }
}
