//! Runs the rules over an object, beside its old version.

use std::{cell::LazyCell, collections::HashMap, ops::ControlFlow, sync::Arc};

use kelson_meta::{FieldErrorKind, FieldErrors, FieldPath};
use serde_json::Value as Json;

use super::{
    Node, field_path,
    rule::{Rule, is_transition},
};
use crate::{
    Dialect, EvalError,
    error::Result,
    eval::Evaluator,
    meter::{Meter, REQUEST_LIMIT},
    types::{ListType, Shape},
    value::Value,
};

pub(super) struct Run<'e> {
    meter: Meter,
    errors: &'e mut FieldErrors,
    /// The failures of values that have not changed.
    excused: FieldErrors,
}

/// A value under test.
#[derive(Clone, Copy)]
struct Subject<'a> {
    new: &'a Json,
    /// Its counterpart in the old object, if it has one.
    old: Option<&'a Json>,
    /// Whether it has not changed. Without a counterpart, the nearest value around it that has one decides.
    is_unchanged: &'a dyn Fn() -> bool,
}

struct Failure {
    message: String,
    is_excusable: bool,
}

impl<'e> Run<'e> {
    pub fn new(errors: &'e mut FieldErrors) -> Self {
        Self { meter: Meter::new(REQUEST_LIMIT), errors, excused: FieldErrors::default() }
    }

    pub fn start(&mut self, node: &Node, new: &Json, old: Option<&Json>, path: &FieldPath) {
        let _ = self.visit(node, Subject { new, old, is_unchanged: &|| false }, path);
    }

    /// Tries a default as an update that keeps it, and if that passes, as a create.
    pub fn start_on_default(&mut self, node: &Node, default: &Json, path: &FieldPath) {
        let errors_before = self.errors.len();
        self.start(node, default, Some(default), path);
        self.errors.extend(std::mem::take(&mut self.excused));
        if self.errors.len() == errors_before {
            self.start(node, default, None, path);
        }
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.excused.iter().map(ToString::to_string).collect()
    }

    /// Breaks when the budget or the room for errors is used up.
    fn visit(&mut self, node: &Node, subject: Subject, path: &FieldPath) -> ControlFlow<()> {
        let (new, old) = (subject.new, subject.old.filter(|old| !old.is_null()));
        if new.is_null() {
            return ControlFlow::Continue(());
        }
        let unchanged = LazyCell::new(|| old.map_or_else(subject.is_unchanged, |old| is_same(node, new, old)));
        let subject = Subject { new, old, is_unchanged: &|| *unchanged };
        for rule in &node.rules {
            self.apply(rule, node, subject, path)?;
        }

        let member = |name: &str, new| Subject { new, old: old.and_then(|old| old.get(name)), ..subject };
        for (name, child) in &node.properties {
            self.visit(child, member(name, &new[name]), &path.child(name))?;
        }
        match (&node.element, new) {
            (Some(child), Json::Object(members)) => {
                members.iter().try_for_each(|(key, value)| self.visit(child, member(key, value), &path.key(key)))
            }
            (Some(child), Json::Array(items)) => {
                let old_items = old.and_then(Json::as_array).into_iter().flatten();
                let old_items: HashMap<_, _> = old_items.filter_map(|it| Some((identity(node, it)?, it))).collect();
                path.items(items).try_for_each(|(new, path)| {
                    let old = identity(node, new).and_then(|identity| old_items.get(&identity).copied());
                    self.visit(child, Subject { new, old, ..subject }, &path)
                })
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn apply(&mut self, rule: &Rule, node: &Node, subject: Subject, path: &FieldPath) -> ControlFlow<()> {
        let outcome = match &node.shape {
            Some(shape) => self.evaluate(rule, shape, subject),
            None => Err(EvalError::new("the schema gives the value no type")),
        };
        match outcome {
            Ok(None) => {}
            Ok(Some(Failure { message, is_excusable })) => {
                let errors =
                    if is_excusable && (subject.is_unchanged)() { &mut self.excused } else { &mut *self.errors };
                field_path::follow(path, &rule.field_path, &mut |path| match rule.reason {
                    FieldErrorKind::Required => errors.required(path, &message),
                    FieldErrorKind::Forbidden => errors.forbidden(path, &message),
                    FieldErrorKind::Duplicate => errors.duplicate(path, &node.type_name),
                    _ => errors.invalid(path, &node.type_name, &message),
                });
            }
            Err(error) => {
                // A stored rule that no longer compiles must not keep an object from losing its finalizers.
                let is_broken = node.shape.as_ref().is_some_and(|shape| rule.test(shape, Dialect::Stored).is_err());
                let errors = if is_broken && (subject.is_unchanged)() { &mut self.excused } else { &mut *self.errors };
                errors.invalid(path, &node.type_name, format_args!("{error} evaluating rule: {}", rule.label()));
                if error == EvalError::OverBudget {
                    return ControlFlow::Break(());
                }
            }
        }
        if self.errors.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn evaluate(&self, rule: &Rule, shape: &Arc<Shape>, subject: Subject) -> Result<Option<Failure>> {
        let test = rule.test(shape, Dialect::Stored).as_ref().map_err(EvalError::new)?;
        let old = match subject.old.and_then(|old| Value::from_json(old, Some(shape)).ok()) {
            old if rule.optional_old_self => Value::optional(old),
            None if is_transition(test) => return Ok(None),
            old => old.unwrap_or(Value::Null),
        };
        self.meter.charge(1)?;
        let mut evaluator = Evaluator::new(&self.meter, vec![Value::from_json(subject.new, Some(shape))?, old], &[]);
        if evaluator.run(&test.expr)?.as_bool()? {
            return Ok(None);
        }
        let computed = rule
            .message_expression(shape, Dialect::Stored)
            .and_then(|it| Some(evaluator.message(&it.as_ref().ok()?.expr)));
        let message = match computed {
            Some(Ok(Some(message))) => message,
            Some(Err(EvalError::OverBudget)) => return Err(EvalError::OverBudget),
            _ if rule.message.is_empty() => format!("failed rule: {}", rule.source),
            _ => rule.message.clone(),
        };
        Ok(Some(Failure { message, is_excusable: !is_transition(test) }))
    }
}

/// What pairs an item with its old self. Only the items of a map list have it.
fn identity<'a>(list: &Node, item: &'a Json) -> Option<Vec<&'a Json>> {
    let ListType::Map(keys) = &list.list_type else { return None };
    Some(keys.iter().map(|key| &item[key]).collect())
}

/// Reordering a set or a map list is no change.
fn is_same(node: &Node, new: &Json, old: &Json) -> bool {
    let compare = || {
        let [new, old] = [new, old].map(|json| Value::from_json(json, node.shape.as_deref()));
        new?.equals(&old?, &Meter::new(REQUEST_LIMIT))
    };
    new == old || !new.is_string() && compare() == Ok(true)
}
