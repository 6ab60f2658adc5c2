//! What mutating and validating policies have in common.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::admissionregistration::v1::{MatchCondition, MatchResources, ParamKind, Variable};

use super::expressions::Expressions;
use super::matching::{default_match_resources, validate_match_conditions, validate_match_resources};
use super::{FAILURE_POLICIES, SPEC};
use crate::checks::Checks;

const CEL_RESERVED_WORDS: &str = "true false null in as break const continue else for function if import let loop package namespace return var void while";

/// The fields that the specs of both kinds have.
pub(super) struct Shared<'a> {
    pub failure_policy: &'a Option<String>,
    pub param_kind: Option<&'a ParamKind>,
    pub constraints: Option<&'a MatchResources>,
    pub conditions: &'a [MatchCondition],
    pub variables: &'a [Variable],
}

impl<'a> Shared<'a> {
    pub fn validate(&self, expressions: &mut Expressions, errors: &mut FieldErrors) {
        errors.one_of(&SPEC.child("failurePolicy"), self.failure_policy, FAILURE_POLICIES);
        if let Some(kind) = self.param_kind {
            validate_param_kind(kind, &SPEC.child("paramKind"), errors);
        }
        let path = SPEC.child("matchConstraints");
        if let Some(constraints) = self.constraints {
            validate_match_resources(constraints, &path, errors);
            errors.has_items(&path.child("resourceRules"), &constraints.resource_rules);
        } else {
            errors.required(&path, "");
        }
        validate_match_conditions(self.conditions, expressions, &SPEC.child("matchConditions"), errors);
        for (variable, path) in SPEC.child("variables").items(self.variables) {
            if errors.non_empty(&path.child("name"), variable.name.trim()) {
                errors.matching(&path.child("name"), &variable.name, cel_identifier);
            }
            errors.non_empty(&path.child("expression"), variable.expression.trim());
            expressions.declare(variable, &path.child("expression"), errors);
        }
    }

    pub fn sources(&self) -> impl Iterator<Item = &'a String> + use<'a> {
        self.conditions.iter().map(|it| &it.expression).chain(self.variables.iter().map(|it| &it.expression))
    }

    pub fn param_kind_cell(&self) -> String {
        self.param_kind.map_or("<unset>".into(), |kind| format!("{}/{}", kind.api_version, kind.kind))
    }
}

pub(super) fn set_defaults(failure_policy: &mut Option<String>, constraints: Option<&mut MatchResources>) {
    failure_policy.get_or_insert_with(|| "Fail".to_owned());
    constraints.into_iter().for_each(default_match_resources);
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
