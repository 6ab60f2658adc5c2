//! Typed reads of the objects that plugins take their settings from.

use std::marker::PhantomData;
use std::sync::Arc;

use kelson_store::{Collection, Key, Store};
use kelson_types::Json;

use crate::{Registry, Result, Stored, catalog};

/// One built-in resource. Each version of an object is parsed once, however many writes consult it.
pub(crate) struct Lookup<T> {
    pub collection: Collection,
    kind: PhantomData<fn() -> T>,
}

impl<T: Json + Send + Sync + 'static> Lookup<T> {
    pub fn new(store: &Store, group: &str, plural: &str) -> Self {
        Self { collection: catalog::collection(store, group, plural), kind: PhantomData }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Result<Option<Arc<T>>> {
        self.collection.get(&Key::new(namespace, name)).as_ref().map(Self::parse).transpose()
    }

    /// Like `get`, but also finds what another server has created a moment ago.
    pub async fn find(&self, registry: &Registry, namespace: &str, name: &str) -> Result<Option<Arc<T>>> {
        if let Some(found) = self.get(namespace, name)? {
            return Ok(Some(found));
        }
        registry.catch_up("").await?;
        self.get(namespace, name)
    }

    /// The objects of a namespace, or with an empty one, of the cluster.
    pub fn all(&self, namespace: &str) -> Result<Vec<Arc<T>>> {
        self.collection.all(Some(namespace).filter(|namespace| !namespace.is_empty())).iter().map(Self::parse).collect()
    }

    /// The result is kept in the object's slot for other forms, which a kind with one version leaves free.
    pub fn parse(stored: &Stored) -> Result<Arc<T>> {
        if let Some(parsed) = stored.view().get().and_then(|kept| kept.downcast_ref::<Arc<T>>()) {
            return Ok(parsed.clone());
        }
        let parsed = Arc::new(T::from_value(catalog::tree_of(stored)?));
        stored.view().get_or_init(|| Box::new(parsed.clone()));
        Ok(parsed)
    }
}
