//! Lists in which `*` stands for everything.

use kelson_meta::{FieldErrors, FieldPath};

use crate::checks::Checks;

/// The list must not be empty, and a `*` must stand alone. Returns whether the list names its entries one by one.
pub(crate) fn validate_wildcard_list(list: &[String], path: &FieldPath, errors: &mut FieldErrors) -> bool {
    let has_wildcard = list.iter().any(|entry| entry == "*");
    if has_wildcard && list.len() > 1 {
        errors.invalid(path, list, "'*' covers everything, so it must be the only entry");
    }
    errors.has_items(path, list) && !has_wildcard
}
