//! Marks ServiceCIDRs as ready, and holds a deleted one while an address in use has no other range.

use std::{net::IpAddr, sync::Arc};

use async_trait::async_trait;
use ipnet::IpNet;
use jiff::Timestamp;

use crate::{
    Config,
    objects::{Condition, Conditions, Meta},
    runtime::{Cache, Controller, Executor, Key, Patch, Plan, Result, Setup, kind},
};

const FINALIZER: &str = "networking.k8s.io/service-cidr-finalizer";
const MANAGED_BY: (&str, &str) = ("ipaddress.kubernetes.io/managed-by", "ipallocator.k8s.io");

view! {
    struct Range: networking::v1::ServiceCIDR {
        metadata: Meta,
        spec: RangeSpec,
        status: RangeStatus,
    }

    struct RangeSpec: networking::v1::ServiceCIDRSpec {
        cidrs: Vec<String>,
    }

    struct RangeStatus: networking::v1::ServiceCIDRStatus {
        conditions: Vec<Condition>,
    }

    /// Its name is the address.
    struct Claim: networking::v1::IPAddress {
        metadata: Meta,
    }
}
kind!(Range);
kind!(Claim);

struct Keeper {
    ranges: Cache<Range>,
    claims: Cache<Claim>,
    executor: Executor,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let keeper = Keeper { ranges: setup.watch(), claims: setup.watch(), executor: setup.executor() };
    let (ranges, queue) = (keeper.ranges.clone(), setup.queue());
    let wake_deleted =
        move || ranges.all().iter().filter(|it| it.metadata.is_deleting()).for_each(|it| queue.add(it.metadata.key()));
    let on_claim = wake_deleted.clone();
    keeper.ranges.wakes(&setup.queue());
    keeper.ranges.on_change(move |_| wake_deleted());
    keeper.claims.on_change(move |_| on_claim());
    Box::new(keeper)
}

#[async_trait]
impl Controller for Keeper {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(range) = self.ranges.get(key) else { return Ok(()) };
        let mut is_unused = false;
        if range.metadata.is_deleting() {
            let claims = self.claims.all();
            self.executor.queue().pace(key.clone(), claims.len());
            is_unused = range.metadata.has_finalizer(FINALIZER)
                && !is_needed(&range, &self.ranges.all(), &claims)
                && !is_needed(&range, &self.ranges.fetch_all("").await?, &self.claims.fetch_all("").await?);
        }
        self.executor.run(key, plan(&range, is_unused, self.executor.now())).await
    }
}

/// `is_unused` says that the range is deleted, and that the server knows of no address that needs it.
fn plan(range: &Range, is_unused: bool, now: Timestamp) -> Plan {
    let meta = &range.metadata;
    if is_unused {
        return Plan::new().patch(range, Patch::remove_finalizer(meta, FINALIZER));
    }
    let hold = (!meta.is_deleting() && !meta.has_finalizer(FINALIZER)).then(|| Patch::add_finalizer(meta, FINALIZER));
    let ready = if meta.is_deleting() {
        Condition::new("Ready", false, "Terminating", "Deletion waits for the addresses that no other range covers")
    } else {
        Condition::new("Ready", true, "", "Kubernetes Service CIDR is ready")
    };
    let is_news = range.status.conditions.of_type("Ready").is_none_or(|present| present.status != ready.status);
    Plan::new().patch(range, hold).patch(range, is_news.then(|| Patch::conditions(&[ready.after(&[], now)])))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    #[test]
    fn a_range_is_held_while_an_address_needs_it() {
        let held = || json!({"finalizers": [FINALIZER]});
        let deleted = || json!({"finalizers": [FINALIZER], "deletionTimestamp": at("00:00:00")});
        let cases = [
            // (rule, metadata, its Ready condition, an address in use, another range, expected)
            ("a new one", json!({}), "", "10.0.0.1", "", "patch finalizers; patch a/status status:True"),
            ("a settled one", held(), "True", "10.0.0.1", "", ""),
            ("one that is needed", deleted(), "True", "10.0.0.1", "", "patch a/status Terminating"),
            ("one that is covered", deleted(), "False", "10.0.0.1", "10.0.0.0/8", "patch finalizers=[]"),
            ("one that is empty", deleted(), "True", "10.1.0.1", "", "patch finalizers=[]"),
        ];
        for (rule, metadata, ready, address, other, expected) in cases {
            let status = json!({"conditions": [{"type": "Ready", "status": ready}]});
            let range: Range =
                object(json!({"metadata": metadata, "spec": {"cidrs": ["10.0.0.0/24"]}, "status": status}));
            let others = [object(json!({"spec": {"cidrs": [other]}}))];
            let claims = [object(json!({"metadata": {"name": address, "labels": {MANAGED_BY.0: MANAGED_BY.1}}}))];
            let is_unused = range.metadata.is_deleting() && !is_needed(&range, &others, &claims);
            assert_plan(plan(&range, is_unused, at("00:00:00")), expected, rule);
        }
    }
}
