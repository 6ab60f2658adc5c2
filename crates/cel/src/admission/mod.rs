//! The expressions of admission policies and of webhooks' match conditions.
//!
//! A [`Scope`] compiles them, and an [`Evaluation`] runs them against one request's [`Input`].

mod declarations;
mod patches;

use std::rc::Rc;

use serde_json::Value as Json;

use crate::{
    CompileError, Dialect, EvalError,
    compile::{Compiled, Declarations, compile},
    error::Result,
    eval::{Evaluator, Variable},
    meter::{Meter, REQUEST_LIMIT},
    types::{Kind, Shape, Type},
    value::{Question, Value},
};
pub use crate::{
    compile::Returns,
    value::{Access, Authorizer, Decision},
};

/// What one policy's or webhook's match conditions may cost together.
const CONDITIONS_LIMIT: u64 = 2_500_000;

/// The names that one policy's or webhook's expressions may use.
pub struct Scope {
    object: Type,
    /// `None` where `params` does not exist.
    params: Option<Type>,
    /// `None` where `variables` does not exist.
    variable_types: Option<Vec<(String, Type)>>,
    variables: Vec<Variable>,
    /// For what is compiled next. It is `Stored` at first.
    pub dialect: Dialect,
}

/// A compiled expression. It must be evaluated in the scope that compiled it.
pub struct Expression(Compiled);

impl Scope {
    /// For match conditions, which have no variables.
    pub fn for_conditions(has_params: bool) -> Self {
        Self {
            object: Type::Dyn,
            params: has_params.then_some(Type::Dyn),
            variable_types: None,
            variables: Vec::new(),
            dialect: Dialect::Stored,
        }
    }

    /// For a policy's other expressions.
    pub fn for_policy(has_params: bool) -> Self {
        Self { variable_types: Some(Vec::new()), ..Self::for_conditions(has_params) }
    }

    /// Gives `object`, `oldObject` and perhaps `params` the types of these OpenAPI schemas. Such a scope is for finding
    /// mistakes, and not for evaluation.
    pub fn with_schemas(self, object: &Json, params: Option<&Json>) -> Self {
        let ty = |schema: &Json| Shape::of(schema, true).map_or(Type::Dyn, |shape| shape.ty());
        Self { object: ty(object), params: self.params.map(|untyped| params.map_or(untyped, ty)), ..self }
    }

    /// Declares `variables.NAME` for what is compiled later. One that does not compile is still declared, so that
    /// its users are not blamed as well; using it fails.
    pub fn declare(&mut self, name: &str, source: &str) -> Result<(), CompileError> {
        let expr = self.compile(source, Returns::Anything).map(|expression| expression.0.expr);
        let outcome = expr.as_ref().map(drop).map_err(Clone::clone);
        let ty = expr.as_ref().map_or(Type::Dyn, |expr| declarations::as_variable(&expr.ty));
        self.variable_types.get_or_insert_default().push((name.into(), ty));
        self.variables.push(expr.map_err(|error| EvalError::new(format!("variable {name:?}: {error}"))));
        outcome
    }

    pub fn compile(&self, source: &str, returns: Returns) -> Result<Expression, CompileError> {
        self.compile_with(source, returns, true)
    }

    /// A `messageExpression`, which may not use the authorizer.
    pub fn compile_message(&self, source: &str) -> Result<Expression, CompileError> {
        self.compile_with(source, Returns::String, false)
    }

    fn compile_with(&self, source: &str, returns: Returns, has_authorizer: bool) -> Result<Expression, CompileError> {
        let globals = declarations::globals(&self.object, self.params.as_ref(), has_authorizer);
        let declarations = Declarations {
            variables: self.variable_types.as_deref(),
            has_patch_types: matches!(returns, Returns::ApplyConfiguration | Returns::JsonPatch),
            dialect: self.dialect,
            ..Declarations::of(&globals)
        };
        compile(source, declarations, returns).map(Expression)
    }

    /// Runs `work` with one budget, and with each variable evaluated at most once.
    pub fn evaluate<'a, T>(&'a self, input: &Input<'a>, work: impl FnOnce(&mut Evaluation<'a, '_>) -> T) -> T {
        let meter = Meter::new(if self.variable_types.is_some() { REQUEST_LIMIT } else { CONDITIONS_LIMIT });
        work(&mut Evaluation(Evaluator::new(&meter, input.globals(), &self.variables)))
    }
}

/// What expressions see of a request. Whatever is absent is `null`.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub object: &'a Json,
    pub old_object: &'a Json,
    /// An `AdmissionRequest` without its objects.
    pub request: &'a Json,
    pub params: &'a Json,
    pub namespace: &'a Json,
    pub authorizer: &'a dyn Authorizer,
}

impl<'a> Input<'a> {
    /// In the order of [`declarations::globals`].
    fn globals(&self) -> Vec<Value<'a>> {
        let text = |json: &Json| json.as_str().unwrap_or_default().to_owned();
        let own_resource = Access {
            group: text(&self.request["resource"]["group"]),
            resource: text(&self.request["resource"]["resource"]),
            subresource: text(&self.request["subResource"]),
            namespace: text(&self.request["namespace"]),
            name: text(&self.request["name"]),
            ..Access::default()
        };
        let data = [self.object, self.old_object, self.request, self.params, self.namespace];
        let questions = [(Kind::Authorizer, Access::default()), (Kind::ResourceCheck, own_resource)]
            .map(|(kind, access)| Value::Question(Rc::new(Question { kind, authorizer: self.authorizer, access })));
        // Only a shape can make a conversion fail.
        data.into_iter().map(|json| Value::from_json(json, None).unwrap_or(Value::Null)).chain(questions).collect()
    }
}

pub struct Evaluation<'a, 'm>(Evaluator<'a, 'm>);

impl<'a> Evaluation<'a, '_> {
    pub fn test(&mut self, expression: &'a Expression) -> Result<bool, EvalError> {
        self.0.run(&expression.0.expr)?.as_bool()
    }

    /// `None` for `null`.
    pub fn text(&mut self, expression: &'a Expression) -> Result<Option<String>, EvalError> {
        match self.0.run(&expression.0.expr)? {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.to_string())),
            _ => Err(EvalError::no_overload()),
        }
    }

    /// The partial object that an `Object{...}` describes.
    pub fn apply_configuration(&mut self, expression: &'a Expression) -> Result<Json, EvalError> {
        self.0.run_into(&expression.0.expr, patches::apply_configuration)
    }

    /// The RFC 6902 patch that a list of `JSONPatch{...}` describes.
    pub fn json_patch(&mut self, expression: &'a Expression) -> Result<Json, EvalError> {
        self.0.run_into(&expression.0.expr, patches::json_patch)
    }

    /// The value of a `messageExpression`, if it gives one that is fit to show.
    pub fn message(&mut self, expression: &'a Expression) -> Option<String> {
        self.0.message(&expression.0.expr).ok()?
    }
}
