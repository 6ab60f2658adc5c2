//! Decides commits against the cache and against each other, before any of them is durable.

use std::{collections::HashMap, sync::Arc};

use super::{
    expiry::millis,
    queue::Outcome,
    size_limit::{Purpose, SizeLimit},
};
use crate::{
    Body, Change, Error, Key, Object, Revision, Write,
    cache::{Cache, CollectionId},
    keyframes::Keyframes,
    write::Action,
};

pub(super) struct Batch<'a> {
    cache: &'a Cache,
    limit: &'a SizeLimit,
    keyframes: &'a mut Keyframes,
    /// Milliseconds since the Unix epoch.
    now: u64,
    revision: Revision,
    /// What the batch has made of each key so far.
    staged: HashMap<(usize, Key), Option<Arc<Object>>>,
    pub changes: Vec<(CollectionId, Change)>,
    /// The weight of all objects once the changes are made.
    pub bytes: usize,
}

impl<'a> Batch<'a> {
    pub fn new(cache: &'a Cache, limit: &'a SizeLimit, keyframes: &'a mut Keyframes, now: u64) -> Self {
        let state = cache.read();
        Self {
            cache,
            limit,
            keyframes,
            now,
            revision: state.revision,
            staged: HashMap::new(),
            changes: Vec::new(),
            bytes: state.bytes(),
        }
    }

    /// Stages all of a commit's writes, or none.
    pub fn commit(&mut self, writes: Vec<Write>, room: &Result<(), Error>) -> Outcome {
        let stored: Vec<_> = writes.iter().map(|write| self.stored(&write.collection.id, &write.key)).collect();
        for (position, (write, stored)) in writes.iter().zip(&stored).enumerate() {
            write.verify(position, stored.as_deref().map(Object::revision))?;
        }
        if let Err(no_room) = room
            && purpose(&writes, &stored) == Purpose::Other
        {
            return Err(no_room.clone());
        }
        let after = writes.iter().zip(&stored).fold(self.bytes, |bytes, (write, old)| match &write.action {
            Action::Put(body) => bytes + Object::weight_of(&write.key, body.json().len()) - weight(old.as_ref()),
            Action::Delete => bytes - weight(old.as_ref()),
            Action::Check => bytes,
        });
        self.limit.admit(self.bytes, after, || purpose(&writes, &stored))?;
        let changes = writes.into_iter().zip(stored).filter_map(|(write, stored)| match write.action {
            Action::Put(body) => {
                let expires_at = write.ttl.map(|ttl| self.now.saturating_add(millis(ttl)));
                Some(self.put(write.collection.id, write.key, body, expires_at, stored))
            }
            Action::Delete => Some(self.delete(write.collection.id, stored?)),
            Action::Check => None,
        });
        Ok(changes.collect())
    }

    pub fn delete(&mut self, id: CollectionId, previous: Arc<Object>) -> Change {
        self.stage(id, Change::deletion(self.revision.next(), previous))
    }

    fn put(
        &mut self,
        id: CollectionId,
        key: Key,
        body: Body,
        expires_at: Option<u64>,
        old: Option<Arc<Object>>,
    ) -> Change {
        let revision = self.revision.next();
        // All versions of an object share one copy of its key.
        let key = old.as_ref().map_or(key, |old| old.key().clone());
        let text = self.keyframes.text_of(&id.prefix, body);
        self.stage(id, Change::put(Arc::new(Object::expiring(key, revision, text, expires_at)), old))
    }

    fn stage(&mut self, id: CollectionId, change: Change) -> Change {
        self.revision = change.revision;
        self.bytes = self.bytes + weight(change.stored()) - weight(change.previous.as_ref());
        self.staged.insert((id.position, change.object.key().clone()), change.stored().cloned());
        self.changes.push((id, change.clone()));
        change
    }

    fn stored(&self, id: &CollectionId, key: &Key) -> Option<Arc<Object>> {
        match self.staged.get(&(id.position, key.clone())) {
            Some(staged) => staged.clone(),
            None => self.cache.read().collection(id).objects.get(key).cloned(),
        }
    }
}

fn weight(object: Option<&Arc<Object>>) -> usize {
    object.map_or(0, |object| object.weight())
}

/// Deleting an object can take updates: to mark it, to clear its finalizers, and to take references to it out of
/// others. Those may use the journal's reserve too.
fn purpose(writes: &[Write], stored: &[Option<Arc<Object>>]) -> Purpose {
    let is_marked = |body: &Body| body.raw("metadata.deletionTimestamp").is_some();
    // The other writes of a commit only keep account of its first.
    match (
        writes.first().map(|write| &write.action),
        stored.first().and_then(Option::as_deref).map(Object::body).as_deref(),
    ) {
        (Some(Action::Delete), _) => Purpose::Deletion,
        (Some(Action::Put(new)), Some(old)) if is_marked(new) && !is_marked(old) => Purpose::Deletion,
        (Some(Action::Put(new)), Some(old)) if is_marked(new) || new.json().len() < old.json().len() => {
            Purpose::Cleanup
        }
        _ => Purpose::Other,
    }
}
