//! Group commit: whatever has queued becomes one journal entry, with one fsync.

use std::{sync::Arc, time::Duration};

use super::{
    Journal,
    batch::Batch,
    expiry::{self, Deadlines},
    queue::{Pending, Queue},
};
use crate::{Error, cache::Cache};

/// The most expired objects that one batch deletes, so that a backlog does not hold up commits.
const EXPIRIES_PER_BATCH: usize = 256;
/// How long expiry rests after the journal has failed.
const RETRY_MILLIS: u64 = 1000;

pub(super) struct Writer {
    cache: Arc<Cache>,
    queue: Arc<Queue>,
    journal: Box<dyn Journal>,
    deadlines: Deadlines,
    /// When the journal last failed, until it works again.
    failed_at: Option<u64>,
}

impl Writer {
    pub fn new(cache: Arc<Cache>, queue: Arc<Queue>, journal: Box<dyn Journal>) -> Self {
        let deadlines = Deadlines::of(&cache.read());
        Self { cache, queue, journal, deadlines, failed_at: None }
    }

    pub fn run(mut self) {
        while let Some(commits) = self.queue.take(self.patience()) {
            self.write(commits);
        }
    }

    /// How long the writer may sleep before an object is due to expire.
    fn patience(&self) -> Option<Duration> {
        let retry = self.failed_at.map_or(0, |at| at.saturating_add(RETRY_MILLIS));
        Some(Duration::from_millis(self.deadlines.soonest()?.max(retry).saturating_sub(expiry::now())))
    }

    fn write(&mut self, commits: Vec<Pending>) {
        let now = expiry::now();
        let mut batch = Batch::new(&self.cache, now);
        for (id, object) in self.deadlines.due(now).take(EXPIRIES_PER_BATCH) {
            batch.delete(id.clone(), object.clone());
        }
        let decided: Vec<_> = commits.into_iter().map(|commit| (batch.commit(commit.writes), commit.answer)).collect();
        let changes = batch.changes;

        let mut failure = None;
        if !changes.is_empty() {
            failure = self.journal.append(&changes).err();
            self.note_health(failure.as_ref(), now);
        }
        if failure.is_none() {
            changes.iter().for_each(|(id, change)| self.deadlines.apply(id, change));
            self.cache.publish(&changes);
        }
        for (outcome, answer) in decided {
            // A guard may have passed or failed on a change that was then lost, so a failure is everyone's.
            let _ = answer.send(failure.clone().map_or(outcome, Err));
        }
    }

    fn note_health(&mut self, failure: Option<&Error>, now: u64) {
        match (failure, self.failed_at) {
            (Some(error), None) => tracing::error!(%error, "the store cannot write; reads go on"),
            (None, Some(_)) => tracing::info!("the store can write again"),
            _ => {}
        }
        self.failed_at = failure.map(|_| now);
    }
}

/// Even after a panic, no commit may be left waiting.
impl Drop for Writer {
    fn drop(&mut self) {
        self.queue.abandon();
    }
}
