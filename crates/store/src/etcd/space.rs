//! etcd's NOSPACE alarm, under which it takes deletes but no puts and no new leases.

use std::sync::atomic::Ordering;

use super::{Shared, member::Member};

/// How etcd refuses a request for lack of space.
pub(super) const NO_SPACE: &str = "database space exceeded";

pub(super) const FULL: &str = "etcd is full (alarm NOSPACE), so objects can only be read and deleted. Delete what is \
     not needed, or raise etcd's --quota-backend-bytes; then run etcdctl compact, etcdctl defrag --cluster and \
     etcdctl alarm disarm";

impl Shared {
    /// As of the last heartbeat or refusal.
    pub(super) fn is_full(&self) -> bool {
        self.is_full.load(Ordering::Relaxed)
    }

    pub(super) fn set_full(&self, is_full: bool) {
        match (self.is_full.swap(is_full, Ordering::Relaxed), is_full) {
            (false, true) => tracing::error!("{FULL}"),
            (true, false) => tracing::info!("etcd takes writes again"),
            _ => {}
        }
    }

    pub(super) async fn check_space(&self, member: &Member) {
        if let Ok(status) = member.status().await {
            self.set_full(status.errors.iter().any(|error| error.contains("NOSPACE")));
        }
    }

    /// Asks etcd if it was full, so that writes resume as soon as the alarm is disarmed.
    pub(super) async fn is_still_full(&self, member: &Member) -> bool {
        if self.is_full() {
            self.check_space(member).await;
        }
        self.is_full()
    }
}
