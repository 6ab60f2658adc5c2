//! Checks operators and function calls.

use cel::{
    IdedExpr as Node,
    common::ast::{CallExpr, Expr as Syntax, LiteralValue, operators},
};
use kelson_schema::Pattern;

use super::checker::{Checked, Checker, dotted_name, fault, unwrap_optional};
use crate::{
    expr::{Expr, Literal, Op, Selection},
    library::{self, Availability, Call, Literals, Overload},
    meter::{EXPRESSION_LIMIT, Meter},
    types::{Bindings, Type},
    value::Value,
};

impl Checker<'_> {
    pub fn call(&mut self, node: &Node, call: &CallExpr) -> Checked {
        let name = call.func_name.trim_start_matches('.');
        match (name, call.target.as_deref(), call.args.as_slice()) {
            (operators::LOGICAL_AND | operators::LOGICAL_OR, None, [left, right]) => {
                let operands = Box::new([self.condition(left)?, self.condition(right)?]);
                Ok(Expr { op: Op::Logic { decisive: name == operators::LOGICAL_OR, operands }, ty: Type::BOOL })
            }
            (operators::CONDITIONAL, None, [condition, yes, no]) => {
                let operands = Box::new([self.condition(condition)?, self.check(yes)?, self.check(no)?]);
                let [_, yes, no] = &*operands;
                match yes.ty.join(&no.ty) {
                    Some(ty) => Ok(Expr { op: Op::Conditional(operands), ty }),
                    None => no_overload(node, name, &*operands),
                }
            }
            (operators::INDEX, None, [operand, index]) => self.index(node, operand, index, false),
            (operators::OPT_INDEX, None, [operand, index]) => self.index(node, operand, index, true),
            (
                operators::OPT_SELECT,
                None,
                [operand, Node { expr: Syntax::Literal(LiteralValue::String(field)), .. }],
            ) => self.select(node, operand, field, Selection::Optional),
            (_, target, arguments) if let Some(expanded) = self.macro_call(node, name, target, arguments) => expanded,
            (_, Some(target), arguments) if let Some(name) = self.namespaced(target, name) => {
                self.function(node, &name, None, arguments)
            }
            (_, target, arguments) => self.function(node, name, target, arguments),
        }
    }

    /// The full name of a function such as `sets.contains`, which is written like a method.
    fn namespaced(&self, target: &Node, name: &str) -> Option<String> {
        let full = format!("{}.{name}", dotted_name(target)?.trim_start_matches('.'));
        self.overloads(&full).first().map(|_| full)
    }

    /// Those that this expression may use.
    pub fn overloads(&self, name: &str) -> Vec<&'static Overload> {
        let is_available = |overload: &&Overload| match overload.function.availability {
            Availability::Always => true,
            Availability::Since(change) => self.declarations.dialect.has(change),
            Availability::InDevicesOrSince(change) => {
                self.declarations.has_includes.unwrap_or_else(|| self.declarations.dialect.has(change))
            }
            Availability::InMutations => self.declarations.has_patch_types,
        };
        library::overloads(name).iter().filter(is_available).collect()
    }

    fn index(&mut self, node: &Node, operand: &Node, index: &Node, optional: bool) -> Checked {
        let (operand, index) = (self.check(operand)?, self.check(index)?);
        let (inner, chained) = unwrap_optional(&operand.ty);
        let ty = match inner {
            Type::Dyn | Type::Open => Type::Dyn,
            Type::List(item) if index.ty.join(&Type::INT).is_some() => Type::clone(item),
            Type::Map(key, value) if index.ty.join(key).is_some() => Type::clone(value),
            _ => return no_overload(node, operators::INDEX, &[operand, index]),
        };
        let ty = if optional || chained { Type::optional(ty) } else { ty };
        Ok(Expr { op: Op::Index { operand: operand.into(), index: index.into(), optional }, ty })
    }

    fn function(&mut self, node: &Node, name: &str, target: Option<&Node>, arguments: &[Node]) -> Checked {
        let known = self.overloads(name);
        if known.is_empty() {
            return fault(node, format!("undeclared reference to '{name}'"));
        }
        let mixed_outside = self.mixed_literals;
        self.mixed_literals |= known.iter().any(|overload| overload.function.literals == Literals::Template);
        let mut arguments =
            target.into_iter().chain(arguments).map(|it| self.check(it)).collect::<Checked<Vec<_>>>()?;
        self.mixed_literals = mixed_outside;

        let (mut overloads, mut ty) = (Vec::new(), Type::Open);
        for overload in known.into_iter().filter(|overload| overload.is_method == target.is_some()) {
            if let Some(result) = result_type(overload, &arguments) {
                ty = ty.same(&result).unwrap_or(Type::Dyn);
                overloads.push(overload);
            }
        }
        let Some(first) = overloads.first() else { return no_overload(node, name, &arguments) };
        check_literals(first, &mut arguments).or_else(|why| fault(node, format!("invalid {name} argument: {why}")))?;
        Ok(Expr { op: Op::Call { overloads, arguments }, ty })
    }
}

fn result_type(overload: &Overload, arguments: &[Expr]) -> Option<Type> {
    let mut bindings = Bindings::new();
    let mut pairs = overload.parameters.iter().zip(arguments);
    let fits = overload.parameters.len() == arguments.len()
        && pairs.all(|(parameter, argument)| parameter.accepts(&argument.ty, &mut bindings));
    fits.then(|| overload.result.substitute(&bindings))
}

/// Finds now the failures that literal arguments make certain, and compiles literal patterns.
fn check_literals(overload: &Overload, arguments: &mut [Expr]) -> Result<(), String> {
    match (overload.function.literals, arguments) {
        (Literals::Pattern, [_, Expr { op: Op::Literal(literal), .. }, ..]) => {
            if let Literal::String(source) = literal {
                *literal = Literal::Pattern(Pattern::new(source)?);
            }
            Ok(())
        }
        (Literals::Converted, [Expr { op: Op::Literal(literal), .. }]) => {
            let call = Call { arguments: &[Value::from(&*literal)], meter: &Meter::new(EXPRESSION_LIMIT) };
            (overload.function.run)(&call).map(drop).map_err(|error| error.to_string())
        }
        (
            Literals::Template,
            [Expr { op: Op::Literal(Literal::String(template)), .. }, Expr { op: Op::List(items), .. }],
        ) => {
            let kinds = items.iter().map(|item| item.value.ty.kind().filter(|_| !item.optional));
            library::check_template(template, &kinds.collect::<Vec<_>>()).map_err(|error| error.to_string())
        }
        _ => Ok(()),
    }
}

pub(super) fn no_overload(node: &Node, name: &str, arguments: &[Expr]) -> Checked {
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty.to_string()).collect();
    fault(node, format!("found no matching overload for '{name}' applied to '({})'", types.join(", ")))
}
