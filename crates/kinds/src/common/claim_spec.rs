//! The spec of a volume claim, which also stands in pods and StatefulSets as a template.

use kelson_meta::{FieldErrors, FieldPath, Quantity, names};
use kelson_types::core::v1::PersistentVolumeClaimSpec;

use super::validate_label_selector;
use crate::checks::{Checks, text_of};

pub(crate) const VOLUME_MODES: &[&str] = &["Block", "Filesystem"];
const ONE_POD: &str = "ReadWriteOncePod";
const SHARED_MODES: [&str; 3] = ["ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce"];

pub fn default_claim_spec(spec: &mut PersistentVolumeClaimSpec) {
    spec.volume_mode.get_or_insert_with(|| "Filesystem".to_owned());
    let resources = &mut spec.resources;
    resources.limits.values_mut().chain(resources.requests.values_mut()).for_each(Quantity::round_up_to_milli);
}

pub fn validate_claim_spec(spec: &PersistentVolumeClaimSpec, path: &FieldPath, errors: &mut FieldErrors) {
    validate_access_modes(&spec.access_modes, &path.child("accessModes"), errors);
    if let Some(selector) = &spec.selector {
        validate_label_selector(selector, &path.child("selector"), errors);
    }
    let resources = path.child("resources");
    match spec.resources.requests.get("storage") {
        None => errors.required(&resources.key("storage"), "set resources.requests.storage"),
        Some(size) if !size.is_positive() => {
            errors.invalid(&resources.key("storage"), size, "must be greater than zero")
        }
        Some(_) => {}
    }
    let classes = [
        ("storageClassName", &spec.storage_class_name),
        ("volumeAttributesClassName", &spec.volume_attributes_class_name),
    ];
    for (field, class) in classes {
        errors.empty_or_matching(&path.child(field), text_of(class), names::dns_subdomain);
    }
    errors.one_of(&path.child("volumeMode"), &spec.volume_mode, VOLUME_MODES);
    validate_data_sources(spec, path, errors);
}

pub(crate) fn validate_access_modes(modes: &[String], path: &FieldPath, errors: &mut FieldErrors) {
    errors.has_items(path, modes);
    for mode in modes {
        errors.one_of(path, mode, &[&SHARED_MODES[..], &[ONE_POD]].concat());
    }
    if modes.iter().any(|mode| mode == ONE_POD) && modes.iter().any(|mode| SHARED_MODES.contains(&mode.as_str())) {
        errors.forbidden(path, "ReadWriteOncePod cannot be combined with other access modes");
    }
}

fn validate_data_sources(spec: &PersistentVolumeClaimSpec, path: &FieldPath, errors: &mut FieldErrors) {
    let source = spec.data_source.as_ref().map(|source| (&source.api_group, &source.kind, &source.name));
    let reference = spec.data_source_ref.as_ref().map(|source| (&source.api_group, &source.kind, &source.name));
    for (field, source) in [("dataSource", source), ("dataSourceRef", reference)] {
        let Some((group, kind, name)) = source else { continue };
        let path = path.child(field);
        errors.non_empty(&path.child("name"), name);
        errors.non_empty(&path.child("kind"), kind);
        errors.empty_or_matching(&path.child("apiGroup"), text_of(group), names::dns_subdomain);
        if text_of(group).is_empty() && kind != "PersistentVolumeClaim" {
            errors.invalid(&path, kind, "the only source in the core group is a PersistentVolumeClaim");
        }
    }
    let namespace = spec.data_source_ref.as_ref().map_or("", |source| text_of(&source.namespace));
    errors.empty_or_matching(&path.child("dataSourceRef.namespace"), namespace, names::dns_label);
    if source.is_some() && !namespace.is_empty() {
        errors.invalid(path, "dataSource", "may not be set when dataSourceRef names a namespace");
    } else if source.is_some() && reference.is_some() && source != reference {
        errors.invalid(path, "dataSource", "must match dataSourceRef");
    }
}
