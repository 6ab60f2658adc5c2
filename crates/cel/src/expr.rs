//! A checked expression: names are resolved, macros recognised and overloads narrowed.

use std::{borrow::Cow, rc::Rc};

use kelson_schema::Pattern;

use crate::{
    library::Overload,
    types::{Kind, Type},
    value::Value,
};

#[derive(Debug)]
pub(crate) struct Expr {
    pub op: Op,
    pub ty: Type,
}

#[derive(Debug)]
pub(crate) enum Op {
    Literal(Literal),
    /// A position on the evaluator's stack: the globals, then the variables of the loops around it.
    Slot(usize),
    /// One of a policy's lazily evaluated variables.
    Variable(usize),
    Select {
        operand: Box<Expr>,
        field: String,
        mode: Selection,
    },
    Index {
        operand: Box<Expr>,
        index: Box<Expr>,
        optional: bool,
    },
    List(Vec<Item>),
    Map(Vec<(Expr, Item)>),
    /// `Object{a: 1}`
    Initialiser {
        name: String,
        fields: Vec<(String, Item)>,
    },
    /// `&&` if `decisive` is false, and `||` if it is true.
    Logic {
        decisive: bool,
        operands: Box<[Expr; 2]>,
    },
    Conditional(Box<[Expr; 3]>),
    /// `or`, or `orValue` if `unwrap` is set. The second operand runs only if the first is empty.
    Fallback {
        unwrap: bool,
        operands: Box<[Expr; 2]>,
    },
    /// `optMap`, or `optFlatMap` if `flat` is set. The body finds the value in a new slot.
    MapOptional {
        flat: bool,
        operand: Box<Expr>,
        body: Box<Expr>,
    },
    Loop(Box<Loop>),
    /// Several overloads remain where an argument's type is `dyn`.
    Call {
        overloads: Vec<&'static Overload>,
        arguments: Vec<Expr>,
    },
}

#[derive(Debug)]
pub(crate) enum Literal {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(String),
    Bytes(Vec<u8>),
    Type(Kind),
    /// A string that is used as a regular expression, compiled once.
    Pattern(Pattern),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Selection {
    /// `a.b`
    Value,
    /// `a.?b`
    Optional,
    /// `has(a.b)`
    Presence,
}

/// A part of a list or map literal. An optional one is left out if it is empty.
#[derive(Debug)]
pub(crate) struct Item {
    pub value: Expr,
    pub optional: bool,
}

#[derive(Debug)]
pub(crate) struct Loop {
    pub fold: Fold,
    pub range: Expr,
    /// Two variables take the index or key, and the value. One takes a list's item or a map's key.
    pub two_variables: bool,
    pub filter: Option<Expr>,
    pub body: Expr,
}

/// What a loop makes of its body's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fold {
    All,
    Exists,
    ExistsOne,
    List,
    /// A map from the range's indexes or keys.
    Map,
    /// The union of maps.
    Entries,
    /// The range's items, in the order of the results.
    Sorted,
}

impl Expr {
    /// The expressions directly within this one.
    pub fn operands(&self) -> Vec<&Self> {
        match &self.op {
            Op::Literal(_) | Op::Slot(_) | Op::Variable(_) => Vec::new(),
            Op::Select { operand, .. } => vec![operand],
            Op::Index { operand, index: other, .. } | Op::MapOptional { operand, body: other, .. } => {
                vec![operand, other]
            }
            Op::List(items) => items.iter().map(|item| &item.value).collect(),
            Op::Map(entries) => entries.iter().flat_map(|(key, item)| [key, &item.value]).collect(),
            Op::Initialiser { fields, .. } => fields.iter().map(|(_, item)| &item.value).collect(),
            Op::Logic { operands, .. } | Op::Fallback { operands, .. } => operands.iter().collect(),
            Op::Conditional(operands) => operands.iter().collect(),
            Op::Loop(it) => [&it.range, &it.body].into_iter().chain(&it.filter).collect(),
            Op::Call { arguments, .. } => arguments.iter().collect(),
        }
    }
}

impl Literal {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Null => Kind::Null,
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Int,
            Self::Uint(_) => Kind::Uint,
            Self::Double(_) => Kind::Double,
            Self::String(_) | Self::Pattern(_) => Kind::String,
            Self::Bytes(_) => Kind::Bytes,
            Self::Type(_) => Kind::Type,
        }
    }
}

impl<'a> From<&'a Literal> for Value<'a> {
    fn from(literal: &'a Literal) -> Self {
        match literal {
            Literal::Null => Self::Null,
            Literal::Bool(value) => Self::Bool(*value),
            Literal::Int(value) => Self::Int(*value),
            Literal::Uint(value) => Self::Uint(*value),
            Literal::Double(value) => Self::Double(*value),
            Literal::String(text) => text.as_str().into(),
            Literal::Bytes(bytes) => Self::Bytes(Rc::new(Cow::Borrowed(bytes))),
            Literal::Type(kind) => Self::Type(*kind),
            Literal::Pattern(pattern) => Self::Pattern(pattern),
        }
    }
}

impl From<Literal> for Expr {
    fn from(literal: Literal) -> Self {
        Self { ty: Type::Plain(literal.kind()), op: Op::Literal(literal) }
    }
}
