//! Issues the certificates of approved requests to the built-in signers.

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use kelson_meta::ApiError;
use kelson_pki::Authority;
use serde_json::{Value, json};

use super::request::{CLIENT_SIGNER, KUBELET_CLIENT_SIGNER, KUBELET_SERVING_SIGNER, Request};
use crate::{
    Changing, Config,
    objects::{Condition, Conditions},
    runtime::{Api, Cache, Controller, Key, Kind, Patch, Result, Setup},
};

struct Signer {
    requests: Cache<Request>,
    api: Api,
    authority: Option<Changing<Authority>>,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let requests = setup.watch();
    requests.wakes(&setup.queue());
    Box::new(Signer { requests, api: setup.api(), authority: config.certificate_authority.clone() })
}

#[async_trait]
impl Controller for Signer {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(request) = self.requests.get(key) else { return Ok(()) };
        let ours = [CLIENT_SIGNER, KUBELET_CLIENT_SIGNER, KUBELET_SERVING_SIGNER].contains(&&*request.spec.signer_name);
        if !ours || request.is_closed() || !request.status.conditions.is_true("Approved") {
            return Ok(());
        }
        let Some(authority) = self.authority.as_ref().map(Changing::get) else {
            self.requests.warn(&request, "NoSigningKey", "The server does not have its client CA's key");
            return Ok(());
        };
        let status = match request.checked() {
            Ok(checked) => {
                let now = Timestamp::now();
                let issued = authority.sign(&checked, request.usages(), request.validity(now), now);
                json!({"certificate": BASE64_STANDARD.encode(issued.map_err(ApiError::internal)?)})
            }
            Err(fault) => {
                let failed = Condition::new("Failed", true, "SignerValidationFailure", fault);
                json!({"conditions": conditions_with(&self.api, key, failed).await?})
            }
        };
        self.requests.patch(&request, Patch::status(status)).await.map(drop)
    }
}

/// A request's conditions, whole, and one more. The list has no merge key, and a decision must stay as it was written.
pub(super) async fn conditions_with(api: &Api, request: &Key, added: Condition) -> Result<Value> {
    let whole: Value = api.get(&Request::RESOURCE.path(request)).await?;
    let present = whole["status"]["conditions"].as_array().into_iter().flatten().cloned();
    Ok(present.chain([added.after(&[], Timestamp::now()).to_json()]).collect())
}
