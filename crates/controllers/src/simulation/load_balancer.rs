//! Gives LoadBalancer Services an address that leads nowhere, and holds up their deletion as a cloud does.

use std::{
    collections::HashSet,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use kelson_meta::ApiError;
use serde_json::json;

use super::Off;
use crate::{
    Config,
    objects::Service,
    runtime::{Cache, Controller, Key, Patch, Queue, Result, Setup},
};

const FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";
/// Ranges that are set aside for documentation.
const IPV4_NETWORKS: [[u8; 3]; 2] = [[203, 0, 113], [198, 51, 100]];

struct Cloud {
    services: Cache<Service>,
    queue: Queue,
    release_delay: Duration,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    if config.simulation.nodes == 0 {
        return Box::new(Off);
    }
    let (services, queue) = (setup.watch(), setup.queue());
    services.wakes(&queue);
    Box::new(Cloud { services, queue, release_delay: config.simulation.load_balancer_delay })
}

#[async_trait]
impl Controller for Cloud {
    async fn reconcile(&self, key: &Key) -> Result {
        // A class names another implementation.
        let service = self.services.get(key).filter(|service| service.spec.load_balancer_class.is_none());
        let Some(service) = service else { return Ok(()) };
        let (meta, is_held) = (&service.metadata, service.metadata.has_finalizer(FINALIZER));
        if service.spec.r#type == "LoadBalancer" && !meta.is_deleting() {
            if !is_held {
                self.services.patch(&service, Patch::add_finalizer(meta, FINALIZER)).await?;
            } else if service.status["loadBalancer"]["ingress"].is_null() {
                self.assign(&service).await?;
            }
        } else if is_held {
            let release =
                meta.deletion_timestamp.map(|it| it.checked_add(self.release_delay).unwrap_or(Timestamp::MAX));
            match release.filter(|release| *release > Timestamp::now()) {
                Some(release) => self.queue.add_at(key.clone(), release),
                None => {
                    self.services.patch(&service, Patch::remove_finalizer(meta, FINALIZER)).await?;
                    self.services.note(&service, "DeletedLoadBalancer", "Released the simulated load balancer");
                }
            }
        }
        Ok(())
    }
}

impl Cloud {
    async fn assign(&self, service: &Service) -> Result {
        let taken: HashSet<IpAddr> = self.services.all().iter().flat_map(|service| addresses(service)).collect();
        let free = |family: &String| pool(family == "IPv6").find(|address| !taken.contains(address));
        let Some(addresses) = service.spec.ip_families.iter().map(free).collect::<Option<Vec<_>>>() else {
            let why = "every simulated load balancer address is in use";
            self.services.warn(service, "SyncLoadBalancerFailed", why);
            return Err(ApiError::unavailable(why));
        };
        let ingress: Vec<_> = addresses.iter().map(|address| json!({"ip": address})).collect();
        self.services.patch(service, Patch::status(json!({"loadBalancer": {"ingress": ingress}}))).await?;
        self.services.note(service, "EnsuredLoadBalancer", "The load balancer is simulated: its address leads nowhere");
        Ok(())
    }
}

fn addresses(service: &Service) -> impl Iterator<Item = IpAddr> + use<'_> {
    let ingress = service.status["loadBalancer"]["ingress"].as_array().into_iter().flatten();
    ingress.filter_map(|ingress| ingress["ip"].as_str()?.parse().ok())
}

fn pool(is_ipv6: bool) -> impl Iterator<Item = IpAddr> {
    IPV4_NETWORKS.into_iter().flat_map(move |[a, b, c]| {
        (1..=254).map(move |host| match is_ipv6 {
            false => Ipv4Addr::new(a, b, c, host).into(),
            true => Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, c.into(), host.into()).into(),
        })
    })
}
