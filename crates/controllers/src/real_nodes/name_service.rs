//! Leads the DNS Service to the name server on each node. A hint keeps a pod's queries on its own node.

use std::sync::Arc;

use super::{DNS_PORT, DNS_SERVICE, NODE_KEY, Settings, service::Service};
use crate::{
    networking::model::{Endpoint, Hint, Hints, MANAGED_BY_LABEL, Port, Readiness, SERVICE_NAME_LABEL, Slice},
    objects::Node,
    runtime::{Controller, Key, Kind, Patch, Plan, Setup},
};

const NAMESPACE: &str = "kube-system";
/// What a slice holds. The pods of further nodes ask these.
const MAX_ENDPOINTS: usize = 1000;

pub fn build(setup: &Setup, _: &Settings) -> Box<dyn Controller> {
    let (services, slices, nodes) = (setup.watch::<Service>(), setup.watch::<Slice>(), setup.watch::<Node>());
    let (own, queue) = (Key::new(NAMESPACE, DNS_SERVICE), setup.queue());
    let wake = move |key: Option<&Key>| {
        if key.is_none_or(|key| *key == own) {
            queue.add(own.clone());
        }
    };
    let (for_services, for_slices) = (wake.clone(), wake.clone());
    services.on_change(move |change| for_services(Some(change.key)));
    slices.on_change(move |change| for_slices(Some(change.key)));
    nodes.on_change(move |change| {
        if change.alters(endpoint) {
            wake(None);
        }
    });
    setup.planner(move |key, _| {
        services.get(key).map_or_else(Plan::new, |service| plan(&service, slices.get(key).as_deref(), &nodes.all()))
    })
}

fn endpoint(node: &Node) -> Option<Endpoint> {
    node.metadata.annotation(NODE_KEY)?;
    let (name, is_ready) = (&node.metadata.name, Some(node.is_ready()));
    Some(Endpoint {
        addresses: [node.address()?.to_string()].into(),
        conditions: Readiness { ready: is_ready, serving: is_ready, terminating: Some(false) },
        node_name: Some(name.clone()),
        hints: Some(Hints { for_nodes: vec![Hint { name: name.clone() }], ..Hints::default() }.into()),
        ..Endpoint::default()
    })
}

fn plan(service: &Service, slice: Option<&Slice>, nodes: &[Arc<Node>]) -> Plan {
    let endpoints: Vec<_> = nodes.iter().filter_map(|node| endpoint(node)).take(MAX_ENDPOINTS).collect();
    let ports = [("dns", "UDP"), ("dns-tcp", "TCP")].map(|(name, protocol)| Port {
        name: name.into(),
        port: DNS_PORT.into(),
        protocol: protocol.into(),
        app_protocol: None,
    });
    let mut wanted = fields!(discovery::v1::EndpointSlice { endpoints: endpoints, ports: ports });
    match slice {
        Some(slice) if slice.endpoints == endpoints && slice.ports == ports => Plan::new(),
        Some(slice) => Plan::new().patch(slice, Patch::merge(wanted)),
        None => {
            set!(wanted,
                metadata.name: DNS_SERVICE,
                metadata.labels[SERVICE_NAME_LABEL]: DNS_SERVICE,
                metadata.labels[MANAGED_BY_LABEL]: "kelson.dev",
                metadata.owner_references: [service.metadata.as_controller(Service::RESOURCE)],
                address_type: "IPv4",
            );
            Plan::new().create::<Slice>(NAMESPACE, wanted)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, object};

    #[test]
    fn only_the_nodes_that_kelson_runs_are_endpoints() {
        let node = |annotations, address| {
            let status = json!({"addresses": [{"type": "InternalIP", "address": address}]});
            Arc::new(object::<Node>(json!({"metadata": {"annotations": annotations}, "status": status})))
        };
        let nodes = [node(json!({NODE_KEY: "k"}), "192.0.2.1"), node(json!({}), "192.0.2.2")];
        let (service, stale) = (object(json!({})), object(json!({})));
        let made = plan(&service, None, &nodes);
        assert!(!made.describe()[0].contains("192.0.2.2"));
        assert_plan(made, "create name=kube-dns 192.0.2.1 forNodes ready:false port:10053", "new");
        assert_plan(plan(&service, Some(&stale), &nodes), "patch 192.0.2.1", "stale");
    }
}
