//! Annotations that Kubernetes reads on pods, most of them from before the fields that replaced them.

use std::collections::BTreeMap;

use kelson_meta::{FieldErrors, FieldPath};
use kelson_table::{Gate, Profile};
use kelson_types::Json;
use kelson_types::core::v1::{AppArmorProfile, PodSpec, SeccompProfile, Toleration};
use serde_json::Value;

use super::{all_containers, descending_path, validate_tolerations};
use crate::checks::{Checks, Seen};

/// Marks the API's copy of a pod that a kubelet runs from a file.
pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
pub const APP_ARMOR_ANNOTATION_PREFIX: &str = "container.apparmor.security.beta.kubernetes.io/";
pub(super) const SECCOMP_POD_ANNOTATION: &str = "seccomp.security.alpha.kubernetes.io/pod";
pub(super) const SECCOMP_ANNOTATION_PREFIX: &str = "container.seccomp.security.alpha.kubernetes.io/";
const TOLERATIONS_ANNOTATION: &str = "scheduler.alpha.kubernetes.io/tolerations";
const DELETION_COST_ANNOTATION: &str = "controller.kubernetes.io/pod-deletion-cost";

type Annotations = BTreeMap<String, String>;

pub(crate) fn validate_pod_annotations(
    annotations: &Annotations,
    spec: &PodSpec,
    profile: Profile,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let mut containers: Option<Seen<String>> = None;
    for (key, value) in annotations {
        let value = value.as_str();
        if key == MIRROR_ANNOTATION && spec.node_name.is_empty() {
            errors.invalid(&path.key(key), value, "a mirror pod needs spec.nodeName");
        } else if key == DELETION_COST_ANNOTATION && profile.is_on(Gate::PodDeletionCost) {
            errors.matching(&path.key(key), value, deletion_cost);
        } else if key == TOLERATIONS_ANNOTATION && !value.is_empty() {
            validate_toleration_annotation(value, path, errors);
        } else if key == SECCOMP_POD_ANNOTATION || key.starts_with(SECCOMP_ANNOTATION_PREFIX) {
            errors.matching(&path.child(key), value, seccomp_annotation);
        } else if let Some(name) = key.strip_prefix(APP_ARMOR_ANNOTATION_PREFIX) {
            let names = || all_containers(spec).map(|(_, _, container)| container.name.clone()).collect();
            if !containers.get_or_insert_with(names).contains(&name.to_owned()) {
                errors.invalid(&path.key(key), name, "the pod has no such container");
            }
            if !value.is_empty() && profile_of(value).is_none() {
                errors.invalid(&path.key(key), value, "must be runtime/default, unconfined or localhost/<profile>");
            }
        }
    }
}

fn deletion_cost(cost: &str) -> Result<(), &'static str> {
    let padded = cost.starts_with('+') || (cost.starts_with('0') && cost != "0");
    if !padded && cost.parse::<i32>().is_ok() { Ok(()) } else { Err("must be a plain 32-bit integer") }
}

fn validate_toleration_annotation(json: &str, path: &FieldPath, errors: &mut FieldErrors) {
    match serde_json::from_str::<Option<Vec<serde_json::Map<String, Value>>>>(json) {
        Ok(list) => {
            let list: Vec<_> = list.into_iter().flatten().map(|fields| Toleration::from_value(fields.into())).collect();
            validate_tolerations(&list, &path.child(TOLERATIONS_ANNOTATION), errors);
        }
        Err(error) => errors.invalid(path, TOLERATIONS_ANNOTATION, format_args!("must be a JSON list: {error}")),
    }
}

fn seccomp_annotation(value: &str) -> Result<(), &'static str> {
    match seccomp_profile_of(value) {
        Some((_, file)) => file.map_or(Ok(()), descending_path),
        None => Err("must be runtime/default, unconfined or localhost/<path>"),
    }
}

/// The profile type, and the profile on the node, that an annotation's value stands for.
fn profile_of(value: &str) -> Option<(&'static str, Option<&str>)> {
    match value {
        "runtime/default" => Some(("RuntimeDefault", None)),
        "unconfined" => Some(("Unconfined", None)),
        _ => value.strip_prefix("localhost/").map(|name| ("Localhost", Some(name))),
    }
}

fn seccomp_profile_of(value: &str) -> Option<(&'static str, Option<&str>)> {
    profile_of(if value == "docker/default" { "runtime/default" } else { value })
}

/// The field that says what an AppArmor annotation says, if a valid one can.
pub(crate) fn app_armor_profile_of(value: &str) -> Option<AppArmorProfile> {
    let (kind, name) = profile_of(value)?;
    let profile = AppArmorProfile { r#type: kind.into(), localhost_profile: name.map(Into::into) };
    let mut errors = FieldErrors::default();
    super::security::validate_app_armor(Some(&profile), &FieldPath::ROOT, &mut errors);
    errors.is_empty().then_some(profile)
}

/// Where both an annotation and its field are set, they must say the same.
pub(crate) fn validate_annotations_agree(
    annotations: &Annotations,
    spec: &PodSpec,
    spec_path: &FieldPath,
    errors: &mut FieldErrors,
) {
    if annotations.is_empty() {
        return;
    }
    let pod_context = spec.security_context.as_deref();
    let seccomp = |key: &str, field: Option<&SeccompProfile>, path: &FieldPath, errors: &mut FieldErrors| {
        if let Some((value, field)) = annotations.get(key).zip(field) {
            let said = (field.r#type.as_str(), field.localhost_profile.as_deref());
            compare(seccomp_profile_of(value), said, &path.child("securityContext").child("seccompProfile"), errors);
        }
    };
    seccomp(SECCOMP_POD_ANNOTATION, pod_context.and_then(|it| it.seccomp_profile.as_deref()), spec_path, errors);

    for (list, i, container) in all_containers(spec) {
        let list_path = spec_path.child(list.field());
        let path = list_path.index(i);
        let context = container.security_context.as_deref();
        let key = format!("{SECCOMP_ANNOTATION_PREFIX}{}", container.name);
        seccomp(&key, context.and_then(|it| it.seccomp_profile.as_deref()), &path, errors);

        let own = context.and_then(|it| it.app_armor_profile.as_deref());
        let field = own.or_else(|| pod_context?.app_armor_profile.as_deref());
        let value = annotations.get(&format!("{APP_ARMOR_ANNOTATION_PREFIX}{}", container.name));
        if let Some((value, field)) = value.zip(field).filter(|_| !super::is_windows(spec)) {
            let said = (field.r#type.as_str(), field.localhost_profile.as_deref());
            compare(profile_of(value), said, &path.child("securityContext").child("appArmorProfile"), errors);
        }
    }
}

fn compare(
    annotation: Option<(&str, Option<&str>)>,
    (kind, name): (&str, Option<&str>),
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let differing = match annotation {
        _ if !matches!(kind, "Localhost" | "RuntimeDefault" | "Unconfined") => return,
        Some((same, other_name)) if same == kind && kind == "Localhost" && other_name != name => "localhostProfile",
        Some((same, _)) if same == kind => return,
        _ => "type",
    };
    errors.forbidden(&path.child(differing), "the annotation for this profile says something else");
}
