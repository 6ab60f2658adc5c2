//! Pod.

mod create;
mod devices;
mod resize;
mod resources;
mod status;
mod table;
mod update;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Gate;
use kelson_types::core::v1::Pod;
use serde_json::Value;

pub use self::status::{condition_is_true, is_finished, set_condition};
use crate::checks::Seen;
use crate::pod_spec::{self, Holder, MIRROR_ANNOTATION};
use crate::workload::{check_sparing, host_name_warning};
use crate::{Column, Context, Generation, MetadataAccess, Part, Profile, Rules, Strategy};

const SPEC: FieldPath<'static> = FieldPath::new("spec");
const ANNOTATIONS: FieldPath<'static> = FieldPath::new("metadata.annotations");
/// How Kubernetes prints the path of a mistake that is in no single field of a pod.
const WHOLE_POD: FieldPath<'static> = FieldPath::new("[]");

const EPHEMERAL_CONTAINERS: Part =
    Part { name: "ephemeralcontainers", path: &["spec", "ephemeralContainers"], metadata: MetadataAccess::NONE };
const RESIZE: Part = Part { name: "resize", path: &["spec"], metadata: MetadataAccess::NONE };

impl Strategy for Pod {
    const RULES: Rules = Rules {
        qualified_finalizers: true,
        generation: Generation::Content,
        delete_returns_object: true,
        selectable_fields: &[
            ("spec.nodeName", "spec.nodeName", ""),
            ("spec.host", "spec.nodeName", ""),
            ("spec.restartPolicy", "spec.restartPolicy", ""),
            ("spec.schedulerName", "spec.schedulerName", ""),
            ("spec.serviceAccountName", "spec.serviceAccountName", ""),
            ("spec.hostNetwork", "spec.hostNetwork", "false"),
            ("status.phase", "status.phase", ""),
            ("status.podIP", "status.podIP", ""),
            ("status.nominatedNodeName", "status.nominatedNodeName", ""),
        ],
        status_metadata: MetadataAccess { owner_references: false, ..MetadataAccess::ALL },
        parts: &[EPHEMERAL_CONTAINERS, RESIZE],
        ..Rules::DEFAULT
    };
    const COLUMNS: &'static [Column] = table::COLUMNS;

    fn rules(profile: Profile) -> Rules {
        match profile.is_on(Gate::InPlacePodVerticalScaling) {
            true => Self::RULES,
            false => Rules { parts: &[EPHEMERAL_CONTAINERS], ..Self::RULES },
        }
    }

    fn set_defaults(&mut self, profile: Profile) {
        create::default_spec(&mut self.spec, profile);
        status::set_defaults(&mut self.status);
    }

    fn drop_disabled(&mut self, old: Option<&Self>, profile: Profile) {
        pod_spec::drop_disabled(&mut self.spec, old.map(|old| &old.spec), profile);
    }

    fn prepare_create(&mut self, context: &Context) {
        create::prepare(self, context.profile, context.now);
    }

    fn prepare_update(&mut self, old: &Self, context: &Context) {
        resources::keep_if_left_out(&mut self.spec, &old.spec, context.profile);
    }

    fn prepare_subresource(&mut self, old: &Self, context: &Context) {
        match context.subresource {
            "status" => status::prepare(&mut self.status, &old.status, context.profile),
            "resize" => resize::prepare(&mut self.spec, &old.spec, context.profile),
            _ => {}
        }
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        validate_pod(self, context, errors);
        create::validate(self, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        update::validate_fixed_annotations(self, old, errors);
        if self.spec == old.spec {
            return check_sparing(self, old, errors, |pod, errors| validate_annotations(pod, context, errors));
        }
        check_sparing(self, old, errors, |pod, errors| validate_pod(pod, context, errors));
        update::validate_spec_change(&self.spec, &old.spec, errors);
    }

    fn validate_status(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        update::validate_fixed_annotations(self, old, errors);
        check_sparing(self, old, errors, |pod, errors| validate_annotations(pod, context, errors));
        status::validate(self, old, context.profile, errors);
    }

    fn validate_part(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        if is_mirror(old) {
            let why = format_args!("a static pod does not support {}: change its file", context.subresource);
            return errors.forbidden(&WHOLE_POD, why);
        }
        check_sparing(self, old, errors, |pod, errors| validate_pod(pod, context, errors));
        match context.subresource {
            "resize" => resize::validate(self, old, context.profile, errors),
            _ => update::validate_ephemeral_containers(&self.spec, &old.spec, errors),
        }
    }

    /// Only on creation: later, little of it can be put right.
    fn warnings(&self, old: Option<&Self>, _: Profile) -> Vec<String> {
        if old.is_some() {
            return Vec::new();
        }
        let mut warnings = pod_spec::pod_warnings(&self.metadata, &self.spec);
        warnings.extend(host_name_warning(&self.metadata));
        warnings
    }

    fn subresource_warnings(&self, _: &Self, _: Profile) -> Vec<String> {
        status::warnings(&self.status)
    }

    /// A pod that no kubelet runs has nothing to wait for.
    fn grace_period(&self, requested: Option<i64>) -> Option<i64> {
        if self.spec.node_name.is_empty() || is_finished(self) {
            return Some(0);
        }
        let seconds = requested.or(self.spec.termination_grace_period_seconds).unwrap_or(0);
        Some(if seconds < 0 { 1 } else { seconds })
    }

    fn cells(&self, now: Timestamp, profile: Profile) -> Vec<Value> {
        table::cells(self, now, profile)
    }

    fn row_conditions(&self) -> Vec<Value> {
        table::row_conditions(self)
    }
}

/// Whether the pod only stands for one that a kubelet runs from a file.
pub fn is_mirror(pod: &Pod) -> bool {
    pod.metadata.annotations.contains_key(MIRROR_ANNOTATION)
}

fn validate_annotations(pod: &Pod, context: &Context, errors: &mut FieldErrors) {
    pod_spec::validate_pod_annotations(&pod.metadata.annotations, &pod.spec, context.profile, &ANNOTATIONS, errors);
}

fn validate_pod(pod: &Pod, context: &Context, errors: &mut FieldErrors) {
    validate_annotations(pod, context, errors);
    pod_spec::validate_pod_spec(&pod.spec, Holder::Pod, &SPEC, context, errors);
    validate_volume_references(pod, errors);
    if is_mirror(pod) && !pod.spec.resource_claims.is_empty() {
        errors.forbidden(&WHOLE_POD, "a static pod cannot use resource claims");
    }
}

/// The rules for volumes that depend on the pod's name and account, which a template does not have yet.
fn validate_volume_references(pod: &Pod, errors: &mut FieldErrors) {
    let volumes = &pod.spec.volumes;
    let claim_of = |volume: &str| format!("{}-{volume}", pod.metadata.name);
    let generated: Seen<String> =
        volumes.iter().filter(|it| it.volume_source.ephemeral.is_some()).map(|it| claim_of(&it.name)).collect();
    for (volume, path) in SPEC.child("volumes").items(volumes) {
        let source = &volume.volume_source;
        if source.ephemeral.is_some() && names::dns_subdomain(&claim_of(&volume.name)).is_err() {
            let why = "with the pod's name before it, this must make a valid name for a claim";
            errors.invalid(&path.child("name"), &volume.name, why);
        }
        if let Some(claim) = source.persistent_volume_claim.as_ref().filter(|it| generated.contains(&it.claim_name)) {
            let why = "is the claim of one of this pod's ephemeral volumes";
            errors.invalid(&path.child("persistentVolumeClaim.claimName"), &claim.claim_name, why);
        }
        let Some(projected) = source.projected.as_ref().filter(|_| pod.spec.service_account_name.is_empty()) else {
            continue;
        };
        for (projection, path) in path.child("projected.sources").items(&projected.sources) {
            if projection.service_account_token.is_some() {
                errors.forbidden(&path.child("serviceAccountToken"), "the pod has no serviceAccountName");
            }
        }
    }
}
