//! Cluster IPs: taken from the ServiceCIDRs, and claimed as IPAddress objects.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;

use async_trait::async_trait;
use ipnet::IpNet;
use kelson_catalog::{Api, Call, Effects, Result, Stored};
use kelson_clock::{Clock, Random};
use kelson_kinds::core::service::ServiceShape;
use kelson_kinds::core::service::families::family_of;
use kelson_meta::net::parse_legacy_ip;
use kelson_meta::{ApiError, FieldErrors, FieldPath};
use kelson_store::{Body, Change, ChangeKind, Collection, Expect, Freshness, Key, Store, Write};
use kelson_types::core::v1::{Service, ServiceSpec};
use kelson_types::{Json, Time};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::pool::Pool;
use super::ranges::{has_host, host, sizes};

const GROUP: &str = "networking.k8s.io";
const MANAGER_LABEL: &str = "ipaddress.kubernetes.io/managed-by";
const MANAGER: &str = "ipallocator.k8s.io";

pub(super) struct Addresses {
    cidrs: Collection,
    claims: Claims,
    /// What the Services themselves say, which holds even while someone has deleted a claim.
    in_use: Arc<Mutex<HashSet<IpAddr>>>,
    /// Kept for the `kubernetes` Service, so that it can always be put back.
    api_address: IpAddr,
}

impl Addresses {
    pub fn new(store: &Store, api_address: IpAddr, random: &Random) -> Self {
        let in_use = Arc::<Mutex<HashSet<IpAddr>>>::default();
        let observed = in_use.clone();
        kelson_catalog::collection(store, "", "services").observe(move |old, new| {
            let mut in_use = observed.lock();
            for address in old.map(stored_addresses).unwrap_or_default() {
                in_use.remove(&address);
            }
            in_use.extend(new.map(stored_addresses).unwrap_or_default());
        });
        Self {
            cidrs: kelson_catalog::collection(store, GROUP, "servicecidrs"),
            claims: Claims::new(store, random),
            in_use,
            api_address,
        }
    }

    /// Gives the Service an address for each family that has none, and checks those that it newly asks for.
    pub fn assign(
        &self,
        call: &Call,
        service: &mut Service,
        old: Option<&ServiceSpec>,
        freshness: Freshness,
    ) -> Result<()> {
        let is_api = (call.namespace.as_str(), service.metadata.name.as_str()) == ("default", "kubernetes");
        let spec = &mut service.spec;
        if !spec.has_cluster_ip() || spec.is_headless() {
            return Ok(());
        }
        // The places that were filled before cannot change, which is for validation to say.
        let settled = old.filter(|old| old.has_cluster_ip()).map_or(0, |old| old.cluster_ips.len());
        for (index, family) in spec.ip_families.iter().enumerate().skip(settled) {
            let networks = self.networks(family, freshness);
            let Some(text) = spec.cluster_ips.get(index) else {
                spec.cluster_ips.push(self.choose(&networks, family, freshness)?.to_string());
                continue;
            };
            let Ok(address) = parse_legacy_ip(text) else { continue };
            let is_taken = self.is_taken(address, freshness) || (address == self.api_address && !is_api);
            let why = if !networks.iter().any(|&net| has_host(net, address)) {
                let ranges: Vec<String> = networks.iter().map(IpNet::to_string).collect();
                format!("it is not in the valid range of any ServiceCIDR ({})", ranges.join(", "))
            } else if is_taken && !call.options.is_dry_run() {
                // As in Kubernetes, a dry run may name a taken address: it may be checking a Service's replacement.
                "provided IP is already allocated".to_owned()
            } else {
                continue;
            };
            let mut errors = FieldErrors::default();
            errors.invalid(
                &FieldPath::new("spec.clusterIPs"),
                &spec.cluster_ips,
                format!("failed to allocate IP {text}: {why}"),
            );
            return call.refuse_invalid(&service.metadata.name, errors);
        }
        if spec.cluster_ip.is_empty() {
            spec.cluster_ip = spec.cluster_ips.first().cloned().unwrap_or_default();
        }
        Ok(())
    }

    /// The writes that take the addresses which a Service gains, and free those that it loses.
    pub fn claims(&self, new: Option<&Service>, old: Option<&Service>) -> Vec<Write> {
        let addresses = |service: Option<&Service>| parse_all(service.map_or(&[], |service| &service.spec.cluster_ips));
        let Some(metadata) = new.or(old).map(|service| &service.metadata) else { return Vec::new() };
        let (after, before, owner) = (addresses(new), addresses(old), Key::new(&metadata.namespace, &metadata.name));
        let gained = after.iter().filter(|address| !before.contains(address));
        let lost = before.iter().filter(|address| !after.contains(address));
        let freed = lost
            .filter_map(|&address| self.claims.collection.cached().get(&key(address)))
            .filter(|claim| owner_of(claim).as_ref() == Some(&owner));
        gained
            .map(|&address| self.claims.create(address, &owner))
            .chain(freed.map(|claim| self.release(&claim)))
            .collect()
    }

    /// The writes that bring back missing claims, and the claims for addresses that their Service does not have.
    pub fn audit(&self, services: &Collection, freshness: Freshness) -> (Vec<Vec<Write>>, Vec<Stored>) {
        let mut restorations = Vec::new();
        for service in services.read(freshness).all(None) {
            for address in stored_addresses(&service)
                .into_iter()
                .filter(|&it| self.claims.collection.read(freshness).get(&key(it)).is_none())
            {
                let unchanged = Write::check(services, service.key().clone(), Expect::At(service.revision()));
                restorations.push(vec![self.claims.create(address, service.key()), unchanged]);
            }
        }
        let mut spare = self.claims.collection.read(freshness).all(None);
        spare.retain(|claim| {
            let holds = |service: Stored| claim.name().parse().is_ok_and(|it| stored_addresses(&service).contains(&it));
            claim.label(MANAGER_LABEL) == Some(MANAGER)
                && owner_of(claim).is_some_and(|owner| !services.read(freshness).get(&owner).is_some_and(holds))
        });
        (restorations, spare)
    }

    pub fn release(&self, claim: &Stored) -> Write {
        Write::delete(&self.claims.collection, claim.key().clone(), claim.revision())
    }

    fn is_taken(&self, address: IpAddr, freshness: Freshness) -> bool {
        self.in_use.lock().contains(&address) || self.claims.collection.read(freshness).get(&key(address)).is_some()
    }

    fn choose(&self, networks: &[IpNet], family: &str, freshness: Freshness) -> Result<IpAddr> {
        let pools = || networks.iter().map(|&net| (net, Pool::of_addresses(sizes(net).1, sizes(net).0)));
        let dynamic =
            pools().flat_map(|(net, pool)| pool.dynamic(&self.claims.random).map(move |position| host(net, position)));
        let fixed =
            pools().flat_map(|(net, pool)| pool.fixed(&self.claims.random).map(move |position| host(net, position)));
        let is_free = |&address: &IpAddr| address != self.api_address && !self.is_taken(address, freshness);
        dynamic.chain(fixed).find(is_free).ok_or_else(|| {
            ApiError::internal(format!(
                "failed to allocate a serviceIP: range is full; delete a Service, or add a ServiceCIDR with more {family} addresses"
            ))
        })
    }

    /// The networks of one family from which addresses may be taken now.
    fn networks(&self, family: &str, freshness: Freshness) -> Vec<IpNet> {
        let is_unready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "False";
        let open = self.cidrs.read(freshness).all(None).into_iter().filter(|cidr| {
            let conditions: Vec<Value> = read(cidr, "status.conditions");
            cidr.body().raw("metadata.deletionTimestamp").is_none() && !conditions.iter().any(is_unready)
        });
        let networks =
            open.flat_map(|cidr| read::<String>(&cidr, "spec.cidrs")).filter_map(|text| text.parse::<IpNet>().ok());
        networks.filter(|net| family_of(net.addr()) == family).collect()
    }
}

/// Puts back a claim that was deleted while its Service still has the address.
pub struct ClaimRepair {
    store: Store,
    services: Collection,
    claims: Claims,
}

impl ClaimRepair {
    pub fn new(store: &Store, random: &Random) -> Self {
        Self {
            store: store.clone(),
            services: kelson_catalog::collection(store, "", "services"),
            claims: Claims::new(store, random),
        }
    }
}

#[async_trait]
impl Effects for ClaimRepair {
    async fn committed(&self, _: &dyn Api, _: &Call, change: &Change) {
        let Some(owner) = owner_of(&change.object).filter(|_| change.kind == ChangeKind::Deleted) else { return };
        let Ok(address) = change.object.name().parse() else { return };
        while let Some(service) =
            self.services.cached().get(&owner).filter(|service| stored_addresses(service).contains(&address))
        {
            let unchanged = Write::check(&self.services, owner.clone(), Expect::At(service.revision()));
            let outcome = self.store.commit(vec![self.claims.create(address, &owner), unchanged]).await;
            if !matches!(outcome, Err(kelson_store::Error::Conflict { .. })) {
                return;
            }
        }
    }
}

/// The IPAddress objects.
struct Claims {
    collection: Collection,
    clock: Clock,
    random: Random,
}

impl Claims {
    fn new(store: &Store, random: &Random) -> Self {
        let collection = kelson_catalog::collection(store, GROUP, "ipaddresses");
        Self { collection, clock: store.clock().clone(), random: random.clone() }
    }

    fn create(&self, address: IpAddr, service: &Key) -> Write {
        let object = json!({
            "metadata": {
                "name": address.to_string(),
                "uid": self.random.uid(),
                "creationTimestamp": Time::from(self.clock.now()).to_value(),
                "labels": {
                    "ipaddress.kubernetes.io/ip-family": family_of(address),
                    MANAGER_LABEL: MANAGER,
                },
            },
            "spec": {"parentRef": {"resource": "services", "namespace": service.namespace(), "name": service.name()}},
        });
        Write::create(&self.collection, key(address), Body::encode("networking.k8s.io/v1", &object))
    }
}

fn key(address: IpAddr) -> Key {
    Key::new("", &address.to_string())
}

/// The Service that a claim is for, if it is for one.
fn owner_of(claim: &Stored) -> Option<Key> {
    let parent: Value = serde_json::from_slice(claim.body().raw("spec.parentRef")?).ok()?;
    let is_service = parent["resource"] == "services" && parent["group"].as_str().unwrap_or_default().is_empty();
    is_service.then_some(Key::new(parent["namespace"].as_str()?, parent["name"].as_str()?))
}

fn stored_addresses(service: &Stored) -> Vec<IpAddr> {
    parse_all(&read::<String>(service, "spec.clusterIPs"))
}

/// Leaves out `None`.
fn parse_all(texts: &[String]) -> Vec<IpAddr> {
    texts.iter().filter_map(|text| parse_legacy_ip(text).ok()).collect()
}

/// The list at a dotted path, without parsing the rest.
fn read<T: serde::de::DeserializeOwned>(object: &Stored, path: &str) -> Vec<T> {
    object.body().raw(path).and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default()
}
