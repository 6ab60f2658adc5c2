//! The bounded line of commits that wait for the writer.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

use crate::{Change, Error, Write};

/// The bytes that may wait at once. Further commits wait for room, in order.
const QUEUE_BYTES: u32 = 32 << 20;
/// What a commit counts for at least, which bounds their number.
const LEAST_BYTES: u32 = 4 << 10;
/// A batch takes no more commits once it holds this much. The journal's reserve has room for one.
const BATCH_BYTES: u32 = 1 << 20;

pub(super) type Outcome = Result<Vec<Change>, Error>;

pub(super) struct Pending {
    pub writes: Vec<Write>,
    pub answer: oneshot::Sender<Outcome>,
    bytes: u32,
}

pub(super) struct Queue {
    line: Mutex<Line>,
    /// Closed when the queue is.
    room: Semaphore,
}

#[derive(Default)]
struct Line {
    commits: VecDeque<Pending>,
    /// Whether the writer has work of its own, such as expiry.
    is_due: bool,
    /// Whether a thread is taking batches, or has been asked to.
    has_writer: bool,
}

impl Queue {
    pub fn new() -> Self {
        Self { line: Mutex::default(), room: Semaphore::new(QUEUE_BYTES as usize) }
    }

    /// Calls `start_writer` if none is at work.
    pub async fn submit(&self, writes: Vec<Write>, start_writer: impl FnOnce()) -> Outcome {
        let bytes = u32::try_from(writes.iter().map(Write::body_bytes).sum::<usize>()).unwrap_or(u32::MAX);
        let bytes = bytes.clamp(LEAST_BYTES, QUEUE_BYTES);
        self.room.acquire_many(bytes).await.map_err(|_| Error::Closed)?.forget();
        let (answer, outcome) = oneshot::channel();
        self.add(|line| line.commits.push_back(Pending { writes, answer, bytes }), start_writer)?;
        outcome.await.unwrap_or_else(|_| Err(Error::OutcomeUnknown("the store's writer stopped".into())))
    }

    /// Asks for one more batch, even an empty one.
    pub fn mark_due(&self, start_writer: impl FnOnce()) -> Result<(), Error> {
        self.add(|line| line.is_due = true, start_writer)
    }

    fn add(&self, work: impl FnOnce(&mut Line), start_writer: impl FnOnce()) -> Result<(), Error> {
        let mut line = self.line.lock();
        if self.is_closed() {
            return Err(Error::Closed);
        }
        work(&mut line);
        if !std::mem::replace(&mut line.has_writer, true) {
            drop(line);
            start_writer();
        }
        Ok(())
    }

    /// Takes the next batch. `None` dismisses the writer.
    pub fn take(&self) -> Option<Vec<Pending>> {
        let mut line = self.line.lock();
        if !std::mem::take(&mut line.is_due) && line.commits.is_empty() {
            line.has_writer = false;
            return None;
        }
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(pending) = line.commits.pop_front()
        {
            bytes += pending.bytes;
            batch.push(pending);
        }
        drop(line);
        self.room.add_permits(bytes as usize);
        Some(batch)
    }

    pub fn close(&self) {
        let _line = self.line.lock();
        self.room.close();
    }

    pub fn is_closed(&self) -> bool {
        self.room.is_closed()
    }

    /// Closes the queue and fails what is still in it.
    pub fn abandon(&self) {
        self.close();
        for pending in self.line.lock().commits.drain(..) {
            let _ = pending.answer.send(Err(Error::Closed));
        }
    }
}
