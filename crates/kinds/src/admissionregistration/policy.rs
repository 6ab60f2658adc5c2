//! ValidatingAdmissionPolicy.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::admissionregistration::v1::{ParamKind, ValidatingAdmissionPolicy, Validation};
use serde_json::Value;

use super::FAILURE_POLICIES;
use super::expressions::check_policy;
use super::matching::{default_match_resources, validate_match_conditions, validate_match_resources};
use crate::checks::{Checks, Seen};
use crate::common::table::{age, row};
use crate::common::validate_conditions;
use crate::{Column, Context, Profile, Rules, Strategy};

const SPEC: FieldPath = FieldPath::new("spec");
const MAX_AUDIT_ANNOTATIONS: usize = 20;
const MAX_VALUE_EXPRESSION_BYTES: usize = 5 * 1024;
const CEL_RESERVED_WORDS: &str = "true false null in as break const continue else for function if import let loop package namespace return var void while";

impl Strategy for ValidatingAdmissionPolicy {
    const RULES: Rules = super::RULES;
    const COLUMNS: &'static [Column] =
        &[Column::NAME, Column::integer("Validations"), Column::string("ParamKind"), Column::AGE];

    fn set_defaults(&mut self, _: Profile) {
        self.spec.failure_policy.get_or_insert_with(|| "Fail".to_owned());
        if let Some(constraints) = &mut self.spec.match_constraints {
            default_match_resources(constraints);
        }
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        errors.one_of(&SPEC.child("failurePolicy"), &spec.failure_policy, FAILURE_POLICIES);
        if let Some(kind) = &spec.param_kind {
            validate_param_kind(kind, &SPEC.child("paramKind"), errors);
        }
        let path = SPEC.child("matchConstraints");
        if let Some(constraints) = &spec.match_constraints {
            validate_match_resources(constraints, &path, errors);
            errors.has_items(&path.child("resourceRules"), &constraints.resource_rules);
        } else {
            errors.required(&path, "");
        }
        validate_match_conditions(
            &spec.match_conditions,
            spec.param_kind.is_some(),
            &SPEC.child("matchConditions"),
            errors,
        );
        for (variable, path) in SPEC.child("variables").items(&spec.variables) {
            if errors.non_empty(&path.child("name"), variable.name.trim()) {
                errors.matching(&path.child("name"), &variable.name, cel_identifier);
            }
            errors.non_empty(&path.child("expression"), variable.expression.trim());
        }
        if spec.validations.is_empty() && spec.audit_annotations.is_empty() {
            for field in ["validations", "auditAnnotations"] {
                errors.required(&SPEC.child(field), "a policy needs validations or auditAnnotations");
            }
        }
        SPEC.child("validations").items(&spec.validations).for_each(|(rule, path)| validate_rule(rule, &path, errors));
        validate_audit_annotations(self, errors);
        check_policy(spec, &SPEC, errors);
    }

    fn validate_status(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        let warnings = self.status.type_checking.as_ref().map_or(&[][..], |checking| &checking.expression_warnings);
        for (warning, path) in FieldPath::new("status.typeChecking.expressionWarnings").items(warnings) {
            errors.non_empty(&path.child("warning"), &warning.warning);
            errors.non_empty(&path.child("fieldRef"), warning.field_ref.trim());
        }
        validate_conditions(&self.status.conditions, &FieldPath::new("status.conditions"), errors);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let kind = self.spec.param_kind.as_ref().map(|kind| format!("{}/{}", kind.api_version, kind.kind));
        row![
            self.metadata.name,
            self.spec.validations.len(),
            kind.as_deref().unwrap_or("<unset>"),
            age(&self.metadata, now)
        ]
    }
}

fn cel_identifier(name: &str) -> names::Verdict {
    if CEL_RESERVED_WORDS.split(' ').any(|word| word == name) {
        Err("is a reserved word in CEL")
    } else {
        names::c_identifier(name)
    }
}

fn validate_param_kind(kind: &ParamKind, path: &FieldPath, errors: &mut FieldErrors) {
    errors.required_matching(&path.child("apiVersion"), &kind.api_version, |text| {
        let (group, version) = text.split_once('/').unwrap_or(("", text));
        if !group.is_empty() {
            names::dns_subdomain(group)?;
        }
        names::dns_1035_label(version)
    });
    errors.required_matching(&path.child("kind"), &kind.kind, |kind| names::dns_1035_label(&kind.to_lowercase()));
}

fn validate_rule(rule: &Validation, path: &FieldPath, errors: &mut FieldErrors) {
    errors.non_empty(&path.child("expression"), rule.expression.trim());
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

fn validate_audit_annotations(policy: &ValidatingAdmissionPolicy, errors: &mut FieldErrors) {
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
    }
}
