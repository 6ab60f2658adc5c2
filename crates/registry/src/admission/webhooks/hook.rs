//! One webhook: whether it applies, the call, and what its answer means.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_types::Json;
use kelson_types::admissionregistration::v1::{MatchResources, MutatingWebhook, NamedRuleWithOperations};
use serde_json::{Value, json};

use crate::admission::Request;
use crate::admission::conditions::Conditions;
use crate::admission::matching::Matcher;
use crate::outbound::Webhook;
use crate::series::Verdict;
use crate::{Resource, Result};

pub(super) struct Hook {
    pub name: String,
    pub matcher: Matcher,
    pub wants_reinvocation: bool,
    conditions: Conditions,
    ignores_failures: bool,
    timeout: Duration,
    review_version: String,
    client_config: Value,
    /// Made on first use, since that reads certificates.
    client: OnceLock<Result<Webhook, String>>,
}

impl Hook {
    /// Takes an entry of either kind of configuration. One without rules is never called.
    pub fn new(entry: Value) -> Option<Self> {
        let entry = Some(MutatingWebhook::from_value(entry)).filter(|entry| !entry.rules.is_empty())?;
        let named = |rule_with_operations| NamedRuleWithOperations { rule_with_operations, ..Default::default() };
        let version =
            entry.admission_review_versions.iter().find(|version| ["v1", "v1beta1"].contains(&version.as_str()));
        Some(Self {
            name: entry.name,
            wants_reinvocation: entry.reinvocation_policy.as_deref() == Some("IfNeeded"),
            ignores_failures: entry.failure_policy.as_deref() == Some("Ignore"),
            timeout: Duration::from_secs(entry.timeout_seconds.unwrap_or(10).unsigned_abs().into()),
            review_version: format!("admission.k8s.io/{}", version.map_or("v1", String::as_str)),
            client_config: entry.client_config.to_value(),
            client: OnceLock::new(),
            conditions: Conditions::new(entry.match_conditions, false),
            matcher: Matcher::new(MatchResources {
                resource_rules: entry.rules.into_iter().map(named).collect(),
                match_policy: entry.match_policy,
                namespace_selector: entry.namespace_selector,
                object_selector: entry.object_selector,
                ..Default::default()
            }),
        })
    }

    /// What the webhook is to be asked, and the resource under which, unless it is not about this request.
    pub async fn review(
        &self,
        request: &Request<'_>,
        object: Option<&dyn Object>,
    ) -> Result<Option<(Arc<Resource>, Value)>> {
        let Some(resource) = self.matcher.resource(request) else { return Ok(None) };
        if !self.matcher.selects(request, object)? {
            return Ok(None);
        }
        let mut review = request.review(&resource, object).await?;
        match self.conditions.hold(&request.input(&review)) {
            Ok(true) => {}
            Err(why) if !self.ignores_failures => {
                let why = format!("a match condition of webhook {:?} failed: {why}", self.name);
                return Err(ApiError::forbidden(&request.call.resource.name, request.name, why));
            }
            Ok(false) | Err(_) => return Ok(None),
        }
        review["uid"] = uuid::Uuid::new_v4().to_string().into();
        Ok(Some((resource, review)))
    }

    /// Fails unless the request may go on. Returns the webhook's patch, if it has one.
    pub async fn call(&self, request: &Request<'_>, review: &Value, may_patch: bool) -> Result<Option<Value>> {
        let began = Instant::now();
        let outcome = self.ask(request, review, may_patch).await;
        let verdict = match outcome.as_ref().map(|response| &response.verdict) {
            Ok(Ok(_)) => Verdict::Allowed,
            Ok(Err(status)) => Verdict::Denied(denial(&self.name, status.clone()).code()),
            Err(_) if self.ignores_failures => Verdict::FailureIgnored,
            Err(_) => Verdict::Failed,
        };
        let operation = review["operation"].as_str().unwrap_or_default();
        request.registry.series.called_webhook(&self.name, operation, may_patch, verdict, began.elapsed());
        let response = match outcome {
            Ok(response) => response,
            Err(why) if self.ignores_failures => {
                // Quoted text is the webhook's own, and may repeat the object, which may be a Secret.
                let why = why.split(": \"").next().unwrap_or_default();
                tracing::warn!(webhook = self.name, "passed over, as its failure policy is Ignore: {why}");
                return Ok(None);
            }
            Err(why) => return Err(ApiError::internal(format!("failed calling webhook {:?}: {why}", self.name))),
        };
        request.call.warnings.extend(response.warnings);
        for (key, value) in &response.audit_annotations {
            request.call.audit.add(&format!("{}/{key}", self.name), value);
        }
        response.verdict.map_err(|status| denial(&self.name, status))
    }

    async fn ask(&self, request: &Request<'_>, review: &Value, may_patch: bool) -> Result<Response, String> {
        let client = self.client.get_or_init(|| request.registry.outbound().webhook(&self.client_config));
        let body = format!(r#"{{"kind":"AdmissionReview","apiVersion":"{}","request":{review}}}"#, self.review_version);
        let answer = client.as_ref()?.post(body.into_bytes(), self.timeout).await?;
        Response::read(&answer, &self.review_version, &review["uid"], may_patch)
            .map_err(|why| format!("received invalid webhook response: {why}"))
    }
}

#[derive(Debug, PartialEq)]
struct Response {
    /// The patch of an approval, or the Status of a denial.
    verdict: Result<Option<Value>, Value>,
    warnings: Vec<String>,
    audit_annotations: Vec<(String, String)>,
}

impl Response {
    fn read(answer: &Value, version: &str, uid: &Value, may_patch: bool) -> Result<Self, String> {
        let response = answer.get("response").filter(|response| response.is_object()).ok_or("it has no response")?;
        let patch = response["patch"].as_str().filter(|patch| !patch.is_empty());
        // The older version of the protocol asks for none of this.
        if version == "admission.k8s.io/v1" {
            let faults = [
                (
                    answer["apiVersion"] != version || answer["kind"] != "AdmissionReview",
                    "it is not an AdmissionReview of admission.k8s.io/v1",
                ),
                (response["uid"] != *uid, "response.uid is not the request's"),
                (patch.is_some() && !may_patch, "a validating webhook may not return a patch"),
                (
                    patch.is_some() != (response["patchType"] == "JSONPatch"),
                    "patch and a patchType of JSONPatch must come together",
                ),
            ];
            if let Some((_, fault)) = faults.iter().find(|(found, _)| *found) {
                return Err((*fault).to_owned());
            }
        }
        let patch = patch.filter(|_| may_patch).map(decode_patch).transpose()?;
        let warnings = response["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let annotations = response["auditAnnotations"].as_object().into_iter().flatten();
        Ok(Self {
            verdict: match response["allowed"].as_bool() {
                Some(true) => Ok(patch.filter(|patch| !patch.is_null() && *patch != json!([]))),
                _ => Err(response["status"].clone()),
            },
            warnings: warnings.map(str::to_owned).collect(),
            audit_annotations: annotations.filter_map(|(key, it)| Some((key.clone(), it.as_str()?.into()))).collect(),
        })
    }
}

fn decode_patch(text: &str) -> Result<Value, String> {
    let bytes = BASE64_STANDARD.decode(text).map_err(|_| "its patch is not base64")?;
    kelson_codec::json::parse(&bytes).map(|parsed| parsed.value).map_err(|why| format!("its patch is not JSON: {why}"))
}

/// The webhook's own Status, with a code that is a failure and a message that names the webhook.
fn denial(webhook: &str, status: Value) -> ApiError {
    let mut status = if status.is_object() { status } else { json!({}) };
    let said = ["message", "reason"].iter().filter_map(|field| status[field].as_str()).find(|text| !text.is_empty());
    let explanation = said.map_or(" without explanation".to_owned(), |text| format!(": {text}"));
    status["message"] = format!("admission webhook {webhook:?} denied the request{explanation}").into();
    status["code"] = status["code"].as_u64().filter(|code| (400..600).contains(code)).unwrap_or(400).into();
    ApiError::from_status(&status)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_answer_counts() {
        let patch = BASE64_STANDARD.encode(r#"[{"op":"remove","path":"/a"}]"#);
        let cases = [
            (json!({"uid": "1", "allowed": true}), true, Some("allowed")),
            (json!({"uid": "1"}), true, Some("denied")),
            (json!({"uid": "1", "allowed": "true"}), true, Some("denied")),
            (json!({"uid": "2", "allowed": true}), true, None),
            (json!({"uid": "1", "allowed": true, "patch": patch, "patchType": "JSONPatch"}), true, Some("patched")),
            (json!({"uid": "1", "allowed": true, "patch": patch, "patchType": "JSONPatch"}), false, None),
            (json!({"uid": "1", "allowed": true, "patch": patch}), true, None),
            (json!({"uid": "1", "allowed": true, "patch": "W10=", "patchType": "JSONPatch"}), true, Some("allowed")),
            (json!(null), true, None),
        ];
        for (response, may_patch, expected) in cases {
            let answer = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
            let verdict = Response::read(&answer, "admission.k8s.io/v1", &json!("1"), may_patch).ok().map(|read| {
                match read.verdict {
                    Ok(None) => "allowed",
                    Ok(Some(_)) => "patched",
                    Err(_) => "denied",
                }
            });
            assert_eq!(verdict, expected, "{response}");
        }
    }

    #[test]
    fn a_denial_is_always_a_failure_that_names_the_webhook() {
        let cases = [
            (json!({"code": 403, "message": "no"}), 403, "admission webhook \"w\" denied the request: no"),
            (json!({"code": 200, "reason": "Nope"}), 400, "admission webhook \"w\" denied the request: Nope"),
            (json!(null), 400, "admission webhook \"w\" denied the request without explanation"),
        ];
        for (status, code, message) in cases {
            let error = denial("w", status);
            assert_eq!((error.code(), error.message()), (code, message));
        }
    }
}
