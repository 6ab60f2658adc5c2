//! For how long this server may act as the leader.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Every request checks it, since a process that was paused can wake its controllers before it notices the loss.
#[derive(Clone)]
pub(crate) struct Tenure(Arc<Mutex<Instant>>);

impl Tenure {
    pub fn until(end: Instant) -> Self {
        Self(Arc::new(Mutex::new(end)))
    }

    pub fn end(&self) -> Instant {
        *self.0.lock()
    }

    pub fn set_end(&self, end: Instant) {
        *self.0.lock() = end;
    }

    pub fn is_over(&self) -> bool {
        Instant::now() >= self.end()
    }
}
