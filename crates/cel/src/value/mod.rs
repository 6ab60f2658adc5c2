//! Run-time values. They borrow from the object under test, which is never copied or converted as a whole.

mod authorizer;
mod collections;
mod compare;
mod text;
pub(crate) mod time;
mod url;

use std::{borrow::Cow, net::IpAddr, rc::Rc};

pub(crate) use authorizer::Question;
pub use authorizer::{Access, Authorizer, Decision};
use base64::{Engine, prelude::BASE64_STANDARD, prelude::BASE64_URL_SAFE};
pub(crate) use collections::{Entries, Key, List, Map};
pub(crate) use compare::exact_integer;
use ipnet::IpNet;
use kelson_meta::{Quantity, names::Verdict};
use kelson_schema::Pattern;
use serde_json::Value as Json;
pub(crate) use text::Text;
use time::{Duration, Timestamp};
pub(crate) use url::Url;

use crate::{
    EvalError,
    error::Result,
    types::Kind,
    types::{Form, Shape},
};

/// How deeply the values that expressions build may nest, so that walking one cannot overflow the stack.
const MAX_DEPTH: u16 = 64;

#[derive(Clone)]
pub(crate) enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text<'a>),
    Bytes(Rc<Cow<'a, [u8]>>),
    Duration(Duration),
    Timestamp(Timestamp),
    Type(Kind),
    List(List<'a>),
    /// A map or an object.
    Map(Map<'a>),
    Initialised(Rc<Initialised<'a>>),
    Optional(Option<Rc<Value<'a>>>),
    /// A string literal that was compiled as a regular expression.
    Pattern(&'a Pattern),
    Quantity(Rc<Quantity>),
    Url(Rc<Url>),
    Ip(IpAddr),
    Cidr(IpNet),
    Semver(Rc<semver::Version>),
    Format(&'static NamedFormat),
    /// The authorizer, or a question to it that is still being put together.
    Question(Rc<Question<'a>>),
    Decision(Rc<Decision>),
}

/// What an initialiser such as `Object.spec{...}` gives.
pub(crate) struct Initialised<'a> {
    pub name: &'a str,
    pub fields: Map<'a>,
}

pub(crate) struct NamedFormat {
    pub name: &'static str,
    pub check: fn(&str) -> Verdict,
}

impl<'a> Value<'a> {
    /// Without a shape, the JSON alone decides the type.
    pub fn from_json(json: &'a Json, shape: Option<&'a Shape>) -> Result<Self> {
        Ok(match (json, shape.map(|shape| &shape.form)) {
            (Json::Null, _) => Self::Null,
            (Json::Bool(value), _) => Self::Bool(*value),
            (Json::Number(number), form) => match (number.as_i64(), number.as_f64().unwrap_or(f64::NAN), form) {
                (_, number, Some(Form::Scalar(Kind::Double))) => Self::Double(number),
                (Some(integer), ..) => Self::Int(integer),
                (None, number, Some(Form::Scalar(Kind::Int) | Form::Dyn)) => {
                    Self::Int(exact_integer(number).ok_or_else(EvalError::overflow)?)
                }
                (None, number, _) => Self::Double(number),
            },
            (Json::String(text), Some(Form::Scalar(Kind::Bytes))) => {
                let bytes = BASE64_STANDARD.decode(text).or_else(|_| BASE64_URL_SAFE.decode(text));
                bytes.map_err(|_| EvalError::not_a("base64", text))?.into()
            }
            (Json::String(text), Some(Form::Scalar(Kind::Duration))) => Self::Duration(Duration::parse_loosely(text)?),
            (Json::String(text), Some(Form::Scalar(Kind::Timestamp))) => Self::Timestamp(Timestamp::parse(text)?),
            (Json::String(text), Some(Form::Date)) => Self::Timestamp(Timestamp::parse_date(text)?),
            (Json::String(text), _) => text.as_str().into(),
            (Json::Array(items), _) => Self::List(List::from_json(items, shape)),
            (Json::Object(members), _) => Self::Map(Map::Json(members, shape)),
        })
    }

    pub fn optional(held: Option<Self>) -> Self {
        Self::Optional(held.map(Rc::new))
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Null => Kind::Null,
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Int,
            Self::Uint(_) => Kind::Uint,
            Self::Double(_) => Kind::Double,
            Self::String(_) | Self::Pattern(_) => Kind::String,
            Self::Bytes(_) => Kind::Bytes,
            Self::Duration(_) => Kind::Duration,
            Self::Timestamp(_) => Kind::Timestamp,
            Self::Type(_) => Kind::Type,
            Self::List(_) => Kind::List,
            Self::Map(_) | Self::Initialised(_) => Kind::Map,
            Self::Optional(_) => Kind::Optional,
            Self::Quantity(_) => Kind::Quantity,
            Self::Url(_) => Kind::Url,
            Self::Ip(_) => Kind::Ip,
            Self::Cidr(_) => Kind::Cidr,
            Self::Semver(_) => Kind::Semver,
            Self::Format(_) => Kind::Format,
            Self::Question(question) => question.kind,
            Self::Decision(_) => Kind::Decision,
        }
    }

    /// The bytes of a text, the items of a collection, or else one. It takes constant time.
    pub fn size(&self) -> usize {
        match self {
            Self::List(list) => list.len(),
            Self::Map(map) => map.len(),
            Self::String(_) | Self::Bytes(_) | Self::Pattern(_) => self.text_bytes(),
            _ => 1,
        }
    }

    /// How much text a function may have to read in this value itself, leaving out its items.
    pub fn text_bytes(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Pattern(pattern) => pattern.as_str().len(),
            Self::Url(url) => url.len(),
            Self::Semver(version) => version.pre.len(),
            _ => 0,
        }
    }

    pub fn as_bool(&self) -> Result<bool> {
        match self {
            Self::Bool(value) => Ok(*value),
            _ => Err(EvalError::no_overload()),
        }
    }

    pub fn as_optional(&self) -> Result<Option<&Self>> {
        match self {
            Self::Optional(held) => Ok(held.as_deref()),
            _ => Err(EvalError::no_overload()),
        }
    }

    /// Every newly built value passes through here.
    pub fn within_depth(self) -> Result<Self> {
        match self.depth() > MAX_DEPTH {
            true => Err(EvalError::new(format!("a value nests more than {MAX_DEPTH} levels deep"))),
            false => Ok(self),
        }
    }

    /// Zero for what no expression has built.
    pub fn depth(&self) -> u16 {
        match self {
            Self::List(list) => list.depth(),
            Self::Map(Map::Built(_, depth)) => *depth,
            Self::Initialised(object) if let Map::Built(_, depth) = object.fields => depth,
            Self::Optional(Some(held)) => held.depth() + 1,
            _ => 0,
        }
    }
}

impl From<bool> for Value<'_> {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for Value<'_> {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Self::Int(i64::try_from(count).unwrap_or(i64::MAX))
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(Text::Borrowed(text))
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::String(Text::Shared(text.into()))
    }
}

impl From<Vec<u8>> for Value<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(Rc::new(Cow::Owned(bytes)))
    }
}

impl<'a> From<Vec<Value<'a>>> for Value<'a> {
    fn from(items: Vec<Value<'a>>) -> Self {
        Self::List(List::new(items))
    }
}
