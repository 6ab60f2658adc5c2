//! The backend for a store with one server: a writer thread orders the commits and keeps them in a [`Journal`].

mod batch;
pub(crate) mod expiry;
mod queue;
mod rows;
mod snapshot;
mod sqlite;
mod sqlite_file;
mod writer;

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
};

use async_trait::async_trait;
use parking_lot::Mutex;
pub use snapshot::restore;
pub(crate) use snapshot::save;
pub(crate) use sqlite::Sqlite;

use self::{queue::Queue, writer::Writer};
use crate::{
    Change, Error, OpenError, Revision, Write,
    backend::Backend,
    cache::{Cache, ShelfId},
};

/// Where changes are kept for the next start.
pub(crate) trait Journal: Send {
    /// Keeps all of the changes or none, and returns once they are durable. After a failure, the next call reuses
    /// the same revisions.
    fn append(&mut self, changes: &[(ShelfId, Change)]) -> Result<(), Error>;
}

/// The journal of a store that lives only in memory.
pub(crate) struct Volatile;

impl Journal for Volatile {
    fn append(&mut self, _: &[(ShelfId, Change)]) -> Result<(), Error> {
        Ok(())
    }
}

pub(crate) struct Embedded {
    cache: Arc<Cache>,
    queue: Arc<Queue>,
    writer: Mutex<Option<JoinHandle<()>>>,
}

impl Embedded {
    pub fn start(cache: Arc<Cache>, journal: Box<dyn Journal>) -> Result<Self, OpenError> {
        let queue = Arc::new(Queue::new());
        let writer = Writer::new(cache.clone(), queue.clone(), journal);
        let writer = thread::Builder::new()
            .name("store-writer".into())
            // Observers run here, and may walk deeply nested objects.
            .stack_size(16 << 20)
            .spawn(move || writer.run())
            .map_err(|error| OpenError::Thread(error.to_string()))?;
        Ok(Self { cache, queue, writer: Mutex::new(Some(writer)) })
    }
}

#[async_trait]
impl Backend for Embedded {
    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Change>, Error> {
        self.queue.submit(writes).await
    }

    async fn confirm_current(&self) -> Result<Revision, Error> {
        let revision = self.cache.read().revision;
        self.cache.wait_for(revision).await;
        Ok(revision)
    }

    fn close(&self) {
        self.queue.close();
        let writer = self.writer.lock().take();
        // An observer may drop the last handle, and a thread cannot wait for itself.
        if let Some(writer) = writer.filter(|writer| writer.thread().id() != thread::current().id())
            && writer.join().is_err()
        {
            tracing::error!("the store's writer panicked");
        }
    }
}
