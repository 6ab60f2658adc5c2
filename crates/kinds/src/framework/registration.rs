//! A built-in kind's strategy, behind the one interface that the write path knows.

use std::borrow::Cow;
use std::marker::PhantomData;

use jiff::Timestamp;
use kelson_meta::FieldErrors;
use kelson_object::{Column, Context, Conversion, Kind, Object, Rules};
use kelson_table::{Gates, Profile};
use kelson_types::Json;
use serde_json::{Map, Value};

use super::Strategy;
use super::strategy::wrong_kind;

/// A built-in kind in one version.
pub struct Registration {
    pub api_version: &'static str,
    pub kind: &'static str,
    bind: fn(Profile) -> Box<dyn Kind>,
    /// Set where the objects are stored in another version's form.
    pub conversion: Option<Conversion>,
}

impl Registration {
    pub const fn of<T: Strategy>(api_version: &'static str, kind: &'static str) -> Self {
        Self { api_version, kind, bind: Erased::<T>::bound, conversion: None }
    }

    /// The kind as it behaves under this profile.
    pub fn strategy(&self, profile: Profile) -> Box<dyn Kind> {
        (self.bind)(profile)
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

struct Erased<T> {
    profile: Profile,
    rules: Rules,
    columns: Cow<'static, [Column]>,
    kind: PhantomData<fn() -> T>,
}

impl<T: Strategy> Erased<T> {
    fn bound(profile: Profile) -> Box<dyn Kind> {
        Box::new(Self { profile, rules: T::rules(profile), columns: T::columns(profile), kind: PhantomData })
    }
}

/// Turning a gate off must not break the objects that use its fields, so for those it stays on.
fn with_gates_in_use<'a>(context: &Context<'a>, old: Option<&impl Strategy>) -> Context<'a> {
    let mut in_use = Gates::default();
    old.inspect(|old| old.note_gates(&mut in_use));
    Context { profile: context.profile.with_all(in_use), ..*context }
}

impl<T: Strategy> Kind for Erased<T> {
    fn rules(&self) -> &Rules {
        &self.rules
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
            object.set_defaults(self.profile);
        }
    }

    fn prepare(&self, object: &mut dyn Object, old: Option<&dyn Object>, context: &Context) {
        let Some(object) = object.downcast_mut::<T>() else { return };
        let old = old.and_then(<dyn Object>::downcast_ref::<T>);
        let context = &with_gates_in_use(context, old);
        object.drop_disabled(old, context.profile);
        object.drop_gated(&context.profile);
        match old {
            None => object.prepare_create(context),
            Some(old) if context.subresource.is_empty() => object.prepare_update(old, context),
            Some(old) => object.prepare_subresource(old, context),
        }
    }

    fn validate(&self, object: &dyn Object, old: Option<&dyn Object>, context: &Context, errors: &mut FieldErrors) {
        let Some(object) = object.downcast_ref::<T>() else { return wrong_kind(errors) };
        let old = old.map(<dyn Object>::downcast_ref::<T>);
        let context = &with_gates_in_use(context, old.flatten());
        match (old, context.subresource) {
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
            Some(old) if !context.subresource.is_empty() => object.subresource_warnings(old, self.profile),
            old => object.warnings(old, self.profile),
        }
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn cells(&self, object: &dyn Object, now: Timestamp) -> Vec<Value> {
        object.downcast_ref::<T>().map(|object| object.cells(now, self.profile)).unwrap_or_default()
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
