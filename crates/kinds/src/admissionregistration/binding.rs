//! MutatingAdmissionPolicyBinding and ValidatingAdmissionPolicyBinding.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::admissionregistration::v1::{
    MatchResources, MutatingAdmissionPolicyBinding, ParamRef, ValidatingAdmissionPolicyBinding,
};
use kelson_types::meta::v1::ObjectMeta;
use serde_json::Value;

use super::matching::{default_match_resources, forbid_deletes, validate_match_resources};
use super::{SPEC, reserved};
use crate::checks::{Checks, Seen, text_of};
use crate::common::table::{age, or, row};
use crate::common::{format_selector, validate_label_selector};
use crate::{Column, Context, Profile, Rules, Strategy};

const COLUMNS: &[Column] = &[Column::NAME, Column::string("PolicyName"), Column::string("ParamRef"), Column::AGE];

impl Strategy for MutatingAdmissionPolicyBinding {
    const RULES: Rules = super::RULES;
    const COLUMNS: &'static [Column] = COLUMNS;

    fn set_defaults(&mut self, _: Profile) {
        self.spec.match_resources.as_deref_mut().into_iter().for_each(default_match_resources);
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        reserved::validate_name(&self.metadata.name, context.profile, errors);
        self.validate_update(self, context, errors);
    }

    fn validate_update(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        validate_binding(&spec.policy_name, spec.param_ref.as_deref(), spec.match_resources.as_deref(), errors);
        forbid_deletes(spec.match_resources.as_deref(), &SPEC.child("matchResources"), errors);
    }

    fn warnings(&self, _: Option<&Self>, profile: Profile) -> Vec<String> {
        reserved::warnings(&self.metadata.name, profile)
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        cells(&self.metadata, &self.spec.policy_name, self.spec.param_ref.as_deref(), now)
    }
}

impl Strategy for ValidatingAdmissionPolicyBinding {
    const RULES: Rules = super::RULES;
    const COLUMNS: &'static [Column] = COLUMNS;

    fn set_defaults(&mut self, _: Profile) {
        self.spec.match_resources.as_deref_mut().into_iter().for_each(default_match_resources);
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        reserved::validate_name(&self.metadata.name, context.profile, errors);
        self.validate_update(self, context, errors);
    }

    fn validate_update(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        validate_binding(&spec.policy_name, spec.param_ref.as_deref(), spec.match_resources.as_deref(), errors);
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

    fn warnings(&self, _: Option<&Self>, profile: Profile) -> Vec<String> {
        reserved::warnings(&self.metadata.name, profile)
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        cells(&self.metadata, &self.spec.policy_name, self.spec.param_ref.as_deref(), now)
    }
}

fn cells(metadata: &ObjectMeta, policy_name: &str, param_ref: Option<&ParamRef>, now: Timestamp) -> Vec<Value> {
    let parameters = param_ref.map(|reference| match reference.name.as_str() {
        "" => format_selector(reference.selector.as_deref()),
        name => format!("{}/{name}", or(&reference.namespace, "*")),
    });
    row![metadata.name, policy_name, parameters.as_deref().unwrap_or("<unset>"), age(metadata, now)]
}

fn validate_binding(
    policy_name: &str,
    param_ref: Option<&ParamRef>,
    matching: Option<&MatchResources>,
    errors: &mut FieldErrors,
) {
    errors.required_matching(&SPEC.child("policyName"), policy_name, names::dns_subdomain);
    if let Some(reference) = param_ref {
        validate_param_ref(reference, &SPEC.child("paramRef"), errors);
    }
    if let Some(matching) = matching {
        validate_match_resources(matching, &SPEC.child("matchResources"), errors);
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
