//! Reads, which must say how new they have to be.
//!
//! On etcd the cache may lag behind what other servers have written. So a collection gives out objects only to a caller
//! that has caught up, or that asks for the cached state by name.

use std::sync::Arc;

use crate::{Collection, Error, Key, ListOptions, Object, Page, Revision, Store};

/// Proof that the cache is as new as a read needs. It holds for the request that got it, so do not keep it.
#[derive(Clone, Copy, Debug)]
pub struct Freshness(());

impl Freshness {
    /// The choice to read whatever the cache has now.
    pub const CACHED: Self = Self(());
}

impl Store {
    /// Waits until reads see every write that any server has answered so far. On etcd that takes one round trip.
    pub async fn catch_up(&self) -> Result<Freshness, Error> {
        self.confirm_current().await.map(|_| Freshness(()))
    }

    /// Waits until reads see `revision`. The caller sets the deadline.
    pub async fn catch_up_to(&self, revision: Revision) -> Freshness {
        self.wait_for(revision).await;
        Freshness(())
    }
}

impl Collection {
    pub fn read(&self, _: Freshness) -> Reader<'_> {
        Reader(self)
    }

    /// For reads that may lag, as an informer's do, or that a guard checks at the commit.
    pub fn cached(&self) -> Reader<'_> {
        self.read(Freshness::CACHED)
    }
}

/// The objects of a collection.
#[derive(Clone, Copy)]
pub struct Reader<'a>(&'a Collection);

impl Reader<'_> {
    pub fn len(self) -> usize {
        self.0.len()
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn get(self, key: &Key) -> Option<Arc<Object>> {
        self.0.get(key)
    }

    /// The objects of one namespace, or of all.
    pub fn all(self, namespace: Option<&str>) -> Vec<Arc<Object>> {
        self.0.all(namespace)
    }

    /// Lists from one snapshot. No lock is held while the filter runs.
    pub fn list(self, options: &ListOptions, filter: &dyn Fn(&Object) -> bool) -> Result<Page, Error> {
        self.0.list(options, filter)
    }
}
