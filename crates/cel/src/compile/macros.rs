//! Checks the calls that bind names or leave an argument unevaluated.

use cel::{IdedExpr as Node, common::ast::Expr as Syntax};

use super::{
    call::no_overload,
    checker::{Checked, Checker, dotted_name, fault},
};
use crate::{
    expr::{Expr, Fold, Item, Literal, Loop, Op, Selection},
    types::{Kind, Type},
};

impl Checker<'_> {
    /// `None` if the call is an ordinary one.
    pub fn macro_call(
        &mut self,
        node: &Node,
        name: &str,
        target: Option<&Node>,
        arguments: &[Node],
    ) -> Option<Checked> {
        let Some(target) = target else {
            return match (name, arguments) {
                ("has", [argument]) => Some(self.has(argument)),
                _ => None,
            };
        };
        let (fold, variables, filter, body) = match (name, arguments) {
            ("or" | "orValue", [other]) => return Some(self.fallback(node, name, target, other)),
            ("optMap" | "optFlatMap", [variable, body]) => {
                return Some(self.map_optional(name == "optFlatMap", target, variable, body));
            }
            ("bind", [variable, value, body]) if self.declarations.has_bind && dotted_name(target)? == "cel" => {
                return Some(self.local_binding(variable, value, body));
            }
            ("all", [names @ .., body]) if matches!(names.len(), 1 | 2) => (Fold::All, names, None, body),
            ("exists", [names @ .., body]) if matches!(names.len(), 1 | 2) => (Fold::Exists, names, None, body),
            ("exists_one", [names @ .., body]) if matches!(names.len(), 1 | 2) => (Fold::ExistsOne, names, None, body),
            ("existsOne", [_, _, body]) => (Fold::ExistsOne, &arguments[..2], None, body),
            ("sortBy", [_, key]) if !self.overloads("sort").is_empty() => (Fold::Sorted, &arguments[..1], None, key),
            ("filter", [variable, filter]) => (Fold::List, &arguments[..1], Some(filter), variable),
            ("map", [_, filter @ .., body]) if filter.len() < 2 => (Fold::List, &arguments[..1], filter.first(), body),
            (_, [_, _, filter @ .., body]) if filter.len() < 2 => {
                let fold = match name {
                    "transformList" => Fold::List,
                    "transformMap" => Fold::Map,
                    "transformMapEntry" => Fold::Entries,
                    _ => return None,
                };
                (fold, &arguments[..2], filter.first(), body)
            }
            _ => return None,
        };
        Some(self.comprehension(fold, target, variables, filter, body))
    }

    fn has(&mut self, argument: &Node) -> Checked {
        let Syntax::Select(select) = &argument.expr else {
            return fault(argument, "invalid argument to has(): it takes a field selection, such as has(self.name)");
        };
        if dotted_name(&select.operand).is_some_and(|name| name == "variables" && self.local(&name).is_none()) {
            // A variable that is declared is always there.
            return self.check(argument).map(|_| Literal::Bool(true).into());
        }
        self.select(argument, &select.operand, &select.field, Selection::Presence)
    }

    fn fallback(&mut self, node: &Node, name: &str, first: &Node, second: &Node) -> Checked {
        let (unwrap, operands) = (name == "orValue", Box::new([self.check(first)?, self.check(second)?]));
        let [first, second] = &*operands;
        let own = held_type(&first.ty).map(|held| if unwrap { held } else { Type::optional(held) });
        match own.and_then(|own| own.join(&second.ty)) {
            Some(ty) => Ok(Expr { op: Op::Fallback { unwrap, operands }, ty }),
            None => no_overload(node, name, &*operands),
        }
    }

    fn map_optional(&mut self, flat: bool, target: &Node, variable: &Node, body_node: &Node) -> Checked {
        let expect_optional = |node, ty: &Type| match held_type(ty) {
            Some(held) => Ok(held),
            None => fault(node, format!("expected an optional but found '{ty}'")),
        };
        let operand = self.check(target)?;
        self.bind(variable, expect_optional(target, &operand.ty)?)?;
        let body = self.check(body_node)?;
        self.locals.pop();
        let held = if flat { expect_optional(body_node, &body.ty)? } else { body.ty.clone() };
        Ok(Expr { op: Op::MapOptional { flat, operand: operand.into(), body: body.into() }, ty: Type::optional(held) })
    }

    /// `cel.bind(x, value, body)` is `[value].map(x, body)[0]`.
    fn local_binding(&mut self, variable: &Node, value: &Node, body: &Node) -> Checked {
        let value = self.check(value)?;
        self.bind(variable, value.ty.clone())?;
        let body = self.check(body)?;
        self.locals.pop();
        let range = Expr { ty: Type::list(value.ty.clone()), op: Op::List(vec![Item { value, optional: false }]) };
        let ty = body.ty.clone();
        let map = Loop { fold: Fold::List, range, two_variables: false, filter: None, body };
        let operand = Box::new(Expr { op: Op::Loop(map.into()), ty: Type::list(ty.clone()) });
        Ok(Expr { op: Op::Index { operand, index: Box::new(Literal::Int(0).into()), optional: false }, ty })
    }

    fn comprehension(
        &mut self,
        fold: Fold,
        target: &Node,
        names: &[Node],
        filter: Option<&Node>,
        node: &Node,
    ) -> Checked {
        let range = self.check(target)?;
        let (key, value) = match &range.ty {
            Type::List(item) => (Type::INT, Type::clone(item)),
            Type::Map(key, value) => (Type::clone(key), Type::clone(value)),
            Type::Dyn | Type::Open => (Type::Dyn, Type::Dyn),
            other => return fault(target, format!("a macro needs a list or a map, but found '{other}'")),
        };
        let outer = self.locals.len();
        match names {
            [first, second] if first.expr == second.expr => return fault(second, "both variables have the same name"),
            [first, second] => self.bind(first, key.clone()).and_then(|()| self.bind(second, value))?,
            _ => self.bind(&names[0], if matches!(range.ty, Type::List(_)) { value } else { key.clone() })?,
        }
        let filter = filter.map(|filter| self.condition(filter)).transpose()?;
        let is_test = matches!(fold, Fold::All | Fold::Exists | Fold::ExistsOne);
        let body = if is_test { self.condition(node)? } else { self.check(node)? };
        self.locals.truncate(outer);

        let ty = match (fold, &body.ty) {
            (Fold::All | Fold::Exists | Fold::ExistsOne, _) => Type::BOOL,
            (Fold::List, item) => Type::list(item.clone()),
            (Fold::Sorted, key) if key.kind().is_some_and(|kind| !kind.is_ordered()) => {
                return fault(node, format!("'{key}' has no order to sort by"));
            }
            (Fold::Sorted, _) if range.ty.is(Kind::Map) => return fault(target, "only a list can be sorted"),
            (Fold::Sorted, _) => range.ty.clone(),
            (Fold::Map, value) => Type::map(key, value.clone()),
            (Fold::Entries, Type::Map(..)) => body.ty.clone(),
            (Fold::Entries, Type::Dyn | Type::Open) => Type::map(Type::Dyn, Type::Dyn),
            (Fold::Entries, other) => return fault(node, format!("expected a map but found '{other}'")),
        };
        Ok(Expr { op: Op::Loop(Box::new(Loop { fold, range, two_variables: names.len() == 2, filter, body })), ty })
    }

    fn bind(&mut self, variable: &Node, ty: Type) -> Checked<()> {
        let Syntax::Ident(name) = &variable.expr else { return fault(variable, "the variable must be a simple name") };
        self.locals.push((name.clone(), ty));
        Ok(())
    }
}

fn held_type(optional: &Type) -> Option<Type> {
    match optional {
        Type::Optional(held) => Some(Type::clone(held)),
        other => other.is_unknown().then_some(Type::Dyn),
    }
}
