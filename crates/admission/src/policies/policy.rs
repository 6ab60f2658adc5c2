//! What mutating and validating policies have in common: where they apply, and with which parameters.

use std::sync::Arc;

use kelson_catalog::{Resource, Result, tree_of};
use kelson_cel::admission::Scope;
use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_types::Json;
use kelson_types::admissionregistration::v1::{ParamKind, ValidatingAdmissionPolicySpec, Variable};
use serde_json::{Value, json};

use super::binding::Binding;
use crate::conditions::Conditions;
use crate::matching::Matcher;
use crate::plugin::Request;

/// `R` holds the validations or the mutations.
pub(super) struct Policy<R> {
    pub name: String,
    pub matcher: Matcher,
    pub ignores_errors: bool,
    pub conditions: Conditions,
    pub rules: R,
    param_kind: Option<Box<ParamKind>>,
    variables: Vec<Variable>,
}

/// What a policy and its bindings make of a request, before any expression runs.
pub(super) enum Task<'a> {
    /// The policy is to see the request under `resource`, once with each of the `params`.
    Run {
        binding: &'a Binding,
        resource: Arc<Resource>,
        params: Vec<Value>,
    },
    Misconfigured {
        binding: Option<&'a Binding>,
        why: String,
    },
}

impl<R: From<Value>> Policy<R> {
    /// Takes the spec of either kind.
    pub fn new(name: &str, spec: Value) -> Self {
        let shared = ValidatingAdmissionPolicySpec::from_value(spec.clone());
        Self {
            name: name.into(),
            matcher: Matcher::new(*shared.match_constraints.unwrap_or_default()),
            ignores_errors: shared.failure_policy.as_deref() == Some("Ignore"),
            conditions: Conditions::new(shared.match_conditions, shared.param_kind.is_some()),
            rules: spec.into(),
            param_kind: shared.param_kind,
            variables: shared.variables,
        }
    }
}

impl<R> Policy<R> {
    pub async fn tasks<'a>(
        &self,
        bindings: &'a [Arc<Binding>],
        request: &Request<'_>,
        object: Option<&dyn Object>,
    ) -> Result<Vec<Task<'a>>> {
        let Some(resource) = self.matcher.resource(request) else { return Ok(Vec::new()) };
        if !self.matcher.selects(request, object)? {
            return Ok(Vec::new());
        }
        let param_resource = match self.param_resource(request) {
            Ok(resource) => resource,
            Err(why) => {
                let why = format!("failed to configure policy: {why}");
                return Ok(vec![Task::Misconfigured { binding: None, why }]);
            }
        };
        let mut tasks = Vec::new();
        for binding in bindings {
            if binding.matcher.resource(request).is_none() || !binding.matcher.selects(request, object)? {
                continue;
            }
            tasks.push(match binding.params(request, param_resource.as_deref()).await {
                Ok(params) => Task::Run { binding, resource: resource.clone(), params },
                Err(why) => {
                    Task::Misconfigured { binding: Some(binding), why: format!("failed to configure binding: {why}") }
                }
            });
        }
        Ok(tasks)
    }

    /// A scope with the policy's variables.
    pub fn scope(&self) -> Scope {
        let mut scope = Scope::for_policy(self.param_kind.is_some());
        for variable in &self.variables {
            // The error comes up again in each expression that uses the variable.
            let _ = scope.declare(&variable.name, &variable.expression);
        }
        scope
    }

    /// How messages name the policy, after `kind`.
    pub fn title(&self, kind: &str, binding: Option<&Binding>) -> String {
        let binding = binding.map(|binding| format!(" with binding '{}'", binding.name));
        format!("{kind} '{}'{}", self.name, binding.unwrap_or_default())
    }

    /// The resource that serves the policy's `paramKind`, if it has one.
    fn param_resource(&self, request: &Request) -> Result<Option<Arc<Resource>>, String> {
        let Some(ParamKind { api_version, kind }) = self.param_kind.as_deref() else { return Ok(None) };
        let resource = request.cluster.catalog.current().find_kind(api_version, kind).cloned();
        resource.map(Some).ok_or_else(|| format!("its paramKind, {kind} in {api_version}, is not served"))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Reason {
    pub name: &'static str,
    pub code: u16,
}

impl Reason {
    pub const FORBIDDEN: Self = Self { name: "Forbidden", code: 403 };
    pub const INVALID: Self = Self { name: "Invalid", code: 422 };
    pub const TOO_LARGE: Self = Self { name: "RequestEntityTooLarge", code: 413 };
}

impl Request<'_> {
    /// A policy's refusal, with the first of the `causes` as its message.
    pub(super) fn denial(&self, object: Option<&dyn Object>, reason: Reason, causes: &[String]) -> ApiError {
        let message = causes.first().map_or("", String::as_str);
        let mut status = match object.or(self.old) {
            Some(object) => self.refusal(object, message),
            None => ApiError::forbidden(&self.call.resource.name, self.name, message),
        }
        .to_status();
        status["code"] = reason.code.into();
        status["reason"] = reason.name.into();
        status["details"]["causes"] = causes.iter().map(|message| json!({"message": message})).collect();
        ApiError::from_status(&status)
    }

    /// The value of `namespaceObject`: null for a cluster-scoped resource, Namespaces included.
    pub(super) fn namespace_object(&self) -> Result<Value> {
        if self.call.resource.namespaced { tree_of(&*self.stored_namespace()?) } else { Ok(Value::Null) }
    }
}
