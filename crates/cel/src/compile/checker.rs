//! The type checker: names, literals and field selection. Calls, macros and initialisers have modules of their own.

use cel::{
    IdedExpr as Node,
    common::ast::{EntryExpr, Expr as Syntax, ListExpr, LiteralValue, MapExpr},
};

use super::{Declarations, initialiser::field_type};
use crate::{
    expr::{Expr, Item, Literal, Op, Selection},
    types::{Kind, Type},
};

/// Keeps the evaluator's recursion within an ordinary thread's stack.
const MAX_DEPTH: usize = 128;
const MAX_TYPE_PARTS: usize = 256;

pub(super) struct Fault {
    pub node: u64,
    pub message: String,
}

pub(super) type Checked<T = Expr> = Result<T, Fault>;

pub(super) fn fault<T>(node: &Node, message: impl Into<String>) -> Checked<T> {
    Err(Fault { node: node.id, message: message.into() })
}

pub(super) struct Checker<'a> {
    pub declarations: Declarations<'a>,
    pub uses: Vec<bool>,
    /// The variables of the loops around the current node. Their slots follow the globals'.
    pub locals: Vec<(String, Type)>,
    /// Within the arguments of `format`, a literal may mix types.
    pub mixed_literals: bool,
    depth: usize,
}

impl<'a> Checker<'a> {
    pub fn new(declarations: Declarations<'a>) -> Self {
        let uses = vec![false; declarations.globals.len()];
        Self { declarations, uses, locals: Vec::new(), mixed_literals: false, depth: 0 }
    }

    pub fn check(&mut self, node: &Node) -> Checked {
        if self.depth >= MAX_DEPTH {
            return fault(node, format!("the expression nests more than {MAX_DEPTH} levels deep"));
        }
        self.depth += 1;
        let expr = match &node.expr {
            _ if let Some(named) = self.name(node) => named,
            Syntax::Literal(value) => Ok(literal(value).into()),
            Syntax::Ident(name) => fault(node, format!("undeclared reference to '{name}'")),
            Syntax::Select(select) => self.select(node, &select.operand, &select.field, Selection::Value),
            Syntax::List(list) => self.list(list),
            Syntax::Map(map) => self.map(node, map),
            Syntax::Call(call) => self.call(node, call),
            Syntax::Struct(object) => self.initialiser(node, object),
            Syntax::Comprehension(_) | Syntax::Unspecified => fault(node, "syntax error"),
        }?;
        self.depth -= 1;
        if expr.ty.is_larger_than(MAX_TYPE_PARTS) {
            return fault(node, "the value's type nests too deeply");
        }
        Ok(expr)
    }

    /// Checks an operand that has to be a boolean.
    pub fn condition(&mut self, node: &Node) -> Checked {
        let expr = self.check(node)?;
        match expr.ty.join(&Type::BOOL) {
            Some(_) => Ok(expr),
            None => fault(node, format!("expected type 'bool' but found '{}'", expr.ty)),
        }
    }

    /// Resolves an identifier, or a dotted name such as `net.IP` or `variables.x`.
    fn name(&mut self, node: &Node) -> Option<Checked> {
        let name = dotted_name(node)?;
        if let Some(position) = self.local(&name) {
            let (slot, ty) = (self.declarations.globals.len() + position, self.locals[position].1.clone());
            return name.find('.').is_none().then_some(Ok(Expr { op: Op::Slot(slot), ty }));
        }
        let name = name.trim_start_matches('.');
        let mut globals = self.declarations.globals.iter().enumerate();
        if let Some((slot, (_, Some(ty)))) = globals.find(|(_, (global, _))| *global == name) {
            self.uses[slot] = true;
            return Some(Ok(Expr { op: Op::Slot(slot), ty: ty.clone() }));
        }
        if let Some(variables) = self.declarations.variables
            && let Some(name) = name.strip_prefix("variables.").filter(|name| !name.contains('.'))
        {
            return Some(match variables.iter().rposition(|(declared, _)| declared == name) {
                Some(position) => Ok(Expr { op: Op::Variable(position), ty: variables[position].1.clone() }),
                None => fault(node, format!("undefined field '{name}': no earlier variable has this name")),
            });
        }
        Kind::named(name).map(|kind| Ok(Literal::Type(kind).into()))
    }

    /// The loop variable that a dotted name starts with.
    pub fn local(&self, name: &str) -> Option<usize> {
        self.locals.iter().rposition(|(local, _)| Some(local.as_str()) == name.split('.').next())
    }

    pub fn select(&mut self, node: &Node, operand: &Node, field: &str, mode: Selection) -> Checked {
        let operand = self.check(operand)?;
        let (inner, chained) = unwrap_optional(&operand.ty);
        let ty = match inner {
            Type::Dyn | Type::Open => Type::Dyn,
            Type::Map(_, value) => Type::clone(value),
            // Backticks do not spare a property's name its escapes.
            Type::Object(shape) => match shape.field(field).filter(|_| !field.contains(['-', '.', '/', ' '])) {
                Some((_, shape)) => shape.ty(),
                None => return fault(node, format!("undefined field '{field}'")),
            },
            Type::Named(name) => field_type(node, name, field)?,
            other => return fault(node, format!("type '{other}' does not support field selection")),
        };
        let ty = match mode {
            Selection::Presence => Type::BOOL,
            Selection::Value if !chained => ty,
            _ => Type::optional(ty),
        };
        Ok(Expr { op: Op::Select { operand: operand.into(), field: field.into(), mode }, ty })
    }

    fn list(&mut self, list: &ListExpr) -> Checked {
        let (mut items, mut ty) = (Vec::new(), Type::Open);
        for (position, node) in list.elements.iter().enumerate() {
            items.push(self.item(node, list.optional_indices.binary_search(&position).is_ok(), &mut ty)?);
        }
        Ok(Expr { op: Op::List(items), ty: Type::list(ty) })
    }

    fn map(&mut self, node: &Node, map: &MapExpr) -> Checked {
        let (mut entries, mut key_type, mut value_type) = (Vec::new(), Type::Open, Type::Open);
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { return fault(node, "syntax error") };
            let key = self.item(&entry.key, false, &mut key_type)?.value;
            entries.push((key, self.item(&entry.value, entry.optional, &mut value_type)?));
        }
        Ok(Expr { op: Op::Map(entries), ty: Type::map(key_type, value_type) })
    }

    /// Checks one part of a literal against the type that the parts before it have in `common`.
    pub fn item(&mut self, node: &Node, optional: bool, common: &mut Type) -> Checked<Item> {
        let value = self.check(node)?;
        let ty = match &value.ty {
            Type::Optional(inner) if optional => inner,
            ty if optional && !ty.is_unknown() => return fault(node, format!("expected an optional but found '{ty}'")),
            ty => ty,
        };
        *common = match common.same(ty) {
            Some(same) => same,
            None if self.mixed_literals => Type::Dyn,
            None => return fault(node, format!("expected type '{common}' but found '{ty}'; dyn() lets types mix")),
        };
        Ok(Item { value, optional })
    }
}

/// Selecting from an optional selects from what it holds, and gives an optional.
pub(super) fn unwrap_optional(ty: &Type) -> (&Type, bool) {
    match ty {
        Type::Optional(inner) => (inner, true),
        other => (other, false),
    }
}

pub(crate) fn dotted_name(node: &Node) -> Option<String> {
    match &node.expr {
        Syntax::Ident(name) => Some(name.clone()),
        Syntax::Select(select) => Some(format!("{}.{}", dotted_name(&select.operand)?, select.field)),
        _ => None,
    }
}

fn literal(value: &LiteralValue) -> Literal {
    match value {
        LiteralValue::Null => Literal::Null,
        LiteralValue::Boolean(value) => Literal::Bool(*value.inner()),
        LiteralValue::Int(value) => Literal::Int(*value.inner()),
        LiteralValue::UInt(value) => Literal::Uint(*value.inner()),
        LiteralValue::Double(value) => Literal::Double(*value.inner()),
        LiteralValue::String(value) => Literal::String(value.inner().into()),
        LiteralValue::Bytes(value) => Literal::Bytes(value.inner().into()),
    }
}
