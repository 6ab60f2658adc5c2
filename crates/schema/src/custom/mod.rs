//! The schemas of custom resources: checking a definition's schema, and pruning, defaulting and validating with it.

mod constraints;
mod defaults;
mod formats;
mod keywords;
mod lists;
mod prune;
mod read;
mod structure;
#[cfg(test)]
mod tests;
mod validate;
mod walk;

use kelson_meta::{FieldErrors, FieldPath};
use kelson_table::Profile;
use serde_json::Value;

pub use constraints::Constraints;
pub use defaults::fill_defaults;
pub use formats::{has_format, is_unknown_format};
pub use lists::validate_list_types;
pub(crate) use prune::prune;
pub use prune::{normalise_applied, omit_empty, respell_numbers};
pub use read::resource_schema;
pub use validate::validate;
pub use walk::for_each_value;

use crate::Schema;

/// Checks the type and metadata of the resources that are embedded in a value. Names are not this crate's concern.
pub type EmbeddedCheck<'a> = &'a dyn Fn(&Value, &Schema, &FieldPath, &mut FieldErrors);

/// Reports what keeps an `openAPIV3Schema` from describing a custom resource. Its CEL rules are not looked at.
pub fn check_schema(
    root: &Value,
    path: &FieldPath,
    embedded: EmbeddedCheck,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    if !keywords::check(root, path, errors) {
        return;
    }
    let before = errors.len();
    structure::check(root, path, errors);
    if errors.len() == before {
        defaults::check(&resource_schema(root), path, embedded, profile, errors);
    }
}
