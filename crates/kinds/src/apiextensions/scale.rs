//! Where a custom resource keeps what its Scale shows.

use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::apiextensions::v1::CustomResourceSubresourceScale as ScalePaths;
use serde_json::Value;

fn selector_path(paths: &ScalePaths) -> Option<&String> {
    paths.label_selector_path.as_ref().filter(|path| !path.is_empty())
}

/// The object must be fit to show as a Scale. A write to the status does not answer for the spec.
pub(super) fn validate_object(paths: &ScalePaths, object: &Value, with_spec: bool, errors: &mut FieldErrors) {
    let mut check = |path: &str, fits: fn(&Value) -> bool, why| {
        if let Some(wrong) = path.split('.').skip(1).try_fold(object, Value::get).filter(|value| !fits(value)) {
            errors.invalid(&FieldPath::new(path), wrong, why);
        }
    };
    let is_count = |value: &Value| value.as_u64().is_some_and(|count| i32::try_from(count).is_ok());
    for path in with_spec.then_some(&paths.spec_replicas_path).into_iter().chain([&paths.status_replicas_path]) {
        check(path, is_count, "should be a non-negative integer of 32 bits");
    }
    if let Some(path) = selector_path(paths) {
        check(path, Value::is_string, "should be a label selector as a string");
    }
}

pub(super) fn validate_paths(paths: &ScalePaths, path: &FieldPath, errors: &mut FieldErrors) {
    let fields: [(_, _, &[&str]); 3] = [
        ("specReplicasPath", Some(&paths.spec_replicas_path), &[".spec."]),
        ("statusReplicasPath", Some(&paths.status_replicas_path), &[".status."]),
        ("labelSelectorPath", selector_path(paths), &[".spec.", ".status."]),
    ];
    for (field, text, prefixes) in fields {
        match text {
            Some(text) if text.is_empty() => errors.required(&path.child(field), ""),
            Some(text) if !prefixes.iter().any(|prefix| text.starts_with(prefix)) => {
                errors.invalid(&path.child(field), text, format_args!("must start with {}", prefixes.join(" or ")));
            }
            _ => {}
        }
    }
}
