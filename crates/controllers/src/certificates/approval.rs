//! Approves a kubelet's request for a client certificate, if whoever sent it has the right to one.

use async_trait::async_trait;
use jiff::Timestamp;

use super::request::{KUBELET_CLIENT_SIGNER, Request};
use crate::{
    Config,
    objects::{Condition, Conditions},
    runtime::{Api, Cache, Controller, Executor, Key, Kind, Patch, Plan, Result, Setup},
};

/// The right may be granted after the request is made.
const ASK_AGAIN: std::time::Duration = std::time::Duration::from_secs(10);

view! {
    struct Review: authorization::v1::SubjectAccessReview {
        status: Verdict,
    }

    struct Verdict: authorization::v1::SubjectAccessReviewStatus {
        allowed: bool,
    }
}

struct Approver {
    requests: Cache<Request>,
    api: Api,
    executor: Executor,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let requests = setup.watch();
    requests.wakes(&setup.queue());
    Box::new(Approver { requests, api: setup.api(), executor: setup.executor() })
}

#[async_trait]
impl Controller for Approver {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(request) = self.requests.get(key) else { return Ok(()) };
        let mut granted = None;
        let rights = sufficient_rights(&request);
        for right in rights {
            if self.may(&request, right).await? {
                granted = Some(*right);
                break;
            }
        }
        if rights.is_empty() {
            Ok(())
        } else {
            self.executor.run(key, plan(&request, granted, self.executor.now())).await
        }
    }
}

/// The subresources that the requester must be allowed to create one of. None if it is not ours to approve.
fn sufficient_rights(request: &Request) -> &'static [&'static str] {
    let decided = request.is_closed() || request.status.conditions.is_true("Approved");
    if decided || request.spec.signer_name != KUBELET_CLIENT_SIGNER {
        return &[];
    }
    match request.checked() {
        Ok(checked) if checked.name.common_name() == request.spec.username => &["selfnodeclient", "nodeclient"],
        Ok(_) => &["nodeclient"],
        Err(_) => &[],
    }
}

fn plan(request: &Request, granted: Option<&str>, now: Timestamp) -> Plan {
    let Some(right) = granted else { return Plan::new().wake_after(ASK_AGAIN) };
    let approved = Condition::new("Approved", true, "AutoApproved", format!("The requester may create {right}"));
    Plan::new().patch(request, Patch::status(request.status_with(approved, now)).on("approval"))
}

impl Approver {
    async fn may(&self, Request { spec, .. }: &Request, subresource: &str) -> Result<bool> {
        let review = fields!(authorization::v1::SubjectAccessReview {
            spec.user: spec.username,
            spec.uid: spec.uid,
            spec.groups: spec.groups,
            spec.extra: spec.extra,
            spec.resource_attributes.verb: "create",
            spec.resource_attributes.group: Request::RESOURCE.group(),
            spec.resource_attributes.resource: *Request::RESOURCE.plural,
            spec.resource_attributes.subresource: subresource,
        });
        let answer = self.api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", review).await?;
        Ok(serde_json::from_slice(&answer).is_ok_and(|review: Review| review.status.allowed))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        certificates::request::{CLIENT_SIGNER, tests::request},
        testing::{assert_plan, at, object},
    };

    #[test]
    fn only_a_kubelets_own_name_counts_as_a_renewal() {
        let cases: [(_, _, _, &[_]); 4] = [
            (KUBELET_CLIENT_SIGNER, "system:node:a", "system:nodes", &["selfnodeclient", "nodeclient"]),
            (KUBELET_CLIENT_SIGNER, "system:node:b", "system:nodes", &["nodeclient"]),
            (KUBELET_CLIENT_SIGNER, "system:node:a", "system:masters", &[]),
            (CLIENT_SIGNER, "system:node:a", "system:nodes", &[]),
        ];
        for (signer, requester, group, expected) in cases {
            let mut request = request(signer, "system:node:a", &[group], &[], "digital signature,client auth");
            request.spec.username = requester.into();
            assert_eq!(sufficient_rights(&request), expected, "{signer} {requester} {group}");
        }
    }

    #[test]
    fn approval_waits_for_the_right() {
        for (granted, expected) in
            [(None, "wake 10s"), (Some("nodeclient"), "patch a/approval AutoApproved nodeclient")]
        {
            assert_plan(plan(&object(json!({})), granted, at("00:00:00")), expected, expected);
        }
    }
}
