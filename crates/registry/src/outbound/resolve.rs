//! From a target to the way that a call takes. The server has no cluster DNS, so it reads Services itself.

use kelson_store::{Collection, Key, Store};
use kelson_types::Json;
use kelson_types::core::v1::{Service, ServiceSpec};
use kelson_types::discovery::v1::{Endpoint, EndpointSlice};

use super::proxy::Way;
use super::{Address, Settings, Target};
use crate::{Stored, catalog};

const SERVICE_LABEL: &str = "kubernetes.io/service-name";
const SIMULATED_LABEL: &str = "kelson.dev/simulated";

pub(super) struct Resolver {
    pub settings: Settings,
    services: Collection,
    slices: Collection,
    nodes: Collection,
}

/// One ready endpoint of a Service's port.
struct Backend {
    address: Address,
    is_simulated: bool,
}

impl Resolver {
    pub fn new(store: &Store, settings: Settings) -> Self {
        Self {
            settings,
            services: catalog::collection(store, "", "services"),
            slices: catalog::collection(store, "discovery.k8s.io", "endpointslices"),
            nodes: catalog::collection(store, "", "nodes"),
        }
    }

    pub fn way_to(&self, target: &Target) -> Result<Way, String> {
        let Settings { routes, own_address, proxy, cluster_domain, .. } = &self.settings;
        let resolved = match target {
            Target::Host(address) => address.clone(),
            Target::Service { namespace, name, port } => {
                if let Some(route) = routes.iter().find(|route| (&route.namespace, &route.name) == (namespace, name)) {
                    return Ok(Way::direct(route.to.clone(), "--webhook-route says so"));
                }
                if let (Some(own), "default", "kubernetes", 443) = (own_address, &**namespace, &**name, port) {
                    return Ok(Way::direct(Address::new(&own.ip().to_string(), own.port()), "that is this server"));
                }
                self.service_address(&Key::new(namespace, name), *port)?
            }
        };
        let names = target.names(self.settings.domain());
        let tunnel_to = if cluster_domain.is_some() { names.last() } else { names.first() };
        proxy.choose(&names, resolved.clone(), tunnel_to.unwrap_or(&resolved))
    }

    fn service_address(&self, key: &Key, port: u16) -> Result<Address, String> {
        let service = self.services.get(key).ok_or_else(|| format!("service {:?} not found", key.name()))?;
        let ServiceSpec { r#type, external_name, cluster_ip, ports, selector, .. } = read::<Service>(&service)?.spec;
        if r#type == "ExternalName" {
            return Ok(Address::new(external_name.trim_end_matches('.'), port));
        }
        let port_name = ports.iter().find(|entry| entry.port == i32::from(port) && entry.protocol == "TCP");
        let port_name = &port_name.ok_or_else(|| format!("the Service {key} has no TCP port {port}"))?.name;
        // Most clusters have neither reason to look at the endpoints.
        let looks_at_endpoints = self.settings.route_to_endpoints || !self.nodes.is_empty();
        let backends = if looks_at_endpoints { self.backends(key, port_name)? } else { Vec::new() };
        let (simulated, real): (Vec<_>, Vec<_>) = backends.into_iter().partition(|backend| backend.is_simulated);
        let would_be_simulated = || !selector.is_empty() && self.nodes.all(None).iter().any(is_simulated);
        if real.is_empty() && (!simulated.is_empty() || would_be_simulated()) {
            return Err(format!(
                "the Service {key} has no ready pods but simulated ones, which run no code; to send its calls to a \
                 process of yours, start with --webhook-route {key}=HOST:PORT"
            ));
        }
        if self.settings.route_to_endpoints {
            let backend =
                fastrand::choice(real).ok_or_else(|| format!("no endpoints available for service {:?}", key.name()))?;
            return Ok(backend.address);
        }
        if cluster_ip == "None" {
            return Err(format!("the Service {key} is headless, which needs --enable-aggregator-routing"));
        }
        Ok(Address::new(&cluster_ip, port))
    }

    fn backends(&self, service: &Key, port_name: &str) -> Result<Vec<Backend>, String> {
        let mut backends = Vec::new();
        let slices = self.slices.all(Some(service.namespace()));
        for slice in slices.iter().filter(|slice| slice.label(SERVICE_LABEL) == Some(service.name())) {
            let slice = read::<EndpointSlice>(slice)?;
            let port = slice.ports.iter().find(|port| port.name.as_deref().unwrap_or_default() == port_name);
            let Some(port) = port.and_then(|port| u16::try_from(port.port?).ok()) else { continue };
            let ready = slice.endpoints.iter().filter(|endpoint| endpoint.conditions.ready != Some(false));
            backends.extend(ready.filter_map(|endpoint| self.backend(endpoint, port)));
        }
        Ok(backends)
    }

    fn backend(&self, endpoint: &Endpoint, port: u16) -> Option<Backend> {
        let node = endpoint.node_name.as_ref().and_then(|name| self.nodes.get(&Key::new("", name)));
        Some(Backend {
            address: Address::new(endpoint.addresses.first()?, port),
            is_simulated: node.as_ref().is_some_and(is_simulated),
        })
    }
}

/// Whether a node exists in name only, so that nothing on it may be dialled.
pub fn is_simulated(node: &Stored) -> bool {
    node.label(SIMULATED_LABEL) == Some("true")
}

fn read<T: Json>(object: &Stored) -> Result<T, String> {
    catalog::tree_of(object).map(T::from_value).map_err(|error| error.to_string())
}
