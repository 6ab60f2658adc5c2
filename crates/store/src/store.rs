//! The store's front door.

use std::{path::Path, sync::Arc};

use crate::{
    Change, Collection, CollectionSpec, Error, OpenError, Revision, Write,
    backend::Backend,
    cache::{Cache, State},
    embedded::{Embedded, Journal, Sqlite, Volatile},
    write,
};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The memory that replaced and deleted versions may take, for watches and for lists at earlier revisions.
    pub history_bytes: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { history_bytes: 24 << 20 }
    }
}

/// A handle on the store. It is cheap to clone; dropping the last one closes the store.
#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    cache: Arc<Cache>,
    backend: Box<dyn Backend>,
}

impl Store {
    /// A store that keeps nothing once it is closed.
    pub fn in_memory(options: Options) -> Result<Self, OpenError> {
        Self::embedded(State::new(Revision::FIRST), Box::new(Volatile), options)
    }

    /// Opens the SQLite file at `path`, or creates it and its folder, and loads every object.
    pub fn open(path: &Path, options: Options) -> Result<Self, OpenError> {
        let (journal, state) = Sqlite::open(path)?;
        Self::embedded(state, Box::new(journal), options)
    }

    pub(crate) fn embedded(state: State, journal: Box<dyn Journal>, options: Options) -> Result<Self, OpenError> {
        let cache = Arc::new(Cache::new(state, options.history_bytes));
        let backend = Box::new(Embedded::start(cache.clone(), journal)?);
        Ok(Self(Arc::new(Inner { cache, backend })))
    }

    /// A handle on the objects under a key prefix. It may be asked for at any time, and any number of times.
    /// The first indexed field that is given for a prefix stays; [`Collection::indexed_field`] tells which it is.
    pub fn collection<'a>(&self, spec: impl Into<CollectionSpec<'a>>) -> Collection {
        let spec = spec.into();
        let mut state = self.0.cache.write();
        let id = state.id(spec.prefix);
        let shelf = state.shelf_mut(&id);
        if shelf.indexed_field.is_none() {
            shelf.indexed_field = spec.indexed_field.map(Arc::from);
        }
        Collection { cache: self.0.cache.clone(), id, indexed_field: shelf.indexed_field.clone() }
    }

    /// The revision that reads see now.
    pub fn revision(&self) -> Revision {
        self.0.cache.read().revision
    }

    /// Makes sure that later reads see every write that any server has answered so far.
    pub async fn confirm_current(&self) -> Result<Revision, Error> {
        let revision = self.0.backend.current_revision().await?;
        self.wait_for(revision).await;
        Ok(revision)
    }

    /// Waits until reads see `revision`. The caller sets the deadline.
    pub async fn wait_for(&self, revision: Revision) {
        self.0.cache.wait_for(revision).await;
    }

    /// Does all of the writes or none, and returns a change for each put and delete, in order.
    ///
    /// Every guard is checked against the state before the commit. By the time of the answer the changes are durable
    /// and visible, and observers have run; after a failed guard, a read sees what it failed on. Dropping the future
    /// does not take back a commit that is already queued.
    pub async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Change>, Error> {
        write::check_shape(&writes, &self.0.cache)?;
        self.0.backend.commit(writes).await
    }

    /// Blocks until the queued commits are done and the file is released. Later commits fail; reads go on.
    pub fn close(&self) {
        self.0.close();
    }
}

impl Inner {
    fn close(&self) {
        self.backend.close();
        self.cache.drop_observers();
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.close();
    }
}
