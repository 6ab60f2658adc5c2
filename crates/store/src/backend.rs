//! The seam between the store and whatever orders and keeps its writes.

use async_trait::async_trait;

use crate::{Change, Collection, Error, Key, Revision, Write};

/// Decides commits and gives them their revisions.
///
/// A backend feeds every durable change to [`Cache::publish`](crate::cache::Cache::publish), in order, whoever
/// wrote it. Guards travel with the writes, and each write names its collection's key prefix, so a backend that
/// shares its data with other writers can have them checked where the data is.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// Answers once the changes have been published. Dropping the future leaves the commit whole or absent.
    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Change>, Error>;

    /// Waits until every commit that has been answered, by any writer, is published. Returns a revision that has them.
    async fn confirm_current(&self) -> Result<Revision, Error>;

    /// Why the data cannot be reached now, if it cannot.
    fn problem(&self) -> Option<String> {
        None
    }

    /// Whether it has room only for deletes.
    fn is_full(&self) -> bool {
        false
    }

    /// Resolves, with the reason, if what was published turns out not to be the backend's history.
    async fn invalidated(&self) -> String {
        std::future::pending().await
    }

    /// Whether an object is kept under another key than it would be sealed under now.
    fn is_under_old_key(&self, _collection: &Collection, _key: &Key) -> bool {
        false
    }

    /// Blocks until all that is encrypted has been sealed again, if the data is this store's alone.
    fn reseal(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Finishes the commits that it has accepted, and releases its resources.
    fn close(&self);
}
