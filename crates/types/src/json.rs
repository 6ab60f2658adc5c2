//! Conversion between the structs and untyped JSON.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use kelson_meta::Quantity;
use serde_json::{Map, Value};

/// A value that converts to and from JSON as its Go counterpart does.
pub trait Json {
    /// Expects a normalised value. Anything of the wrong type becomes the zero value.
    fn from_value(value: Value) -> Self;

    /// Follows `omitempty`. An empty list or map that must be written is `null`, as it is after storage in Kubernetes.
    fn to_value(&self) -> Value;
}

/// What the generated code uses.
pub(crate) mod prelude {
    pub use std::collections::BTreeMap;

    pub use kelson_meta::Quantity;
    pub use serde_json::{Map, Value};

    pub use crate::{IntOrString, Json, MicroTime, Time};

    pub fn each_member(object: Value, visit: &mut dyn FnMut(&str, Value)) {
        if let Value::Object(members) = object {
            members.into_iter().for_each(|(key, member)| visit(&key, member));
        }
    }

    /// Whole objects in a list, such as a StatefulSet's claim templates, are shown with their kind.
    pub fn with_kinds(mut list: Value, api_version: &str, kind: &str) -> Value {
        for object in list.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            put(object, "apiVersion", api_version.into());
            put(object, "kind", kind.into());
        }
        list
    }

    pub fn put(map: &mut Map<String, Value>, key: &str, member: Value) {
        map.insert(key.to_owned(), member);
    }
}

macro_rules! scalars {
    ($($type:ty: $read:expr;)*) => {$(
        impl Json for $type {
            fn from_value(value: Value) -> Self {
                $read(&value).unwrap_or_default()
            }

            fn to_value(&self) -> Value {
                Value::from(*self)
            }
        }
    )*};
}

scalars! {
    bool: Value::as_bool;
    i32: |value: &Value| i32::try_from(value.as_i64()?).ok();
    i64: Value::as_i64;
}

impl Json for f64 {
    fn from_value(value: Value) -> Self {
        value.as_f64().unwrap_or_default()
    }

    /// Go writes a whole number without a fraction.
    fn to_value(&self) -> Value {
        let whole = *self as i64;
        if whole as f64 == *self && whole != i64::MAX { whole.into() } else { (*self).into() }
    }
}

impl Json for String {
    fn from_value(value: Value) -> Self {
        if let Value::String(text) = value { text } else { Self::new() }
    }

    fn to_value(&self) -> Value {
        Value::String(self.clone())
    }
}

impl Json for Vec<u8> {
    fn from_value(value: Value) -> Self {
        value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()).unwrap_or_default()
    }

    fn to_value(&self) -> Value {
        Value::String(BASE64_STANDARD.encode(self))
    }
}

impl Json for Quantity {
    fn from_value(value: Value) -> Self {
        match value {
            Value::String(text) => Self::parse(&text).unwrap_or_default(),
            other => Self::parse(&other.to_string()).unwrap_or_default(),
        }
    }

    fn to_value(&self) -> Value {
        Value::String(self.to_string())
    }
}

impl Json for Value {
    fn from_value(value: Value) -> Self {
        value
    }

    fn to_value(&self) -> Value {
        self.clone()
    }
}

impl<T: Json> Json for Option<T> {
    fn from_value(value: Value) -> Self {
        if value.is_null() { None } else { Some(T::from_value(value)) }
    }

    fn to_value(&self) -> Value {
        match self {
            Some(value) => value.to_value(),
            None => Value::Null,
        }
    }
}

impl<T: Json> Json for Box<T> {
    fn from_value(value: Value) -> Self {
        Self::new(T::from_value(value))
    }

    fn to_value(&self) -> Value {
        T::to_value(self)
    }
}

// Plain loops below: iterator adapters would be instantiated for each of some 250 element types.

impl<T: Json> Json for Vec<T> {
    fn from_value(value: Value) -> Self {
        let Value::Array(elements) = value else { return Self::new() };
        let mut list = Self::with_capacity(elements.len());
        for element in elements {
            list.push(T::from_value(element));
        }
        list
    }

    fn to_value(&self) -> Value {
        let mut elements = Vec::with_capacity(self.len());
        for element in self {
            elements.push(element.to_value());
        }
        if elements.is_empty() { Value::Null } else { Value::Array(elements) }
    }
}

impl<T: Json> Json for BTreeMap<String, T> {
    fn from_value(value: Value) -> Self {
        let mut map = Self::new();
        if let Value::Object(members) = value {
            for (key, member) in members {
                map.insert(key, T::from_value(member));
            }
        }
        map
    }

    fn to_value(&self) -> Value {
        let mut members = Map::new();
        for (key, member) in self {
            members.insert(key.clone(), member.to_value());
        }
        if members.is_empty() { Value::Null } else { Value::Object(members) }
    }
}
