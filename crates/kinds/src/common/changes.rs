//! Fields that cannot change.

use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::Json;

use crate::checks::Checks;

/// For the fields where older versions give the reason Forbidden, and newer ones Invalid.
pub(crate) fn refuse_change<T: PartialEq + Json>(
    path: &FieldPath,
    new: &T,
    old: &T,
    as_invalid: bool,
    errors: &mut FieldErrors,
) {
    if as_invalid { errors.unchanged(path, new, old) } else { errors.forbid_change(path, new, old) }
}
