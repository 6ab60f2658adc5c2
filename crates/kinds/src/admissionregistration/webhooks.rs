//! MutatingWebhookConfiguration and ValidatingWebhookConfiguration.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Gate;
use kelson_types::admissionregistration::v1::{
    MutatingWebhook, MutatingWebhookConfiguration, Rule, ValidatingWebhook, ValidatingWebhookConfiguration,
    WebhookClientConfig,
};
use serde_json::Value;

use super::expressions::Expressions;
use super::matching::{default_scope, default_selection, validate_match_conditions, validate_rule, validate_selection};
use super::{FAILURE_POLICIES, REINVOCATION_POLICIES, reserved};
use crate::checks::{Checks, Seen};
use crate::common::table::{age, row};
use crate::common::{validate_review_versions, validate_webhook_service, validate_webhook_url};
use crate::{Column, Context, Profile, Rules, Strategy};

const REVIEWS: [(&str, &[&str]); 2] = [
    ("authentication.k8s.io", &["selfsubjectreviews", "tokenreviews"]),
    (
        "authorization.k8s.io",
        &["localsubjectaccessreviews", "selfsubjectaccessreviews", "selfsubjectrulesreviews", "subjectaccessreviews"],
    ),
];

/// The one field in which the two kinds of webhook differ.
trait Reinvocation {
    fn default_reinvocation(&mut self) {}
    fn validate_reinvocation(&self, _path: &FieldPath, _errors: &mut FieldErrors) {}
}

impl Reinvocation for ValidatingWebhook {}

impl Reinvocation for MutatingWebhook {
    fn default_reinvocation(&mut self) {
        self.reinvocation_policy.get_or_insert_with(|| "Never".to_owned());
    }

    fn validate_reinvocation(&self, path: &FieldPath, errors: &mut FieldErrors) {
        errors.one_of(&path.child("reinvocationPolicy"), &self.reinvocation_policy, REINVOCATION_POLICIES);
    }
}

macro_rules! configuration_strategy {
    ($kind:ty) => {
        impl Strategy for $kind {
            const RULES: Rules = super::RULES;
            const COLUMNS: &'static [Column] = &[Column::NAME, Column::integer("Webhooks"), Column::AGE];

            fn set_defaults(&mut self, _: Profile) {
                for hook in &mut self.webhooks {
                    hook.failure_policy.get_or_insert_with(|| "Fail".to_owned());
                    hook.timeout_seconds.get_or_insert(10);
                    hook.default_reinvocation();
                    default_selection(&mut hook.match_policy, &mut hook.namespace_selector, &mut hook.object_selector);
                    hook.rules.iter_mut().for_each(default_scope);
                    if let Some(service) = &mut hook.client_config.service {
                        service.port.get_or_insert(443);
                    }
                }
            }

            fn validate(&self, context: &Context, errors: &mut FieldErrors) {
                reserved::validate_name(&self.metadata.name, context.profile, errors);
                self.validate_update(&Self::default(), context, errors);
            }

            fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
                let stored = old.webhooks.iter().flat_map(|hook| &hook.match_conditions).map(|it| &it.expression);
                let expressions = Expressions::new(context, false, stored);
                let mut names = Seen::new();
                for (hook, path) in FieldPath::new("webhooks").items(&self.webhooks) {
                    errors.required_matching(&path.child("name"), &hook.name, webhook_name);
                    if !hook.name.is_empty() {
                        errors.distinct(&path.child("name"), &hook.name, &mut names);
                    }
                    validate_client(&hook.client_config, &path.child("clientConfig"), errors);
                    validate_side_effects(&hook.side_effects, &path.child("sideEffects"), errors);
                    errors.one_of(&path.child("failurePolicy"), &hook.failure_policy, FAILURE_POLICIES);
                    errors.within(&path.child("timeoutSeconds"), hook.timeout_seconds, 1..=30);
                    hook.validate_reinvocation(&path, errors);
                    let versions = &hook.admission_review_versions;
                    validate_review_versions(versions, &path.child("admissionReviewVersions"), errors);
                    path.child("rules").items(&hook.rules).for_each(|(rule, path)| validate_rule(rule, &path, errors));
                    let (namespaces, objects) = (&hook.namespace_selector, &hook.object_selector);
                    validate_selection(&hook.match_policy, namespaces, objects, &path, errors);
                    let conditions = &hook.match_conditions;
                    validate_match_conditions(conditions, &expressions, &path.child("matchConditions"), errors);
                }
            }

            fn warnings(&self, _: Option<&Self>, profile: Profile) -> Vec<String> {
                let mut warnings = reserved::warnings(&self.metadata.name, profile);
                if profile.is_on(Gate::ExcludeAdmissionWebhookVirtualResources) {
                    for (hook, path) in FieldPath::new("webhooks").items(&self.webhooks) {
                        for (rule, path) in path.child("rules").items(&hook.rules) {
                            warnings.extend(excluded_reviews(&rule.rule, &path));
                        }
                    }
                }
                warnings
            }

            fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
                row![self.metadata.name, self.webhooks.len(), age(&self.metadata, now)]
            }
        }
    };
}

configuration_strategy!(MutatingWebhookConfiguration);
configuration_strategy!(ValidatingWebhookConfiguration);

/// A warning for each review that the rule names, since no webhook is asked about those.
fn excluded_reviews(rule: &Rule, path: &FieldPath) -> Vec<String> {
    let groups = REVIEWS.iter().filter(|(group, _)| rule.api_groups.iter().any(|it| it == group));
    let reviews = groups.flat_map(|(group, reviews)| reviews.iter().map(move |review| (group, review)));
    let named = reviews.filter(|(_, review)| rule.resources.iter().any(|it| it == *review));
    named.map(|(group, review)| format!("{path}: {review}.{group} is excluded from admission webhooks")).collect()
}

fn webhook_name(name: &str) -> names::Verdict {
    names::dns_subdomain(name)?;
    name.split('.').nth(2).map(drop).ok_or("should be a domain with at least three segments separated by dots")
}

fn validate_side_effects(side_effects: &Option<String>, path: &FieldPath, errors: &mut FieldErrors) {
    match side_effects {
        None => errors.required(path, "must be None or NoneOnDryRun"),
        Some(_) => drop(errors.one_of(path, side_effects, &["None", "NoneOnDryRun"])),
    }
}

fn validate_client(client: &WebhookClientConfig, path: &FieldPath, errors: &mut FieldErrors) {
    match (&client.url, &client.service) {
        (Some(url), None) => validate_webhook_url(url, &path.child("url"), errors),
        (None, Some(service)) => {
            let (namespace, name, url_path) = (&service.namespace, &service.name, service.path.as_deref());
            validate_webhook_service(namespace, name, url_path, service.port, &path.child("service"), errors);
        }
        _ => errors.required(path, "exactly one of url or service is required"),
    }
}
