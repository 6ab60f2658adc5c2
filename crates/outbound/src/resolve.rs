//! From a target to the way that a call takes. The server has no cluster DNS, so it reads Services itself.

use kelson_catalog::Stored;
use kelson_clock::Random;
use kelson_store::{Collection, Key, Store};
use kelson_types::Json;
use kelson_types::core::v1::{Service, ServiceSpec};
use kelson_types::discovery::v1::{Endpoint, EndpointSlice};

use super::proxy::Way;
use super::{Address, Settings, Target};

const SERVICE_LABEL: &str = "kubernetes.io/service-name";
const SIMULATED_LABEL: &str = "kelson.dev/simulated";

pub(super) struct Resolver {
    pub settings: Settings,
    services: Collection,
    slices: Collection,
    nodes: Collection,
    random: Random,
}

/// Why a target cannot be reached, with the reason that an APIService's condition gives.
#[derive(Debug)]
pub struct Fault {
    pub reason: &'static str,
    pub message: String,
}

/// One ready endpoint of a Service's port.
struct Backend {
    address: Address,
    is_simulated: bool,
}

impl Resolver {
    pub fn new(store: &Store, settings: Settings, random: &Random) -> Self {
        Self {
            settings,
            random: random.clone(),
            services: kelson_catalog::collection(store, "", "services"),
            slices: kelson_catalog::collection(store, "discovery.k8s.io", "endpointslices"),
            nodes: kelson_catalog::collection(store, "", "nodes"),
        }
    }

    pub fn way_to(&self, target: &Target) -> Result<Way, String> {
        if let Some(way) = self.fixed_way(target) {
            return Ok(way);
        }
        let Settings { proxy, cluster_domain, .. } = &self.settings;
        let resolved = match target {
            Target::Host(address) => address.clone(),
            Target::Service { namespace, name, port } => {
                self.service_address(&Key::new(namespace, name), *port, false).map_err(|fault| fault.message)?
            }
        };
        let names = target.names(self.settings.domain());
        let tunnel_to = if cluster_domain.is_some() { names.last() } else { names.first() };
        proxy.choose(&names, resolved.clone(), tunnel_to.unwrap_or(&resolved))
    }

    pub fn check_backends(&self, target: &Target) -> Result<(), Fault> {
        match target {
            Target::Service { namespace, name, port } if self.fixed_way(target).is_none() => {
                self.service_address(&Key::new(namespace, name), *port, true).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// The way to a Service that need not exist as an object.
    fn fixed_way(&self, target: &Target) -> Option<Way> {
        let Target::Service { namespace, name, port } = target else { return None };
        if let Some(route) =
            self.settings.routes.iter().find(|route| (&route.namespace, &route.name) == (namespace, name))
        {
            return Some(Way::direct(route.to.clone(), "--webhook-route says so"));
        }
        let own =
            self.settings.own_address.filter(|_| (&**namespace, &**name, *port) == ("default", "kubernetes", 443))?;
        Some(Way::direct(Address::new(&own.ip().to_string(), own.port()), "that is this server"))
    }

    fn service_address(&self, key: &Key, port: u16, needs_endpoint: bool) -> Result<Address, Fault> {
        let fault = |reason, message| Fault { reason, message };
        let service = self.services.cached().get(key).and_then(|service| read::<Service>(&service));
        let service = service.ok_or_else(|| {
            fault("ServiceNotFound", format!("service {:?} not found in {}", key.name(), key.namespace()))
        })?;
        let ServiceSpec { r#type, external_name, cluster_ip, ports, selector, .. } = service.spec;
        if r#type == "ExternalName" {
            return Ok(Address::new(external_name.trim_end_matches('.'), port));
        }
        let entry = ports.iter().find(|entry| entry.port == i32::from(port) && entry.protocol == "TCP");
        let entry =
            entry.ok_or_else(|| fault("ServicePortError", format!("the Service {key} has no TCP port {port}")))?;
        let (simulated, real): (Vec<_>, Vec<_>) =
            self.backends(key, &entry.name).into_iter().partition(|backend| backend.is_simulated);
        let would_be_simulated = || !selector.is_empty() && self.nodes.cached().all(None).iter().any(is_simulated);
        let routes_to_endpoints = self.settings.route_to_endpoints;
        match self.random.rng().choice(real) {
            None if !simulated.is_empty() || would_be_simulated() => Err(fault(
                "MissingEndpoints",
                format!(
                    "the Service {key} has no ready pods but simulated ones, which run no code; to send its calls to a \
                 process of yours, start with --webhook-route {key}=HOST:PORT"
                ),
            )),
            None if needs_endpoint || routes_to_endpoints => {
                Err(fault("MissingEndpoints", format!("no endpoints available for service {:?}", key.name())))
            }
            // Through the cluster IP a call could still end up at a simulated pod.
            Some(backend) if routes_to_endpoints || !simulated.is_empty() => Ok(backend.address),
            _ if cluster_ip == "None" => Err(fault(
                "ServiceAccessError",
                format!("the Service {key} is headless, which needs --enable-aggregator-routing"),
            )),
            _ => Ok(Address::new(&cluster_ip, port)),
        }
    }

    fn backends(&self, service: &Key, port_name: &str) -> Vec<Backend> {
        let mut backends = Vec::new();
        let slices = self.slices.cached().all(Some(service.namespace()));
        for slice in slices.iter().filter(|slice| slice.label(SERVICE_LABEL) == Some(service.name())) {
            let Some(slice) = read::<EndpointSlice>(slice) else { continue };
            let port = slice.ports.iter().find(|port| port.name.as_deref().unwrap_or_default() == port_name);
            let Some(port) = port.and_then(|port| u16::try_from(port.port?).ok()) else { continue };
            let ready = slice.endpoints.iter().filter(|endpoint| endpoint.conditions.ready != Some(false));
            backends.extend(ready.filter_map(|endpoint| self.backend(endpoint, port)));
        }
        backends
    }

    fn backend(&self, endpoint: &Endpoint, port: u16) -> Option<Backend> {
        let node = endpoint.node_name.as_ref().and_then(|name| self.nodes.cached().get(&Key::new("", name)));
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

fn read<T: Json>(object: &Stored) -> Option<T> {
    kelson_catalog::tree_of(object).map(T::from_value).ok()
}
