//! The names that are kept for policies and webhooks which a server reads from files.

use kelson_meta::{FieldErrors, FieldPath};
use kelson_table::{Change, Gate, Profile};

const WARNS_OF_RESERVED_NAMES: Change = Change::since("1.36");
const SUFFIX: &str = ".static.k8s.io";
const WHY: &str = "names that end in .static.k8s.io are reserved for configurations that are read from files";

/// For a new object.
pub(super) fn validate_name(name: &str, profile: Profile, errors: &mut FieldErrors) {
    if name.ends_with(SUFFIX) && profile.is_on(Gate::ManifestBasedAdmissionControlConfig) {
        errors.invalid(&FieldPath::new("metadata.name"), name, WHY);
    }
}

pub(super) fn warnings(name: &str, profile: Profile) -> Vec<String> {
    let is_reserved = name.ends_with(SUFFIX) && profile.has(WARNS_OF_RESERVED_NAMES);
    is_reserved.then(|| format!("metadata.name: {WHY}")).into_iter().collect()
}
