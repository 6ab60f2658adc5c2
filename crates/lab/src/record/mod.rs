//! What has happened in a cluster since its start: requests, changes to objects, and the rights that were used.

mod changes;
mod ledger;
mod requests;
mod rights;
mod words;

use std::sync::Arc;

use kelson_access::RightsWitness;
use kelson_clock::Clock;
use kelson_store::{Body, Key, Revision, Witness};

pub use changes::Trace;
pub(crate) use changes::{Author, Changes, Version};
pub use ledger::Cut;
pub use requests::{Pending, Request};
pub(crate) use rights::{Right, Rights};

use requests::Requests;

const MAX_REQUEST_BYTES: usize = 16 << 20;
const MAX_CHANGE_BYTES: usize = 32 << 20;
const MAX_RIGHT_BYTES: usize = 8 << 20;

/// Its three parts are bounded apart, so that a flood of one sort does not cut the others.
pub struct Recording {
    requests: Arc<Requests>,
    pub(crate) changes: Arc<Changes>,
    pub(crate) rights: Arc<Rights>,
}

impl Recording {
    pub fn new(clock: &Clock) -> Self {
        Self {
            requests: Arc::new(Requests::new(clock.clone(), MAX_REQUEST_BYTES)),
            changes: Arc::new(Changes::new(clock.clone(), MAX_CHANGE_BYTES)),
            rights: Arc::new(Rights::new(MAX_RIGHT_BYTES)),
        }
    }

    /// Each change since a revision, in order: its revision, the object's prefix and key, and what is now stored there.
    pub fn changes_after(
        &self,
        revision: Revision,
    ) -> impl Iterator<Item = (Revision, Arc<str>, Key, Option<Body>)> + use<> {
        self.changes.after(revision).into_iter().map(|it| (it.revision, it.prefix, it.key, it.new))
    }

    /// What the store and the authorizer must tell.
    pub fn witnesses(&self) -> (Arc<dyn Witness>, Arc<dyn RightsWitness>) {
        (self.changes.clone(), self.rights.clone())
    }
}
