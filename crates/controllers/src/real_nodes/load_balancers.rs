//! Gives LoadBalancer Services the nodes' own addresses. kube-proxy then takes their ports on those addresses.

use std::{collections::BTreeSet, net::Ipv4Addr, ops::RangeInclusive, sync::Arc};

use super::{
    DNS_PORT, KUBELET_PORT, Ranges, Settings,
    service::{SLICES_BY_SERVICE, Service, service_of},
};
use crate::{
    networking::model::Slice,
    objects::{Node, ServicePort},
    runtime::{Cache, Controller, Index, Patch, Plan, Setup, WorkQueue},
};

const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
/// Taking one of these would cut a machine off.
const RESERVED: [(u16, &str); 6] = [
    (22, "SSH"),
    (2379, "etcd"),
    (2380, "etcd"),
    (DNS_PORT, "the cluster's DNS"),
    (KUBELET_PORT, "the kubelet"),
    (10256, "kube-proxy"),
];

/// The empty term finds them all.
const BY_PORT: Index<Service> = Index {
    name: "balanced-port",
    terms: |service| match is_ours(service) {
        true => service.spec.ports.iter().map(term).chain([String::new()]).collect(),
        false => Vec::new(),
    },
};

struct Rules {
    api_port: u16,
    node_ports: RangeInclusive<u16>,
}

pub fn build(setup: &Setup, settings: &Settings) -> Box<dyn Controller> {
    let (services, slices, nodes) = (setup.watch::<Service>(), setup.watch::<Slice>(), setup.watch::<Node>());
    let (rules, ranges) =
        (Rules { api_port: settings.api_port, node_ports: settings.node_ports.clone() }, settings.ranges);
    let (all, queue) = (services.clone(), setup.queue());
    services.on_change(move |change| {
        let ports = change.versions().filter(|service| is_ours(service)).flat_map(|service| &service.spec.ports);
        ports.for_each(|port| wake(&all, &term(port), &queue));
    });
    let (all, queue) = (services.clone(), setup.queue());
    nodes.on_change(move |change| {
        if change.alters(|node| offered_address(node, ranges)) {
            wake(&all, "", &queue);
        }
    });
    let (all, queue) = (services.clone(), setup.queue());
    slices.on_change(move |change| {
        let owners = change.versions().filter_map(service_of);
        owners
            .filter(|key| all.get(key).is_some_and(|it| is_ours(&it) && is_local(&it)))
            .for_each(|key| queue.add(key));
    });
    setup.planner(move |key, _| {
        let Some(service) = services.get(key).filter(|service| is_ours(service)) else { return Plan::new() };
        let rivals: Vec<_> =
            service.spec.ports.iter().flat_map(|port| services.lookup(&BY_PORT, &term(port))).collect();
        let slices = slices.lookup(&SLICES_BY_SERVICE, &key.to_string());
        rules.plan(&service, &rivals, addresses(&service, &nodes.all(), &slices, ranges))
    })
}

fn wake(services: &Cache<Service>, term: &str, queue: &WorkQueue) {
    services.lookup(&BY_PORT, term).iter().for_each(|service| queue.add(service.metadata.key()));
}

fn term(port: &ServicePort) -> String {
    format!("{}/{}", port.port, port.protocol)
}

/// A class names another implementation.
fn is_ours(service: &Service) -> bool {
    service.spec.r#type == "LoadBalancer" && service.spec.load_balancer_class.is_none()
}

fn is_local(service: &Service) -> bool {
    service.spec.external_traffic_policy == "Local"
}

fn offered_address(node: &Node, ranges: Ranges) -> Option<Ipv4Addr> {
    let is_offered = node.is_ready() && node.metadata.label(EXCLUDED).is_none();
    node.address().filter(|address| is_offered && ranges.suit_a_node(*address))
}

/// Those of the nodes that can take the Service's traffic.
fn addresses(service: &Service, nodes: &[Arc<Node>], slices: &[Arc<Slice>], ranges: Ranges) -> BTreeSet<String> {
    let ready = slices.iter().flat_map(|slice| &slice.endpoints).filter(|it| it.conditions.ready != Some(false));
    let hosts: BTreeSet<_> = ready.filter_map(|endpoint| endpoint.node_name.as_ref()).collect();
    let able = nodes.iter().filter(|node| !is_local(service) || hosts.contains(&node.metadata.name));
    able.filter_map(|node| offered_address(node, ranges)).map(|address| address.to_string()).collect()
}

impl Rules {
    /// `rivals` are the Services that have one of its ports.
    fn plan(&self, service: &Service, rivals: &[Arc<Service>], mut addresses: BTreeSet<String>) -> Plan {
        let asked = &service.spec.load_balancer_ip;
        addresses.retain(|address| asked.is_empty() || address == asked);
        let unknown =
            || (!asked.is_empty() && addresses.is_empty()).then(|| format!("No node offers the address {asked}"));
        let obstacle = self.reserved_port(service).or_else(|| self.taken_port(service, rivals)).or_else(unknown);
        addresses.retain(|_| obstacle.is_none());

        let mut plan = Plan::new();
        if !service.status.load_balancer.ingress.iter().map(|ingress| &ingress.ip).eq(&addresses) {
            let ingress = addresses.iter().map(|ip| fields!(core::v1::LoadBalancerIngress { ip: ip, ip_mode: "VIP" }));
            let ingress: Vec<_> = ingress.collect();
            plan =
                plan.patch(service, Patch::status(fields!(core::v1::ServiceStatus { load_balancer.ingress: ingress })));
        }
        match obstacle {
            Some(why) => plan.warn(service, "SyncLoadBalancerFailed", why),
            None => plan,
        }
    }

    fn reserved_port(&self, service: &Service) -> Option<String> {
        service.spec.ports.iter().filter_map(|port| u16::try_from(port.port).ok()).find_map(|port| {
            let fixed = RESERVED.into_iter().chain([(self.api_port, "the API")]).find(|(own, _)| *own == port);
            let owner = fixed.map(|(_, owner)| owner).or(self.node_ports.contains(&port).then_some("node ports"))?;
            Some(format!("On the nodes, port {port} is kept for {owner}"))
        })
    }

    /// Of Services that want one port, one that has addresses keeps it, and otherwise the oldest gets it.
    fn taken_port(&self, service: &Service, rivals: &[Arc<Service>]) -> Option<String> {
        let rank = |it: &Service| {
            (it.status.load_balancer.ingress.is_empty(), it.metadata.creation_timestamp, it.metadata.key())
        };
        let holds = |rival: &&Arc<Service>| {
            let (own, theirs) = (&service.spec.load_balancer_ip, &rival.spec.load_balancer_ip);
            let overlaps = own.is_empty() || theirs.is_empty() || own == theirs;
            overlaps && rank(rival) < rank(service) && self.reserved_port(rival).is_none()
        };
        let holder = rivals.iter().find(holds)?;
        let port =
            service.spec.ports.iter().map(term).find(|own| holder.spec.ports.iter().any(|it| term(it) == *own))?;
        Some(format!("On the nodes, port {port} belongs to the Service {}", holder.metadata.key()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        real_nodes::example_ranges,
        testing::{assert_plan, object},
    };

    fn service(name: &str, port: u16, change: Value) -> Arc<Service> {
        let spec = json!({"type": "LoadBalancer", "ports": [{"port": port, "protocol": "TCP"}]});
        let mut service = json!({"metadata": {"name": name}, "spec": spec});
        json_patch::merge(&mut service, &change);
        Arc::new(object(service))
    }

    #[test]
    fn a_service_gets_the_nodes_addresses_if_its_ports_are_free() {
        let has_one = || json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}});
        let asks = |address| json!({"spec": {"loadBalancerIP": address}});
        let new = |name, port| service(name, port, json!({}));
        let cases = [
            ("new", new("b", 80), None, "patch b/status ip:192.0.2.1 ipMode:VIP"),
            ("settled", service("b", 80, has_one()), None, ""),
            ("the API's port", new("b", 6443), None, "warn 6443 API"),
            ("edited to SSH's", service("b", 22, has_one()), None, "patch ingress=[]; warn SSH"),
            ("a node port", new("b", 30080), None, "warn node ports"),
            ("an earlier rival", new("b", 80), Some(new("a", 80)), "warn 80/TCP ns/a"),
            ("a rival that has it", new("b", 80), Some(service("c", 80, has_one())), "warn ns/c"),
            ("a later rival", new("b", 80), Some(new("c", 80)), "patch 192.0.2.1"),
            (
                "a rival elsewhere",
                service("b", 80, asks("192.0.2.1")),
                Some(service("a", 80, asks("192.0.2.2"))),
                "patch",
            ),
            ("no node's address", service("b", 80, asks("192.0.2.9")), None, "warn 192.0.2.9"),
        ];
        let rules = Rules { api_port: 6443, node_ports: 30000..=32767 };
        for (rule, service, rival, expected) in cases {
            let rivals = Vec::from_iter(rival.into_iter().chain([service.clone()]));
            assert_plan(rules.plan(&service, &rivals, ["192.0.2.1".into()].into()), expected, rule);
        }
    }

    #[test]
    fn only_nodes_that_can_take_the_traffic_are_listed() {
        let node = |host: u8, ready: &str, labels: Value| {
            let addresses = json!([{"type": "InternalIP", "address": format!("192.0.2.{host}")}]);
            let status = json!({"addresses": addresses, "conditions": [{"type": "Ready", "status": ready}]});
            Arc::new(object(json!({"metadata": {"name": format!("n{host}"), "labels": labels}, "status": status})))
        };
        let nodes = [
            node(1, "True", json!({})),
            node(2, "True", json!({})),
            node(3, "False", json!({})),
            node(4, "True", json!({EXCLUDED: ""})),
        ];
        let slices = [Arc::new(object(json!({"endpoints": [{"nodeName": "n2"}]})))];
        for (policy, expected) in [("Cluster", &["192.0.2.1", "192.0.2.2"][..]), ("Local", &["192.0.2.2"])] {
            let service = service("a", 80, json!({"spec": {"externalTrafficPolicy": policy}}));
            assert_eq!(Vec::from_iter(addresses(&service, &nodes, &slices, example_ranges())), expected);
        }
    }
}
