//! The limit on what the objects may take together. All of them are in memory, so the disk's size is no protection.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Error;

/// What a commit is for, which decides how far it may go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// It removes an object, or marks it as deleted, which can happen only once.
    Deletion,
    /// It updates an object that is being deleted, or makes one smaller.
    Cleanup,
    Other,
}

pub(super) struct SizeLimit {
    max_bytes: usize,
    /// The room that the last refused commit asked for. The store counts as full until there is that much.
    wanted: AtomicUsize,
}

impl SizeLimit {
    /// A store that is already past the limit starts as full.
    pub fn new(max_bytes: usize, used: usize) -> Self {
        let limit = Self { max_bytes, wanted: AtomicUsize::new(0) };
        if used > max_bytes {
            limit.want(1);
        }
        limit
    }

    pub fn is_reached(&self) -> bool {
        self.wanted.load(Ordering::Relaxed) > 0
    }

    /// Decides on a commit that takes the objects from `before` bytes to `after`.
    pub fn admit(&self, before: usize, after: usize, purpose: impl FnOnce() -> Purpose) -> Result<(), Error> {
        let ceiling = || match purpose() {
            Purpose::Deletion => usize::MAX,
            Purpose::Cleanup => self.max_bytes.saturating_add(self.max_bytes / 8),
            Purpose::Other => self.max_bytes,
        };
        if after <= self.max_bytes.max(before) || after <= ceiling() {
            return Ok(());
        }
        self.want(after - before);
        Err(Error::Unavailable(format!(
            "the write was not stored: the store is full, at its limit of {} bytes; delete objects, or start kelson \
             with a higher --max-storage-bytes",
            self.max_bytes
        )))
    }

    /// Ends the state of being full, once there is room.
    pub fn review(&self, used: usize) {
        if self.is_reached() && used + self.wanted.load(Ordering::Relaxed) <= self.max_bytes {
            self.wanted.store(0, Ordering::Relaxed);
            tracing::warn!("the store has room again");
        }
    }

    fn want(&self, bytes: usize) {
        if self.wanted.swap(bytes, Ordering::Relaxed) == 0 {
            tracing::error!(
                limit = self.max_bytes,
                "the store has reached --max-storage-bytes: reads and deletions go on, and writes that add to it fail"
            );
        }
    }
}
