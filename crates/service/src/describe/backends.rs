//! Flattens EndpointSlices into backends.

use std::cmp::Reverse;
use std::net::IpAddr;

use k8s_openapi::api::core::v1::{ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::wire::Slice;
use super::{Backend, Port};
use crate::facts::{SpecFacts, canonical, protocol_or_default};

pub(super) fn distinct_endpoints(slices: &[Slice]) -> Vec<Backend> {
    distinct(slices.iter().flat_map(|slice| backends_in(slice, None)))
}

pub(super) fn by_port(spec: &ServiceSpec, slices: &[Slice]) -> Vec<Port> {
    spec.port_list().iter().map(|port| describe_port(port, slices)).collect()
}

fn describe_port(port: &ServicePort, slices: &[Slice]) -> Port {
    let identity = (port.name.as_deref().unwrap_or_default(), protocol_or_default(port.protocol.as_deref()));
    let serving = slices.iter().filter_map(|slice| {
        let offered = slice.ports().iter().find(|offered| offered.identity() == identity)?;
        Some(backends_in(slice, offered.port))
    });
    Port {
        name: identity.0.to_owned(),
        port: port.port,
        protocol: identity.1.to_owned(),
        target_port: match &port.target_port {
            Some(IntOrString::String(name)) => name.clone(),
            Some(IntOrString::Int(number)) => number.to_string(),
            None => port.port.to_string(),
        },
        node_port: port.node_port,
        backends: distinct(serving.flatten()),
    }
}

fn backends_in(slice: &Slice, port: Option<i32>) -> impl Iterator<Item = Backend> {
    slice.endpoints().iter().filter_map(move |endpoint| {
        Some(Backend {
            address: canonical(endpoint.addresses.first()?),
            port,
            state: endpoint.state(),
            pod: endpoint.pod().map(str::to_owned),
            node: endpoint.node_name.clone(),
            zone: endpoint.zone.clone(),
            slice: slice.metadata.name.clone(),
        })
    })
}

/// One backend per address and port, problems first. Of two copies the better one counts, since it gets the traffic.
fn distinct(backends: impl Iterator<Item = Backend>) -> Vec<Backend> {
    let mut backends: Vec<Backend> = backends.collect();
    backends.sort_by_cached_key(|backend| {
        let address = backend.address.parse::<IpAddr>().map_err(|_| backend.address.clone());
        (address, backend.port, Reverse(backend.state))
    });
    backends.dedup_by(|later, first| later.address == first.address && later.port == first.port);
    backends.sort_by_key(|backend| backend.state);
    backends
}
