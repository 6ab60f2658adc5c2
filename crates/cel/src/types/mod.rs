//! The types that the checker works with.

mod shape;

use std::{fmt, sync::Arc};

pub(crate) use shape::{Form, ListType, Shape};

/// The type of the object that a mutating policy changes. Its parts are named by their paths, as `Object.spec`.
pub(crate) const OBJECT: &str = "Object";
pub(crate) const JSON_PATCH: &str = "JSONPatch";

/// What a value is at run time, without the types of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Duration,
    Timestamp,
    Type,
    List,
    Map,
    Optional,
    Quantity,
    Url,
    Ip,
    Cidr,
    Semver,
    Format,
    Authorizer,
    PathCheck,
    GroupCheck,
    ResourceCheck,
    Decision,
}

const NAMES: [(Kind, &str); 24] = [
    (Kind::Null, "null_type"),
    (Kind::Bool, "bool"),
    (Kind::Int, "int"),
    (Kind::Uint, "uint"),
    (Kind::Double, "double"),
    (Kind::String, "string"),
    (Kind::Bytes, "bytes"),
    (Kind::Duration, "google.protobuf.Duration"),
    (Kind::Timestamp, "google.protobuf.Timestamp"),
    (Kind::Type, "type"),
    (Kind::List, "list"),
    (Kind::Map, "map"),
    (Kind::Optional, "optional_type"),
    (Kind::Quantity, "kubernetes.Quantity"),
    (Kind::Url, "kubernetes.URL"),
    (Kind::Ip, "net.IP"),
    (Kind::Cidr, "net.CIDR"),
    (Kind::Semver, "kubernetes.Semver"),
    (Kind::Format, "kubernetes.NamedFormat"),
    (Kind::Authorizer, "kubernetes.authorization.Authorizer"),
    (Kind::PathCheck, "kubernetes.authorization.PathCheck"),
    (Kind::GroupCheck, "kubernetes.authorization.GroupCheck"),
    (Kind::ResourceCheck, "kubernetes.authorization.ResourceCheck"),
    (Kind::Decision, "kubernetes.authorization.Decision"),
];

impl Kind {
    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(kind, _)| *kind == self).map_or("", |(_, name)| name)
    }

    /// The kind that an expression means by a name such as `int` or `net.IP`.
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(_, known)| *known == name).map(|(kind, _)| *kind)
    }

    /// The kind whose name ends in this word, as signatures abbreviate it.
    pub fn abbreviated(word: &str) -> Option<Self> {
        NAMES.iter().find(|(_, name)| name.rsplit('.').next() == Some(word)).map(|(kind, _)| *kind)
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Int | Self::Uint | Self::Double)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::String | Self::Bytes)
    }

    pub fn is_ordered(self) -> bool {
        self.is_number() || self.is_text() || matches!(self, Self::Bool | Self::Duration | Self::Timestamp)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Type {
    /// Known only at run time.
    Dyn,
    /// Not decided by anything yet, as the items of `[]`.
    Open,
    /// A type without parts.
    Plain(Kind),
    List(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    Optional(Arc<Type>),
    /// Each place in a schema is a type of its own.
    Object(Arc<Shape>),
    /// What an initialiser gives, by its name.
    Named(Arc<str>),
    /// A letter in a signature. `O` stands for an ordered type, `N` and `M` for numbers, and others for any type.
    Parameter(char),
}

/// What a signature's letters stand for in one call.
pub(crate) type Bindings = Vec<(char, Type)>;

impl Type {
    pub const BOOL: Self = Self::Plain(Kind::Bool);
    pub const INT: Self = Self::Plain(Kind::Int);
    pub const STRING: Self = Self::Plain(Kind::String);

    pub fn list(item: Self) -> Self {
        Self::List(item.into())
    }

    pub fn map(key: Self, value: Self) -> Self {
        Self::Map(key.into(), value.into())
    }

    pub fn optional(inner: Self) -> Self {
        Self::Optional(inner.into())
    }

    /// The kind that every value of this type has.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Plain(kind) => Some(*kind),
            Self::List(_) => Some(Kind::List),
            Self::Map(..) | Self::Object(_) | Self::Named(_) => Some(Kind::Map),
            Self::Optional(_) => Some(Kind::Optional),
            Self::Dyn | Self::Open | Self::Parameter(_) => None,
        }
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.kind() == Some(kind)
    }

    pub fn is_named(&self, name: &str) -> bool {
        matches!(self, Self::Named(own) if **own == *name)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Dyn | Self::Open)
    }

    /// Whether the type has more than this many parts. Types share their parts, so a short expression can build a
    /// huge one; counting stops at the limit.
    pub fn is_larger_than(&self, limit: usize) -> bool {
        fn count(ty: &Type, left: usize) -> Option<usize> {
            let left = left.checked_sub(1)?;
            match ty {
                Type::List(inner) | Type::Optional(inner) => count(inner, left),
                Type::Map(key, value) => count(value, count(key, left)?),
                _ => Some(left),
            }
        }
        count(self, limit).is_none()
    }

    /// The type that covers both, as for the branches of a conditional.
    pub fn join(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Dyn, _) | (_, Self::Dyn) => Some(Self::Dyn),
            (Self::Plain(Kind::Null), nullable) | (nullable, Self::Plain(Kind::Null)) if nullable.is_nullable() => {
                Some(nullable.clone())
            }
            _ => self.merge(other, Self::join),
        }
    }

    /// The one type that both are, as the items of a literal must be. Here `dyn` is a type like any other.
    pub fn same(&self, other: &Self) -> Option<Self> {
        self.merge(other, Self::same)
    }

    fn merge(&self, other: &Self, parts: fn(&Self, &Self) -> Option<Self>) -> Option<Self> {
        match (self, other) {
            (Self::Open, decided) | (decided, Self::Open) => Some(decided.clone()),
            (Self::Dyn, Self::Dyn) => Some(Self::Dyn),
            (Self::Plain(a), Self::Plain(b)) if a == b => Some(self.clone()),
            (Self::Object(a), Self::Object(b)) if Arc::ptr_eq(a, b) => Some(self.clone()),
            (Self::Named(a), Self::Named(b)) if a == b => Some(self.clone()),
            (Self::List(a), Self::List(b)) => Some(Self::list(parts(a, b)?)),
            (Self::Optional(a), Self::Optional(b)) => Some(Self::optional(parts(a, b)?)),
            (Self::Map(a, x), Self::Map(b, y)) => Some(Self::map(parts(a, b)?, parts(x, y)?)),
            _ => None,
        }
    }

    fn is_nullable(&self) -> bool {
        match self {
            Self::Object(_) | Self::Named(_) | Self::Optional(_) => true,
            Self::Plain(kind) => !kind.is_number() && !kind.is_text() && !matches!(kind, Kind::Bool | Kind::Type),
            _ => false,
        }
    }

    /// Whether an argument of type `given` suits this parameter. Letters are bound on the way.
    pub fn accepts(&self, given: &Self, bindings: &mut Bindings) -> bool {
        let mut part = |wanted: &Self, given: &Self| wanted.accepts(given, bindings);
        match (self, given) {
            (Self::List(wanted), Self::List(given)) | (Self::Optional(wanted), Self::Optional(given)) => {
                part(wanted, given)
            }
            (Self::Map(key, value), Self::Map(given_key, given_value)) => {
                part(key, given_key) && part(value, given_value)
            }
            (Self::List(wanted) | Self::Optional(wanted), Self::Dyn | Self::Open) => part(wanted, given),
            (Self::Map(key, value), Self::Dyn | Self::Open) => part(key, given) && part(value, given),
            (Self::Parameter(letter), _) => {
                let earlier = bindings.iter().rfind(|(bound, _)| bound == letter);
                let joined = earlier.map_or(Some(given.clone()), |(_, earlier)| earlier.join(given));
                let fits = given.kind().is_none_or(|kind| self.admits(kind));
                joined.filter(|_| fits).map(|joined| bindings.push((*letter, joined))).is_some()
            }
            _ => self.join(given).is_some(),
        }
    }

    /// Whether a value of this kind suits this parameter.
    pub fn admits(&self, kind: Kind) -> bool {
        match self {
            Self::Parameter('O') => kind.is_ordered(),
            Self::Parameter('N' | 'M') => kind.is_number(),
            _ => self.kind().is_none_or(|own| own == kind),
        }
    }

    pub fn substitute(&self, bindings: &Bindings) -> Self {
        match self {
            Self::Parameter(letter) => {
                bindings.iter().rfind(|(bound, _)| bound == letter).map_or(Self::Open, |(_, ty)| ty.clone())
            }
            Self::List(item) => Self::list(item.substitute(bindings)),
            Self::Optional(inner) => Self::optional(inner.substitute(bindings)),
            Self::Map(key, value) => Self::map(key.substitute(bindings), value.substitute(bindings)),
            _ => self.clone(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dyn | Self::Open | Self::Parameter(_) => f.write_str("dyn"),
            Self::Plain(kind) => f.write_str(kind.name()),
            Self::List(item) => write!(f, "list({item})"),
            Self::Map(key, value) => write!(f, "map({key}, {value})"),
            Self::Optional(inner) => write!(f, "optional_type({inner})"),
            Self::Object(_) => f.write_str("object"),
            Self::Named(name) => f.write_str(name),
        }
    }
}
