//! A kind with its type erased, so that the write path is compiled once.

use jiff::Timestamp;
use kelson_meta::FieldErrors;
use kelson_table::Profile;
use serde_json::Value;

use crate::{Column, Context, Object, Rules};

/// What the write path asks of a built-in kind or a custom resource. `kelson_kinds::Strategy` documents each step.
pub trait Kind: Send + Sync {
    fn rules(&self) -> &Rules;
    /// Takes a tree that its schema has normalised. Applies no defaults.
    fn decode(&self, tree: Value) -> Box<dyn Object>;
    /// Like [`Kind::decode`], for the text of a stored object.
    fn read(&self, text: &str) -> serde_json::Result<Box<dyn Object>>;
    /// A copy of `object` whose metadata and taken members are as in `tree`, absent if they are absent there.
    fn amend(&self, object: &dyn Object, tree: Value, is_taken: &dyn Fn(&str) -> bool) -> Box<dyn Object>;
    fn set_defaults(&self, object: &mut dyn Object);
    /// `old` is absent on a create.
    fn prepare(&self, object: &mut dyn Object, old: Option<&dyn Object>, context: &Context);
    /// Checks all but the metadata.
    fn validate(&self, object: &dyn Object, old: Option<&dyn Object>, context: &Context, errors: &mut FieldErrors);
    fn warnings(&self, object: &dyn Object, old: Option<&dyn Object>, context: &Context) -> Vec<String>;
    fn columns(&self) -> &[Column];
    fn cells(&self, object: &dyn Object, now: Timestamp) -> Vec<Value>;

    /// The dotted path that a field selector's label stands for, and what an absent value counts as.
    fn selectable_field(&self, label: &str) -> Option<(&str, &str)> {
        self.rules().selectable_fields.iter().find(|field| field.0 == label).map(|&(_, path, absent)| (path, absent))
    }

    fn row_conditions(&self, _object: &dyn Object) -> Vec<Value> {
        Vec::new()
    }

    fn grace_period(&self, _object: &dyn Object, _requested: Option<i64>) -> Option<i64> {
        None
    }

    fn prepare_deletion(&self, _object: &mut dyn Object, _context: &Context) {}

    fn holds_deletion(&self, _object: &dyn Object) -> bool {
        false
    }
}

/// Pure conversions between a served form and the stored one. The trees carry no `kind` or `apiVersion`.
#[derive(Clone, Copy)]
pub struct Conversion {
    pub stored_as: &'static str,
    pub to_stored: fn(Value, Profile) -> Value,
    /// For tracking ownership, where a default would hide that a field was removed.
    pub to_stored_without_defaults: fn(Value) -> Value,
    pub from_stored: fn(Value) -> Value,
}
