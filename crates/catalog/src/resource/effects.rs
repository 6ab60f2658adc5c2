//! What a resource does beyond storing its own objects.

use async_trait::async_trait;
use kelson_object::Object;
use kelson_store::{Change, Freshness, Write};
use tokio::sync::OwnedMutexGuard;

use crate::{Api, Call, Failure, Result};

/// Hooks into the write path, for one resource.
#[async_trait]
pub trait Effects: Send + Sync {
    /// Fills in what comes from a shared pool, before validation. It must reserve nothing: the write may yet fail.
    fn allocate(
        &self,
        _call: &Call,
        _object: &mut dyn Object,
        _old: Option<&dyn Object>,
        _freshness: Freshness,
    ) -> Result<()> {
        Ok(())
    }

    /// The writes that commit with this one or not at all. `new` is absent when the object is removed.
    async fn companions(&self, _new: Option<&dyn Object>, _old: Option<&dyn Object>) -> Result<Companions, Failure> {
        Ok(Companions::default())
    }

    /// Runs after the commit and before the answer, unless the client has gone.
    async fn committed(&self, _api: &dyn Api, _call: &Call, _change: &Change) {}
}

#[derive(Default)]
pub struct Companions {
    pub writes: Vec<Write>,
    /// Held until the commit is over.
    pub lock: Option<OwnedMutexGuard<()>>,
}
