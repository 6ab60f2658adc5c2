//! Reading the objects that say where one stream leads.

use kelson_catalog::{Result, api_error};
use kelson_meta::ApiError;
use kelson_store::Freshness;
use kelson_types::Json;

use super::Streams;

pub(super) struct Locator<'a> {
    pub streams: &'a Streams,
    freshness: Freshness,
}

impl<'a> Locator<'a> {
    pub async fn new(streams: &'a Streams) -> Result<Self> {
        Ok(Self { streams, freshness: streams.store.catch_up().await.map_err(api_error)? })
    }

    /// An object of the core group.
    pub fn core<T: Json>(&self, plural: &str, namespace: &str, name: &str) -> Result<T> {
        let stored = kelson_catalog::collection(&self.streams.store, "", plural)
            .read(self.freshness)
            .get(&kelson_store::Key::new(namespace, name));
        let stored = stored.ok_or_else(|| ApiError::not_found(&kelson_meta::GroupResource::new("", plural), name))?;
        kelson_catalog::tree_of(&stored).map(T::from_value)
    }

    pub fn refuse_simulated(&self, node: &str) -> Result<()> {
        let stored = kelson_catalog::collection(&self.streams.store, "", "nodes")
            .read(self.freshness)
            .get(&kelson_store::Key::new("", node));
        if stored.as_ref().is_some_and(kelson_outbound::is_simulated) {
            let why = format!("the node {node} is simulated: nothing runs on it, so there is nothing to connect to");
            return Err(ApiError::bad_request(why));
        }
        Ok(())
    }
}
