//! PersistentVolume.

mod source;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::core::v1::{PersistentVolume, PersistentVolumeSpec, VolumeNodeAffinity};
use kelson_types::meta::v1::ObjectMeta;
use serde_json::Value;

use crate::checks::{Checks, default_text};
use crate::common::table::{age, join, row};
use crate::common::{VOLUME_MODES, node_label_successor, node_label_warning, validate_access_modes};
use crate::pod_spec::{round_up, validate_node_selector};
use crate::{Column, Context, MetadataAccess, Profile, Rules, Strategy};

/// Named the storage class before there was a field for it.
pub(super) const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";
const MOUNT_OPTIONS_ANNOTATION: &str = "volume.beta.kubernetes.io/mount-options";
const SPEC: FieldPath = FieldPath::new("spec");

impl Strategy for PersistentVolume {
    const RULES: Rules = Rules { delete_returns_object: true, status_metadata: MetadataAccess::ALL, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("Capacity"),
        Column::string("Access Modes"),
        Column::string("Reclaim Policy"),
        Column::string("Status"),
        Column::string("Claim"),
        Column::string("StorageClass"),
        Column::string("VolumeAttributesClass"),
        Column::string("Reason"),
        Column::AGE,
        Column::wide("VolumeMode"),
    ];

    fn set_defaults(&mut self, _: Profile) {
        default_text(&mut self.status.phase, "Pending");
        default_text(&mut self.spec.persistent_volume_reclaim_policy, "Retain");
        self.spec.volume_mode.get_or_insert_with(|| "Filesystem".to_owned());
        default_volume_spec(&mut self.spec);
    }

    fn prepare_create(&mut self, context: &Context) {
        self.status.phase = "Pending".to_owned();
        self.status.last_phase_transition_time = Some(context.now.into());
    }

    fn prepare_subresource(&mut self, old: &Self, context: &Context) {
        let (time, old_time) = (&mut self.status.last_phase_transition_time, old.status.last_phase_transition_time);
        if self.status.phase == old.status.phase {
            *time = time.or(old_time);
        } else if time.is_none() || *time == old_time {
            *time = Some(context.now.into());
        }
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let (spec, source) = (&self.spec, &self.spec.persistent_volume_source);
        validate_access_modes(&spec.access_modes, &SPEC.child("accessModes"), errors);
        validate_capacity(spec, &SPEC.child("capacity"), errors);
        let (policy, policy_path) =
            (&spec.persistent_volume_reclaim_policy, SPEC.child("persistentVolumeReclaimPolicy"));
        errors.one_of(&policy_path, policy, &["Delete", "Recycle", "Retain"]);
        let is_root = |path: &str| path.starts_with('/') && path.split('/').all(|part| matches!(part, "" | "."));
        if policy == "Recycle" && source.host_path.as_ref().is_some_and(|host| is_root(&host.path)) {
            errors.forbidden(&policy_path, "recycling would wipe the host's root folder");
        }
        match spec.node_affinity.as_ref().map(|affinity| &affinity.required) {
            Some(Some(selector)) => validate_node_selector(selector, &SPEC.child("nodeAffinity.required"), errors),
            Some(None) => errors.required(&SPEC.child("nodeAffinity.required"), ""),
            None if source.local.is_some() => errors.required(&SPEC.child("nodeAffinity"), "a local volume needs it"),
            None => {}
        }
        source::validate(source, &self.metadata.name, &SPEC, errors);
        errors.empty_or_matching(&SPEC.child("storageClassName"), &spec.storage_class_name, names::dns_subdomain);
        errors.one_of(&SPEC.child("volumeMode"), &spec.volume_mode, VOLUME_MODES);
        let attributes_class = &spec.volume_attributes_class_name;
        errors.required_matching(&SPEC.child("volumeAttributesClassName"), attributes_class, names::dns_subdomain);
        if attributes_class.is_some() && source.csi.is_none() {
            errors.required(&SPEC.child("csi"), "only a CSI volume can have a volumeAttributesClassName");
        }
        if self.metadata.annotations.contains_key(MOUNT_OPTIONS_ANNOTATION) && !source::takes_mount_options(source) {
            let annotations = FieldPath::new("metadata.annotations");
            errors.forbidden(&annotations.child(MOUNT_OPTIONS_ANNOTATION), "this type of volume has no mount options");
        }
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        let (new, old) = (&self.spec, &old.spec);
        let mut allowed = old.persistent_volume_source.clone();
        if let Some((allowed, new)) = allowed.csi.as_mut().zip(new.persistent_volume_source.csi.as_ref()) {
            let secret = &mut allowed.controller_expand_secret_ref;
            *secret = secret.take().or_else(|| new.controller_expand_secret_ref.clone());
        }
        errors.forbid_change(&SPEC.child("persistentvolumesource"), &new.persistent_volume_source, &allowed);
        errors.unchanged(&FieldPath::new("volumeMode"), &new.volume_mode, &old.volume_mode);
        if let Some(before) = &old.node_affinity {
            let allowed = Some(with_renamed_labels(before, new.node_affinity.as_deref()));
            errors.unchanged(&FieldPath::new("nodeAffinity"), &new.node_affinity, &allowed);
        }
        if old.volume_attributes_class_name.is_some() && new.volume_attributes_class_name.is_none() {
            errors.forbidden(&SPEC.child("volumeAttributesClassName"), "cannot be unset");
        }
    }

    fn warnings(&self, _: Option<&Self>, _: Profile) -> Vec<String> {
        let mut warnings: Vec<_> = source::deprecation_warnings(&self.spec.persistent_volume_source).collect();
        for (annotation, field) in [(CLASS_ANNOTATION, "storageClassName"), (MOUNT_OPTIONS_ANNOTATION, "mountOptions")]
        {
            if self.metadata.annotations.contains_key(annotation) {
                warnings.push(format!("metadata.annotations[{annotation}]: deprecated; use spec.{field}"));
            }
        }
        if self.spec.persistent_volume_reclaim_policy == "Recycle" {
            warnings
                .push("spec.persistentVolumeReclaimPolicy: Recycle is deprecated; provision volumes on demand".into());
        }
        let selector = self.spec.node_affinity.as_ref().and_then(|affinity| affinity.required.as_ref());
        let terms = selector.map_or(&[][..], |selector| &selector.node_selector_terms);
        for (term, path) in SPEC.child("nodeAffinity.required.nodeSelectorTerms").items(terms) {
            for (expression, path) in path.child("matchExpressions").items(&term.match_expressions) {
                warnings.extend(node_label_warning(&expression.key, &path.child("key")));
            }
        }
        warnings
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let spec = &self.spec;
        row![
            self.metadata.name,
            spec.capacity.get("storage").cloned().unwrap_or_default(),
            abbreviate_access_modes(&spec.access_modes),
            spec.persistent_volume_reclaim_policy,
            phase_cell(&self.metadata, &self.status.phase),
            spec.claim_ref.as_ref().map(|claim| format!("{}/{}", claim.namespace, claim.name)).unwrap_or_default(),
            self.metadata.annotations.get(CLASS_ANNOTATION).unwrap_or(&spec.storage_class_name),
            spec.volume_attributes_class_name.as_deref().unwrap_or("<unset>"),
            self.status.reason,
            age(&self.metadata, now),
            spec.volume_mode.as_deref().unwrap_or("<unset>"),
        ]
    }
}

/// The defaults that also hold for a spec inside a VolumeAttachment.
pub(crate) fn default_volume_spec(spec: &mut PersistentVolumeSpec) {
    round_up(&mut spec.capacity);
    source::set_defaults(&mut spec.persistent_volume_source);
}

/// A spec inside a VolumeAttachment only says how to attach a CSI volume.
pub(crate) fn validate_inline_volume_spec(spec: &PersistentVolumeSpec, path: &FieldPath, errors: &mut FieldErrors) {
    let misplaced = [
        ("claimRef", spec.claim_ref.is_some()),
        ("capacity", !spec.capacity.is_empty()),
        ("persistentVolumeReclaimPolicy", !matches!(spec.persistent_volume_reclaim_policy.as_str(), "" | "Retain")),
        ("nodeAffinity", spec.node_affinity.is_some()),
        ("storageClassName", !spec.storage_class_name.is_empty()),
        ("volumeMode", spec.volume_mode.as_ref().is_some_and(|mode| mode != "Filesystem")),
    ];
    for (field, _) in misplaced.into_iter().filter(|(_, is_set)| *is_set) {
        errors.forbidden(&path.child(field), "does not apply to an inline volume");
    }
    if spec.persistent_volume_source.csi.is_none() {
        errors.required(&path.child("csi"), "an inline volume must be a CSI volume");
    }
    validate_access_modes(&spec.access_modes, &path.child("accessModes"), errors);
    source::validate(&spec.persistent_volume_source, "", path, errors);
}

fn validate_capacity(spec: &PersistentVolumeSpec, path: &FieldPath, errors: &mut FieldErrors) {
    if spec.capacity.is_empty() {
        errors.required(path, "");
    }
    if !spec.capacity.keys().eq(["storage"]) {
        errors.not_supported(path, &spec.capacity, &["storage"]);
    }
    for (name, amount) in spec.capacity.iter().filter(|(_, amount)| !amount.is_positive()) {
        errors.invalid(&path.key(name), amount, "must be greater than zero");
    }
}

/// `old`, with each deprecated label replaced by its successor where `new` does the same: the one change allowed.
fn with_renamed_labels(old: &VolumeNodeAffinity, new: Option<&VolumeNodeAffinity>) -> Box<VolumeNodeAffinity> {
    let mut renamed = Box::new(old.clone());
    let new_terms = new.and_then(|new| new.required.as_ref()).into_iter().flat_map(|it| &it.node_selector_terms);
    for (term, new_term) in renamed.required.iter_mut().flat_map(|it| &mut it.node_selector_terms).zip(new_terms) {
        for (expression, new_expression) in term.match_expressions.iter_mut().zip(&new_term.match_expressions) {
            if node_label_successor(&expression.key) == Some(&new_expression.key) {
                expression.key.clone_from(&new_expression.key);
            }
        }
    }
    renamed
}

pub(super) fn abbreviate_access_modes(modes: &[String]) -> String {
    const SHORT: [(&str, &str); 4] =
        [("ReadWriteOnce", "RWO"), ("ReadOnlyMany", "ROX"), ("ReadWriteMany", "RWX"), ("ReadWriteOncePod", "RWOP")];
    join(SHORT.iter().filter(|(long, _)| modes.iter().any(|mode| mode == long)).map(|(_, short)| short), ",")
}

pub(super) fn phase_cell<'a>(meta: &ObjectMeta, phase: &'a str) -> &'a str {
    if meta.deletion_timestamp.is_some() { "Terminating" } else { phase }
}
