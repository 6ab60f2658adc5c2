//! Checks the object initialisers of mutating policies: `Object{...}`, `Object.spec{...}` and `JSONPatch{...}`.

use cel::{
    IdedExpr as Node,
    common::ast::{EntryExpr, StructExpr},
};

use super::checker::{Checked, Checker, fault};
use crate::{
    expr::{Expr, Op},
    types::{JSON_PATCH, OBJECT, Type},
};

impl Checker<'_> {
    pub fn initialiser(&mut self, node: &Node, syntax: &StructExpr) -> Checked {
        let name = syntax.type_name.trim_start_matches('.');
        if !self.declarations.has_patch_types || (name != JSON_PATCH && name.split('.').next() != Some(OBJECT)) {
            return fault(node, format!("undeclared reference to '{name}'"));
        }
        let mut fields = Vec::new();
        for entry in &syntax.entries {
            let EntryExpr::StructField(entry) = &entry.expr else { return fault(node, "syntax error") };
            let (field, mut given) = (&entry.field, Type::Open);
            let wanted = field_type(node, name, field)?;
            let item = self.item(&entry.value, entry.optional, &mut given)?;
            if wanted.join(&given).is_none() {
                return fault(&entry.value, format!("the field '{field}' has type '{wanted}', but found '{given}'"));
            }
            fields.push((field.clone(), item));
        }
        Ok(Expr { op: Op::Initialiser { name: name.into(), fields }, ty: Type::Named(name.into()) })
    }
}

/// A policy may match many kinds, so an `Object` has any field, of any type.
pub(super) fn field_type(node: &Node, type_name: &str, field: &str) -> Checked<Type> {
    match (type_name, field) {
        (JSON_PATCH, "op" | "path" | "from") => Ok(Type::STRING),
        (JSON_PATCH, _) if field != "value" => fault(node, format!("undefined field '{field}'")),
        _ => Ok(Type::Dyn),
    }
}
