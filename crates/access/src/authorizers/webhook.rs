//! An authorizer that sends a SubjectAccessReview to another service.

use std::time::Duration;

use kelson_catalog::{Attributes, Decision, Eventually, Recent};
use kelson_clock::real;
use kelson_config::authorization as config;
use kelson_meta::{FieldSelector, LabelOperator, LabelRequirement, LabelSelector};
use kelson_outbound::{Answer, AnswerCache, Remote, Retries};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use serde_json::{Value, json};

const MAX_REASON_BYTES: usize = 2048;
const BUCKETS: [f64; 11] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

pub(super) struct Webhook {
    name: String,
    settings: config::Webhook,
    remote: Remote,
    answers: AnswerCache<Decision>,
    metrics: Metrics,
}

impl Webhook {
    pub fn new(name: &str, settings: config::Webhook, metrics: Metrics) -> Self {
        let remote = Remote::new(settings.endpoint.clone());
        Self { name: name.into(), settings, remote, answers: AnswerCache::default(), metrics }
    }

    pub fn authorize(&self, attributes: &Attributes) -> Eventually<'_, Decision> {
        let (spec, labels) = (spec_of(attributes), [("name", &*self.name), ("type", "Webhook")]);
        match self.conditions_hold(&spec) {
            Ok(true) => {}
            Ok(false) => {
                self.metrics.exclusions.with(&labels).inc();
                return Eventually::now(Decision::NoOpinion(String::new()));
            }
            Err(why) => {
                self.metrics.condition_errors.with(&labels).inc();
                return Eventually::now(self.failure(why));
            }
        }
        let review = self.review(spec);
        match self.answers.known(review.as_bytes()) {
            Some(decision) => Eventually::now(decision),
            None => Eventually::later(async move {
                let answer = self.answers.get(review.as_bytes(), self.ask(review.clone())).await;
                answer.unwrap_or_else(|why| self.failure(why))
            }),
        }
    }

    /// One that is false outweighs the errors of the others.
    fn conditions_hold(&self, spec: &Value) -> Result<bool, String> {
        let mut verdict = Ok(true);
        for (index, condition) in self.settings.conditions.iter().enumerate() {
            match condition.holds(spec) {
                Ok(false) => return Ok(false),
                outcome => verdict = verdict.and(outcome.map_err(|why| format!("matchConditions[{index}]: {why}"))),
            }
        }
        verdict
    }

    fn review(&self, mut spec: Value) -> String {
        leave_out_empty(&mut spec);
        let version = &self.settings.version;
        if let Some(groups) = spec.as_object_mut().filter(|_| version == "v1beta1").and_then(|it| it.remove("groups")) {
            spec["group"] = groups;
        }
        let api_version = format!("authorization.k8s.io/{version}");
        json!({"kind": "SubjectAccessReview", "apiVersion": api_version, "metadata": {}, "spec": spec, "status": {"allowed": false}})
            .to_string()
    }

    async fn ask(&self, review: String) -> Result<(Decision, Duration), String> {
        let (began, settings) = (real::now(), &self.settings);
        let answer = self.remote.ask(review.into(), Retries::QUICK, settings.timeout).await;
        let status =
            answer.and_then(|body| read_status(body.into()).map_err(|why| format!("its answer is unusable: {why}")));
        let result = match &status {
            Ok(_) => "success",
            Err(_) if began.elapsed() >= settings.timeout => "timeout",
            Err(_) => "error",
        };
        let labels = [("name", &*self.name), ("result", result)];
        self.metrics.calls.with(&labels).inc();
        self.metrics.durations.with(&labels).observe(began.elapsed().as_secs_f64());
        if let Err(why) = &status {
            tracing::warn!(webhook = self.name, "cannot ask the authorization webhook: {why}");
            (!settings.denies_on_failure).then(|| self.metrics.failures_passed_on.with(&labels).inc());
        }
        Ok(match status? {
            (true, false, reason) => (Decision::Allow(reason), settings.authorized_ttl),
            (false, false, reason) => (Decision::NoOpinion(reason), settings.unauthorized_ttl),
            (false, true, reason) => (Decision::Deny(reason), settings.unauthorized_ttl),
            (true, true, reason) => {
                let error = format!("the authorization webhook {:?} both allowed and denied the request", self.name);
                (Decision::Failed { denies: true, reason, error }, settings.authorized_ttl)
            }
        })
    }

    fn failure(&self, why: String) -> Decision {
        let error = format!("the authorization webhook {:?} failed: {why}", self.name);
        Decision::Failed { denies: self.settings.denies_on_failure, reason: String::new(), error }
    }
}

/// `allowed`, `denied` and `reason`.
fn read_status(body: Vec<u8>) -> Result<(bool, bool, String), String> {
    let (mut allowed, mut denied, mut reason) = (false, false, String::new());
    Answer::new(body)?.status_of("SubjectAccessReview", |name, value| match name {
        "allowed" => value.read_bool(&mut allowed),
        "denied" => value.read_bool(&mut denied),
        "reason" => value.read_text(&mut reason),
        _ => Ok(()),
    })?;
    Ok((allowed, denied, reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned()))
}

/// As match conditions see it, with every field that is no selector.
fn spec_of(attributes: &Attributes) -> Value {
    let Attributes { user, verb, path, group, version, resource, subresource, namespace, name, .. } = attributes;
    let mut spec = json!({"user": user.name, "uid": user.uid, "groups": user.groups, "extra": user.extra});
    if !attributes.is_resource() {
        spec["nonResourceAttributes"] = json!({"path": path, "verb": verb});
        return spec;
    }
    let mut asked = json!({"namespace": namespace, "verb": verb, "group": group, "version": version,
                           "resource": resource, "subresource": subresource, "name": name});
    // A selector only narrows a request, so it is safe to leave out what cannot be read or stated.
    let (fields, labels) =
        (FieldSelector::parse(&attributes.field_selector), LabelSelector::parse(&attributes.label_selector));
    let fields = fields
        .iter()
        .flat_map(FieldSelector::requirements)
        .map(|it| json!({"key": it.field, "operator": if it.negated { "NotIn" } else { "In" }, "values": [it.value]}));
    let labels = labels.iter().flat_map(LabelSelector::requirements).filter_map(label_requirement);
    for (field, mut requirements) in
        [("fieldSelector", fields.collect::<Vec<_>>()), ("labelSelector", labels.collect())]
    {
        requirements.sort_by(|a, b| a["key"].as_str().cmp(&b["key"].as_str()));
        if !requirements.is_empty() {
            asked[field] = json!({"requirements": requirements});
        }
    }
    spec["resourceAttributes"] = asked;
    spec
}

fn label_requirement(requirement: &LabelRequirement) -> Option<Value> {
    let operator = match requirement.operator() {
        LabelOperator::Equals | LabelOperator::In => "In",
        LabelOperator::NotEquals | LabelOperator::NotIn => "NotIn",
        LabelOperator::Exists => "Exists",
        LabelOperator::DoesNotExist => "DoesNotExist",
        LabelOperator::GreaterThan | LabelOperator::LessThan => return None,
    };
    Some(json!({"key": requirement.key(), "operator": operator, "values": requirement.values()}))
}

fn leave_out_empty(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(leave_out_empty),
        Value::Object(fields) => {
            fields.iter_mut().filter(|(name, _)| *name != "extra").for_each(|(_, field)| leave_out_empty(field));
            fields
                .retain(|name, field| *field != "" && *field != json!([]) && (name != "extra" || *field != json!({})));
        }
        _ => {}
    }
}

#[derive(Clone)]
pub(super) struct Metrics {
    calls: Recent<Counter>,
    durations: Recent<Histogram>,
    failures_passed_on: Recent<Counter>,
    exclusions: Recent<Counter>,
    condition_errors: Recent<Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        let [calls, failures_passed_on, exclusions, condition_errors] = [(); 4].map(|()| Recent::new(Counter::default));
        Self {
            calls,
            durations: Recent::new(|| Histogram::new(BUCKETS)),
            failures_passed_on,
            exclusions,
            condition_errors,
        }
    }
}

impl Metrics {
    pub fn register(&self, metrics: &mut Registry) {
        let counters = [
            ("webhook_evaluations", "Calls to an authorization webhook", &self.calls),
            (
                "webhook_evaluations_fail_open",
                "Failed calls that were left to the next authorizer",
                &self.failures_passed_on,
            ),
            ("match_condition_exclusions", "Requests that match conditions kept from a webhook", &self.exclusions),
            ("match_condition_evaluation_errors", "Requests on which a match condition failed", &self.condition_errors),
        ];
        for (name, help, family) in counters {
            metrics.register(format!("apiserver_authorization_{name}"), help, family.clone());
        }
        let help = "Time that an authorization webhook took";
        metrics.register("apiserver_authorization_webhook_duration_seconds", help, self.durations.clone());
    }
}
