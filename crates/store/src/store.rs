//! The store's front door.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    Change, Cipher, Collection, CollectionSpec, Error, EtcdSettings, OpenError, Plain, Revision, Write,
    backend::Backend,
    cache::{Cache, State},
    embedded::{self, Embedded, Journal, Sqlite, Volatile},
    etcd::Etcd,
    write,
};

#[derive(Clone)]
pub struct Options {
    /// The memory that replaced and deleted versions may take, for watches and for lists at earlier revisions.
    pub history_bytes: usize,
    pub cipher: Arc<dyn Cipher>,
}

impl Default for Options {
    fn default() -> Self {
        Self { history_bytes: 24 << 20, cipher: Arc::new(Plain) }
    }
}

/// A handle on the store. It is cheap to clone; dropping the last one closes the store.
#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    cache: Arc<Cache>,
    backend: Box<dyn Backend>,
    cipher: Arc<dyn Cipher>,
    place: Place,
}

enum Place {
    Memory,
    File(PathBuf),
    Etcd,
}

impl Store {
    /// A store that keeps nothing once it is closed.
    pub fn in_memory(options: Options) -> Result<Self, OpenError> {
        Self::embedded(State::new(Revision::FIRST), Box::new(Volatile), options, Place::Memory)
    }

    /// Opens the SQLite file at `path`, or creates it and its folder, and loads every object.
    pub fn open(path: &Path, options: Options) -> Result<Self, OpenError> {
        let (journal, state) = Sqlite::open(path, options.cipher.clone())?;
        Self::embedded(state, Box::new(journal), options, Place::File(path.to_owned()))
    }

    /// Loads every object from etcd, and follows its changes on the current tokio runtime.
    pub async fn connect(settings: EtcdSettings, options: Options) -> Result<Self, OpenError> {
        let cache = Arc::new(Cache::new(State::new(Revision(0)), options.history_bytes));
        let backend = Box::new(Etcd::start(cache.clone(), settings, options.cipher.clone()).await?);
        Ok(Self(Arc::new(Inner { cache, backend, cipher: options.cipher, place: Place::Etcd })))
    }

    fn embedded(state: State, journal: Box<dyn Journal>, options: Options, place: Place) -> Result<Self, OpenError> {
        let cache = Arc::new(Cache::new(state, options.history_bytes));
        let backend = Box::new(Embedded::start(cache.clone(), journal)?);
        Ok(Self(Arc::new(Inner { cache, backend, cipher: options.cipher, place })))
    }

    /// Whether other servers may write too, so that reads can lag until [`Store::confirm_current`].
    pub fn is_shared(&self) -> bool {
        matches!(self.0.place, Place::Etcd)
    }

    /// Why the data cannot be reached now, if it cannot.
    pub fn problem(&self) -> Option<String> {
        self.0.backend.problem()
    }

    /// Whether there is room only for deletes.
    pub fn is_full(&self) -> bool {
        self.0.backend.is_full()
    }

    /// Resolves, with the reason, if what is in memory must never be served again, as after a restore of etcd.
    pub async fn invalidated(&self) -> String {
        self.0.backend.invalidated().await
    }

    /// The prefix of each collection that has objects.
    pub fn prefixes(&self) -> Vec<String> {
        let tables = self.0.cache.read().tables().into_iter();
        tables.filter(|(_, objects)| objects.len() > 0).map(|(id, _)| id.prefix.to_string()).collect()
    }

    /// Copies every object, at one revision, into a nameless file for [`restore`](crate::restore). This blocks the
    /// caller, and no write.
    pub fn snapshot(&self) -> Result<File, OpenError> {
        let folder = match &self.0.place {
            Place::Memory => std::env::temp_dir(),
            Place::File(path) => path.with_file_name("."),
            Place::Etcd => {
                return Err(OpenError::Etcd("it keeps the data, so save it with etcdctl snapshot save".into()));
            }
        };
        embedded::save(&self.0.cache, &folder, self.0.cipher.clone())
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
        let (indexed_field, kind) = (shelf.indexed_field.clone(), spec.kind.map(Arc::from));
        Collection { cache: self.0.cache.clone(), id, indexed_field, kind }
    }

    /// The revision that reads see now.
    pub fn revision(&self) -> Revision {
        self.0.cache.read().revision
    }

    /// Makes sure that later reads see every write that any server has answered so far.
    pub async fn confirm_current(&self) -> Result<Revision, Error> {
        self.0.backend.confirm_current().await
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
    ///
    /// On etcd, a second put or delete in one collection gets a revision of its own, so that a watch can resume between
    /// the two. Such a put comes first and such a delete last, so a crash can leave a spare record but never lose one.
    /// So can a full etcd, on which a commit that begins with a delete goes without its puts.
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
