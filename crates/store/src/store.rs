//! The store's front door.

use std::{path::Path, sync::Arc};

use kelson_clock::Clock;
use tokio::task::AbortHandle;

use crate::{
    Change, Cipher, Collection, CollectionSpec, Error, EtcdSettings, Key, OpenError, Plain, Revision, Snapshot,
    Witness, Write,
    backend::Backend,
    cache::{Cache, State},
    embedded::{Embedded, Volatile},
    etcd::Etcd,
    file::FileJournal,
    history::{self, Retention},
    write,
};

#[derive(Clone)]
pub struct Options {
    /// The memory that the newest changes may take as they are. They stay for as long as they fit.
    pub recent_bytes: usize,
    /// The memory that older changes may take, packed. They stay for as long as clients are promised them.
    pub packed_bytes: usize,
    /// The memory that the current objects may take, unless they are in etcd, which has a limit of its own.
    pub max_bytes: usize,
    pub cipher: Arc<dyn Cipher>,
    pub clock: Clock,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            recent_bytes: 8 << 20,
            packed_bytes: 256 << 20,
            max_bytes: (1usize << 30).saturating_mul(4),
            cipher: Arc::new(Plain),
            clock: Clock::real(),
        }
    }
}

impl Options {
    fn cache(&self, state: State, is_shared: bool) -> Arc<Cache> {
        let retention = Retention::new(self.recent_bytes, self.packed_bytes, is_shared);
        Arc::new(Cache::new(state, retention, self.clock.clone()))
    }
}

/// A handle on the store. It is cheap to clone; dropping the last one closes the store.
///
/// A store has no thread of its own: it works on the tokio runtime that it was made in.
#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    cache: Arc<Cache>,
    backend: Box<dyn Backend>,
    cipher: Arc<dyn Cipher>,
    place: Place,
    ageing: AbortHandle,
}

#[derive(PartialEq)]
enum Place {
    Memory,
    File,
    Etcd,
}

impl Store {
    /// A store that keeps nothing once it is closed.
    pub fn in_memory(options: Options) -> Self {
        Self::volatile(State::new(Revision::FIRST), options)
    }

    /// Such a store that starts with the objects and the revision of a snapshot. It shares them until they change.
    pub fn from_snapshot(snapshot: &Snapshot, options: Options) -> Self {
        Self::volatile(snapshot.to_state(), options)
    }

    /// Opens the SQLite file at `path`, or creates it and its folder, and loads every object.
    pub fn open(path: &Path, options: Options) -> Result<Self, OpenError> {
        let (journal, state) = FileJournal::open(path, options.cipher.clone())?;
        let (cache, health) = (options.cache(state, false), journal.health());
        let backend = Embedded::start(cache.clone(), Box::new(journal), Some(health), options.max_bytes);
        Ok(Self::new(cache, Box::new(backend), options, Place::File))
    }

    /// Loads every object from etcd, and follows its changes.
    pub async fn connect(settings: EtcdSettings, options: Options) -> Result<Self, OpenError> {
        let cache = options.cache(State::new(Revision(0)), true);
        let backend = Etcd::start(cache.clone(), settings, options.cipher.clone()).await?;
        Ok(Self::new(cache, Box::new(backend), options, Place::Etcd))
    }

    fn volatile(state: State, options: Options) -> Self {
        let cache = options.cache(state, false);
        let backend = Embedded::start(cache.clone(), Box::new(Volatile), None, options.max_bytes);
        Self::new(cache, Box::new(backend), options, Place::Memory)
    }

    fn new(cache: Arc<Cache>, backend: Box<dyn Backend>, options: Options, place: Place) -> Self {
        let ageing = tokio::spawn(cache.clock.track(history::age(cache.clone()))).abort_handle();
        Self(Arc::new(Inner { cache, backend, cipher: options.cipher, place, ageing }))
    }

    /// The cluster's clock, by which objects and history expire.
    pub fn clock(&self) -> &Clock {
        &self.0.cache.clock
    }

    /// Whether other servers may write too, so that reads can lag until [`Store::confirm_current`].
    pub fn is_shared(&self) -> bool {
        self.0.place == Place::Etcd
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

    /// Every object, as reads see them now.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of(&self.0.cache.read(), self.0.cipher.clone())
    }

    /// A handle on the objects under a key prefix. It may be asked for at any time, and any number of times.
    /// The first indexed field that is given for a prefix stays; [`Collection::indexed_field`] tells which it is.
    pub fn collection<'a>(&self, spec: impl Into<CollectionSpec<'a>>) -> Collection {
        let spec = spec.into();
        let mut state = self.0.cache.write();
        let id = state.id(spec.prefix);
        let collection = state.collection_mut(&id);
        if collection.indexed_field.is_none() {
            collection.indexed_field = spec.indexed_field.map(Arc::from);
        }
        let (indexed_field, kind) = (collection.indexed_field.clone(), spec.kind.map(Arc::from));
        Collection { cache: self.0.cache.clone(), id, indexed_field, kind }
    }

    /// Tells `witness` of every later change whose write names no witness of its own. The first that is set stays.
    pub fn set_witness(&self, witness: Arc<dyn Witness>) {
        self.0.cache.witness.get_or_init(|| witness);
    }

    /// The revision that reads see now.
    pub fn revision(&self) -> Revision {
        self.0.cache.read().revision
    }

    /// Like [`Collection::observe`], for the later changes of every collection, each with its prefix. There is
    /// room for one such observer.
    pub fn observe_all(&self, observer: impl Fn(&str, &Change) + Send + Sync + 'static) {
        self.0.cache.write().observer = Some(Arc::new(observer));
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
        // Found only while they are sealed, this would fail the commits of others that share the batch.
        for write in
            writes.iter().filter(|it| self.0.place != Place::Memory && matches!(it.action, write::Action::Put(_)))
        {
            self.0.cipher.check(write.collection.prefix()).map_err(Error::Malformed)?;
        }
        self.0.backend.commit(writes).await
    }

    /// Whether writing an object again, even unchanged, would move it to a newer key.
    pub fn is_under_old_key(&self, collection: &Collection, key: &Key) -> bool {
        self.0.backend.is_under_old_key(collection, key)
    }

    /// Call it once the cipher's keys have changed. It blocks, and holds up writes, until the file is under the new ones.
    /// In etcd, objects move only as they are written.
    pub fn reseal(&self) -> Result<(), Error> {
        self.0.backend.reseal()
    }

    /// Blocks until the queued commits are done and the file is released. Later commits fail; reads go on.
    pub fn close(&self) {
        self.0.close();
    }
}

impl Inner {
    fn close(&self) {
        self.ageing.abort();
        self.backend.close();
        self.cache.drop_observers();
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.close();
    }
}
