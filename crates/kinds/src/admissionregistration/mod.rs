//! admissionregistration.k8s.io.

mod binding;
mod expressions;
mod matching;
mod mutating_policy;
mod policy;
mod reserved;
mod validating_policy;
mod webhooks;

use kelson_meta::FieldPath;
use kelson_types::admissionregistration::v1::{
    MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding, MutatingWebhookConfiguration, ValidatingAdmissionPolicy,
    ValidatingAdmissionPolicyBinding, ValidatingWebhookConfiguration,
};

use crate::{Generation, Registration, Rules};

const V1: &str = "admissionregistration.k8s.io/v1";
const RULES: Rules = Rules {
    qualified_finalizers: false,
    generation: Generation::Content,
    unconditional_update: false,
    ..Rules::DEFAULT
};
const SPEC: FieldPath = FieldPath::new("spec");
const REINVOCATION_POLICIES: &[&str] = &["IfNeeded", "Never"];
const FAILURE_POLICIES: &[&str] = &["Fail", "Ignore"];

pub const KINDS: &[Registration] = &[
    Registration::of::<MutatingAdmissionPolicy>(V1, "MutatingAdmissionPolicy"),
    Registration::of::<MutatingAdmissionPolicyBinding>(V1, "MutatingAdmissionPolicyBinding"),
    Registration::of::<MutatingWebhookConfiguration>(V1, "MutatingWebhookConfiguration"),
    Registration::of::<ValidatingAdmissionPolicy>(V1, "ValidatingAdmissionPolicy"),
    Registration::of::<ValidatingAdmissionPolicyBinding>(V1, "ValidatingAdmissionPolicyBinding"),
    Registration::of::<ValidatingWebhookConfiguration>(V1, "ValidatingWebhookConfiguration"),
];
