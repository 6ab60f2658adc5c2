//! Equality and order.

use std::cmp::Ordering;

use super::Value;
use crate::{EvalError, error::Result, meter::Meter};

impl Value<'_> {
    /// Values of different types are unequal, except for numbers.
    pub fn equals(&self, other: &Self, meter: &Meter) -> Result<bool> {
        meter.compare()?;
        meter.read_bytes(self.text_bytes().min(other.text_bytes()))?;
        Ok(match (self, other) {
            (Self::Null, Self::Null) | (Self::Optional(None), Self::Optional(None)) => true,
            (Self::String(left), Self::String(right)) => left == right,
            (Self::Optional(Some(left)), Self::Optional(Some(right))) => left.equals(right, meter)?,
            (Self::List(left), Self::List(right)) => left.equals(right, meter)?,
            (Self::Map(left), Self::Map(right)) => left.equals(right, meter)?,
            (Self::Initialised(left), Self::Initialised(right)) => {
                left.name == right.name && left.fields.equals(&right.fields, meter)?
            }
            (Self::Type(left), Self::Type(right)) => left == right,
            (Self::Quantity(left), Self::Quantity(right)) => left == right,
            (Self::Url(left), Self::Url(right)) => left == right,
            (Self::Ip(left), Self::Ip(right)) => left == right,
            (Self::Cidr(left), Self::Cidr(right)) => left == right,
            (Self::Semver(left), Self::Semver(right)) => left.cmp_precedence(right).is_eq(),
            (Self::Format(left), Self::Format(right)) => left.name == right.name,
            _ => self.partial_order(other) == Some(Ordering::Equal),
        })
    }

    pub fn order(&self, other: &Self) -> Result<Ordering> {
        self.partial_order(other).ok_or_else(|| match self.kind().is_number() && other.kind().is_number() {
            true => EvalError::new("NaN has no order"),
            false => EvalError::no_overload(),
        })
    }

    fn partial_order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Bool(left), Self::Bool(right)) => Some(left.cmp(right)),
            (Self::String(left), Self::String(right)) => Some(left.cmp(right)),
            (Self::Bytes(left), Self::Bytes(right)) => Some(left.cmp(right)),
            (Self::Duration(left), Self::Duration(right)) => Some(left.cmp(right)),
            (Self::Timestamp(left), Self::Timestamp(right)) => Some(left.utc().cmp(&right.utc())),
            (Self::Double(_), _) | (_, Self::Double(_)) => self.as_f64()?.partial_cmp(&other.as_f64()?),
            _ => Some(self.as_integer()?.cmp(&other.as_integer()?)),
        }
    }

    pub fn as_integer(&self) -> Option<i128> {
        match self {
            Self::Int(value) => Some((*value).into()),
            Self::Uint(value) => Some((*value).into()),
            _ => None,
        }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Double(value) => Some(*value),
            _ => self.as_integer().map(|integer| integer as f64),
        }
    }
}

/// The integer that a double is, if it is one.
pub(crate) fn exact_integer(number: f64) -> Option<i64> {
    (number.fract() == 0.0).then(|| i64::try_from(number as i128).ok()).flatten()
}
