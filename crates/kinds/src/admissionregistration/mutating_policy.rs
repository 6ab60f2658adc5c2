//! MutatingAdmissionPolicy.

use jiff::Timestamp;
use kelson_cel::admission::Returns;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::admissionregistration::v1::{MutatingAdmissionPolicy, MutatingAdmissionPolicySpec, Mutation};
use serde_json::Value;

use super::expressions::Expressions;
use super::matching::forbid_deletes;
use super::policy::{self, Shared};
use super::{REINVOCATION_POLICIES, SPEC, reserved};
use crate::checks::Checks;
use crate::common::table::{age, row};
use crate::{Column, Context, Profile, Rules, Strategy};

impl Strategy for MutatingAdmissionPolicy {
    const RULES: Rules = super::RULES;
    const COLUMNS: &'static [Column] =
        &[Column::NAME, Column::integer("Mutations"), Column::string("ParamKind"), Column::AGE];

    fn set_defaults(&mut self, _: Profile) {
        policy::set_defaults(&mut self.spec.failure_policy, self.spec.match_constraints.as_deref_mut());
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        reserved::validate_name(&self.metadata.name, context.profile, errors);
        self.validate_update(&Self::default(), context, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        let stored = old.spec.mutations.iter().flat_map(|it| patches(it).map(|patch| patch.source)).flatten();
        let mut expressions =
            Expressions::new(context, spec.param_kind.is_some(), shared(&old.spec).sources().chain(stored));
        shared(spec).validate(&mut expressions, errors);
        forbid_deletes(spec.match_constraints.as_deref(), &SPEC.child("matchConstraints"), errors);
        errors.has_items(&SPEC.child("mutations"), &spec.mutations);
        for (mutation, path) in SPEC.child("mutations").items(&spec.mutations) {
            validate_mutation(mutation, &mut expressions, &path, errors);
        }
        errors.required_one_of(&SPEC.child("reinvocationPolicy"), &spec.reinvocation_policy, REINVOCATION_POLICIES);
    }

    fn warnings(&self, _: Option<&Self>, profile: Profile) -> Vec<String> {
        reserved::warnings(&self.metadata.name, profile)
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let kind = shared(&self.spec).param_kind_cell();
        row![self.metadata.name, self.spec.mutations.len(), kind, age(&self.metadata, now)]
    }
}

fn shared(spec: &MutatingAdmissionPolicySpec) -> Shared<'_> {
    Shared {
        failure_policy: &spec.failure_policy,
        param_kind: spec.param_kind.as_deref(),
        constraints: spec.match_constraints.as_deref(),
        conditions: &spec.match_conditions,
        variables: &spec.variables,
    }
}

/// One of the two ways to write a mutation.
struct Patch<'a> {
    patch_type: &'static str,
    field: &'static str,
    returns: Returns,
    source: Option<&'a String>,
}

fn patches(mutation: &Mutation) -> [Patch<'_>; 2] {
    let applied = mutation.apply_configuration.as_ref().map(|it| &it.expression);
    let patched = mutation.json_patch.as_ref().map(|it| &it.expression);
    [
        ("ApplyConfiguration", "applyConfiguration", Returns::ApplyConfiguration, applied),
        ("JSONPatch", "jsonPatch", Returns::JsonPatch, patched),
    ]
    .map(|(patch_type, field, returns, source)| Patch { patch_type, field, returns, source })
}

fn validate_mutation(mutation: &Mutation, expressions: &mut Expressions, path: &FieldPath, errors: &mut FieldErrors) {
    let (chosen, patches) = (mutation.patch_type.as_str(), patches(mutation));
    let types = patches.each_ref().map(|patch| patch.patch_type);
    errors.required_one_of(&path.child("patchType"), chosen, &types);
    for patch in patches.iter().filter(|_| types.contains(&chosen)) {
        let path = path.child(patch.field);
        match (patch.source, patch.patch_type == chosen) {
            (Some(source), true) => {
                errors.non_empty(&path.child("expression"), source.trim());
                expressions.check(source, patch.returns, &path.child("expression"), errors);
            }
            (None, true) => errors.required(&path, format_args!("the patchType is {chosen}")),
            (Some(source), false) => errors.invalid(&path, source, format_args!("the patchType is {chosen}")),
            (None, false) => {}
        }
    }
}
