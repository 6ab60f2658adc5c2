//! Shows the caches to the name server.

use std::{net::IpAddr, sync::Arc};

use async_trait::async_trait;
use kelson_dns::{Directory, Endpoint, Port};

use super::{Machine, Settings};
use crate::{
    networking::model::Slice,
    objects::Node,
    real_nodes::{
        Ranges,
        service::{SLICES_BY_SERVICE, Service, service_of},
    },
    runtime::{Cache, Controller, Index, Key, Result, Setup},
};

const SERVICES_BY_ADDRESS: Index<Service> = Index { name: "address", terms: |it| terms(&it.spec.cluster_ips) };
const SERVICES_BY_NAMESPACE: Index<Service> =
    Index { name: "namespace", terms: |it| vec![it.metadata.namespace.clone()] };
const SLICES_BY_ADDRESS: Index<Slice> =
    Index { name: "address", terms: |slice| terms(slice.endpoints.iter().filter_map(|it| it.addresses.first())) };
const NODES_BY_ADDRESS: Index<Node> =
    Index { name: "address", terms: |node| terms(node.status.addresses.iter().map(|it| &it.address)) };

/// An IPv6 address has many spellings.
fn terms<'a>(addresses: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    addresses.into_iter().filter_map(|text| Some(text.parse::<IpAddr>().ok()?.to_string())).collect()
}

struct Caches {
    services: Cache<Service>,
    slices: Cache<Slice>,
    nodes: Cache<Node>,
    ranges: Ranges,
}

/// Its one key is reconciled once the caches are filled. Before that, names that exist would be denied.
struct Opener(Arc<Caches>, Arc<dyn Machine>);

pub fn build(setup: &Setup, settings: &Settings) -> Box<dyn Controller> {
    setup.queue().add(Key::cluster(&settings.node));
    let caches =
        Caches { services: setup.watch(), slices: setup.watch(), nodes: setup.watch(), ranges: settings.ranges };
    Box::new(Opener(Arc::new(caches), settings.machine.clone()))
}

#[async_trait]
impl Controller for Opener {
    async fn reconcile(&self, _: &Key) -> Result {
        self.1.serve_names(self.0.clone());
        Ok(())
    }
}

fn port(name: &str, protocol: &str, number: i32) -> Option<Port> {
    Some(Port { name: name.into(), protocol: protocol.into(), number: number.try_into().ok()? })
}

impl Directory for Caches {
    fn service(&self, namespace: &str, name: &str) -> Option<kelson_dns::Service> {
        let spec = &self.services.get(&Key::new(namespace, name))?.spec;
        let addresses: Vec<_> = spec.cluster_ips.iter().filter_map(|address| address.parse().ok()).collect();
        Some(match spec.r#type.as_str() {
            "ExternalName" => kelson_dns::Service::ExternalName(spec.external_name.clone()),
            _ if addresses.is_empty() => kelson_dns::Service::Headless,
            _ => {
                let ports = spec.ports.iter().filter_map(|it| port(&it.name, &it.protocol, it.port)).collect();
                kelson_dns::Service::ClusterIp { addresses, ports }
            }
        })
    }

    fn endpoints(&self, namespace: &str, service: &str) -> Vec<Endpoint> {
        let mut found = Vec::new();
        for slice in self.slices.lookup(&SLICES_BY_SERVICE, &Key::new(namespace, service).to_string()) {
            let ports: Arc<[Port]> =
                slice.ports.iter().filter_map(|it| port(&it.name, &it.protocol, it.port)).collect();
            let ready = slice.endpoints.iter().filter(|endpoint| endpoint.conditions.ready != Some(false));
            found.extend(ready.filter_map(|endpoint| {
                let address = endpoint.addresses.first()?.parse().ok()?;
                Some(Endpoint { address, hostname: endpoint.hostname.clone(), ports: ports.clone() })
            }));
        }
        found
    }

    fn has_services(&self, namespace: &str) -> bool {
        self.services.count(&SERVICES_BY_NAMESPACE, namespace) > 0
    }

    fn services_at(&self, address: IpAddr) -> Vec<(String, String)> {
        let term = address.to_string();
        let owners = self.services.lookup(&SERVICES_BY_ADDRESS, &term).into_iter().map(|it| it.metadata.key());
        let backed = self.slices.lookup(&SLICES_BY_ADDRESS, &term).into_iter().filter_map(|it| service_of(&it));
        owners.chain(backed).map(|key| (key.namespace().into(), key.name().into())).collect()
    }

    fn is_internal(&self, address: IpAddr) -> bool {
        matches!(address, IpAddr::V4(address) if self.ranges.contain(address))
    }

    fn is_client(&self, address: IpAddr) -> bool {
        matches!(address, IpAddr::V4(address) if self.ranges.pods.contains(&address))
            || self.nodes.count(&NODES_BY_ADDRESS, &address.to_string()) > 0
    }
}
