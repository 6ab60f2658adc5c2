//! One webhook: whether it applies, and the call.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kelson_catalog::{Resource, Result};
use kelson_clock::real;
use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_outbound::{Target, Webhook};
use kelson_types::Json;
use kelson_types::admissionregistration::v1::{MatchResources, MutatingWebhook, NamedRuleWithOperations};
use serde_json::Value;

use super::response::{Question, Response};
use crate::conditions::Conditions;
use crate::matching::Matcher;
use crate::metrics::Verdict;
use crate::plugin::Request;

pub(super) struct Hook {
    pub name: String,
    /// Tells it from the webhooks of the same name in other configurations.
    pub key: String,
    pub matcher: Matcher,
    pub wants_reinvocation: bool,
    conditions: Conditions,
    ignores_failures: bool,
    timeout: Duration,
    review_version: String,
    client_config: Value,
    target: Option<Target>,
    /// Made on first use, since that reads certificates.
    client: OnceLock<Result<Webhook, String>>,
}

impl Hook {
    /// Takes an entry of either kind of configuration. One without rules is never called.
    pub fn new(configuration: &str, entry: Value) -> Option<Self> {
        let entry = Some(MutatingWebhook::from_value(entry)).filter(|entry| !entry.rules.is_empty())?;
        let named = |rule_with_operations| NamedRuleWithOperations { rule_with_operations, ..Default::default() };
        let version =
            entry.admission_review_versions.iter().find(|version| ["v1", "v1beta1"].contains(&version.as_str()));
        let client_config = entry.client_config.to_value();
        Some(Self {
            key: format!("{configuration}/{}", entry.name),
            name: entry.name,
            wants_reinvocation: entry.reinvocation_policy.as_deref() == Some("IfNeeded"),
            ignores_failures: entry.failure_policy.as_deref() == Some("Ignore"),
            timeout: Duration::from_secs(entry.timeout_seconds.unwrap_or(10).unsigned_abs().into()),
            review_version: format!("admission.k8s.io/{}", version.map_or("v1", String::as_str)),
            target: Target::from_config(&client_config).ok().map(|(target, _)| target),
            client_config,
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

    /// What the webhook is to be asked, and the resource under which, unless it is not about this request or
    /// is passed over.
    pub async fn review(
        &self,
        request: &Request<'_>,
        object: Option<&dyn Object>,
    ) -> Result<Option<(Arc<Resource>, Value)>> {
        let Some(resource) = self.matcher.resource(request) else { return Ok(None) };
        if !self.matcher.selects(request, object)? {
            return Ok(None);
        }
        if let Some(target) = self.target.as_ref().filter(|target| request.cluster.outbound.passes_over(target)) {
            // Only match conditions need the review, which may take a conversion that simulated pods cannot make.
            let review = if self.conditions.is_empty() { None } else { request.review(&resource, object).await.ok() };
            if let Some(review) = review
                && !self.conditions_hold(request, &review).await?
            {
                return Ok(None);
            }
            self.pass_over(request, target);
            return Ok(None);
        }
        let mut review = request.review(&resource, object).await?;
        if !self.conditions_hold(request, &review).await? {
            return Ok(None);
        }
        review["uid"] = request.cluster.random.uid().into();
        Ok(Some((resource, review)))
    }

    async fn conditions_hold(&self, request: &Request<'_>, review: &Value) -> Result<bool> {
        match request.evaluate(review, |input| self.conditions.hold(&input)).await {
            Err(why) if !self.ignores_failures => {
                let why = format!("a match condition of webhook {:?} failed: {why}", self.name);
                Err(ApiError::forbidden(&request.call.resource.name, request.name, why))
            }
            outcome => Ok(outcome.unwrap_or(false)),
        }
    }

    fn pass_over(&self, request: &Request, target: &Target) {
        let Target::Service { namespace, name, .. } = target else { return };
        request.call.warnings.add(format!(
            "the admission webhook {:?} was skipped, as the Service {namespace}/{name} has only simulated pods \
             (see --webhook-route)",
            self.name
        ));
        request.call.audit.add(&format!("{}/skipped", self.name), "its pods are simulated");
    }

    /// Fails unless the request may go on. Returns the webhook's patch, if it has one.
    pub async fn call(&self, request: &Request<'_>, review: &Value, may_patch: bool) -> Result<Option<Value>> {
        let began = real::now();
        let outcome = self.ask(request, review, may_patch).await;
        let verdict = match outcome.as_ref().map(|response| &response.verdict) {
            Ok(Ok(_)) => Verdict::Allowed,
            Ok(Err(denial)) => Verdict::Denied(denial.code()),
            Err(_) if self.ignores_failures => Verdict::FailureIgnored,
            Err(_) => Verdict::Failed,
        };
        let operation = review["operation"].as_str().unwrap_or_default();
        request.cluster.metrics.called_webhook(&self.name, operation, may_patch, verdict, began.elapsed());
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
        response.verdict
    }

    async fn ask(&self, request: &Request<'_>, review: &Value, may_patch: bool) -> Result<Response, String> {
        let configuration = &request.cluster.configuration;
        let keyring =
            if may_patch { &configuration.for_mutating_webhooks } else { &configuration.for_validating_webhooks };
        let client = self.client.get_or_init(|| request.cluster.outbound.webhook(&self.client_config, keyring));
        let body = format!(r#"{{"kind":"AdmissionReview","apiVersion":"{}","request":{review}}}"#, self.review_version);
        let answer = client.as_ref()?.post(body.into_bytes(), self.timeout).await?;
        let uid = review["uid"].as_str().unwrap_or_default();
        Response::read(&answer, &Question { webhook: &self.name, version: &self.review_version, uid, may_patch })
            .map_err(|why| format!("received invalid webhook response: {why}"))
    }
}
