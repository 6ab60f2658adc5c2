//! Reading the objects that say where one stream leads.

use kelson_catalog::{Result, Stored, api_error};
use kelson_meta::ApiError;
use kelson_store::Freshness;
use kelson_types::Json;
use kelson_types::core::v1::Pod;
use kelson_types::discovery::v1::EndpointSlice;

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
    pub fn stored(&self, plural: &str, namespace: &str, name: &str) -> Result<Stored> {
        let stored = kelson_catalog::collection(&self.streams.store, "", plural)
            .read(self.freshness)
            .get(&kelson_store::Key::new(namespace, name));
        stored.ok_or_else(|| ApiError::not_found(&kelson_meta::GroupResource::new("", plural), name))
    }

    pub fn core<T: Json>(&self, plural: &str, namespace: &str, name: &str) -> Result<T> {
        let stored = self.stored(plural, namespace, name)?;
        kelson_catalog::tree_of(&stored).map(T::from_value)
    }

    pub fn slices(&self, namespace: &str, service: &str) -> Result<Vec<EndpointSlice>> {
        let collection = kelson_catalog::collection(&self.streams.store, "discovery.k8s.io", "endpointslices");
        let slices = collection.read(self.freshness).all(Some(namespace));
        let own = slices.iter().filter(|slice| slice.label("kubernetes.io/service-name") == Some(service));
        own.map(|slice| kelson_catalog::tree_of(slice).map(Json::from_value)).collect()
    }

    pub fn refuse_simulated_node(&self, name: &str) -> Result<()> {
        let why = || format!("the node {name} is simulated: it has no kubelet, so there is nothing to connect to");
        if self.claims_to_be_simulated(name) { Err(ApiError::bad_request(why())) } else { Ok(()) }
    }

    pub fn refuse_simulated_pod(&self, Pod { metadata, spec, status }: &Pod) -> Result<()> {
        if self.claims_to_be_simulated(&spec.node_name)
            || self.streams.outbound.simulation().holds(&spec.node_name, &status.pod_ip)
        {
            return Err(ApiError::bad_request(format!(
                "the pod {} is simulated: its containers run no code, so there is no process or port to connect to",
                metadata.name
            )));
        }
        Ok(())
    }

    fn claims_to_be_simulated(&self, node: &str) -> bool {
        self.stored("nodes", "", node).is_ok_and(|node| kelson_outbound::claims_to_be_simulated(&node))
    }
}
