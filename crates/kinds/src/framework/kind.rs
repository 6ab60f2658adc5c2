//! A kind with its type erased, so that the write path is compiled once.

use std::marker::PhantomData;

use jiff::Timestamp;
use kelson_meta::FieldErrors;
use kelson_types::Json;
use serde_json::{Map, Value};

use super::strategy::wrong_kind;
use super::{Column, Context, Object, Rules, Strategy};

/// What the write path asks of a built-in kind or a custom resource. [`Strategy`] documents each step.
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

/// A built-in kind in one version.
pub struct Registration {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub strategy: &'static dyn Kind,
    /// Set where the objects are stored in another version's form.
    pub conversion: Option<Conversion>,
}

/// Pure conversions between a served form and the stored one. The trees carry no `kind` or `apiVersion`.
#[derive(Clone, Copy)]
pub struct Conversion {
    pub stored_as: &'static str,
    pub to_stored: fn(Value) -> Value,
    /// For tracking ownership, where a default would hide that a field was removed.
    pub to_stored_without_defaults: fn(Value) -> Value,
    pub from_stored: fn(Value) -> Value,
}

impl Registration {
    pub const fn of<T: Strategy>(api_version: &'static str, kind: &'static str) -> Self {
        Self { api_version, kind, strategy: &Erased::<T>(PhantomData), conversion: None }
    }

    pub const fn converted(self, conversion: Conversion) -> Self {
        Self { conversion: Some(conversion), ..self }
    }
}

fn replace_members(object: &mut dyn Json, tree: Value, is_taken: &dyn Fn(&str) -> bool) {
    let mut members = if let Value::Object(members) = tree { members } else { Map::new() };
    object.members(&mut |name, _| _ = members.entry(name).or_insert(Value::Null));
    let Some(fields) = object.parts() else { return };
    for (name, value) in members.into_iter().filter(|(name, _)| name == "metadata" || is_taken(name)) {
        if let Some(field) = fields.member(&name) {
            field.assign(value);
        }
    }
}

struct Erased<T>(PhantomData<fn() -> T>);

impl<T: Strategy> Kind for Erased<T> {
    fn rules(&self) -> &Rules {
        &T::RULES
    }

    fn decode(&self, tree: Value) -> Box<dyn Object> {
        Box::new(T::from_value(tree))
    }

    fn read(&self, text: &str) -> serde_json::Result<Box<dyn Object>> {
        let mut object = Box::new(T::default());
        kelson_types::read_into(&mut *object, text)?;
        Ok(object)
    }

    fn amend(&self, object: &dyn Object, tree: Value, is_taken: &dyn Fn(&str) -> bool) -> Box<dyn Object> {
        let mut copy = Box::new(object.downcast_ref::<T>().cloned().unwrap_or_default());
        replace_members(&mut *copy, tree, is_taken);
        copy
    }

    fn set_defaults(&self, object: &mut dyn Object) {
        if let Some(object) = object.downcast_mut::<T>() {
            object.set_defaults();
        }
    }

    fn prepare(&self, object: &mut dyn Object, old: Option<&dyn Object>, context: &Context) {
        let Some(object) = object.downcast_mut::<T>() else { return };
        match old.and_then(<dyn Object>::downcast_ref) {
            None => object.prepare_create(context),
            Some(old) if context.subresource.is_empty() => object.prepare_update(old, context),
            Some(old) => object.prepare_subresource(old, context),
        }
    }

    fn validate(&self, object: &dyn Object, old: Option<&dyn Object>, context: &Context, errors: &mut FieldErrors) {
        let Some(object) = object.downcast_ref::<T>() else { return wrong_kind(errors) };
        match (old.map(<dyn Object>::downcast_ref), context.subresource) {
            (None, _) => object.validate(context, errors),
            (Some(None), _) => wrong_kind(errors),
            (Some(Some(old)), "") => object.validate_update(old, context, errors),
            (Some(Some(old)), "status") => object.validate_status(old, context, errors),
            (Some(Some(old)), _) => object.validate_part(old, context, errors),
        }
    }

    fn warnings(&self, object: &dyn Object, old: Option<&dyn Object>, context: &Context) -> Vec<String> {
        let Some(object) = object.downcast_ref::<T>() else { return Vec::new() };
        match old.and_then(<dyn Object>::downcast_ref) {
            Some(old) if !context.subresource.is_empty() => object.subresource_warnings(old),
            old => object.warnings(old),
        }
    }

    fn columns(&self) -> &[Column] {
        T::COLUMNS
    }

    fn cells(&self, object: &dyn Object, now: Timestamp) -> Vec<Value> {
        object.downcast_ref::<T>().map(|object| object.cells(now)).unwrap_or_default()
    }

    fn row_conditions(&self, object: &dyn Object) -> Vec<Value> {
        object.downcast_ref::<T>().map(T::row_conditions).unwrap_or_default()
    }

    fn grace_period(&self, object: &dyn Object, requested: Option<i64>) -> Option<i64> {
        object.downcast_ref::<T>()?.grace_period(requested)
    }

    fn prepare_deletion(&self, object: &mut dyn Object, context: &Context) {
        if let Some(object) = object.downcast_mut::<T>() {
            object.prepare_deletion(context);
        }
    }

    fn holds_deletion(&self, object: &dyn Object) -> bool {
        object.downcast_ref::<T>().is_some_and(T::holds_deletion)
    }
}
