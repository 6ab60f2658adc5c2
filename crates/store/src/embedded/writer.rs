//! Group commit: whatever has queued becomes one journal entry, with one fsync.

use std::{sync::Arc, time::Duration};

use kelson_clock::Instant;

use super::{
    Journal,
    batch::Batch,
    expiry::{self, Deadlines},
    queue::Pending,
    size_limit::SizeLimit,
};
use crate::{Error, Write, cache::Cache, keyframes::Keyframes, witness};

/// The most expired objects that one batch deletes, so that a backlog does not hold up commits.
const EXPIRIES_PER_BATCH: usize = 256;
/// How long expiry rests after the journal has failed.
const RETRY_MILLIS: u64 = 1000;

pub(super) struct Writer {
    cache: Arc<Cache>,
    journal: Box<dyn Journal>,
    limit: Arc<SizeLimit>,
    deadlines: Deadlines,
    keyframes: Keyframes,
    /// When the journal last failed, until it works again.
    failed_at: Option<u64>,
    settles_at: Option<Instant>,
}

impl Writer {
    pub fn new(cache: Arc<Cache>, journal: Box<dyn Journal>, limit: Arc<SizeLimit>) -> Self {
        let deadlines = Deadlines::of(&cache.read());
        let mut writer = Self {
            cache,
            journal,
            limit,
            deadlines,
            keyframes: Keyframes::default(),
            failed_at: None,
            settles_at: None,
        };
        writer.settle();
        writer
    }

    /// When there is work even if no commit comes: an object expires, or the journal wants to settle.
    pub fn due_at(&self) -> Option<Instant> {
        let clock = &self.cache.clock;
        let retry = self.failed_at.map_or(0, |at| at.saturating_add(RETRY_MILLIS));
        let wait = |soonest: u64| Duration::from_millis(soonest.max(retry).saturating_sub(expiry::now(clock)));
        let expires_at = self.deadlines.soonest().map(|soonest| clock.instant() + wait(soonest));
        expires_at.into_iter().chain(self.settles_at).min()
    }

    pub fn write(&mut self, commits: Vec<Pending>) {
        let now = expiry::now(&self.cache.clock);
        let bytes: u64 = commits.iter().flat_map(|commit| &commit.writes).map(Write::stored_bytes).sum();
        let room = if bytes > 0 { self.journal.make_room(bytes) } else { Ok(()) };
        let mut batch = Batch::new(&self.cache, &self.limit, &mut self.keyframes, now);
        for (id, object) in self.deadlines.due(now).take(EXPIRIES_PER_BATCH) {
            batch.delete(id.clone(), object.clone());
        }
        let (mut decided, mut witnesses) = (Vec::with_capacity(commits.len()), Vec::new());
        for mut commit in commits {
            let (first, witness) = (batch.changes.len(), commit.writes.first_mut().and_then(|it| it.witness.take()));
            decided.push((batch.commit(commit.writes, &room), commit.answer));
            witnesses.extend(witness.filter(|_| batch.changes.len() > first).map(|witness| (first, witness)));
        }
        let Batch { changes, bytes: used, .. } = batch;

        let mut failure = None;
        if !changes.is_empty() {
            failure = self.journal.append(&changes).err();
            self.note_health(failure.as_ref(), now);
        }
        if failure.is_none() {
            changes.iter().for_each(|(id, change)| self.deadlines.apply(id, change));
            if let Some(default) = self.cache.witness.get() {
                witness::tell(&changes, &witnesses, &**default);
            }
            self.cache.publish(&changes);
            self.limit.review(used);
        }
        for (outcome, answer) in decided {
            // A guard may have passed or failed on a change that was then lost, so a failure is everyone's.
            let _ = answer.send(failure.clone().map_or(outcome, Err));
        }
        self.settle();
    }

    pub fn reseal(&mut self) -> Result<(), Error> {
        self.journal.reseal(&self.cache)
    }

    pub fn close(self) {
        self.journal.close();
    }

    fn settle(&mut self) {
        let now = self.cache.clock.instant();
        if self.settles_at.take_if(|at| *at <= now).is_some() {
            self.journal.settle();
        }
        self.settles_at = self.settles_at.into_iter().chain(self.journal.settles_in().map(|delay| now + delay)).min();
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
