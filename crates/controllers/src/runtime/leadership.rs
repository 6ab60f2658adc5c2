//! For how long this server may act as the leader.

use std::sync::Arc;

use kelson_clock::{Clock, Instant};
use parking_lot::Mutex;

/// Every request checks it, since a process that was paused can wake its controllers before it notices the loss.
#[derive(Clone)]
pub(crate) struct Leadership {
    clock: Clock,
    end: Arc<Mutex<Instant>>,
}

impl Leadership {
    pub fn until(clock: &Clock, end: Instant) -> Self {
        Self { clock: clock.clone(), end: Arc::new(Mutex::new(end)) }
    }

    pub fn end(&self) -> Instant {
        *self.end.lock()
    }

    pub fn set_end(&self, end: Instant) {
        *self.end.lock() = end;
    }

    pub fn is_over(&self) -> bool {
        self.clock.instant() >= self.end()
    }
}
