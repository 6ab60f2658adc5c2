//! The records that a name has, by version 1.1.0 of Kubernetes' DNS specification.

use std::collections::BTreeSet;
use std::net::IpAddr;

use hickory_proto::rr::rdata::{CNAME, PTR, SOA, SRV, TXT};
use hickory_proto::rr::{Name, RData, Record};

use crate::{Directory, Endpoint, Port, Service};

/// Short, since the endpoints of a headless Service come and go.
pub(crate) const TTL: u32 = 5;
const SCHEMA_VERSION: &str = "1.1.0";

pub(crate) enum Lookup {
    /// The name exists. It has no records if it is only the parent of others.
    Found(Vec<RData>),
    Missing,
    /// It is another server's to answer.
    Foreign,
}

pub(crate) struct Zone<'a> {
    pub domain: &'a Name,
    pub directory: &'a dyn Directory,
}

impl Zone<'_> {
    pub fn look_up(&self, name: &Name) -> Lookup {
        if !self.domain.zone_of(name) {
            let network = name.parse_arpa_name().ok().filter(|it| it.prefix_len() == it.max_prefix_len());
            return network.map_or(Lookup::Foreign, |network| self.reverse(network.addr()));
        }
        let own_labels = name.iter().take(name.iter().count() - self.domain.iter().count());
        let labels: Vec<_> = own_labels.map(|label| String::from_utf8_lossy(label).to_ascii_lowercase()).collect();
        let labels: Vec<_> = labels.iter().map(String::as_str).collect();
        self.forward(&labels).map_or(Lookup::Missing, Lookup::Found)
    }

    /// It tells a client for how long to remember that there is no record.
    pub fn authority(&self) -> Record {
        Record::from_rdata(self.domain.clone(), TTL, self.start_of_authority())
    }

    fn start_of_authority(&self) -> RData {
        let server = self.name(&["kube-dns", "kube-system", "svc"]).unwrap_or_else(|| self.domain.clone());
        RData::SOA(SOA::new(server, self.domain.clone(), 1, 7200, 1800, 86400, TTL))
    }

    fn forward(&self, labels: &[&str]) -> Option<Vec<RData>> {
        match *labels {
            [] => Some(vec![self.start_of_authority()]),
            ["dns-version"] => Some(vec![RData::TXT(TXT::try_from(SCHEMA_VERSION.to_owned()).ok()?)]),
            ["svc" | "pod"] | [_, "pod"] => Some(Vec::new()),
            [address, _, "pod"] => Some(vec![undashed(address)?.into()]),
            [namespace, "svc"] => self.directory.has_services(namespace).then(Vec::new),
            [ref below @ .., service, namespace, "svc"] => self.of_service(below, service, namespace),
            _ => None,
        }
    }

    fn of_service(&self, below: &[&str], name: &str, namespace: &str) -> Option<Vec<RData>> {
        let endpoints = || self.directory.endpoints(namespace, name);
        match (self.directory.service(namespace, name)?, below) {
            (Service::ExternalName(target), []) => {
                let mut target = Name::from_ascii(target).ok()?;
                target.set_fqdn(true);
                Some(vec![RData::CNAME(CNAME(target))])
            }
            (Service::ExternalName(_), _) => None,
            (Service::ClusterIp { addresses, .. }, []) => address_records(addresses),
            (Service::Headless, []) => address_records(endpoints().iter().map(|endpoint| endpoint.address)),
            (_, [host]) if !host.starts_with('_') => {
                let by_address = undashed(host);
                let is_named = |it: &&Endpoint| it.hostname.as_deref() == Some(host) || by_address == Some(it.address);
                address_records(endpoints().iter().filter(is_named).map(|endpoint| endpoint.address))
            }
            (service, [.., protocol]) if below.len() <= 2 => {
                let (protocol, port_name) = (protocol.strip_prefix('_')?, below[0].strip_prefix('_')?);
                let is_asked = |port: &&Port| {
                    let has_name = !port.name.is_empty() && (below.len() == 1 || port.name == port_name);
                    has_name && port.protocol.eq_ignore_ascii_case(protocol)
                };
                let mut targets = BTreeSet::new();
                if let Service::ClusterIp { ports, .. } = service {
                    let target = self.name(&[name, namespace, "svc"])?;
                    targets.extend(ports.iter().filter(is_asked).map(|port| (target.clone(), port.number)));
                } else {
                    for endpoint in endpoints() {
                        let Some(target) = self.name(&[&hostname(&endpoint), name, namespace, "svc"]) else { continue };
                        targets.extend(endpoint.ports.iter().filter(is_asked).map(|it| (target.clone(), it.number)));
                    }
                }
                let exists = !targets.is_empty();
                // The protocol's label alone has no records.
                let targets = targets.into_iter().filter(|_| below.len() == 2);
                exists.then(|| targets.map(|(target, port)| RData::SRV(SRV::new(0, 100, port, target))).collect())
            }
            _ => None,
        }
    }

    fn reverse(&self, address: IpAddr) -> Lookup {
        let (mut of_services, mut of_endpoints) = (BTreeSet::new(), BTreeSet::new());
        for (namespace, name) in self.directory.services_at(address) {
            match self.directory.service(&namespace, &name) {
                Some(Service::ClusterIp { addresses, .. }) if addresses.contains(&address) => {
                    of_services.extend(self.name(&[&name, &namespace, "svc"]));
                }
                Some(Service::Headless) => {
                    let here =
                        self.directory.endpoints(&namespace, &name).into_iter().filter(|it| it.address == address);
                    of_endpoints.extend(here.filter_map(|it| self.name(&[&hostname(&it), &name, &namespace, "svc"])));
                }
                _ => {}
            }
        }
        // Anyone can list any address as an endpoint, but a cluster IP has one owner.
        let names = if of_services.is_empty() { of_endpoints } else { of_services };
        match (names.is_empty(), self.directory.is_internal(address)) {
            (false, _) => Lookup::Found(names.into_iter().map(|name| RData::PTR(PTR(name))).collect()),
            (true, true) => Lookup::Missing,
            (true, false) => Lookup::Foreign,
        }
    }

    /// Nothing if it would be too long.
    fn name(&self, labels: &[&str]) -> Option<Name> {
        Name::from_labels(labels.iter().map(|label| label.as_bytes())).ok()?.append_domain(self.domain).ok()
    }
}

fn address_records(addresses: impl IntoIterator<Item = IpAddr>) -> Option<Vec<RData>> {
    // An endpoint may be in two slices while it moves.
    let addresses = BTreeSet::from_iter(addresses);
    (!addresses.is_empty()).then(|| addresses.into_iter().map(RData::from).collect())
}

fn hostname(endpoint: &Endpoint) -> String {
    endpoint.hostname.clone().unwrap_or_else(|| endpoint.address.to_string().replace(['.', ':'], "-"))
}

fn undashed(label: &str) -> Option<IpAddr> {
    [".", ":"].into_iter().find_map(|separator| label.replace('-', separator).parse().ok())
}
