//! Compiles the CEL in policies and webhook configurations, to refuse what could never run.

use kelson_cel::CompileError;
use kelson_cel::admission::{Returns, Scope};
use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::admissionregistration::v1::{MatchCondition, ValidatingAdmissionPolicySpec};

pub(super) fn check_conditions(
    conditions: &[MatchCondition],
    has_params: bool,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let scope = Scope::for_conditions(has_params);
    for (condition, path) in path.items(conditions) {
        report(&path.child("expression"), &condition.expression, errors, |source| scope.compile(source, Returns::Bool));
    }
}

/// All of a policy's expressions but its match conditions.
pub(super) fn check_policy(spec: &ValidatingAdmissionPolicySpec, path: &FieldPath, errors: &mut FieldErrors) {
    let mut scope = Scope::for_policy(spec.param_kind.is_some());
    for (variable, path) in path.child("variables").items(&spec.variables) {
        report(&path.child("expression"), &variable.expression, errors, |source| scope.declare(&variable.name, source));
    }
    for (rule, path) in path.child("validations").items(&spec.validations) {
        report(&path.child("expression"), &rule.expression, errors, |source| scope.compile(source, Returns::Bool));
        report(&path.child("messageExpression"), &rule.message_expression, errors, |source| {
            scope.compile_message(source)
        });
    }
    for (annotation, path) in path.child("auditAnnotations").items(&spec.audit_annotations) {
        let compile = |source: &str| scope.compile(source, Returns::StringOrNull);
        report(&path.child("valueExpression"), &annotation.value_expression, errors, compile);
    }
}

/// A blank expression is left to the checks of required fields.
fn report<T>(
    path: &FieldPath,
    source: &str,
    errors: &mut FieldErrors,
    compile: impl FnOnce(&str) -> Result<T, CompileError>,
) {
    if !source.trim().is_empty()
        && !errors.is_full()
        && let Err(error) = compile(source)
    {
        errors.invalid(path, source, error);
    }
}
