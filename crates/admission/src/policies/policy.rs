//! One policy, and what its expressions make of a request.

use std::sync::{Arc, OnceLock};

use kelson_catalog::Resource;
use kelson_cel::admission::{Evaluation, Expression, Input, Returns, Scope};
use kelson_types::admissionregistration::v1::{self as api, ValidatingAdmissionPolicy, ValidatingAdmissionPolicySpec};
use serde_json::Value;

use crate::conditions::{Conditions, Source};
use crate::matching::Matcher;
use crate::plugin::Request;

pub(super) struct Policy {
    pub name: String,
    pub matcher: Matcher,
    pub ignores_errors: bool,
    conditions: Conditions,
    spec: ValidatingAdmissionPolicySpec,
    /// Compiled on first use, so that neither start-up nor the store's writer waits for it.
    program: OnceLock<Program>,
}

struct Program {
    scope: Scope,
    validations: Vec<Validation>,
    annotations: Vec<Source>,
}

struct Validation {
    test: Source,
    message_expression: Option<Expression>,
    message: String,
    reason: Reason,
}

#[derive(Clone, Copy)]
pub(super) struct Reason {
    pub name: &'static str,
    pub code: u16,
}

const INVALID: Reason = Reason { name: "Invalid", code: 422 };
const OTHER_REASONS: [Reason; 2] =
    [Reason { name: "Forbidden", code: 403 }, Reason { name: "RequestEntityTooLarge", code: 413 }];

pub(super) struct Failure {
    pub reason: Reason,
    pub message: String,
}

impl Failure {
    pub fn invalid(message: String) -> Self {
        Self { reason: INVALID, message }
    }
}

#[derive(Default)]
pub(super) struct Outcome {
    /// The validations that are false, and the errors that the failure policy does not ignore, with their places.
    pub failures: Vec<(usize, Failure)>,
    pub annotations: Vec<(String, String)>,
    pub annotation_error: Option<String>,
}

impl Policy {
    pub fn new(ValidatingAdmissionPolicy { metadata, mut spec, .. }: ValidatingAdmissionPolicy) -> Self {
        Self {
            name: metadata.name,
            matcher: Matcher::new(*spec.match_constraints.take().unwrap_or_default()),
            ignores_errors: spec.failure_policy.as_deref() == Some("Ignore"),
            conditions: Conditions::new(std::mem::take(&mut spec.match_conditions), spec.param_kind.is_some()),
            spec,
            program: OnceLock::new(),
        }
    }

    /// The resource that serves the policy's `paramKind`, if it has one.
    pub fn param_resource(&self, request: &Request) -> Result<Option<Arc<Resource>>, String> {
        let Some(api::ParamKind { api_version, kind }) = self.spec.param_kind.as_deref() else { return Ok(None) };
        let resource = request.cluster.catalog.current().find_kind(api_version, kind).cloned();
        resource.map(Some).ok_or_else(|| format!("its paramKind, {kind} in {api_version}, is not served"))
    }

    /// Match conditions do not see the `namespace`.
    pub fn judge(&self, input: &Input, namespace: &Value) -> Outcome {
        let error = |why| (!self.ignores_errors).then(|| Failure::invalid(why));
        match self.conditions.hold(input) {
            Ok(true) => {}
            Ok(false) => return Outcome::default(),
            Err(why) => {
                return Outcome { failures: error(why).into_iter().map(|it| (0, it)).collect(), ..Outcome::default() };
            }
        }
        let program = self.program.get_or_init(|| Program::compile(&self.spec));
        program.scope.evaluate(&Input { namespace, ..*input }, |evaluation| {
            let mut outcome = Outcome::default();
            for (index, validation) in program.validations.iter().enumerate() {
                let failure = validation.failure(evaluation).unwrap_or_else(error);
                outcome.failures.extend(failure.map(|failure| (index, failure)));
            }
            for (declared, source) in self.spec.audit_annotations.iter().zip(&program.annotations) {
                match source.run(|value| evaluation.text(value)) {
                    Ok(text) => outcome.annotations.extend(
                        text.filter(|text| !text.is_empty())
                            .map(|text| (format!("{}/{}", self.name, declared.key), text)),
                    ),
                    Err(why) => outcome.annotation_error = outcome.annotation_error.or(Some(why)),
                }
            }
            outcome
        })
    }
}

impl Program {
    fn compile(spec: &ValidatingAdmissionPolicySpec) -> Self {
        let mut scope = Scope::for_policy(spec.param_kind.is_some());
        for variable in &spec.variables {
            // The error comes up again in each expression that uses the variable.
            let _ = scope.declare(&variable.name, &variable.expression);
        }
        let annotation = |it: &api::AuditAnnotation| Source::new(&scope, &it.value_expression, Returns::StringOrNull);
        Self {
            validations: spec.validations.iter().map(|validation| Validation::compile(validation, &scope)).collect(),
            annotations: spec.audit_annotations.iter().map(annotation).collect(),
            scope,
        }
    }
}

impl Validation {
    fn compile(declared: &api::Validation, scope: &Scope) -> Self {
        let test = Source::new(scope, &declared.expression, Returns::Bool);
        let message_source = Some(&declared.message_expression).filter(|source| !source.is_empty());
        Self {
            message_expression: message_source.and_then(|source| scope.compile_message(source).ok()),
            message: match declared.message.trim() {
                "" => format!("failed expression: {}", test.text),
                message => message.into(),
            },
            reason: OTHER_REASONS.into_iter().find(|it| declared.reason.as_deref() == Some(it.name)).unwrap_or(INVALID),
            test,
        }
    }

    fn failure<'a>(&'a self, evaluation: &mut Evaluation<'a, '_>) -> Result<Option<Failure>, String> {
        if self.test.run(|test| evaluation.test(test))? {
            return Ok(None);
        }
        let message = self.message_expression.as_ref().and_then(|expression| evaluation.message(expression));
        Ok(Some(Failure { reason: self.reason, message: message.unwrap_or_else(|| self.message.clone()) }))
    }
}
