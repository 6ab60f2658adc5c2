//! ValidatingAdmissionPolicyBinding.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::admissionregistration::v1::{ParamRef, ValidatingAdmissionPolicyBinding};
use serde_json::Value;

use super::matching::{default_match_resources, validate_match_resources};
use crate::checks::{Checks, Seen, text_of};
use crate::common::table::{age, or, row};
use crate::common::{format_selector, validate_label_selector};
use crate::{Column, Context, Profile, Rules, Strategy};

const SPEC: FieldPath = FieldPath::new("spec");

impl Strategy for ValidatingAdmissionPolicyBinding {
    const RULES: Rules = super::RULES;
    const COLUMNS: &'static [Column] =
        &[Column::NAME, Column::string("PolicyName"), Column::string("ParamRef"), Column::AGE];

    fn set_defaults(&mut self, _: Profile) {
        if let Some(matching) = &mut self.spec.match_resources {
            default_match_resources(matching);
        }
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        errors.required_matching(&SPEC.child("policyName"), &spec.policy_name, names::dns_subdomain);
        if let Some(reference) = &spec.param_ref {
            validate_param_ref(reference, &SPEC.child("paramRef"), errors);
        }
        if let Some(matching) = &spec.match_resources {
            validate_match_resources(matching, &SPEC.child("matchResources"), errors);
        }
        let (path, mut actions) = (SPEC.child("validationActions"), Seen::new());
        errors.has_items(&path, &spec.validation_actions);
        for (action, path) in path.items(&spec.validation_actions) {
            errors.one_of(&path, action, &["Audit", "Deny", "Warn"]);
            errors.distinct(&path, action, &mut actions);
        }
        if actions.contains(&"Deny") && actions.contains(&"Warn") {
            errors.invalid(&path, &spec.validation_actions, "Deny and Warn together would report each failure twice");
        }
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let parameters = self.spec.param_ref.as_ref().map(|reference| match reference.name.as_str() {
            "" => format_selector(reference.selector.as_deref()),
            name => format!("{}/{name}", or(&reference.namespace, "*")),
        });
        row![
            self.metadata.name,
            self.spec.policy_name,
            parameters.as_deref().unwrap_or("<unset>"),
            age(&self.metadata, now)
        ]
    }
}

fn validate_param_ref(reference: &ParamRef, path: &FieldPath, errors: &mut FieldErrors) {
    errors.matching(&path.child("name"), &reference.name, names::path_segment);
    if let Some(selector) = &reference.selector {
        validate_label_selector(selector, &path.child("selector"), errors);
    }
    match (reference.name.is_empty(), &reference.selector) {
        (true, None) => errors.required(path, "set one of name and selector"),
        (false, Some(_)) => {
            for field in ["name", "selector"] {
                errors.forbidden(&path.child(field), "name and selector are mutually exclusive");
            }
        }
        _ => {}
    }
    let action = text_of(&reference.parameter_not_found_action);
    errors.required_one_of(&path.child("parameterNotFoundAction"), action, &["Deny", "Allow"]);
}
