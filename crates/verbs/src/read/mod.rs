//! Get, list and watch. They hand out shared bytes and parse nothing.

mod list;
mod selection;
mod watch;

use std::time::Duration;

use kelson_catalog::{Call, Result, Stored, api_error, parse_revision};
use kelson_clock::real;
use kelson_store::{Error, Freshness, Revision};

use crate::Verbs;

pub use list::List;
pub(crate) use watch::at_revision;
pub use watch::{Event, Watch};

/// How long a read waits for a revision that the store has not reached.
const FUTURE_REVISION_WAIT: Duration = Duration::from_secs(3);

impl Verbs {
    /// The object, at least as new as `resource_version`; an empty one means the latest.
    pub async fn get(&self, call: &Call, resource_version: &str) -> Result<Stored> {
        if let Some(endpoint) = call.endpoint() {
            return endpoint.get(self, call).await;
        }
        let freshness = self.freshness_for(resource_version).await?;
        let object = call.storage()?.collection.read(freshness).get(&call.key()).ok_or_else(|| call.not_found())?;
        call.resource.serve(object).await
    }

    /// Waits until reads, and the catalog, show every write that any server has answered.
    pub async fn catch_up(&self) -> Result<Freshness> {
        self.store.catch_up().await.map_err(api_error)
    }

    /// Waits until reads are as new as a request's `resourceVersion` demands.
    async fn freshness_for(&self, resource_version: &str) -> Result<Freshness> {
        match parse_revision(resource_version)? {
            Some(revision) => self.reach(revision).await,
            None if resource_version.is_empty() => self.catch_up().await,
            None => Ok(Freshness::CACHED),
        }
    }

    async fn reach(&self, requested: Revision) -> Result<Freshness> {
        let reached = real::timeout(FUTURE_REVISION_WAIT, self.store.catch_up_to(requested)).await;
        reached.map_err(|_| api_error(Error::Future { requested, current: self.store.revision() }))
    }
}
