//! Approves a kubelet's request for a client certificate, if whoever sent it has the right to one.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{
    request::{KUBELET_CLIENT_SIGNER, Request},
    signing::conditions_with,
};
use crate::{
    Config,
    objects::{Condition, Conditions},
    runtime::{Api, Cache, Controller, Key, Kind, Patch, Queue, Result, Setup},
};

/// The right may be granted after the request is made.
const ASK_AGAIN: std::time::Duration = std::time::Duration::from_secs(10);

struct Approver {
    requests: Cache<Request>,
    api: Api,
    queue: Queue,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let requests = setup.watch();
    requests.wakes(&setup.queue());
    Box::new(Approver { requests, api: setup.api(), queue: setup.queue() })
}

#[async_trait]
impl Controller for Approver {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(request) = self.requests.get(key) else { return Ok(()) };
        let decided = request.is_closed() || request.status.conditions.is_true("Approved");
        if decided || request.spec.signer_name != KUBELET_CLIENT_SIGNER {
            return Ok(());
        }
        let Ok(checked) = request.checked() else { return Ok(()) };
        let is_renewal = checked.name.common_name() == request.spec.username;
        for right in is_renewal.then_some("selfnodeclient").into_iter().chain(["nodeclient"]) {
            if self.may(&request, right).await? {
                let approved =
                    Condition::new("Approved", true, "AutoApproved", format!("The requester may create {right}"));
                let patch = Patch::status(json!({"conditions": conditions_with(&self.api, key, approved).await?}));
                return self.requests.patch(&request, patch.on("approval")).await.map(drop);
            }
        }
        self.queue.add_after(key.clone(), ASK_AGAIN);
        Ok(())
    }
}

impl Approver {
    async fn may(&self, Request { spec, .. }: &Request, subresource: &str) -> Result<bool> {
        let (group, resource) = (Request::RESOURCE.group(), &Request::RESOURCE.plural);
        let action = json!({"verb": "create", "group": group, "resource": resource, "subresource": subresource});
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {"user": spec.username, "uid": spec.uid, "groups": spec.groups, "extra": spec.extra, "resourceAttributes": action},
        });
        let answer = self.api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).await?;
        Ok(serde_json::from_slice(&answer).is_ok_and(|review: Value| review["status"]["allowed"] == true))
    }
}
