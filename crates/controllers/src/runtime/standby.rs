//! The controllers of a copy of a cluster, which start only once there may be work for them.
//!
//! A controller that was at rest in the original stays so until something that it watches changes, or one of its keys
//! falls due. Until then it needs no caches, which are most of a cluster's memory.

use std::{sync::Arc, time::Duration};

use kelson_clock::{Clock, Instant};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Resource;

/// A controller starts this long before a key is due, as it counts some waits, such as a node's silence, from its start.
const LEAD: Duration = Duration::from_secs(60);

/// What the controllers of a cluster were waiting for. Those that it leaves out start at once.
#[derive(Clone, Default)]
pub struct Handover(pub(super) Vec<Arc<Rest>>);

/// What would end one controller's rest.
pub(super) struct Rest {
    pub name: &'static str,
    pub interest: Interest,
    pub due: Option<Instant>,
}

/// The changes that may give a controller work.
pub enum Interest {
    Resources(Box<[Resource]>),
    /// The deletion of an owner, and any change to an object that has an owner or is being deleted.
    Ownership,
}

impl Handover {
    pub fn join(parts: impl IntoIterator<Item = Self>) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }

    /// For how long no controller needs to start, if nothing is written.
    pub fn rest_left(&self, clock: &Clock) -> Duration {
        self.0.iter().map(|rest| rest.left(clock)).min().unwrap_or_default()
    }

    pub(super) fn of(&self, name: &str) -> Option<Arc<Rest>> {
        self.0.iter().find(|rest| rest.name == name).cloned()
    }
}

impl Rest {
    fn left(&self, clock: &Clock) -> Duration {
        self.due.map_or(Duration::MAX, |due| (due - clock.instant()).saturating_sub(LEAD))
    }
}

/// One controller's wait for its start.
pub(super) struct Standby {
    stage: Mutex<Stage>,
    advanced: Notify,
}

enum Stage {
    Resting(Arc<Rest>),
    Listing(Arc<Rest>),
    Started,
}

impl Standby {
    pub fn new(rest: Option<Arc<Rest>>) -> Self {
        Self { stage: Mutex::new(rest.map_or(Stage::Started, Stage::Resting)), advanced: Notify::new() }
    }

    /// Absent once it has been woken.
    pub fn rest(&self) -> Option<Arc<Rest>> {
        match &*self.stage.lock() {
            Stage::Resting(rest) => Some(rest.clone()),
            Stage::Listing(_) | Stage::Started => None,
        }
    }

    /// Tells whether it is concerned and has yet to list.
    pub fn wake_if(&self, is_concerned: &dyn Fn(&Interest) -> bool) -> bool {
        let mut stage = self.stage.lock();
        let (Stage::Resting(rest) | Stage::Listing(rest)) = &*stage else { return false };
        if !is_concerned(&rest.interest) {
            return false;
        }
        *stage = Stage::Listing(rest.clone());
        self.advanced.notify_waiters();
        true
    }

    pub fn mark_started(&self) {
        *self.stage.lock() = Stage::Started;
        self.advanced.notify_waiters();
    }

    /// Returns when it is woken, or a key is nearly due.
    pub async fn wait(&self, clock: &Clock) {
        let woken = self.reaches(|stage| !matches!(stage, Stage::Resting(_)));
        match self.rest().map(|rest| rest.left(clock)) {
            None | Some(Duration::MAX) => woken.await,
            Some(left) => _ = Box::pin(clock.timeout(left, woken)).await,
        }
        self.wake_if(&|_| true);
    }

    pub async fn started(&self) {
        self.reaches(|stage| matches!(stage, Stage::Started)).await;
    }

    async fn reaches(&self, is_wanted: fn(&Stage) -> bool) {
        loop {
            let advanced = self.advanced.notified();
            if is_wanted(&self.stage.lock()) {
                return;
            }
            advanced.await;
        }
    }
}
