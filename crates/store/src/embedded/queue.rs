//! The bounded line of commits that wait for the writer.

use std::{collections::VecDeque, time::Duration};

use parking_lot::{Condvar, Mutex};
use tokio::sync::{Semaphore, oneshot};

use crate::{Change, Error, Write};

/// The bytes that may wait at once. Further commits wait for room, in order.
const QUEUE_BYTES: u32 = 32 << 20;
/// What a commit counts for at least, which bounds their number.
const LEAST_BYTES: u32 = 4 << 10;
/// A batch takes no more commits once it holds this much.
const BATCH_BYTES: u32 = 4 << 20;

pub(super) type Outcome = Result<Vec<Change>, Error>;

pub(super) struct Pending {
    pub writes: Vec<Write>,
    pub answer: oneshot::Sender<Outcome>,
    bytes: u32,
}

pub(super) struct Queue {
    line: Mutex<VecDeque<Pending>>,
    arrived: Condvar,
    /// Closed when the queue is.
    room: Semaphore,
}

impl Queue {
    pub fn new() -> Self {
        Self { line: Mutex::default(), arrived: Condvar::new(), room: Semaphore::new(QUEUE_BYTES as usize) }
    }

    pub async fn submit(&self, writes: Vec<Write>) -> Outcome {
        let bytes = u32::try_from(writes.iter().map(Write::body_bytes).sum::<usize>()).unwrap_or(u32::MAX);
        let bytes = bytes.clamp(LEAST_BYTES, QUEUE_BYTES);
        self.room.acquire_many(bytes).await.map_err(|_| Error::Closed)?.forget();
        let (answer, outcome) = oneshot::channel();
        {
            let mut line = self.line.lock();
            if self.room.is_closed() {
                return Err(Error::Closed);
            }
            line.push_back(Pending { writes, answer, bytes });
        }
        self.arrived.notify_one();
        outcome.await.unwrap_or_else(|_| Err(Error::OutcomeUnknown("the store's writer stopped".into())))
    }

    /// Takes the next batch, which is empty if `patience` runs out first. `None` means closed and drained.
    pub fn take(&self, patience: Option<Duration>) -> Option<Vec<Pending>> {
        let mut line = self.line.lock();
        if line.is_empty() {
            if self.room.is_closed() {
                return None;
            }
            match patience {
                Some(patience) => drop(self.arrived.wait_for(&mut line, patience)),
                None => self.arrived.wait(&mut line),
            }
        }
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(pending) = line.pop_front()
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
        self.arrived.notify_one();
    }

    /// Closes the queue and fails what is still in it.
    pub fn abandon(&self) {
        self.close();
        for pending in self.line.lock().drain(..) {
            let _ = pending.answer.send(Err(Error::Closed));
        }
    }
}
