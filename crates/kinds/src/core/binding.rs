//! Binding: never stored, but the request to place a pod on a node.

use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::core::v1::Binding;

use crate::checks::Checks;
use crate::{Context, Strategy};

impl Strategy for Binding {
    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        errors.one_of(&FieldPath::new("target.kind"), &self.target.kind, &["Node", ""]);
        errors.non_empty(&FieldPath::new("target.name"), &self.target.name);
    }
}
