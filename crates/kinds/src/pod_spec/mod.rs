//! The pod spec, as Pods and the templates of every workload share it: defaults, validation and warnings.

mod affinity;
mod annotations;
mod container_lists;
mod containers;
mod defaults;
mod dns;
mod env;
mod gates;
mod mounts;
mod os;
mod probes;
mod projections;
mod references;
mod resources;
mod restarts;
mod scheduling;
mod security;
mod totals;
mod volume_drivers;
mod volume_files;
mod volumes;
mod warnings;

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::core::v1::{PodSpec, PodTemplateSpec};

pub(crate) use self::affinity::pod_affinity_terms;
pub use self::affinity::{validate_node_selector, validate_node_selector_term};
pub use self::annotations::MIRROR_ANNOTATION;
pub(crate) use self::annotations::{
    APP_ARMOR_ANNOTATION_PREFIX, app_armor_profile_of, validate_annotations_agree, validate_pod_annotations,
};
pub use self::container_lists::{ContainerList, all_containers, edit_containers, is_sidecar};
pub(crate) use self::defaults::default_pod_spec;
pub use self::defaults::{default_azure_disk, round_up};
pub(crate) use self::gates::drop_disabled;
pub use self::references::{Reference, visit_references};
pub(crate) use self::resources::is_pod_level;
pub use self::resources::{
    ResourceList, is_extended, is_huge_pages, is_native, validate_overhead, validate_resource_name,
    validate_resource_quantity,
};
pub(crate) use self::restarts::{can_restart_all, restarts_after};
pub use self::scheduling::validate_tolerations;
pub(crate) use self::totals::has_own_resources;
pub use self::totals::qos_class;
pub use self::totals::{Side, add_resources, container_totals, pod_totals, raise_resources};
pub use self::volume_drivers::*;
pub use self::volumes::source_fields;
pub(crate) use self::warnings::{pod_warnings, template_warnings};
use crate::Context;
use crate::checks::{Checks, Seen};
use crate::common::{validate_annotations, validate_labels};

/// Whether a spec will run as it is, or is still to be copied into pods. A few rules wait until then.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    Pod,
    Template,
}

pub(crate) fn validate_template(
    template: &PodTemplateSpec,
    path: &FieldPath,
    context: &Context,
    errors: &mut FieldErrors,
) {
    let PodTemplateSpec { metadata, spec } = template;
    // Kubernetes leaves `metadata` out of these paths.
    validate_labels(&metadata.labels, &path.child("labels"), errors);
    validate_annotations(&metadata.annotations, &path.child("annotations"), errors);
    validate_pod_annotations(&metadata.annotations, spec, context.profile, &path.child("annotations"), errors);
    let path = path.child("spec");
    validate_pod_spec(spec, Holder::Template, &path, context, errors);
    validate_annotations_agree(&metadata.annotations, spec, &path, errors);
    if !spec.ephemeral_containers.is_empty() {
        errors.forbidden(&path.child("ephemeralContainers"), "only a running pod can be given ephemeral containers");
    }
}

pub(crate) fn validate_pod_spec(
    spec: &PodSpec,
    holder: Holder,
    path: &FieldPath,
    context: &Context,
    errors: &mut FieldErrors,
) {
    let profile = context.profile;
    let volumes = volumes::validate_volumes(&spec.volumes, holder, profile, &path.child("volumes"), errors);
    let claims = validate_resource_claims(spec, &path.child("resourceClaims"), errors);
    let allow_privileged = context.allow_privileged;
    let pod = containers::Surroundings { spec, holder, volumes, claims, allow_privileged, profile };
    containers::validate_containers(&pod, path, errors);
    resources::validate_pod_resources(&pod, path, errors);
    validate_overhead(&spec.overhead, &path.child("overhead"), errors);
    dns::validate_name_resolution(spec, profile, path, errors);
    security::validate_pod_security(spec, profile, path, errors);
    os::validate_os_rules(&pod, path, errors);
    scheduling::validate_scheduling(spec, profile, path, errors);

    errors.required_one_of(&path.child("restartPolicy"), &spec.restart_policy, restarts::RESTART_POLICIES);
    errors.within(&path.child("activeDeadlineSeconds"), spec.active_deadline_seconds, 1..=i32::MAX.into());
    errors.empty_or_matching(&path.child("serviceAccountName"), &spec.service_account_name, names::dns_subdomain);
    errors.matching(&path.child("runtimeClassName"), &spec.runtime_class_name, names::dns_subdomain);
    for (i, gate) in spec.readiness_gates.iter().enumerate() {
        let kind = &gate.condition_type;
        errors.matching(&path.child("readinessGates").index(i).child("conditionType"), kind, names::qualified_name);
    }
}

/// Gives the names by which containers can refer to the claims.
fn validate_resource_claims<'a>(spec: &'a PodSpec, path: &FieldPath, errors: &mut FieldErrors) -> Seen<&'a str> {
    let mut seen = Seen::new();
    for (i, claim) in spec.resource_claims.iter().enumerate() {
        let path = path.index(i);
        let name = claim.name.as_str();
        if errors.required_matching(&path.child("name"), name, names::dns_label) && !seen.insert(name) {
            errors.duplicate(&path.child("name"), name);
        }
        if claim.resource_claim_name.is_some() == claim.resource_claim_template_name.is_some() {
            errors.invalid(&path, name, "needs exactly one of resourceClaimName and resourceClaimTemplateName");
        }
        errors.matching(&path.child("resourceClaimName"), &claim.resource_claim_name, names::dns_subdomain);
        let template = &claim.resource_claim_template_name;
        errors.matching(&path.child("resourceClaimTemplateName"), template, names::dns_subdomain);
    }
    seen
}

/// Refuses a path that could leave the directory it is meant to stay in.
fn descending_path(path: &str) -> Result<(), &'static str> {
    if path.starts_with('/') { Err("must be a relative path") } else { no_backsteps(path) }
}

pub(crate) fn no_backsteps(path: &str) -> Result<(), &'static str> {
    if path.split('/').any(|part| part == "..") { Err("must not contain '..'") } else { Ok(()) }
}

/// Of the members of a union, given as (field, is set), refuses all but the first that is set, and returns that one.
fn first_member(members: &[(&'static str, bool)], path: &FieldPath, errors: &mut FieldErrors) -> Option<&'static str> {
    let mut set = members.iter().filter(|(_, set)| *set).map(|(field, _)| *field);
    let first = set.next()?;
    for extra in set {
        errors.forbidden(&path.child(extra), format_args!("may not be set together with {first}"));
    }
    Some(first)
}

pub fn is_windows(spec: &PodSpec) -> bool {
    spec.os.as_ref().is_some_and(|os| os.name == "windows")
}
