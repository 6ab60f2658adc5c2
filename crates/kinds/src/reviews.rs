//! authentication.k8s.io and authorization.k8s.io: questions that are answered and never stored.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Change;
use kelson_types::authentication::v1::{SelfSubjectReview, TokenRequest, TokenReview};
use kelson_types::authorization::v1::{
    LocalSubjectAccessReview, ResourceAttributes, SelfSubjectAccessReview, SelfSubjectRulesReview, SubjectAccessReview,
    SubjectAccessReviewSpec,
};
use kelson_types::meta::v1::ObjectMeta;

use crate::checks::Checks;
use crate::{Context, Profile, Registration, Strategy};

const AUTHENTICATION: &str = "authentication.k8s.io/v1";
const AUTHORIZATION: &str = "authorization.k8s.io/v1";
const REPORTS_QUESTION_ON_SPEC: Change = Change::since("1.37");
const SPEC: FieldPath = FieldPath::new("spec");

pub const KINDS: &[Registration] = &[
    Registration::of::<SelfSubjectReview>(AUTHENTICATION, "SelfSubjectReview"),
    Registration::of::<TokenRequest>(AUTHENTICATION, "TokenRequest"),
    Registration::of::<TokenReview>(AUTHENTICATION, "TokenReview"),
    Registration::of::<LocalSubjectAccessReview>(AUTHORIZATION, "LocalSubjectAccessReview"),
    Registration::of::<SelfSubjectAccessReview>(AUTHORIZATION, "SelfSubjectAccessReview"),
    Registration::of::<SelfSubjectRulesReview>(AUTHORIZATION, "SelfSubjectRulesReview"),
    Registration::of::<SubjectAccessReview>(AUTHORIZATION, "SubjectAccessReview"),
];

// A missing token or namespace is a bad request and not an invalid object, so their endpoints check for those.
impl Strategy for SelfSubjectReview {}
impl Strategy for SelfSubjectRulesReview {}
impl Strategy for TokenReview {}

impl Strategy for TokenRequest {
    fn set_defaults(&mut self, _: Profile) {
        self.spec.expiration_seconds.get_or_insert(3600);
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        if let Some(seconds) = self.spec.expiration_seconds.filter(|seconds| !(600..=1 << 32).contains(seconds)) {
            errors.invalid(&SPEC.child("expirationSeconds"), seconds, "must be between 10 minutes and 2^32 seconds");
        }
    }
}

impl Strategy for SubjectAccessReview {
    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        validate_bare_metadata(&self.metadata, errors);
        validate_spec(&self.spec, context.profile, errors);
    }
}

impl Strategy for SelfSubjectAccessReview {
    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        validate_bare_metadata(&self.metadata, errors);
        validate_question(
            self.spec.resource_attributes.as_deref(),
            self.spec.non_resource_attributes.is_some(),
            context.profile,
            errors,
        );
    }
}

impl Strategy for LocalSubjectAccessReview {
    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        validate_bare_metadata(&self.metadata, errors);
        validate_spec(&self.spec, context.profile, errors);
        if let Some(resource) =
            self.spec.resource_attributes.as_ref().filter(|it| it.namespace != self.metadata.namespace)
        {
            errors.invalid(
                &SPEC.child("resourceAttributes.namespace"),
                &resource.namespace,
                "must match metadata.namespace",
            );
        }
        if self.spec.non_resource_attributes.is_some() {
            errors.invalid(
                &SPEC.child("nonResourceAttributes"),
                (),
                "URLs have no namespace: use a SubjectAccessReview",
            );
        }
    }
}

/// The namespace, if there is one, comes from the URL.
fn validate_bare_metadata(meta: &ObjectMeta, errors: &mut FieldErrors) {
    let (namespace, managed_fields) = (meta.namespace.clone(), meta.managed_fields.clone());
    if *meta != (ObjectMeta { namespace, managed_fields, ..ObjectMeta::default() }) {
        errors.invalid(&FieldPath::new("metadata"), &meta.name, "must be empty");
    }
}

fn validate_spec(spec: &SubjectAccessReviewSpec, profile: Profile, errors: &mut FieldErrors) {
    validate_question(spec.resource_attributes.as_deref(), spec.non_resource_attributes.is_some(), profile, errors);
    if spec.user.is_empty() && spec.groups.is_empty() {
        errors.invalid(&SPEC.child("user"), "", "at least one of user or group must be specified");
    }
}

fn validate_question(
    resource: Option<&ResourceAttributes>,
    is_about_url: bool,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    if resource.is_some() == is_about_url {
        let field = if is_about_url { "nonResourceAttributes" } else { "resourceAttributes" };
        let path = if profile.has(REPORTS_QUESTION_ON_SPEC) { SPEC } else { SPEC.child(field) };
        errors.invalid(&path, (), "set exactly one of resourceAttributes and nonResourceAttributes");
    }
    let Some(resource) = resource else { return };
    if let Some(selector) = &resource.field_selector {
        let path = SPEC.child("resourceAttributes.fieldSelector");
        validate_one_form(&selector.raw_selector, selector.requirements.len(), &path, errors);
        for (requirement, path) in path.child("requirements").items(&selector.requirements) {
            errors.non_empty(&path.child("key"), &requirement.key);
            validate_values(&requirement.operator, &requirement.values, &path.child("values"), errors);
        }
    }
    if let Some(selector) = &resource.label_selector {
        let path = SPEC.child("resourceAttributes.labelSelector");
        validate_one_form(&selector.raw_selector, selector.requirements.len(), &path, errors);
        for (requirement, path) in path.child("requirements").items(&selector.requirements) {
            errors.matching(&path.child("key"), &requirement.key, names::qualified_name);
            validate_values(&requirement.operator, &requirement.values, &path.child("values"), errors);
            for (value, path) in path.child("values").items(&requirement.values) {
                errors.matching(&path, value, names::label_value);
            }
        }
    }
}

fn validate_one_form(raw: &str, requirements: usize, path: &FieldPath, errors: &mut FieldErrors) {
    const CHOICE: &str = "set exactly one of rawSelector and requirements";
    match (raw, requirements) {
        ("", 0) => errors.required(&path.child("requirements"), CHOICE),
        ("", _) | (_, 0) => {}
        _ => errors.invalid(&path.child("rawSelector"), raw, CHOICE),
    }
}

/// An unknown operator passes: it may come from a newer client, and ignoring it only widens the question.
fn validate_values(operator: &str, values: &[String], path: &FieldPath, errors: &mut FieldErrors) {
    match (operator, values) {
        ("In" | "NotIn", []) => errors.required(path, "the operators In and NotIn need values"),
        ("Exists" | "DoesNotExist", [_, ..]) => errors.forbidden(path, "this operator takes no values"),
        _ => {}
    }
}
