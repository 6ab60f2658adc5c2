//! What answers for an APIService whose pods run no code: nothing, or for resource metrics, this server's own.

use http::StatusCode;
use kelson_catalog::Attributes;
use kelson_meta::ApiError;
use kelson_types::Json;
use kelson_types::meta::v1::APIResource;
use serde_json::{Value, json};

use super::{Aggregator, Remote, State, resource_metrics};
use crate::{Request, Response, response};

/// The APIService that this server stands in for while there is no object of this name.
pub(super) const METRICS: &str = "v1beta1.metrics.k8s.io";

/// It names no Service, which marks it as this server's own.
pub(super) fn metrics_spec() -> Value {
    json!({"group": resource_metrics::GROUP, "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100})
}

pub(super) fn state(remote: &Remote) -> State {
    State { is_simulated: true, resources: Some(resources(remote).into()), ..State::default() }
}

fn resources(remote: &Remote) -> Vec<APIResource> {
    if remote.group == resource_metrics::GROUP { resource_metrics::resources() } else { Vec::new() }
}

pub(crate) fn respond(
    aggregator: &Aggregator,
    remote: &Remote,
    attributes: &Attributes,
    request: &Request,
) -> Result<Response, ApiError> {
    if !attributes.is_resource() {
        response::only_get(request)?;
        let resources: Value = resources(remote).iter().map(Json::to_value).collect();
        let list = json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": remote.api_version, "resources": resources});
        return Ok(response::json(StatusCode::OK, &list));
    }
    if remote.group == resource_metrics::GROUP {
        return resource_metrics::respond(&aggregator.registry, &remote.api_version, attributes, request);
    }
    let [namespace, name] = ["namespace", "name"].map(|it| remote.spec["service"][it].as_str().unwrap_or_default());
    let why = format!(
        "the APIService {} has no resources, as its pods are simulated; to send its calls to a process of yours, start \
         with --webhook-route {namespace}/{name}=HOST:PORT",
        remote.name
    );
    Err(ApiError::new(404, "NotFound", why))
}
