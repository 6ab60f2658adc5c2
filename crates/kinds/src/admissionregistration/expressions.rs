//! Compiles the CEL in policies and webhook configurations, to refuse what could never run.

use kelson_cel::admission::{Returns, Scope};
use kelson_cel::{CompileError, Dialect};
use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::admissionregistration::v1::{MatchCondition, Variable};

use crate::Context;
use crate::checks::Seen;

/// Compiles the expressions of one object.
pub(super) struct Expressions<'a> {
    new: Dialect,
    /// The old object's, which may keep functions that this version does not allow in new ones.
    stored: Seen<&'a str>,
    has_params: bool,
    scope: Scope,
}

impl<'a> Expressions<'a> {
    pub fn new(context: &Context, has_params: bool, stored: impl IntoIterator<Item = &'a String>) -> Self {
        let stored = stored.into_iter().map(String::as_str).collect();
        Self { new: Dialect::New(context.profile), stored, has_params, scope: Scope::for_policy(has_params) }
    }

    pub fn check_conditions(&self, conditions: &[MatchCondition], path: &FieldPath, errors: &mut FieldErrors) {
        let mut scope = Scope::for_conditions(self.has_params);
        for (MatchCondition { expression, .. }, path) in path.items(conditions) {
            scope.dialect = self.dialect(expression);
            report(&path.child("expression"), expression, errors, || scope.compile(expression, Returns::Bool));
        }
    }

    /// Later expressions may use the variable.
    pub fn declare(&mut self, Variable { name, expression }: &Variable, path: &FieldPath, errors: &mut FieldErrors) {
        self.scope.dialect = self.dialect(expression);
        report(path, expression, errors, || self.scope.declare(name, expression));
    }

    pub fn check(&mut self, source: &str, returns: Returns, path: &FieldPath, errors: &mut FieldErrors) {
        self.scope.dialect = self.dialect(source);
        report(path, source, errors, || self.scope.compile(source, returns));
    }

    pub fn check_message(&mut self, source: &str, path: &FieldPath, errors: &mut FieldErrors) {
        self.scope.dialect = self.dialect(source);
        report(path, source, errors, || self.scope.compile_message(source));
    }

    fn dialect(&self, source: &str) -> Dialect {
        if self.stored.contains(&source) { Dialect::Stored } else { self.new }
    }
}

/// A blank expression is left to the checks of required fields.
fn report<T>(
    path: &FieldPath,
    source: &str,
    errors: &mut FieldErrors,
    compile: impl FnOnce() -> Result<T, CompileError>,
) {
    if !source.trim().is_empty()
        && !errors.is_full()
        && let Err(error) = compile()
    {
        errors.invalid(path, source, error);
    }
}
