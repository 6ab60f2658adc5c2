//! Where a custom resource keeps what its Scale shows.

use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::apiextensions::v1::CustomResourceSubresourceScale;
use serde_json::Value;

/// Dotted paths with a leading dot, such as `.spec.replicas`.
#[derive(Clone, Debug)]
pub struct ScalePaths {
    pub spec_replicas: String,
    pub status_replicas: String,
    pub selector: Option<String>,
}

impl From<&CustomResourceSubresourceScale> for ScalePaths {
    fn from(scale: &CustomResourceSubresourceScale) -> Self {
        Self {
            spec_replicas: scale.spec_replicas_path.clone(),
            status_replicas: scale.status_replicas_path.clone(),
            selector: scale.label_selector_path.clone().filter(|path| !path.is_empty()),
        }
    }
}

impl ScalePaths {
    pub fn steps(path: &str) -> Vec<&str> {
        path.split('.').skip(1).collect()
    }

    pub fn read<'v>(object: &'v Value, path: &str) -> Option<&'v Value> {
        path.split('.').skip(1).try_fold(object, Value::get)
    }

    /// The object must be fit to show as a Scale. A write to the status answers only for that.
    pub(super) fn validate_object(&self, object: &Value, with_spec: bool, errors: &mut FieldErrors) {
        for path in with_spec.then_some(&self.spec_replicas).into_iter().chain([&self.status_replicas]) {
            let is_count = |value: &&Value| value.as_u64().is_some_and(|count| i32::try_from(count).is_ok());
            if let Some(wrong) = Self::read(object, path).filter(|value| !is_count(value)) {
                errors.invalid(&FieldPath::new(path), wrong, "should be a non-negative integer of 32 bits");
            }
        }
        if let Some(path) = &self.selector
            && let Some(wrong) = Self::read(object, path).filter(|value| !value.is_string())
        {
            errors.invalid(&FieldPath::new(path), wrong, "should be a label selector as a string");
        }
    }
}

pub(super) fn validate_paths(scale: &CustomResourceSubresourceScale, path: &FieldPath, errors: &mut FieldErrors) {
    let paths = ScalePaths::from(scale);
    let fields: [(_, _, &[&str]); 3] = [
        ("specReplicasPath", Some(&paths.spec_replicas), &[".spec."]),
        ("statusReplicasPath", Some(&paths.status_replicas), &[".status."]),
        ("labelSelectorPath", paths.selector.as_ref(), &[".spec.", ".status."]),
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
