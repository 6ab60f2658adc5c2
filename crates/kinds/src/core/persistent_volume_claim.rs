//! PersistentVolumeClaim.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimSpec, TypedLocalObjectReference, TypedObjectReference,
};
use serde_json::Value;

use super::persistent_volume::{CLASS_ANNOTATION, abbreviate_access_modes, phase_cell};
use crate::checks::{Checks, default_text, text_of};
use crate::common::table::{age, row};
use crate::common::{default_claim_spec, validate_claim_spec};
use crate::pod_spec::{is_native, round_up};
use crate::{Column, Context, MetadataAccess, Profile, Rules, Strategy};

const SPEC: FieldPath = FieldPath::new("spec");
const RESIZE_STATES: &[&str] = &[
    "ControllerResizeInProgress",
    "ControllerResizeInfeasible",
    "NodeResizeInProgress",
    "NodeResizeInfeasible",
    "NodeResizePending",
];

/// The claim's storage class. The old annotation wins over the field.
pub fn storage_class_of(claim: &PersistentVolumeClaim) -> Option<&str> {
    claim.metadata.annotations.get(CLASS_ANNOTATION).or(claim.spec.storage_class_name.as_ref()).map(String::as_str)
}

impl Strategy for PersistentVolumeClaim {
    const RULES: Rules = Rules { delete_returns_object: true, status_metadata: MetadataAccess::ALL, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("Status"),
        Column::string("Volume"),
        Column::string("Capacity"),
        Column::string("Access Modes"),
        Column::string("StorageClass"),
        Column::string("VolumeAttributesClass"),
        Column::AGE,
        Column::wide("VolumeMode"),
    ];

    fn set_defaults(&mut self, _: Profile) {
        default_claim_spec(&mut self.spec);
        default_text(&mut self.status.phase, "Pending");
        round_up(&mut self.status.capacity);
        round_up(&mut self.status.allocated_resources);
    }

    fn prepare_create(&mut self, _: &Context) {
        default_text(&mut self.status.phase, "Pending");
        align_data_sources(&mut self.spec, true);
    }

    fn prepare_update(&mut self, old: &Self, _: &Context) {
        align_data_sources(&mut self.spec, old.spec.data_source.is_none() && old.spec.data_source_ref.is_none());
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        validate_claim_spec(&self.spec, &SPEC, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        validate_spec_change(self, old, errors);
        errors.unchanged(&FieldPath::new("volumeMode"), &self.spec.volume_mode, &old.spec.volume_mode);

        let size = |claim: &Self| claim.spec.resources.requests.get("storage").cloned().unwrap_or_default();
        // A failed expansion may be retried with less, but a volume never shrinks.
        if size(self) < size(old) && size(self) <= old.status.capacity.get("storage").cloned().unwrap_or_default() {
            errors.forbidden(&SPEC.child("resources.requests.storage"), "can only be lowered to above status.capacity");
        }
        let class = &self.spec.volume_attributes_class_name;
        let is_applied = old.status.current_volume_attributes_class_name.is_some();
        if is_applied && *class != old.spec.volume_attributes_class_name && text_of(class).is_empty() {
            errors.forbidden(&SPEC.child("volumeAttributesClassName"), "cannot be unset once a class has been applied");
        }
    }

    fn validate_status(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        let (status, path) = (&self.status, FieldPath::new("status"));
        for (field, list) in [("capacity", &status.capacity), ("allocatedResources", &status.allocated_resources)] {
            for (name, amount) in list.iter().filter(|(_, amount)| amount.is_negative()) {
                errors.invalid(&path.child(field).key(name), amount, "must be greater than or equal to 0");
            }
        }
        for name in status.allocated_resources.keys() {
            validate_resource_key(name, &path.child("allocatedResources"), errors);
        }
        for (name, state) in &status.allocated_resource_statuses {
            validate_resource_key(name, &path.child("allocatedResourceStatuses"), errors);
            errors.one_of(&path.child("allocatedResourceStatuses"), state, RESIZE_STATES);
        }
    }

    fn warnings(&self, _: Option<&Self>, _: Profile) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.metadata.annotations.contains_key(CLASS_ANNOTATION) {
            warnings.push(format!("metadata.annotations[{CLASS_ANNOTATION}]: deprecated; use spec.storageClassName"));
        }
        for (field, list) in [("requests", &self.spec.resources.requests), ("limits", &self.spec.resources.limits)] {
            if let Some(size) = list.get("storage").filter(|size| !size.is_integer()) {
                warnings.push(format!("spec.resources.{field}[storage]: fractional byte value \"{size}\" is invalid"));
            }
        }
        warnings
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let (capacity, modes) = match self.spec.volume_name.as_str() {
            "" => Default::default(),
            _ => (
                self.status.capacity.get("storage").cloned().unwrap_or_default().to_string(),
                abbreviate_access_modes(&self.status.access_modes),
            ),
        };
        row![
            self.metadata.name,
            phase_cell(&self.metadata, &self.status.phase),
            self.spec.volume_name,
            capacity,
            modes,
            storage_class_of(self).unwrap_or_default(),
            self.spec.volume_attributes_class_name.as_deref().unwrap_or("<unset>"),
            age(&self.metadata, now),
            self.spec.volume_mode.as_deref().unwrap_or("<unset>"),
        ]
    }
}

/// Copies whichever of `dataSource` and `dataSourceRef` is set to the other.
fn align_data_sources(spec: &mut PersistentVolumeClaimSpec, is_first_source: bool) {
    // The CrossNamespaceVolumeDataSource feature is alpha, and so is off.
    spec.data_source_ref.take_if(|source| !text_of(&source.namespace).is_empty());
    if is_first_source && spec.data_source_ref.is_none() {
        // The older field has always ignored the kinds that it does not know.
        spec.data_source.take_if(|source| {
            let kind = (text_of(&source.api_group), source.kind.as_str());
            !matches!(kind, ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot"))
        });
    }
    match (spec.data_source.as_deref().cloned(), spec.data_source_ref.as_deref().cloned()) {
        (Some(TypedLocalObjectReference { api_group, kind, name }), None) => {
            spec.data_source_ref = Some(Box::new(TypedObjectReference { api_group, kind, name, namespace: None }));
        }
        (None, Some(TypedObjectReference { api_group, kind, name, .. })) => {
            spec.data_source = Some(Box::new(TypedLocalObjectReference { api_group, kind, name }));
        }
        _ => {}
    }
}

fn validate_spec_change(new: &PersistentVolumeClaim, old: &PersistentVolumeClaim, errors: &mut FieldErrors) {
    let [new_annotation, old_annotation] = [new, old].map(|claim| claim.metadata.annotations.get(CLASS_ANNOTATION));
    let new_class = new.spec.storage_class_name.as_ref();
    // The class may be set once, and may move from the annotation into the field.
    let sets_class = old.spec.storage_class_name.is_none()
        && new_class.is_some()
        && (old_annotation.is_none() || old_annotation == new_class);
    let moves_class = sets_class && old_annotation.is_some() && new_annotation.is_none();
    if !moves_class && new_annotation.map_or("", String::as_str) != old_annotation.map_or("", String::as_str) {
        errors.immutable(&FieldPath::new("metadata.annotations").child(CLASS_ANNOTATION), new_annotation);
    }

    let mut allowed = old.spec.clone();
    if sets_class {
        allowed.storage_class_name = new_class.cloned();
    }
    if allowed.volume_name.is_empty() {
        allowed.volume_name.clone_from(&new.spec.volume_name);
    }
    if new.status.phase == "Bound" {
        allowed
            .resources
            .requests
            .extend(new.spec.resources.requests.get("storage").map(|size| ("storage".into(), size.clone())));
        allowed.volume_attributes_class_name.clone_from(&new.spec.volume_attributes_class_name);
    }
    if new.spec != allowed {
        let why =
            "spec is immutable after creation, but a bound claim can change its size and volumeAttributesClassName";
        errors.forbidden(&SPEC, why);
    }
}

fn validate_resource_key(name: &str, path: &FieldPath, errors: &mut FieldErrors) {
    if errors.matching(path, name, names::qualified_name) && is_native(name) {
        errors.one_of(path, name, &["storage"]);
    }
}
