//! Typed reads of the objects that admission and evictions take their settings from.

use std::marker::PhantomData;
use std::sync::Arc;

use kelson_store::{Collection, Freshness, Key, Store};
use kelson_types::Json;

use crate::{Result, Stored, api_error};

/// One built-in resource. Each version of an object is parsed once, however many writes consult it.
pub struct Lookup<T> {
    pub collection: Collection,
    kind: PhantomData<fn() -> T>,
}

impl<T: Json + Send + Sync + 'static> Lookup<T> {
    pub fn new(store: &Store, group: &str, plural: &str) -> Self {
        Self { collection: crate::collection(store, group, plural), kind: PhantomData }
    }

    pub fn get(&self, freshness: Freshness, namespace: &str, name: &str) -> Result<Option<Arc<T>>> {
        self.collection.read(freshness).get(&Key::new(namespace, name)).as_ref().map(Self::parse).transpose()
    }

    /// Tries the cache first, and then looks for what another server has created a moment ago.
    pub async fn find(&self, store: &Store, namespace: &str, name: &str) -> Result<Option<Arc<T>>> {
        if let Some(found) = self.get(Freshness::CACHED, namespace, name)? {
            return Ok(Some(found));
        }
        self.get(store.catch_up().await.map_err(api_error)?, namespace, name)
    }

    /// The objects of a namespace, or with an empty one, of the cluster.
    pub fn all_cached(&self, namespace: &str) -> Result<Vec<Arc<T>>> {
        self.collection
            .cached()
            .all(Some(namespace).filter(|namespace| !namespace.is_empty()))
            .iter()
            .map(Self::parse)
            .collect()
    }

    /// The result is kept in the object's slot for other forms, which a kind with one version leaves free.
    pub fn parse(stored: &Stored) -> Result<Arc<T>> {
        if let Some(parsed) = stored.view().get().and_then(|kept| kept.downcast_ref::<Arc<T>>()) {
            return Ok(parsed.clone());
        }
        let parsed = Arc::new(T::from_value(crate::tree_of(stored)?));
        stored.view().get_or_init(|| Box::new(parsed.clone()));
        Ok(parsed)
    }
}
