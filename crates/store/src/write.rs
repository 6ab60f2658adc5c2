//! The parts of a commit.

use std::{collections::HashSet, sync::Arc, time::Duration};

use crate::{Body, Collection, Error, Key, Revision, Witness, cache::Cache};

/// What must hold of a key for a commit to go ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    Absent,
    /// Any version exists.
    Present,
    /// The stored version has this revision.
    At(Revision),
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Put(Body),
    Delete,
    Check,
}

/// One guarded step of a commit.
#[derive(Clone, Debug)]
pub struct Write {
    pub(crate) collection: Collection,
    pub(crate) key: Key,
    pub(crate) expect: Expect,
    pub(crate) action: Action,
    pub(crate) ttl: Option<Duration>,
    pub(crate) witness: Option<Arc<dyn Witness>>,
}

impl Write {
    /// Stores an object that must not exist yet.
    pub fn create(collection: &Collection, key: Key, body: Body) -> Self {
        Self::new(collection, key, Expect::Absent, Action::Put(body))
    }

    /// Replaces the version at `revision`.
    pub fn update(collection: &Collection, key: Key, revision: Revision, body: Body) -> Self {
        Self::new(collection, key, Expect::At(revision), Action::Put(body))
    }

    /// Removes the version at `revision`.
    pub fn delete(collection: &Collection, key: Key, revision: Revision) -> Self {
        Self::new(collection, key, Expect::At(revision), Action::Delete)
    }

    /// Changes nothing, but fails the commit unless the expectation holds.
    pub fn check(collection: &Collection, key: Key, expect: Expect) -> Self {
        Self::new(collection, key, expect, Action::Check)
    }

    /// Has the store delete the version that this write puts, unless it is replaced within `ttl`.
    pub fn expiring_after(self, ttl: Duration) -> Self {
        Self { ttl: Some(ttl), ..self }
    }

    /// Has its change told to this witness in place of the [store's](crate::Store::set_witness). It counts only for
    /// the first write of a commit, since the others keep account of that one.
    pub fn witnessed_by(self, witness: Option<Arc<dyn Witness>>) -> Self {
        Self { witness, ..self }
    }

    fn new(collection: &Collection, key: Key, expect: Expect, action: Action) -> Self {
        Self { collection: collection.clone(), key, expect, action, ttl: None, witness: None }
    }

    pub(crate) fn body_bytes(&self) -> usize {
        match &self.action {
            Action::Put(body) => body.json().len(),
            Action::Delete | Action::Check => 0,
        }
    }

    /// At least what it adds to a file, where a row has a key, and may leave much of a page empty.
    pub(crate) fn stored_bytes(&self) -> u64 {
        match self.body_bytes() {
            0 => 0,
            bytes => (bytes + bytes.min(4096) + 512) as u64,
        }
    }

    /// Checks the guard against the stored version. `write` is this write's position in its commit.
    pub(crate) fn verify(&self, write: usize, stored: Option<Revision>) -> Result<(), Error> {
        let key = || self.key.clone();
        match (self.expect, stored) {
            (Expect::Absent, None) | (Expect::Present, Some(_)) => Ok(()),
            (Expect::At(expected), Some(current)) if expected == current => Ok(()),
            (Expect::At(_), Some(current)) => Err(Error::Conflict { write, key: key(), current }),
            (Expect::Absent, Some(_)) => Err(Error::AlreadyExists { write, key: key() }),
            (Expect::Present | Expect::At(_), None) => Err(Error::NotFound { write, key: key() }),
        }
    }
}

/// Refuses a commit that no state of the store would make right.
pub(crate) fn check_shape(writes: &[Write], cache: &Arc<Cache>) -> Result<(), Error> {
    let mut written = HashSet::new();
    for Write { collection, key, action, ttl, .. } in writes {
        let fault = match action {
            _ if !Arc::ptr_eq(&collection.cache, cache) => "belongs to another store",
            Action::Put(_) if !key.is_storable() => "has an empty name, or a slash in its name or namespace",
            Action::Delete | Action::Check if ttl.is_some() => "has a time to live, which only a put can have",
            Action::Check => continue,
            _ if writes.len() > 1 && !written.insert((collection.id.position, key)) => "is written twice in one commit",
            _ => continue,
        };
        return Err(Error::Malformed(format!("{key:?} in {} {fault}", collection.prefix())));
    }
    Ok(())
}
