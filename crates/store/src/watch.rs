//! Following a collection's changes.

use std::{sync::Arc, time::Duration};

use kelson_clock::real::{self, Instant, sleep_until};

use crate::{Change, Collection, Error, Revision, history::Record, signal::Signal, watch_cache::index_values};

/// A batch ends once its objects weigh this much, which bounds what a stalled watcher holds.
const BATCH_BYTES: usize = 256 << 10;
/// The most changes that are looked at under one lock.
const BATCH_CHANGES: usize = 512;

/// Waking a watcher costs far more than one more event for it. With this many on one collection, each rests after a
/// batch for a few times as long as waking them all takes, so that a burst reaches them in fewer, larger batches.
const CROWD: u32 = 32;
const REST_PER_WATCHER: Duration = Duration::from_micros(100);
const LONGEST_REST: Duration = Duration::from_millis(20);

/// A cursor into a collection's history. It has no queue of its own: if it falls behind the history it fails with
/// [`Error::Expired`], and never skips a change.
pub struct Watch {
    collection: Collection,
    position: Revision,
    /// The indexed field, and the value to narrow to.
    narrowing: Option<(Arc<str>, Box<str>)>,
    /// Held from catching up until the next change of interest.
    signal: Option<Arc<Signal>>,
    rests_until: Option<Instant>,
}

impl Watch {
    pub(crate) fn new(collection: Collection, position: Revision, narrowing: Option<(Arc<str>, Box<str>)>) -> Self {
        collection.cache.read().collection(&collection.id).signals.lock().audience += u32::from(narrowing.is_none());
        Self { collection, position, narrowing, signal: None, rests_until: None }
    }

    /// Waits for the next changes, of which there is at least one. Cancelling the wait loses nothing.
    pub async fn next(&mut self) -> Result<Vec<Change>, Error> {
        loop {
            if let Some(time) = self.rests_until.filter(|time| *time > real::now()) {
                let _changes_may_be_waiting = self.collection.cache.clock.busy();
                sleep_until(time).await;
            }
            if let Some(signal) = &self.signal {
                signal.fired().await;
            }
            let batch = self.try_next()?;
            if !batch.is_empty() {
                return Ok(batch);
            }
        }
    }

    /// The next changes, or none if the watch has caught up.
    pub fn try_next(&mut self) -> Result<Vec<Change>, Error> {
        loop {
            let mut batch: Vec<_> = self.advance()?.into_iter().map(Record::into_change).collect();
            if let Some((field, value)) = &self.narrowing {
                batch.retain(|change| index_values(change, field).any(|found| found == &**value));
            }
            if !batch.is_empty() || self.signal.is_some() {
                return Ok(batch);
            }
        }
    }

    /// The newest revision up to which every change has been returned: what a bookmark may say.
    pub fn position(&self) -> Revision {
        self.position_at(self.collection.cache.read().revision)
    }

    fn position_at(&self, current: Revision) -> Revision {
        let Some(signal) = &self.signal else { return self.position };
        self.position.max(signal.first_change().map_or(current, Revision::previous))
    }

    fn advance(&mut self) -> Result<Vec<Record>, Error> {
        let state = self.collection.cache.read();
        self.position = self.position_at(state.revision);
        if self.signal.as_ref().is_some_and(|signal| signal.first_change().is_none()) {
            return Ok(Vec::new());
        }
        self.signal = None;
        let collection = state.collection(&self.collection.id);
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for record in collection.history.after(self.position)? {
            // On etcd several changes can share a revision, and the position cannot stand between them.
            if (bytes >= BATCH_BYTES || batch.len() >= BATCH_CHANGES) && record.revision() > self.position {
                return Ok(batch);
            }
            bytes += record.object_bytes();
            self.position = record.revision();
            batch.push(record);
        }
        let mut signals = collection.signals.lock();
        self.signal = Some(signals.subscribe(self.narrowing.as_ref().map(|(_, value)| &**value)));
        let rest = (REST_PER_WATCHER * signals.audience).min(LONGEST_REST);
        self.rests_until = (signals.audience >= CROWD && !batch.is_empty()).then(|| real::now() + rest);
        Ok(batch)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.signal = None;
        let state = self.collection.cache.read();
        let mut signals = state.collection(&self.collection.id).signals.lock();
        match &self.narrowing {
            Some((_, value)) => signals.release(value),
            None => signals.audience -= 1,
        }
    }
}
