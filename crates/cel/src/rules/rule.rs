//! One rule and its settings.

use std::sync::{Arc, OnceLock};

use kelson_meta::FieldErrorKind;
use serde_json::Value as Json;

use super::field_path::{self, Step};
use crate::{
    CompileError,
    compile::{Compiled, Declarations, Dialect, Returns, compile},
    types::Shape,
    types::Type,
};

pub(super) const REASONS: [FieldErrorKind; 4] =
    [FieldErrorKind::Duplicate, FieldErrorKind::Forbidden, FieldErrorKind::Invalid, FieldErrorKind::Required];

pub(super) struct Rule {
    pub source: String,
    pub message: String,
    pub message_source: String,
    pub reason: FieldErrorKind,
    pub field_path: Vec<Step>,
    pub optional_old_self: bool,
    test: OnceLock<Result<Compiled, CompileError>>,
    message_expression: OnceLock<Result<Compiled, CompileError>>,
}

impl Rule {
    /// `schema` is the one that holds the rule.
    pub fn new(rule: &Json, schema: &Json) -> Self {
        let text = |name: &str| rule[name].as_str().unwrap_or_default();
        Self {
            source: text("rule").trim().into(),
            message: text("message").trim().into(),
            message_source: text("messageExpression").into(),
            reason: REASONS.into_iter().find(|it| it.reason() == text("reason")).unwrap_or(FieldErrorKind::Invalid),
            field_path: field_path::parse(text("fieldPath"), schema).unwrap_or_default(),
            optional_old_self: rule["optionalOldSelf"] == true,
            test: OnceLock::new(),
            message_expression: OnceLock::new(),
        }
    }

    /// The first call compiles it.
    pub fn test(&self, shape: &Arc<Shape>, dialect: Dialect) -> &Result<Compiled, CompileError> {
        self.test.get_or_init(|| self.compile(&self.source, shape, dialect, Returns::Bool))
    }

    pub fn message_expression(&self, shape: &Arc<Shape>, dialect: Dialect) -> Option<&Result<Compiled, CompileError>> {
        let source = Some(&self.message_source).filter(|source| !source.is_empty())?;
        Some(self.message_expression.get_or_init(|| self.compile(source, shape, dialect, Returns::String)))
    }

    /// How a message names the rule.
    pub fn label(&self) -> &str {
        if self.message.is_empty() { &self.source } else { &self.message }
    }

    fn compile(
        &self,
        source: &str,
        shape: &Arc<Shape>,
        dialect: Dialect,
        returns: Returns,
    ) -> Result<Compiled, CompileError> {
        let old = if self.optional_old_self { Type::optional(shape.ty()) } else { shape.ty() };
        let globals = [("self", Some(shape.ty())), ("oldSelf", Some(old))];
        compile(source, Declarations { dialect, ..Declarations::of(&globals) }, returns)
    }
}

/// Whether the rule uses `oldSelf`.
pub(super) fn is_transition(test: &Compiled) -> bool {
    matches!(test.uses[..], [_, true])
}
