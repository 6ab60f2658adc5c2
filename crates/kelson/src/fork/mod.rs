//! Forks: independent copies of a cluster that keeps no data.
//!
//! A fork pays only for what is used. It begins as a `Seed`: a snapshot, a clock, credentials and a port. Its API is set
//! up when the first client connects, and each controller starts when there may be work for it.

mod blueprint;
mod credentials;
mod life;
mod origin;
mod waking;

pub(crate) use self::blueprint::Blueprint;
pub(crate) use self::life::Fork;
pub(crate) use self::origin::Origin;
pub(crate) use self::waking::wake_on_changes;
