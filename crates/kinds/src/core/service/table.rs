//! `kubectl get services`.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kelson_types::core::v1::Service;
use serde_json::Value;

use crate::Column;
use kelson_object::age;

pub(super) const COLUMNS: &[Column] = &[
    Column::NAME,
    Column::string("Type"),
    Column::string("Cluster-IP"),
    Column::string("External-IP"),
    Column::string("Port(s)"),
    Column::AGE,
    Column::wide("Selector"),
];

pub(super) fn cells(service: &Service, now: Timestamp) -> Vec<Value> {
    let spec = &service.spec;
    let ports = spec.ports.iter().map(|port| match port.node_port {
        0 => format!("{}/{}", port.port, port.protocol),
        node_port => format!("{}:{node_port}/{}", port.port, port.protocol),
    });
    let cells = [
        service.metadata.name.clone(),
        spec.r#type.clone(),
        joined_or(spec.cluster_ips.iter().take(1).cloned(), "<none>"),
        external_addresses(service),
        joined_or(ports, "<none>"),
        age(service.metadata.creation_timestamp, now),
        joined_or(spec.selector.iter().map(|(key, value)| format!("{key}={value}")), "<none>"),
    ];
    cells.map(Value::from).into()
}

fn external_addresses(service: &Service) -> String {
    let external_ips = service.spec.external_ips.iter().cloned();
    match service.spec.r#type.as_str() {
        "ExternalName" => service.spec.external_name.clone(),
        "LoadBalancer" => {
            let entries = service.status.load_balancer.ingress.iter();
            let assigned: BTreeSet<_> =
                entries.filter_map(|entry| [&entry.ip, &entry.hostname].into_iter().find(|a| !a.is_empty())).collect();
            joined_or(assigned.into_iter().cloned().chain(external_ips), "<pending>")
        }
        _ => joined_or(external_ips, "<none>"),
    }
}

fn joined_or(items: impl Iterator<Item = String>, empty: &str) -> String {
    let items: Vec<String> = items.collect();
    if items.is_empty() { empty.to_owned() } else { items.join(",") }
}
