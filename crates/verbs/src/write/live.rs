//! The object that a write starts from.

use kelson_catalog::{Call, Result, Stored};
use kelson_object::Object;
use kelson_store::Body;

use crate::Verbs;

pub(super) struct Live {
    /// As the store has it, perhaps in another version.
    pub stored: Stored,
    pub served: Stored,
    /// That of `served`.
    pub body: Body,
    pub object: Box<dyn Object>,
}

impl Verbs {
    pub(super) async fn live(&self, call: &Call) -> Result<Option<Live>> {
        let freshness = self.catch_up().await?;
        let Some(stored) = call.storage()?.collection.read(freshness).get(&call.key()) else { return Ok(None) };
        let served = call.resource.serve(stored.clone()).await?;
        let body = served.body().into_owned();
        Ok(Some(Live { object: call.resource.form.decode_body(&served, &body)?, body, stored, served }))
    }
}
