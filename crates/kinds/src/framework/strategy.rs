//! The typed hooks that a built-in kind fills in.

use std::borrow::Cow;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_object::{Column, Context, Object, Rules};
use kelson_table::Profile;
use kelson_types::{Gated, Json};
use serde_json::Value;

/// What one kind adds to the write path.
///
/// The write path itself validates the metadata, keeps the status out of other writes and the rest out of status
/// writes, and raises the generation.
#[allow(unused_variables, reason = "the defaults do nothing, and the names document the arguments")]
pub trait Strategy: Object + Json + Gated + Clone + Default {
    const RULES: Rules = Rules::DEFAULT;
    /// Empty for the columns that any kind has: Name and Created At.
    const COLUMNS: &'static [Column] = &[];

    /// For a kind whose columns differ between versions.
    fn columns(profile: Profile) -> Cow<'static, [Column]> {
        Self::COLUMNS.into()
    }

    /// For a kind whose [selectable fields](Rules::selectable_fields) or other rules differ between versions.
    fn rules(profile: Profile) -> Rules {
        Self::RULES
    }

    /// Runs on every decoded body and again after each mutating webhook, so it must be idempotent.
    fn set_defaults(&mut self, profile: Profile) {}

    /// Removes what depends on a field whose gate is off, or a gated value of an ungated field. Then the write path
    /// drops the fields that the type table ties to such gates, and calls one of the three `prepare` hooks.
    fn drop_disabled(&mut self, old: Option<&Self>, profile: Profile) {}

    /// Runs after mutating admission, when the name and UID are set.
    fn prepare_create(&mut self, context: &Context) {}

    fn prepare_update(&mut self, old: &Self, context: &Context) {}

    /// For `/status` and the kind's other [parts](Rules::parts), which `context.subresource` tells apart.
    fn prepare_subresource(&mut self, old: &Self, context: &Context) {}

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {}

    /// Replaces `validate` on an update, so that a kind can spare values that were there before.
    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
    }

    fn validate_status(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {}

    /// For the kind's [parts](Rules::parts), which `context.subresource` tells apart.
    fn validate_part(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {}

    /// For a valid write to the object itself.
    fn warnings(&self, old: Option<&Self>, profile: Profile) -> Vec<String> {
        Vec::new()
    }

    /// For a valid write to `/status` or another part.
    fn subresource_warnings(&self, old: &Self, profile: Profile) -> Vec<String> {
        Vec::new()
    }

    /// The seconds that a deleted object lingers, or `None` for a kind without graceful deletion.
    fn grace_period(&self, requested: Option<i64>) -> Option<i64> {
        None
    }

    /// Runs when a delete first marks the object.
    fn prepare_deletion(&mut self, context: &Context) {}

    /// Whether something besides `metadata.finalizers` keeps a deleted object in place.
    fn holds_deletion(&self) -> bool {
        false
    }

    /// One cell for each of [`Self::columns`].
    fn cells(&self, now: Timestamp, profile: Profile) -> Vec<Value> {
        Vec::new()
    }

    /// The `conditions` of the object's table row.
    fn row_conditions(&self) -> Vec<Value> {
        Vec::new()
    }
}

/// The write path only pairs objects of one kind, so this is never expected.
pub(super) fn wrong_kind(errors: &mut FieldErrors) {
    errors.forbidden(&FieldPath::new("kind"), "the object is not of the kind that this resource holds");
}
