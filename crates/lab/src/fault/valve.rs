//! How rules reach a request that is under way.

use std::pin::pin;

use kelson_clock::real::{self, Instant};
use kelson_meta::ApiError;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// A wait that a rule imposes. It is in real time, as a client's own timers are.
#[derive(Clone, Debug)]
pub struct Hold {
    pub(super) removed: CancellationToken,
    pub(super) until: Option<Instant>,
}

impl Hold {
    /// Resolves when its time is up, or its rule is removed.
    pub async fn over(&self) {
        match self.until {
            Some(until) => drop(real::timeout_at(until, self.removed.cancelled()).await),
            None => self.removed.cancelled().await,
        }
    }
}

#[derive(Clone, Debug)]
pub enum WatchEnd {
    Cut,
    Failed(ApiError),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Setting {
    pub holds: Vec<Hold>,
    pub end: Option<WatchEnd>,
}

/// Stands between one watch and its changes.
#[derive(Clone, Debug)]
pub struct Valve(pub(super) watch::Receiver<Setting>);

impl Valve {
    /// Waits for `changes`, which is not polled while a rule holds the watch. So the watch's position stays behind what
    /// is held back, and no bookmark can skip that.
    pub async fn pass<T>(&mut self, changes: impl Future<Output = T>) -> Result<T, WatchEnd> {
        let mut changes = pin!(changes);
        loop {
            let Setting { holds, end } = self.0.borrow_and_update().clone();
            if let Some(end) = end {
                return Err(end);
            }
            let released = async {
                for hold in &holds {
                    hold.over().await;
                }
                (&mut changes).await
            };
            tokio::select! {
                biased;
                Ok(()) = self.0.changed() => {}
                changes = released => return Ok(changes),
            }
        }
    }
}
