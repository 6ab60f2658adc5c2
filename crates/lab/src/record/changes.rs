//! Every change to an object, as the bytes that the store made anyway.

use std::fmt;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use kelson_catalog::{Call, Verb};
use kelson_clock::Clock;
use kelson_store::{Body, Change, ChangeKind, Key, Revision, Witness};
use parking_lot::Mutex;

use super::Cut;
use super::ledger::{Entry, Ledger};

/// What the allocator and the counts of references take for one version's key, body and author.
const OVERHEAD_BYTES: usize = 128;

/// The request that made a change.
#[derive(Debug)]
pub(crate) struct Author {
    pub user: String,
    pub manager: String,
    pub verb: Verb,
    pub subresource: String,
    pub is_apply: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Version {
    pub prefix: Arc<str>,
    pub key: Key,
    pub time: Timestamp,
    pub revision: Revision,
    /// Absent if the object is new.
    pub old: Option<(Revision, Body)>,
    /// Absent if the object is deleted.
    pub new: Option<Body>,
    /// Absent where the server wrote on its own account.
    pub author: Option<Arc<Author>>,
}

impl Entry for Version {
    fn heap_bytes(&self) -> usize {
        let bodies = self.old.iter().map(|(_, body)| body).chain(&self.new).map(|body| body.json().len());
        let author = self.author.as_ref().map_or(0, |it| size_of::<Author>() + it.user.len() + it.manager.len());
        OVERHEAD_BYTES + self.key.as_str().len() + bodies.sum::<usize>() + author
    }

    fn time(&self) -> Timestamp {
        self.time
    }
}

/// Each collection has a queue, under its prefix in the store.
pub(crate) struct Changes {
    clock: Clock,
    ledger: Mutex<Ledger<Version>>,
}

impl Changes {
    pub(super) fn new(clock: Clock, max_bytes: usize) -> Self {
        Self { clock, ledger: Mutex::new(Ledger::new(max_bytes)) }
    }

    fn add(&self, prefix: &Arc<str>, change: &Change, author: Option<Arc<Author>>) {
        let version = Version {
            prefix: prefix.clone(),
            key: change.object.key().clone(),
            time: self.clock.now(),
            revision: change.revision,
            old: change.previous.as_ref().map(|old| (old.revision(), old.body().into_owned())),
            new: (change.kind != ChangeKind::Deleted).then(|| change.object.body().into_owned()),
            author,
        };
        self.ledger.lock().push(version, |version| &version.prefix);
    }

    /// One object's versions, oldest first, and what its collection has lost.
    pub fn of_object(&self, prefix: &str, key: &Key) -> (Vec<Version>, Option<Cut>) {
        let ledger = self.ledger.lock();
        let Some(queue) = ledger.queue(prefix) else { return Default::default() };
        (queue.entries.iter().filter(|it| it.key == *key && *it.prefix == *prefix).cloned().collect(), queue.cut)
    }

    /// Those of one object come oldest first.
    pub fn all(&self) -> Vec<Version> {
        self.ledger.lock().queues().flat_map(|queue| &queue.entries).cloned().collect()
    }

    /// In the order in which they were made.
    pub fn after(&self, revision: Revision) -> Vec<Version> {
        let ledger = self.ledger.lock();
        let newer =
            ledger.queues().flat_map(|queue| queue.entries.iter().rev().take_while(|it| it.revision > revision));
        let mut versions: Vec<_> = newer.cloned().collect();
        versions.sort_by_key(|version| version.revision);
        versions
    }

    pub fn cut_of(&self, prefix: &str) -> Option<Cut> {
        self.ledger.lock().queue(prefix)?.cut
    }
}

impl Witness for Changes {
    fn changed(&self, prefix: &Arc<str>, change: &Change) {
        self.add(prefix, change, None);
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Changes").finish_non_exhaustive()
    }
}

/// Ties what the store does to the request that asked for it, even if its client has gone by then.
#[derive(Debug)]
pub struct Trace {
    changes: Arc<Changes>,
    intent: OnceLock<Intent>,
    last_change: Mutex<Option<(Revision, Key)>>,
}

#[derive(Debug)]
struct Intent {
    author: Arc<Author>,
    /// The name in the body of a create.
    name: String,
    is_dry_run: bool,
}

impl Trace {
    pub(super) fn new(changes: Arc<Changes>) -> Self {
        Self { changes, intent: OnceLock::new(), last_change: Mutex::default() }
    }

    /// Follows a call whose options are final. `name` is that in the body of a create.
    pub fn follow(self: &Arc<Self>, call: &mut Call, verb: &Verb, is_apply: bool, name: &str) {
        let author = Author {
            user: call.user.name.clone(),
            manager: call.options.manager().to_owned(),
            verb: verb.clone(),
            subresource: call.subresource_name().to_owned(),
            is_apply,
        };
        let intent = Intent { author: Arc::new(author), name: name.to_owned(), is_dry_run: call.options.is_dry_run() };
        self.intent.get_or_init(|| intent);
        call.witness = Some(self.clone());
    }

    /// False for a request that was refused early, or passed on to another server.
    pub(super) fn is_followed(&self) -> bool {
        self.intent.get().is_some()
    }

    /// That of the request's last change, if it has made one.
    pub fn revision(&self) -> Option<Revision> {
        self.last_change.lock().as_ref().map(|(revision, _)| *revision)
    }

    pub fn is_dry_run(&self) -> bool {
        self.intent.get().is_some_and(|intent| intent.is_dry_run)
    }

    /// The name that a create was stored under, or else the one that it asked for.
    pub fn created_name(&self) -> String {
        let stored = self.last_change.lock().as_ref().map(|(_, key)| key.name().to_owned());
        stored.or_else(|| Some(self.intent.get()?.name.clone())).unwrap_or_default()
    }
}

impl Witness for Trace {
    fn changed(&self, prefix: &Arc<str>, change: &Change) {
        *self.last_change.lock() = Some((change.revision, change.object.key().clone()));
        self.changes.add(prefix, change, self.intent.get().map(|intent| intent.author.clone()));
    }
}
