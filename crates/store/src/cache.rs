//! The in-memory copy of the store, which serves every read. A backend feeds it durable changes, in order.

use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, OnceLock},
};

use kelson_clock::Clock;
use parking_lot::{ReentrantMutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use tokio::sync::{Notify, watch};

use crate::{
    Change, Revision, Witness,
    history::{History, Retention},
    table::Table,
    watch_cache::{Observer, WatchCache},
};

/// A collection's place in the cache. Collections are never removed, so it stays valid.
#[derive(Clone, Debug)]
pub(crate) struct CollectionId {
    pub position: usize,
    pub prefix: Arc<str>,
}

pub(crate) struct Cache {
    /// One lock, so that a commit appears in all its collections at once. No caller's code runs under it.
    state: RwLock<State>,
    /// Held from a change until its observers have run, so that a new observer sees each change exactly once.
    publishing: ReentrantMutex<()>,
    /// The newest revision whose observers have run.
    published: watch::Sender<Revision>,
    pub clock: Clock,
    pub retention: Retention,
    /// Told when changes are packed, since those have an age limit.
    pub packed: Notify,
    pub witness: OnceLock<Arc<dyn Witness>>,
}

pub(crate) struct State {
    pub revision: Revision,
    opened_at: Revision,
    ids: HashMap<Arc<str>, CollectionId>,
    pub collections: Vec<WatchCache>,
    /// The sum over all histories of the bytes that their recent changes take.
    pub recent_bytes: usize,
    /// Of all collections.
    pub observer: Option<StoreObserver>,
}

type StoreObserver = Arc<dyn Fn(&str, &Change) + Send + Sync>;

impl Cache {
    pub fn new(state: State, retention: Retention, clock: Clock) -> Self {
        let (published, publishing) = (watch::Sender::new(state.revision), ReentrantMutex::new(()));
        let (packed, witness) = Default::default();
        Self { state: RwLock::new(state), publishing, published, clock, retention, packed, witness }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read()
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write()
    }

    /// Makes changes visible, then runs their observers, then wakes their watches.
    pub fn publish(&self, changes: &[(CollectionId, Change)]) {
        if let Some((_, last)) = changes.last() {
            self.apply(changes, last.revision, false);
        }
    }

    /// Records that nothing has changed up to `revision`.
    pub fn advance(&self, revision: Revision) {
        if self.read().revision < revision {
            self.apply(&[], revision, false);
        }
    }

    /// Jumps to `revision` by the net `changes`. What happened on the way is unknown, so every watch expires.
    pub fn leap(&self, changes: &[(CollectionId, Change)], revision: Revision) {
        self.apply(changes, revision, true);
    }

    fn apply(&self, changes: &[(CollectionId, Change)], revision: Revision, forgets_history: bool) {
        let _publishing = self.publishing.lock();
        let (mut observed, mut fired) = (Vec::new(), Vec::new());
        // Packing first means that a batch, however large, reaches its watchers as it is.
        self.pack_history();
        let observer_of_all = {
            let (now, mut state) = (self.clock.instant(), self.write());
            if forgets_history {
                let unknown = state.revision.next();
                state
                    .collections
                    .iter_mut()
                    .for_each(|collection| fired.extend(collection.signals.get_mut().fire_all(unknown)));
            }
            for (id, change) in changes {
                let collection = state.collection_mut(id);
                if !collection.observers.is_empty() {
                    observed.push((collection.observers.clone(), id, change));
                }
                let growth = collection.apply(change, now, &mut fired);
                state.recent_bytes += growth;
            }
            state.revision = revision;
            if forgets_history {
                state.start_at(revision);
            }
            state.observer.clone()
        };
        if let Some(observer) = observer_of_all {
            changes.iter().for_each(|(id, change)| observer(&id.prefix, change));
        }
        for (observers, id, change) in observed {
            for observer in observers.iter() {
                if catch_unwind(AssertUnwindSafe(|| observer(change.previous.as_ref(), change.stored()))).is_err() {
                    tracing::error!(collection = &*id.prefix, key = %change.object.key(), "an observer panicked");
                }
            }
        }
        self.published.send_replace(revision);
        fired.iter().for_each(|signal| signal.wake());
    }

    pub fn observe(&self, id: &CollectionId, observer: Observer) {
        let _publishing = self.publishing.lock();
        let existing = {
            let mut state = self.write();
            let collection = state.collection_mut(id);
            collection.observers = collection.observers.iter().cloned().chain([observer.clone()]).collect();
            collection.objects.clone()
        };
        existing.iter().for_each(|object| observer(None, Some(object)));
    }

    /// Observers often hold collections, which hold the cache.
    pub fn drop_observers(&self) {
        let observers: Vec<_> =
            self.write().collections.iter_mut().map(|it| std::mem::take(&mut it.observers)).collect();
        drop(observers);
    }

    pub async fn wait_for(&self, revision: Revision) {
        if *self.published.borrow() < revision {
            // The sender lives as long as `self`, so the wait cannot fail.
            let _ = self.published.subscribe().wait_for(|published| *published >= revision).await;
        }
    }
}

impl State {
    /// An empty cache, whose history starts at `revision`.
    pub fn new(revision: Revision) -> Self {
        Self {
            revision,
            opened_at: revision,
            ids: HashMap::new(),
            collections: Vec::new(),
            recent_bytes: 0,
            observer: None,
        }
    }

    /// Moves to `revision`, with no history before it.
    pub fn start_at(&mut self, revision: Revision) {
        self.collections.iter_mut().for_each(|collection| collection.history = History::new(revision));
        (self.revision, self.opened_at, self.recent_bytes) = (revision, revision, 0);
    }

    /// Finds or makes the collection for a key prefix.
    pub fn id(&mut self, prefix: &str) -> CollectionId {
        if let Some(id) = self.ids.get(prefix) {
            return id.clone();
        }
        let id = CollectionId { position: self.collections.len(), prefix: prefix.into() };
        self.collections.push(WatchCache::new(self.opened_at));
        self.ids.insert(id.prefix.clone(), id.clone());
        id
    }

    /// The weight of all current objects.
    pub fn bytes(&self) -> usize {
        self.collections.iter().map(|collection| collection.objects.bytes()).sum()
    }

    pub fn ids(&self) -> impl Iterator<Item = &CollectionId> {
        self.ids.values()
    }

    /// Every collection's objects. This copies none of them.
    pub fn tables(&self) -> Vec<(CollectionId, Table)> {
        self.ids().map(|id| (id.clone(), self.collection(id).objects.clone())).collect()
    }

    pub fn collection(&self, id: &CollectionId) -> &WatchCache {
        &self.collections[id.position]
    }

    pub fn collection_mut(&mut self, id: &CollectionId) -> &mut WatchCache {
        &mut self.collections[id.position]
    }
}
