//! ValidatingAdmissionPolicy.

use jiff::Timestamp;
use kelson_cel::admission::Returns;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicySpec, Validation};
use serde_json::Value;

use super::expressions::Expressions;
use super::policy::{self, Shared};
use super::{SPEC, reserved};
use crate::checks::{Checks, Seen};
use crate::common::table::{age, row};
use crate::common::validate_conditions;
use crate::{Column, Context, Profile, Rules, Strategy};

const MAX_AUDIT_ANNOTATIONS: usize = 20;
const MAX_VALUE_EXPRESSION_BYTES: usize = 5 * 1024;

impl Strategy for ValidatingAdmissionPolicy {
    const RULES: Rules = super::RULES;
    const COLUMNS: &'static [Column] =
        &[Column::NAME, Column::integer("Validations"), Column::string("ParamKind"), Column::AGE];

    fn set_defaults(&mut self, _: Profile) {
        policy::set_defaults(&mut self.spec.failure_policy, self.spec.match_constraints.as_deref_mut());
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        reserved::validate_name(&self.metadata.name, context.profile, errors);
        self.validate_update(&Self::default(), context, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        let mut expressions = Expressions::new(context, spec.param_kind.is_some(), sources(&old.spec));
        shared(spec).validate(&mut expressions, errors);
        if spec.validations.is_empty() && spec.audit_annotations.is_empty() {
            for field in ["validations", "auditAnnotations"] {
                errors.required(&SPEC.child(field), "a policy needs validations or auditAnnotations");
            }
        }
        for (rule, path) in SPEC.child("validations").items(&spec.validations) {
            validate_rule(rule, &mut expressions, &path, errors);
        }
        validate_audit_annotations(self, &mut expressions, errors);
    }

    fn validate_status(&self, _: &Self, context: &Context, errors: &mut FieldErrors) {
        let warnings = self.status.type_checking.as_ref().map_or(&[][..], |checking| &checking.expression_warnings);
        for (warning, path) in FieldPath::new("status.typeChecking.expressionWarnings").items(warnings) {
            errors.non_empty(&path.child("warning"), &warning.warning);
            errors.non_empty(&path.child("fieldRef"), warning.field_ref.trim());
        }
        validate_conditions(&self.status.conditions, &FieldPath::new("status.conditions"), context.profile, errors);
    }

    fn warnings(&self, _: Option<&Self>, profile: Profile) -> Vec<String> {
        reserved::warnings(&self.metadata.name, profile)
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let kind = shared(&self.spec).param_kind_cell();
        row![self.metadata.name, self.spec.validations.len(), kind, age(&self.metadata, now)]
    }
}

fn shared(spec: &ValidatingAdmissionPolicySpec) -> Shared<'_> {
    Shared {
        failure_policy: &spec.failure_policy,
        param_kind: spec.param_kind.as_deref(),
        constraints: spec.match_constraints.as_deref(),
        conditions: &spec.match_conditions,
        variables: &spec.variables,
    }
}

fn sources(spec: &ValidatingAdmissionPolicySpec) -> impl Iterator<Item = &String> {
    let rules = spec.validations.iter().flat_map(|it| [&it.expression, &it.message_expression]);
    shared(spec).sources().chain(rules).chain(spec.audit_annotations.iter().map(|it| &it.value_expression))
}

fn validate_rule(rule: &Validation, expressions: &mut Expressions, path: &FieldPath, errors: &mut FieldErrors) {
    errors.non_empty(&path.child("expression"), rule.expression.trim());
    expressions.check(&rule.expression, Returns::Bool, &path.child("expression"), errors);
    expressions.check_message(&rule.message_expression, &path.child("messageExpression"), errors);
    for (field, text) in [("message", &rule.message), ("messageExpression", &rule.message_expression)] {
        if !text.is_empty() && text.trim().is_empty() {
            errors.invalid(&path.child(field), text, "must not be blank");
        }
    }
    if rule.message.trim().contains(['\n', '\r']) {
        errors.invalid(&path.child("message"), &rule.message, "must not contain line breaks");
    }
    errors.one_of(&path.child("reason"), &rule.reason, &["Forbidden", "Invalid", "RequestEntityTooLarge"]);
}

fn validate_audit_annotations(
    policy: &ValidatingAdmissionPolicy,
    expressions: &mut Expressions,
    errors: &mut FieldErrors,
) {
    let (annotations, path) = (&policy.spec.audit_annotations, SPEC.child("auditAnnotations"));
    if annotations.len() > MAX_AUDIT_ANNOTATIONS {
        errors.invalid(&path, annotations.len(), format_args!("may have at most {MAX_AUDIT_ANNOTATIONS} entries"));
    }
    let mut keys = Seen::new();
    for (annotation, path) in path.items(annotations) {
        // The audit log prefixes the key with the policy's name.
        errors.matching(
            &path.child("key"),
            &format!("{}/{}", policy.metadata.name, annotation.key),
            names::qualified_name,
        );
        errors.distinct(&path.child("key"), &annotation.key, &mut keys);
        if !(1..=MAX_VALUE_EXPRESSION_BYTES).contains(&annotation.value_expression.trim().len()) {
            let why = format_args!("needs an expression of at most {MAX_VALUE_EXPRESSION_BYTES} bytes");
            errors.required(&path.child("valueExpression"), why);
        }
        expressions.check(&annotation.value_expression, Returns::StringOrNull, &path.child("valueExpression"), errors);
    }
}
