//! What a controller remembers about an object between reconciles, where the API has no field for it.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use crate::{
    objects::Meta,
    runtime::{Cache, Kind},
};

/// A value for each object of one cache. It goes with its object, and a restart loses it.
pub struct Memory<K, V> {
    objects: Cache<K>,
    by_uid: Arc<Mutex<HashMap<String, Arc<Mutex<V>>>>>,
}

impl<K: Kind, V: Default + Send + 'static> Memory<K, V> {
    pub fn new(objects: &Cache<K>) -> Self {
        let memory = Self { objects: objects.clone(), by_uid: Arc::default() };
        let by_uid = memory.by_uid.clone();
        objects.on_change(move |change| {
            if let Some(removed) = change.removed() {
                by_uid.lock().remove(&removed.meta().uid);
            }
        });
        memory
    }

    pub fn with<T>(&self, object: &Meta, work: impl FnOnce(&mut V) -> T) -> T {
        let value = self.by_uid.lock().entry(object.uid.clone()).or_default().clone();
        // The object may have gone before its entry was made.
        if self.objects.get(&object.key()).is_none_or(|cached| cached.meta().uid != object.uid) {
            self.by_uid.lock().remove(&object.uid);
        }
        work(&mut value.lock())
    }
}
