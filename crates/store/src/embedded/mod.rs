//! The backend for a store with one server: one writer at a time orders the commits and keeps them in a [`Journal`].
//!
//! The writer borrows one of the runtime's blocking threads while there is work, so an idle store has none.

mod batch;
pub(crate) mod expiry;
mod queue;
mod size_limit;
mod writer;

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use kelson_clock::Instant;
use parking_lot::{Mutex, ReentrantMutex};
use tokio::{runtime::Handle, sync::Notify, task::AbortHandle};

use self::{queue::Queue, size_limit::SizeLimit, writer::Writer};
use crate::{
    Change, Error, Revision, Write,
    backend::Backend,
    cache::{Cache, CollectionId},
    file::FileHealth,
};

/// A deadline in wall time comes out a little different each time, which is no reason to set the alarm again.
const ALARM_PRECISION: Duration = Duration::from_millis(2);

/// Where changes are kept for the next start.
pub(crate) trait Journal: Send {
    /// Fails unless `bytes` more can be kept without touching the room that is reserved for deletions.
    fn make_room(&mut self, _bytes: u64) -> Result<(), Error> {
        Ok(())
    }

    /// Keeps all of the changes or none, and returns once they are durable. After a failure, the next call reuses
    /// the same revisions.
    fn append(&mut self, changes: &[(CollectionId, Change)]) -> Result<(), Error>;

    /// Seals again whatever is or should be encrypted. It holds what `cache` holds.
    fn reseal(&mut self, _cache: &Cache) -> Result<(), Error> {
        Ok(())
    }

    /// How soon to call [`Journal::settle`], if there is a need.
    fn settles_in(&self) -> Option<Duration> {
        None
    }

    /// Does the work that no answer had to wait for.
    fn settle(&mut self) {}

    fn close(self: Box<Self>) {}
}

/// The journal of a store that lives only in memory.
pub(crate) struct Volatile;

impl Journal for Volatile {
    fn append(&mut self, _: &[(CollectionId, Change)]) -> Result<(), Error> {
        Ok(())
    }
}

pub(crate) struct Embedded {
    shared: Arc<Shared>,
    health: Option<Arc<FileHealth>>,
    limit: Arc<SizeLimit>,
    alarm: AbortHandle,
}

struct Shared {
    cache: Arc<Cache>,
    queue: Queue,
    /// Reentrant, because an observer, which runs inside a write, may drop the last handle on the store.
    writer: ReentrantMutex<RefCell<Option<Writer>>>,
    runtime: Handle,
    alarm_at: Mutex<Option<Instant>>,
    alarm_moved: Notify,
}

impl Embedded {
    pub fn start(
        cache: Arc<Cache>,
        journal: Box<dyn Journal>,
        health: Option<Arc<FileHealth>>,
        max_bytes: usize,
    ) -> Self {
        let limit = Arc::new(SizeLimit::new(max_bytes, cache.read().bytes()));
        let writer = Writer::new(cache.clone(), journal, limit.clone());
        let shared = Arc::new(Shared {
            cache,
            queue: Queue::new(),
            alarm_at: Mutex::new(writer.due_at()),
            alarm_moved: Notify::new(),
            writer: ReentrantMutex::new(RefCell::new(Some(writer))),
            runtime: Handle::current(),
        });
        let alarm = tokio::spawn(shared.cache.clock.track(shared.clone().ring_alarms())).abort_handle();
        Self { alarm, shared, health, limit }
    }
}

impl Shared {
    fn start_writer(self: &Arc<Self>) {
        let (shared, busy) = (self.clone(), self.cache.clock.busy());
        self.runtime.spawn_blocking(move || {
            shared.drain();
            drop(busy);
        });
    }

    /// Writes until the queue is empty, and closes the journal once the queue is closed too.
    fn drain(&self) {
        let slot = self.writer.lock();
        let Ok(mut slot) = slot.try_borrow_mut() else { return };
        let Some(writer) = slot.as_mut() else { return };
        let was_closed = catch_unwind(AssertUnwindSafe(|| {
            loop {
                let was_closed = self.queue.is_closed();
                let Some(commits) = self.queue.take() else { return was_closed };
                writer.write(commits);
                self.set_alarm(writer.due_at());
            }
        }));
        match was_closed {
            Ok(true) => slot.take().into_iter().for_each(Writer::close),
            Ok(false) => {}
            // Even after a panic, no commit may be left waiting.
            Err(_) => {
                *slot = None;
                self.queue.abandon();
            }
        }
    }

    /// An alarm that comes too early does no harm, so it is never put off.
    fn set_alarm(&self, due_at: Option<Instant>) {
        let mut alarm_at = self.alarm_at.lock();
        if due_at.is_some_and(|due_at| alarm_at.is_none_or(|at| due_at + ALARM_PRECISION < at)) {
            *alarm_at = due_at;
            self.alarm_moved.notify_one();
        }
    }

    async fn ring_alarms(self: Arc<Self>) {
        loop {
            let Some(at) = *self.alarm_at.lock() else {
                self.alarm_moved.notified().await;
                continue;
            };
            if self.cache.clock.timeout_at(at, self.alarm_moved.notified()).await.is_err() {
                *self.alarm_at.lock() = None;
                let _ = self.queue.mark_due(|| self.start_writer());
            }
        }
    }
}

#[async_trait]
impl Backend for Embedded {
    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Change>, Error> {
        self.shared.queue.submit(writes, || self.shared.start_writer()).await
    }

    async fn confirm_current(&self) -> Result<Revision, Error> {
        let revision = self.shared.cache.read().revision;
        self.shared.cache.wait_for(revision).await;
        Ok(revision)
    }

    fn problem(&self) -> Option<String> {
        self.health.as_ref()?.problem()
    }

    fn is_full(&self) -> bool {
        self.limit.is_reached() || self.health.as_ref().is_some_and(|health| health.is_full())
    }

    fn reseal(&self) -> Result<(), Error> {
        let slot = self.shared.writer.lock();
        slot.try_borrow_mut().ok().and_then(|mut slot| Some(slot.as_mut()?.reseal())).unwrap_or(Err(Error::Closed))
    }

    fn close(&self) {
        self.alarm.abort();
        self.shared.queue.close();
        self.shared.drain();
    }
}
