//! What a validating policy's expressions make of a request.

use std::sync::OnceLock;

use kelson_cel::admission::{Evaluation, Expression, Input, Returns, Scope};
use kelson_types::Json;
use kelson_types::admissionregistration::v1::{self as api, ValidatingAdmissionPolicySpec};
use serde_json::Value;

use super::policy::{Policy, Reason};
use crate::conditions::Source;

pub(super) struct Validations {
    declared: Vec<api::Validation>,
    annotations: Vec<api::AuditAnnotation>,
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

pub(super) struct Failure {
    pub reason: Reason,
    pub message: String,
}

impl Failure {
    pub fn invalid(message: String) -> Self {
        Self { reason: Reason::INVALID, message }
    }
}

#[derive(Default)]
pub(super) struct Outcome {
    /// The validations that are false, and the errors that the failure policy does not ignore, with their places.
    pub failures: Vec<(usize, Failure)>,
    pub annotations: Vec<(String, String)>,
    pub annotation_error: Option<String>,
}

impl From<Value> for Validations {
    fn from(spec: Value) -> Self {
        let spec = ValidatingAdmissionPolicySpec::from_value(spec);
        Self { declared: spec.validations, annotations: spec.audit_annotations, program: OnceLock::new() }
    }
}

impl Policy<Validations> {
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
        let program = self.rules.program.get_or_init(|| Program::compile(&self.rules, self.scope()));
        program.scope.evaluate(&Input { namespace, ..*input }, |evaluation| {
            let mut outcome = Outcome::default();
            for (index, validation) in program.validations.iter().enumerate() {
                let failure = validation.failure(evaluation).unwrap_or_else(error);
                outcome.failures.extend(failure.map(|failure| (index, failure)));
            }
            for (declared, source) in self.rules.annotations.iter().zip(&program.annotations) {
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
    fn compile(rules: &Validations, scope: Scope) -> Self {
        let annotation = |it: &api::AuditAnnotation| Source::new(&scope, &it.value_expression, Returns::StringOrNull);
        Self {
            validations: rules.declared.iter().map(|validation| Validation::compile(validation, &scope)).collect(),
            annotations: rules.annotations.iter().map(annotation).collect(),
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
            reason: [Reason::FORBIDDEN, Reason::TOO_LARGE]
                .into_iter()
                .find(|it| declared.reason.as_deref() == Some(it.name))
                .unwrap_or(Reason::INVALID),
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
