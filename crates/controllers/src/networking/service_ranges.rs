//! Marks ServiceCIDRs as ready, and holds a deleted one while an address in use has no other range.

use std::{net::IpAddr, sync::Arc};

use async_trait::async_trait;
use ipnet::IpNet;
use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    Config,
    objects::{Condition, Conditions, Meta},
    runtime::{Cache, Controller, Key, Patch, Queue, Result, Setup, kind},
};

const FINALIZER: &str = "networking.k8s.io/service-cidr-finalizer";
const MANAGED_BY: (&str, &str) = ("ipaddress.kubernetes.io/managed-by", "ipallocator.k8s.io");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Range {
    metadata: Meta,
    spec: RangeSpec,
    status: RangeStatus,
}
kind!(Range, "networking.k8s.io/v1", "ServiceCIDR", "servicecidrs");

#[derive(Default, Deserialize)]
#[serde(default)]
struct RangeSpec {
    cidrs: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RangeStatus {
    conditions: Vec<Condition>,
}

/// Its name is the address.
#[derive(Deserialize)]
struct Claim {
    metadata: Meta,
}
kind!(Claim, "networking.k8s.io/v1", "IPAddress", "ipaddresses");

struct Keeper {
    ranges: Cache<Range>,
    claims: Cache<Claim>,
    queue: Queue,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let keeper = Keeper { ranges: setup.watch(), claims: setup.watch(), queue: setup.queue() };
    let (ranges, queue) = (keeper.ranges.clone(), setup.queue());
    let wake_deleted =
        move || ranges.all().iter().filter(|it| it.metadata.is_deleting()).for_each(|it| queue.add(it.metadata.key()));
    let on_claim = wake_deleted.clone();
    keeper.ranges.wakes(&keeper.queue);
    keeper.ranges.on_change(move |_| wake_deleted());
    keeper.claims.on_change(move |_| on_claim());
    Box::new(keeper)
}

#[async_trait]
impl Controller for Keeper {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(mut range) = self.ranges.get(key) else { return Ok(()) };
        let held = range.metadata.has_finalizer(FINALIZER);
        let ready = if range.metadata.is_deleting() {
            let claims = self.claims.all();
            self.queue.pace(key.clone(), claims.len());
            if held
                && !is_needed(&range, &self.ranges.all(), &claims)
                && !is_needed(&range, &self.ranges.fetch_all("").await?, &self.claims.fetch_all("").await?)
            {
                return self.ranges.patch(&range, Patch::remove_finalizer(&range.metadata, FINALIZER)).await.map(drop);
            }
            Condition::new("Ready", false, "Terminating", "Deletion waits for the addresses that no other range covers")
        } else {
            if !held {
                range = self.ranges.patch(&range, Patch::add_finalizer(&range.metadata, FINALIZER)).await?;
            }
            Condition::new("Ready", true, "", "Kubernetes Service CIDR is ready")
        };
        if range.status.conditions.of_type("Ready").is_none_or(|present| present.status != ready.status) {
            self.ranges.patch(&range, Patch::conditions(&[ready.after(&[], Timestamp::now())])).await?;
        }
        Ok(())
    }
}

fn is_needed(range: &Range, all: &[Arc<Range>], claims: &[Arc<Claim>]) -> bool {
    let nets = |range: &Range| range.spec.cidrs.iter().filter_map(|cidr| cidr.parse().ok()).collect::<Vec<IpNet>>();
    let own = nets(range);
    let lasting: Vec<_> =
        all.iter().filter(|other| !other.metadata.is_deleting()).flat_map(|other| nets(other)).collect();
    let covers = |nets: &[IpNet], ip: &IpAddr| nets.iter().any(|net| net.contains(ip));
    let of_services = claims.iter().filter(|claim| claim.metadata.label(MANAGED_BY.0) == Some(MANAGED_BY.1));
    of_services
        .filter_map(|claim| claim.metadata.name.parse().ok())
        .any(|ip| covers(&own, &ip) && !covers(&lasting, &ip))
}
