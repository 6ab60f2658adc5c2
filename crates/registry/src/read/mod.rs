//! Get, list and watch. They hand out shared bytes and parse nothing.

mod list;
mod selection;
mod watch;

use std::time::Duration;

use kelson_store::{Error, Revision};

pub use list::List;
pub(crate) use watch::at_revision;
pub use watch::{Event, Watch};

use crate::catalog::{Backing, Handler};
use crate::options::parse_revision;
use crate::store_error::api_error;
use crate::{Call, Endpoint, Registry, Result, Stored};

/// How long a read waits for a revision that the store has not reached.
const FUTURE_REVISION_WAIT: Duration = Duration::from_secs(3);

impl Registry {
    /// The object, at least as new as `resource_version`; an empty one means the latest.
    pub async fn get(&self, call: &Call, resource_version: &str) -> Result<Stored> {
        if let Some(endpoint) = call.endpoint() {
            return endpoint.get(self, call).await;
        }
        self.catch_up(resource_version).await?;
        let object = call.storage()?.collection.get(&call.key()).ok_or_else(|| call.not_found())?;
        call.resource.serve(object).await
    }

    /// Waits until reads are as new as a request's `resourceVersion` demands.
    pub async fn catch_up(&self, resource_version: &str) -> Result<()> {
        match parse_revision(resource_version)? {
            Some(revision) => self.reach(revision).await,
            None if resource_version.is_empty() => self.store.confirm_current().await.map(drop).map_err(api_error),
            None => Ok(()),
        }
    }

    async fn reach(&self, requested: Revision) -> Result<()> {
        let reached = tokio::time::timeout(FUTURE_REVISION_WAIT, self.store.wait_for(requested)).await;
        reached.map_err(|_| api_error(Error::Future { requested, current: self.store.revision() }))
    }
}

impl Call {
    /// What serves this call, unless the store does.
    pub(crate) fn endpoint(&self) -> Option<&dyn Endpoint> {
        match (self.subresource.as_ref().map(|subresource| &subresource.handler), &self.resource.backing) {
            (Some(Handler::Computed(endpoint)), _) | (None, Backing::Computed(endpoint)) => Some(&**endpoint),
            _ => None,
        }
    }
}
