//! Tells extension servers, and components such as the scheduler, how this server recognises clients.

use kelson_kinds::Object;
use kelson_types::core::v1::ConfigMap;
use serde_json::json;

use crate::{Call, Registry, Result};

const NAMESPACE: &str = "kube-system";
const NAME: &str = "extension-apiserver-authentication";

impl Registry {
    /// Replaces what an earlier start published, so that an authority that was dropped is no longer trusted.
    pub(crate) async fn publish_authentication(&self) -> Result<()> {
        let data = &self.config.access.published_authentication;
        if data.is_empty() {
            return Ok(());
        }
        let metadata = json!({"namespace": NAMESPACE, "name": NAME});
        self.seed(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})).await?;
        let replace = |object: &mut dyn Object| {
            object.downcast_mut::<ConfigMap>().into_iter().for_each(|map| map.data.clone_from(data));
            Ok(())
        };
        self.rewrite(&Call::internal(self.resource("v1", "configmaps")?, NAMESPACE, NAME), &replace).await.map(drop)
    }
}
