//! The ServiceCIDR that publishes the configured range of cluster IPs.

use ipnet::IpNet;
use kelson_catalog::{Call, Result};
use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_types::Json;
use kelson_types::networking::v1::ServiceCIDR;
use serde_json::json;

use super::Bootstrap;

impl Bootstrap {
    /// Makes the `kubernetes` ServiceCIDR say what the flag says. A second family can be added later; any other
    /// change would strand the Services that exist.
    pub(super) async fn ensure_service_cidr(&self) -> Result<()> {
        let wanted: Vec<String> = self.config.service_ranges.networks().iter().map(IpNet::to_string).collect();
        let (api_version, metadata) = ("networking.k8s.io/v1", json!({"name": "kubernetes"}));
        self.verbs.seed(
            json!({"apiVersion": api_version, "kind": "ServiceCIDR", "metadata": metadata, "spec": {"cidrs": wanted}}),
        )
        .await?;
        let call = Call::internal(self.catalog.resource(api_version, "servicecidrs")?, "", "kubernetes");
        let settle = |object: &mut dyn Object| {
            let Some(cidr) = object.downcast_mut::<ServiceCIDR>() else { return Ok(()) };
            if !wanted.starts_with(&cidr.spec.cidrs) {
                let stored = cidr.spec.cidrs.join(",");
                return Err(ApiError::bad_request(format!(
                    "this cluster's Services use {stored}; start with --service-cluster-ip-range={stored}, and add a \
                     ServiceCIDR for more addresses"
                )));
            }
            cidr.spec.cidrs.clone_from(&wanted);
            if cidr.status.conditions.is_empty() {
                let (since, message) =
                    (cidr.metadata.creation_timestamp.to_value(), "Kubernetes default Service CIDR is ready");
                let ready = json!({"type": "Ready", "status": "True", "message": message, "lastTransitionTime": since});
                cidr.status.conditions.push(Json::from_value(ready));
            }
            Ok(())
        };
        self.verbs.rewrite(&call, &settle).await.map(drop)
    }
}
