//! The scalars that have a JSON form of their own.

use std::fmt;

use jiff::Timestamp;
use kelson_meta::rfc3339::{self, Precision};
use serde_json::Value;

use crate::Json;

macro_rules! time {
    ($(#[$doc:meta])* $name:ident, $precision:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name {
            unix_micros: i64,
        }

        impl $name {
            pub fn is_zero(&self) -> bool {
                self.unix_micros == rfc3339::ZERO
            }

            /// The instant, unless it is the zero time.
            pub fn if_set(&self) -> Option<Timestamp> {
                (!self.is_zero()).then(|| self.timestamp())
            }

            /// The zero time is in the year 1.
            pub fn timestamp(&self) -> Timestamp {
                Timestamp::from_microsecond(self.unix_micros).unwrap_or(Timestamp::MAX)
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self { unix_micros: rfc3339::ZERO }
            }
        }

        impl From<Timestamp> for $name {
            fn from(timestamp: Timestamp) -> Self {
                Self { unix_micros: $precision.truncate(timestamp.as_microsecond()) }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&rfc3339::format(self.unix_micros, $precision).unwrap_or_default())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Json for $name {
            fn from_value(value: Value) -> Self {
                let unix_micros = value.as_str().and_then(|text| rfc3339::parse(text, $precision));
                Self { unix_micros: unix_micros.unwrap_or(rfc3339::ZERO) }
            }

            fn to_value(&self) -> Value {
                if self.is_zero() { Value::Null } else { rfc3339::format(self.unix_micros, $precision).into() }
            }
        }
    };
}

time! {
    /// A time in whole seconds. The default is Go's zero time, which JSON shows as `null`.
    Time, Precision::Seconds
}

time! {
    /// A time in microseconds. The default is Go's zero time, which JSON shows as `null`.
    MicroTime, Precision::Micros
}

/// A port number or name, or a count or percentage.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum IntOrString {
    Int(i32),
    String(String),
}

impl Default for IntOrString {
    fn default() -> Self {
        Self::Int(0)
    }
}

impl From<i32> for IntOrString {
    fn from(number: i32) -> Self {
        Self::Int(number)
    }
}

impl From<&str> for IntOrString {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl fmt::Display for IntOrString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::String(text) => text.fmt(f),
        }
    }
}

impl Json for IntOrString {
    fn from_value(value: Value) -> Self {
        match value {
            Value::String(text) => Self::String(text),
            number => Self::Int(i32::from_value(number)),
        }
    }

    fn to_value(&self) -> Value {
        match self {
            Self::Int(number) => number.to_value(),
            Self::String(text) => text.to_value(),
        }
    }
}
