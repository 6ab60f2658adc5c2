//! Keeps a namespace within its ResourceQuotas.
//!
//! A charge is committed together with the object that causes it. So a quota cannot be overspent by writes that race,
//! and a write that fails or is tried again costs nothing. The controller gives back what is freed only later, so
//! the objects are counted before a write is refused, and every so many charges.

use std::hash::{BuildHasher, RandomState};

use kelson_catalog::{Call, Lookup, Result, Stored, api_error, collection, tree_of};
use kelson_kinds::pod_spec::{ResourceList, add_resources};
use kelson_kinds::quota::{Basis, ExtendedResources};
use kelson_kinds::{Object, quota};
use kelson_meta::ApiError;
use kelson_store::{Body, Key, Store, Write};
use kelson_table::Profile;
use kelson_types::Json;
use kelson_types::core::v1::{Pod, ResourceQuota};
use kelson_types::resource::v1::{DeviceClass, ResourceClaim};
use kelson_verbs::Charges;
use tokio::sync::Mutex;

use crate::limited_resources::{self, LimitedResource};
use crate::quota_recount::{Recounts, is_kept_by_controller};

const QUEUES: usize = 32;

pub(crate) struct Quotas {
    quotas: Lookup<ResourceQuota>,
    /// Writes that charge one namespace wait in line, rather than make each other start over.
    queues: [Mutex<()>; QUEUES],
    hasher: RandomState,
    recounts: Recounts,
    limited: Vec<LimitedResource>,
    store: Store,
    profile: Profile,
}

impl Quotas {
    pub fn new(store: &Store, profile: Profile, limited: &[LimitedResource]) -> Self {
        let queues = std::array::from_fn(|_| Mutex::new(()));
        Self {
            quotas: Lookup::new(store, "", "resourcequotas"),
            queues,
            hasher: RandomState::new(),
            recounts: Recounts::default(),
            limited: limited.to_vec(),
            store: store.clone(),
            profile,
        }
    }

    /// Refuses an object that does not fit. Keep the result until the commit is over.
    pub async fn charge(&self, call: &Call, object: &dyn Object, old: Option<&dyn Object>) -> Result<Charges<'_>> {
        if self.costs(call, object, old)?.is_empty() {
            return Ok(Charges::default());
        }
        let turn = self.queues[self.hasher.hash_one(&call.namespace) as usize % QUEUES].lock().await;
        let write = |(stored, quota): (Stored, ResourceQuota)| {
            let body = Body::encode("v1", &quota.to_value());
            Write::update(&self.quotas.collection, stored.key().clone(), stored.revision(), body)
        };
        let mut charged = self.charged(call, object, old);
        if charged.is_err() && self.store.is_shared() {
            // Another server may have made room a moment ago.
            self.store.catch_up().await.map_err(api_error)?;
            charged = self.charged(call, object, old);
        }
        Ok(Charges { writes: charged?.into_iter().map(write).collect(), lock: Some(turn) })
    }

    /// For a dry run: refuses as `charge` would, and charges nothing.
    pub fn check(&self, call: &Call, object: &dyn Object, old: Option<&dyn Object>) -> Result<()> {
        self.charged(call, object, old).map(drop)
    }

    /// Each quota that the write uses more of, as it is and as it would be.
    fn charged(
        &self,
        call: &Call,
        object: &dyn Object,
        old: Option<&dyn Object>,
    ) -> Result<Vec<(Stored, ResourceQuota)>> {
        let mut charged = Vec::new();
        for (stored, cost) in self.costs(call, object, old)? {
            let quota = Lookup::<ResourceQuota>::parse(&stored)?;
            let mut spent = spend(&quota, &cost);
            // A charge that this count misses changes the quota, and so fails the commit.
            if is_kept_by_controller(&quota)
                && (spent.is_err() || self.recounts.is_due(call, &quota)?)
                && let Ok(used) = self.recounts.count(call, &quota, &self.store, self.basis(None))
            {
                let mut recounted = ResourceQuota::clone(&quota);
                recounted.status.used.extend(used);
                spent = spend(&recounted, &cost);
            }
            charged.push((
                stored,
                spent.map_err(|why| ApiError::forbidden(&call.resource.name, &object.meta().name, why))?,
            ));
        }
        Ok(charged)
    }

    /// Each quota that the write uses more of, and how much.
    fn costs(&self, call: &Call, object: &dyn Object, old: Option<&dyn Object>) -> Result<Vec<(Stored, ResourceList)>> {
        let resource = &call.resource.name;
        let can_cost = match call.subresource_name() {
            "" => old.is_none() || quota::is_itemised(resource),
            part => part == "resize" || (part == "status" && call.resource.is("", "persistentvolumeclaims")),
        };
        let has_no_rules = || self.limited.is_empty() && self.quotas.collection.cached().is_empty();
        if !can_cost || !call.needs_admission || !call.resource.namespaced || has_no_rules() {
            return Ok(Vec::new());
        }
        let refusal = |why: String| ApiError::forbidden(resource, &object.meta().name, why);
        let extended = object.downcast_ref().map(|claim| self.extended_resources(call, claim)).transpose()?;
        // An object that was there before its quota went can still be changed, as long as it uses no more.
        let basis = self.basis(extended.as_ref());
        let is_unchanged = |old| {
            quota::usage(resource, old, basis) == quota::usage(resource, object, basis)
                && limited_resources::has_same_scopes(&self.limited, old, object)
        };
        if !self.limited.is_empty() && !old.is_some_and(is_unchanged) {
            let quotas = self.quotas.all_cached(&call.namespace)?;
            limited_resources::check(&self.limited, &quotas, call, object, basis)?;
        }
        let mut costs = Vec::new();
        for stored in self.quotas.collection.cached().all(Some(&call.namespace)) {
            let quota = Lookup::<ResourceQuota>::parse(&stored)?;
            let cost = cost(call, &quota, object, old, basis).map_err(refusal)?;
            if !cost.is_empty() {
                costs.push((stored, cost));
            }
        }
        Ok(costs)
    }

    fn basis<'a>(&self, extended: Option<&'a ExtendedResources>) -> Basis<'a> {
        Basis { profile: self.profile, now: self.store.clock().now(), extended }
    }

    fn extended_resources(&self, call: &Call, claim: &ResourceClaim) -> Result<ExtendedResources> {
        let classes = Lookup::<DeviceClass>::new(&self.store, "resource.k8s.io", "deviceclasses").all_cached("")?;
        let mut extended = ExtendedResources::new(classes.iter().map(|class| &**class));
        let pods = collection(&self.store, "", "pods");
        if let Some(pod) = quota::pod_of(claim).and_then(|pod| pods.cached().get(&Key::new(&call.namespace, &pod.name)))
        {
            let others = Lookup::<ResourceClaim>::new(&self.store, "resource.k8s.io", "resourceclaims");
            let others = others.all_cached(&call.namespace)?;
            extended.credit(&Pod::from_value(tree_of(&pod)?), others.iter().map(|other| &**other).chain([claim]));
        }
        Ok(extended)
    }
}

/// How much more of the quota the write uses. What it frees is left for the controller to notice.
fn cost(
    call: &Call,
    quota: &ResourceQuota,
    object: &dyn Object,
    old: Option<&dyn Object>,
    basis: Basis,
) -> Result<ResourceList, String> {
    let (resource, name, status) = (&call.resource.name, &quota.metadata.name, &quota.status);
    let entries: Vec<_> = status.hard.keys().filter(|it| quota::is_charged(it, resource, basis.profile)).collect();
    if entries.is_empty() || !quota::in_scope(&quota.spec, object) {
        return Ok(ResourceList::new());
    }
    let old = old.filter(|old| quota::in_scope(&quota.spec, *old));
    // A pod that was there before the quota can still be relabelled and deleted.
    if let Some(pod) = object.downcast_ref::<Pod>().filter(|_| old.is_none() || call.subresource.is_some()) {
        let lacking = entries.iter().map(|entry| (entry, quota::containers_without(&pod.spec, entry, basis.profile)));
        let lacking: Vec<_> =
            lacking.filter(|it| !it.1.is_empty()).map(|it| format!("{} for: {}", it.0, it.1.join(","))).collect();
        if !lacking.is_empty() {
            return Err(format!("failed quota: {name}: must specify {}", lacking.join("; ")));
        }
    }

    let mut cost = quota::usage(resource, object, basis);
    for (entry, before) in old.map(|old| quota::usage(resource, old, basis)).unwrap_or_default() {
        cost.entry(entry).and_modify(|after| *after -= &before);
    }
    cost.retain(|entry, amount| amount.is_positive() && status.hard.contains_key(entry));
    match entries.iter().find(|entry| !status.used.contains_key(**entry)) {
        Some(entry) if old.is_none() || !cost.is_empty() => {
            Err(format!("status unknown for quota: {name}, resources: {entry}"))
        }
        _ => Ok(cost),
    }
}

fn spend(quota: &ResourceQuota, cost: &ResourceList) -> Result<ResourceQuota, String> {
    let (before, mut after) = (&quota.status, quota.clone());
    add_resources(&mut after.status.used, cost);
    let exceeded: Vec<_> =
        cost.keys().filter(|entry| after.status.used.get(*entry) > before.hard.get(*entry)).collect();
    if exceeded.is_empty() {
        return Ok(after);
    }
    let [requested, used, limited] = [cost, &before.used, &before.hard].map(|list| {
        exceeded.iter().filter_map(|entry| Some(format!("{entry}={}", list.get(*entry)?))).collect::<Vec<_>>().join(",")
    });
    Err(format!("exceeded quota: {}, requested: {requested}, used: {used}, limited: {limited}", quota.metadata.name))
}
