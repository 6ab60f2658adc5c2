//! Informers that a controller needs only for some keys, and only for a while.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::{Change, Key, MetadataInformer, Object, Resource, Setup};

type Listener = dyn Fn(&Resource, Change<dyn Object>) + Send + Sync;

/// Watches each resource for as long as any key waits on it.
pub struct DynamicInformers {
    setup: Setup,
    listener: Arc<Listener>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    by_key: HashMap<Key, Vec<Arc<MetadataInformer>>>,
    running: Vec<Weak<MetadataInformer>>,
}

impl DynamicInformers {
    pub fn new(setup: &Setup, listener: impl Fn(&Resource, Change<dyn Object>) + Send + Sync + 'static) -> Self {
        Self { setup: setup.clone(), listener: Arc::new(listener), state: Mutex::default() }
    }

    /// The resources of `key` whose every change from now on will reach the listener.
    pub fn covered(&self, key: &Key) -> Vec<Resource> {
        let state = self.state.lock();
        let caches = state.by_key.get(key).into_iter().flatten().map(|followed| &followed.cache);
        caches.filter(|cache| cache.is_current()).map(|cache| cache.resource().clone()).collect()
    }

    /// Replaces what `key` waits on.
    pub fn assign(&self, key: &Key, resources: &[Resource]) {
        let State { by_key, running } = &mut *self.state.lock();
        running.retain(|followed| followed.strong_count() > 0);
        let mut follow = |resource: &Resource| {
            let known = running.iter().filter_map(Weak::upgrade).find(|it| it.cache.resource() == resource);
            known.unwrap_or_else(|| {
                let followed = Arc::new(self.setup.watch_metadata(resource));
                let (listener, resource) = (self.listener.clone(), resource.clone());
                followed.cache.on_change(move |change| listener(&resource, change));
                running.push(Arc::downgrade(&followed));
                followed
            })
        };
        match resources {
            [] => by_key.remove(key),
            _ => by_key.insert(key.clone(), resources.iter().map(&mut follow).collect()),
        };
    }
}
