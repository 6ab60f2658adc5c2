//! ValidatingAdmissionPolicy: applies each bound policy to a request, and acts on what fails.

use std::sync::Arc;

use async_trait::async_trait;
use kelson_catalog::{Resource, Result};
use kelson_cel::admission::Input;
use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_store::Store;
use serde_json::Value;

use super::binding::Binding;
use super::index::{Bound, Index};
use super::policy::Task;
use super::validations::{Failure, Validations};
use crate::plugin::{Plugin, Request};

const KIND: &str = "ValidatingAdmissionPolicy";

type Policy = super::policy::Policy<Validations>;

pub(crate) struct Validating(Index<Validations>);

impl Validating {
    pub fn new(store: &Store) -> Self {
        Self(Index::follow(store, "validatingadmissionpolicies", "validatingadmissionpolicybindings"))
    }
}

#[async_trait]
impl Plugin for Validating {
    fn handles(&self, request: &Request) -> bool {
        self.0.any_for(request)
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let mut evaluator = Evaluator { request, object, reviews: Vec::new(), namespace: None, denial: None };
        // All are heard out, so that every warning arrives.
        for bound in self.0.current().iter() {
            evaluator.apply(bound).await?;
        }
        evaluator.denial.map_or(Ok(()), Err)
    }
}

/// One request before all policies.
struct Evaluator<'a> {
    request: &'a Request<'a>,
    object: Option<&'a dyn Object>,
    /// The request in each version that a policy has asked for.
    reviews: Vec<(Arc<Resource>, Arc<Value>)>,
    namespace: Option<Arc<Value>>,
    /// The first refusal.
    denial: Option<ApiError>,
}

impl Evaluator<'_> {
    async fn apply(&mut self, Bound { policy, bindings }: &Bound<Validations>) -> Result<()> {
        for task in policy.tasks(bindings, self.request, self.object).await? {
            match task {
                Task::Run { binding, resource, params } => self.evaluate(policy, binding, &resource, &params).await?,
                Task::Misconfigured { binding, why } => self.misconfigured(policy, binding, why),
            }
        }
        Ok(())
    }

    async fn evaluate(
        &mut self,
        policy: &Policy,
        binding: &Binding,
        resource: &Arc<Resource>,
        all_params: &[Value],
    ) -> Result<()> {
        let (review, namespace) = (self.review(resource).await?, self.namespace()?);
        for params in all_params {
            let outcome =
                self.request.evaluate(&review, |input| policy.judge(&Input { params, ..input }, &namespace)).await;
            for (index, failure) in outcome.failures {
                self.act(policy, binding, index, failure);
            }
            for (key, value) in &outcome.annotations {
                self.request.call.audit.add(key, value);
            }
            if let Some(why) = outcome.annotation_error {
                self.misconfigured(policy, Some(binding), why);
            }
        }
        Ok(())
    }

    async fn review(&mut self, resource: &Arc<Resource>) -> Result<Arc<Value>> {
        if let Some((_, review)) = self.reviews.iter().find(|(known, _)| Arc::ptr_eq(known, resource)) {
            return Ok(review.clone());
        }
        let review = Arc::new(self.request.review(resource, self.object).await?);
        self.reviews.push((resource.clone(), review.clone()));
        Ok(review)
    }

    fn namespace(&mut self) -> Result<Arc<Value>> {
        if self.namespace.is_none() {
            self.namespace = Some(Arc::new(self.request.namespace_object()?));
        }
        Ok(self.namespace.get_or_insert_default().clone())
    }

    fn act(&mut self, policy: &Policy, binding: &Binding, index: usize, failure: Failure) {
        let audit = &self.request.call.audit;
        if binding.audits && audit.are_wanted() {
            let actions = [("Deny", binding.denies), ("Warn", binding.warns), ("Audit", true)];
            let actions: Vec<_> = actions.iter().filter(|(_, is_taken)| *is_taken).map(|(action, _)| action).collect();
            let record = serde_json::json!([{"message": failure.message, "policy": policy.name, "binding": binding.name,
                "expressionIndex": index, "validationActions": actions}]);
            audit.add("validation.policy.admission.k8s.io/validation_failure", &record.to_string());
        } else if binding.audits {
            // The message may quote the object, which may be a Secret.
            let (user, resource) = (&self.request.call.user.name, &self.request.call.resource.name);
            let (namespace, name) = (self.request.namespace(), self.request.name);
            tracing::warn!(policy = policy.name, binding = binding.name, user, %resource, namespace, name, "validation failed");
        }
        if binding.warns {
            let warning = format!("Validation failed for {}: {}", policy.title(KIND, Some(binding)), failure.message);
            self.request.call.warnings.add(warning);
        }
        if binding.denies {
            self.deny(policy, Some(binding), failure);
        }
    }

    /// A fault of the policy's own follows its failure policy, whatever the binding's actions.
    fn misconfigured(&mut self, policy: &Policy, binding: Option<&Binding>, why: String) {
        if !policy.ignores_errors {
            self.deny(policy, binding, Failure::invalid(why));
        }
    }

    fn deny(&mut self, policy: &Policy, binding: Option<&Binding>, Failure { reason, message }: Failure) {
        self.denial.get_or_insert_with(|| {
            let message = format!("{} denied request: {message}", policy.title(KIND, binding));
            self.request.denial(self.object, reason, &[message])
        });
    }
}
