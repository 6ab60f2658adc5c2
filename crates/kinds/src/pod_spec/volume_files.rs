//! The files that a kubelet writes into a volume: their paths, modes and owners.

use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::core::v1::{DownwardAPIVolumeFile, KeyToPath};

use super::descending_path;
use super::env::{Delivery, validate_field_ref, validate_resource_field_ref};
use super::security::UNIX_IDS;
use crate::checks::Checks;

const FILE_MODE_BITS: i32 = 0o777;

pub(super) fn validate_mode(mode: Option<i32>, most: i32, path: &FieldPath, errors: &mut FieldErrors) {
    if let Some(mode) = mode.filter(|mode| !(0..=most).contains(mode)) {
        let why = format_args!("must be between 0 and 0{most:o} in octal, which is {most} in JSON's decimal");
        errors.invalid(path, mode, why);
    }
}

/// Checks what a source gives to the files that have no mode or owner of their own.
pub(super) fn validate_defaults(mode: Option<i32>, user: Option<i64>, path: &FieldPath, errors: &mut FieldErrors) {
    validate_mode(mode, FILE_MODE_BITS, &path.child("defaultMode"), errors);
    errors.within(&path.child("defaultUser"), user, UNIX_IDS);
}

/// The kubelet keeps its own files in a volume under names that begin with two dots.
pub(super) fn file_path(path: &str) -> Result<(), &'static str> {
    descending_path(path)?;
    if path.starts_with("..") { Err("must not start with '..'") } else { Ok(()) }
}

pub(super) fn validate_keys(items: &[KeyToPath], source_path: &FieldPath, errors: &mut FieldErrors) {
    let list_path = source_path.child("items");
    for (i, item) in items.iter().enumerate() {
        let path = list_path.index(i);
        errors.non_empty(&path.child("key"), &item.key);
        errors.required_matching(&path.child("path"), &item.path, file_path);
        validate_mode(item.mode, FILE_MODE_BITS, &path.child("mode"), errors);
        errors.within(&path.child("user"), item.user, UNIX_IDS);
    }
}

/// Kubernetes reports these on the source, without `items` and an index.
pub(super) fn validate_downward_files(files: &[DownwardAPIVolumeFile], path: &FieldPath, errors: &mut FieldErrors) {
    for file in files {
        errors.required_matching(&path.child("path"), &file.path, file_path);
        validate_mode(file.mode, FILE_MODE_BITS, &path.child("mode"), errors);
        errors.within(&path.child("user"), file.user, UNIX_IDS);
        match (&file.field_ref, &file.resource_field_ref) {
            (Some(field), resource) => {
                validate_field_ref(field, Delivery::File, &path.child("fieldRef"), errors);
                if resource.is_some() {
                    errors.invalid(path, file.path.as_str(), "an item may not have both fieldRef and resourceFieldRef");
                }
            }
            (None, Some(resource)) => {
                validate_resource_field_ref(resource, Delivery::File, &path.child("resourceFieldRef"), errors);
            }
            (None, None) => errors.required(path, "each item needs a fieldRef or a resourceFieldRef"),
        }
    }
}
