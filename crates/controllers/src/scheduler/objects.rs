//! What scheduling reads beside nodes and pods.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use kelson_table::Profile;

use super::plugins::{
    devices::{Inventory, Selectors},
    volumes::{Capacity, CsiNode},
};
use crate::{
    lifecycle::Budget,
    objects::{
        Claim, Namespace, Service, StorageClass, Volume,
        devices::{DeviceClass, ResourceClaim, Slice, TaintRule},
    },
    runtime::{Cache, Index, Key, Kind},
    volumes::{Attachment, Driver},
    workloads::{ReplicaSet, Replication, StatefulSet},
};

/// One kind as a round sees it: the cache, and over it what the round has decided but not yet written.
#[derive(Default)]
pub struct Listed<T> {
    cache: Option<Cache<T>>,
    assumed: BTreeMap<Key, Arc<T>>,
    all: OnceCell<Vec<Arc<T>>>,
}

impl<T: Kind> From<Cache<T>> for Listed<T> {
    fn from(cache: Cache<T>) -> Self {
        Self { cache: Some(cache), ..Self::default() }
    }
}

impl<T: Kind> Listed<T> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<T>> {
        let key = Key::new(namespace, name);
        self.assumed.get(&key).cloned().or_else(|| self.cache.as_ref()?.get(&key))
    }

    pub fn all(&self) -> &[Arc<T>] {
        self.all.get_or_init(|| {
            let mut all = self.cache.as_ref().map_or_else(Vec::new, Cache::all);
            self.assumed.values().for_each(|object| put(&mut all, object));
            all
        })
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<T>> {
        let mut found = self.cache.as_ref().map_or_else(Vec::new, |cache| cache.in_namespace(namespace));
        self.assumed.iter().filter(|(key, _)| key.namespace() == namespace).for_each(|(_, it)| put(&mut found, it));
        found
    }

    pub fn lookup(&self, index: &Index<T>, term: &str) -> Vec<Arc<T>> {
        let mut found = self.cache.as_ref().map_or_else(Vec::new, |cache| cache.lookup(index, term));
        let is_filed = |object: &&Arc<T>| (index.terms)(object).iter().any(|it| it == term);
        self.assumed.values().filter(is_filed).for_each(|it| put(&mut found, it));
        found
    }

    pub fn assume(&mut self, object: Arc<T>) {
        if let Some(all) = self.all.get_mut() {
            put(all, &object);
        }
        self.assumed.insert(object.meta().key(), object);
    }

    fn forget(&mut self) {
        self.assumed.clear();
        self.all.take();
    }
}

fn put<T: Kind>(list: &mut Vec<Arc<T>>, object: &Arc<T>) {
    let meta = object.meta();
    match list.iter_mut().find(|it| it.meta().name == meta.name && it.meta().namespace == meta.namespace) {
        Some(known) => *known = object.clone(),
        None => list.push(object.clone()),
    }
}

#[derive(Default)]
pub struct Objects {
    pub profile: Profile,
    /// When the round began.
    pub now: Timestamp,
    pub namespaces: Listed<Namespace>,
    pub services: Listed<Service>,
    pub replica_sets: Listed<ReplicaSet>,
    pub replications: Listed<Replication>,
    pub stateful_sets: Listed<StatefulSet>,
    pub budgets: Listed<Budget>,
    pub claims: Listed<Claim>,
    pub volumes: Listed<Volume>,
    pub classes: Listed<StorageClass>,
    pub csi_nodes: Listed<CsiNode>,
    pub csi_drivers: Listed<Driver>,
    pub capacities: Listed<Capacity>,
    pub attachments: Listed<Attachment>,
    pub resource_claims: Listed<ResourceClaim>,
    pub slices: Listed<Slice>,
    pub device_classes: Listed<DeviceClass>,
    pub taint_rules: Listed<TaintRule>,
    /// The class that provides each extended resource.
    pub classes_by_resource: OnceCell<HashMap<String, String>>,
    pub selectors: Selectors,
    pub inventory: OnceCell<Inventory>,
    pub attachments_by_node: OnceCell<HashMap<String, Vec<Arc<Attachment>>>>,
}

impl Objects {
    /// The round's writes show in the caches by the next one, unless they failed.
    pub fn end_round(&mut self) {
        self.claims.forget();
        self.volumes.forget();
        self.capacities.forget();
        self.attachments.forget();
        self.resource_claims.forget();
        self.slices.forget();
        self.csi_drivers.forget();
        self.device_classes.forget();
        self.taint_rules.forget();
        self.classes_by_resource.take();
        self.inventory.take();
        self.attachments_by_node.take();
    }
}
