//! The expressions in the files for authentication and authorization.

use std::sync::Arc;

use serde_json::Value as Json;

use crate::{
    CompileError, EvalError,
    compile::{Declarations, Returns, compile},
    error::Result,
    eval::Evaluator,
    expr::{Expr, Op},
    meter::{EXPRESSION_LIMIT, Meter},
    types::{Form, Kind, ListType, Shape, Type},
    value::Value,
};

/// The one name that an expression may use.
#[derive(Clone, Copy)]
pub enum Subject {
    /// `claims`, the payload of a token.
    Claims,
    /// `user`, with `username`, `uid`, `groups` and `extra`.
    User,
    /// `request`, the spec of a SubjectAccessReview.
    AccessRequest,
}

/// A compiled expression over one subject.
pub struct Query(Expr);

/// What an expression that maps claims may give.
pub enum Texts {
    Null,
    One(String),
    Many(Vec<String>),
}

impl Query {
    /// One that must give a bool.
    pub fn test(subject: Subject, source: &str) -> Result<Self, CompileError> {
        Self::compile(subject, source, Returns::Bool)
    }

    pub fn value(subject: Subject, source: &str) -> Result<Self, CompileError> {
        Self::compile(subject, source, Returns::Anything)
    }

    fn compile(subject: Subject, source: &str, returns: Returns) -> Result<Self, CompileError> {
        Ok(Self(compile(source, Declarations::of(&[subject.declaration()]), returns)?.expr))
    }

    pub fn holds(&self, subject: &Json) -> Result<bool> {
        self.run(subject, |value, _| value.as_bool())
    }

    pub fn texts(&self, subject: &Json) -> Result<Texts> {
        self.run(subject, |value, meter| {
            let text = |value: &Value| match value {
                Value::String(text) => meter.build_bytes(text.len()).map(|()| text.to_string()),
                _ => Err(EvalError::new("it must give a string or a list of strings")),
            };
            match value {
                Value::Null => Ok(Texts::Null),
                Value::List(items) => items.iter().map(|item| text(&item?)).collect::<Result<_>>().map(Texts::Many),
                other => text(other).map(Texts::One),
            }
        })
    }

    fn run<T>(&self, subject: &Json, convert: fn(&Value, &Meter) -> Result<T>) -> Result<T> {
        let meter = Meter::new(EXPRESSION_LIMIT);
        Evaluator::new(&meter, vec![Value::from_json(subject, None)?], &[]).run_into(&self.0, convert)
    }

    /// Whether it has `SUBJECT.field` anywhere.
    pub fn reads(&self, wanted: &str) -> bool {
        let mut unseen = vec![&self.0];
        while let Some(expr) = unseen.pop() {
            if matches!(&expr.op, Op::Select { operand, field, .. } if field == wanted && matches!(operand.op, Op::Slot(0)))
            {
                return true;
            }
            unseen.extend(expr.operands());
        }
        false
    }
}

impl Subject {
    fn declaration(self) -> (&'static str, Option<Type>) {
        let string = || Shape::unbounded(Form::Scalar(Kind::String));
        let list = |item| Shape::unbounded(Form::List(item, ListType::Atomic));
        let object = |strings: &[&str], others: Vec<(&str, Arc<Shape>)>| {
            let fields = strings.iter().map(|name| (*name, string())).chain(others);
            Shape::unbounded(Form::Object(fields.map(|(name, shape)| (name.into(), shape)).collect()))
        };
        let user = || vec![("groups", list(string())), ("extra", Shape::unbounded(Form::Map(list(string()))))];
        match self {
            Self::Claims => ("claims", Some(Type::map(Type::STRING, Type::Dyn))),
            Self::User => ("user", Some(object(&["username", "uid"], user()).ty())),
            Self::AccessRequest => {
                let requirement = object(&["key", "operator"], vec![("values", list(string()))]);
                let selector = object(&["rawSelector"], vec![("requirements", list(requirement))]);
                let resource = object(
                    &["namespace", "verb", "group", "version", "resource", "subresource", "name"],
                    vec![("fieldSelector", selector.clone()), ("labelSelector", selector)],
                );
                let mut fields = user();
                fields.push(("resourceAttributes", resource));
                fields.push(("nonResourceAttributes", object(&["path", "verb"], Vec::new())));
                ("request", Some(object(&["user", "uid"], fields).ty()))
            }
        }
    }
}
