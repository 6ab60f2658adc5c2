//! Conversion between the structs and untyped JSON.

use std::collections::BTreeMap;
use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use kelson_meta::Quantity;
use serde_json::Value;

use crate::Parts;
use crate::text::{write_list, write_object, write_string};

/// A value that converts to and from JSON as its Go counterpart does.
pub trait Json: Assign {
    /// Expects a normalised value. Anything of the wrong type becomes the zero value.
    fn from_value(value: Value) -> Self
    where
        Self: Sized;

    /// Follows `omitempty`. An empty list or map that must be written is `null`, as it is after storage in Kubernetes.
    fn to_value(&self) -> Value;

    /// Whether `null` stands for the empty value, and not for an absent one.
    fn is_null_when_empty() -> bool
    where
        Self: Sized,
    {
        false
    }

    /// Appends the compact text of [`Json::to_value`]. Containers do so without building the tree.
    fn write(&self, out: &mut Vec<u8>) {
        self.to_value().write(out);
    }

    /// Visits the members of a struct or a JSON object, in the order of their names.
    fn members(&self, _visit: &mut Visit) {}

    /// Visits the items of a list.
    fn items(&self, _visit: &mut dyn FnMut(&dyn Json)) {}

    /// The struct, map or list that this is or points to. An absent one is made. Scalars and trees are only assigned.
    fn parts(&mut self) -> Option<&mut dyn Parts> {
        None
    }
}

/// [`Json::from_value`] in place, for a value whose type is erased.
pub trait Assign {
    fn assign(&mut self, value: Value);
}

impl<T: Json> Assign for T {
    fn assign(&mut self, value: Value) {
        *self = T::from_value(value);
    }
}

pub type Visit<'a> = dyn FnMut(&str, &dyn Json) + 'a;

/// What the generated code uses.
pub(crate) mod prelude {
    pub use std::collections::BTreeMap;

    pub use kelson_meta::Quantity;
    pub use kelson_table::{Gate, Gates, Profile};
    pub use serde_json::{Map, Value};

    pub(crate) use crate::text::write_struct;
    pub use crate::{Described, FieldsV1, Gated, IntOrString, Json, Member, MicroTime, Parts, Time, Visit};

    pub fn is_set<T: Default + PartialEq>(field: &T) -> bool {
        *field != T::default()
    }

    pub fn assign_members(target: &mut dyn Parts, object: Value) {
        let Value::Object(members) = object else { return };
        for (name, value) in members {
            if let Some(member) = target.member(&name) {
                member.assign(value);
            }
        }
    }

    /// Whole objects in a list, such as a StatefulSet's claim templates, are shown with their kind.
    pub fn with_kinds(mut list: Value, api_version: &str, kind: &str) -> Value {
        for object in list.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            object.insert("apiVersion".into(), api_version.into());
            object.insert("kind".into(), kind.into());
        }
        list
    }

    pub fn object_value(object: &dyn Json) -> Value {
        let mut map = Map::new();
        object.members(&mut |name, member| drop(map.insert(name.to_owned(), member.to_value())));
        Value::Object(map)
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

            fn write(&self, out: &mut Vec<u8>) {
                // A scalar always serialises, and a `Vec` takes any write.
                let _ = serde_json::to_writer(out, self);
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

    fn write(&self, out: &mut Vec<u8>) {
        write_string(self, out);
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

    fn write(&self, out: &mut Vec<u8>) {
        // It has nothing to escape, and a `Vec` takes any write.
        let _ = write!(out, "\"{self}\"");
    }
}

impl Json for Value {
    fn from_value(value: Value) -> Self {
        value
    }

    fn to_value(&self) -> Value {
        self.clone()
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::String(text) => write_string(text, out),
            Self::Object(_) => write_object(self, out),
            Self::Array(items) => write_list(items.len(), &|at| &items[at], out),
            // A scalar always serialises, and a `Vec` takes any write.
            scalar => drop(serde_json::to_writer(out, scalar)),
        }
    }

    fn members(&self, visit: &mut Visit) {
        if let Self::Object(members) = self {
            members.iter().for_each(|(name, member)| visit(name, member));
        }
    }

    fn items(&self, visit: &mut dyn FnMut(&dyn Json)) {
        self.as_array().into_iter().flatten().for_each(|item| visit(item));
    }
}

impl<T: Json + Default> Json for Option<T> {
    fn from_value(value: Value) -> Self {
        if value.is_null() && !T::is_null_when_empty() { None } else { Some(T::from_value(value)) }
    }

    fn to_value(&self) -> Value {
        match self {
            Some(value) => value.to_value(),
            None => Value::Null,
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Some(value) => value.write(out),
            None => Value::Null.write(out),
        }
    }

    fn members(&self, visit: &mut Visit) {
        if let Some(value) = self {
            value.members(visit);
        }
    }

    fn items(&self, visit: &mut dyn FnMut(&dyn Json)) {
        if let Some(value) = self {
            value.items(visit);
        }
    }

    fn parts(&mut self) -> Option<&mut dyn Parts> {
        self.get_or_insert_default().parts()
    }
}

impl<T: Json> Json for Box<T> {
    fn from_value(value: Value) -> Self {
        Self::new(T::from_value(value))
    }

    fn to_value(&self) -> Value {
        T::to_value(self)
    }

    fn write(&self, out: &mut Vec<u8>) {
        T::write(self, out);
    }

    fn members(&self, visit: &mut Visit) {
        T::members(self, visit);
    }

    fn parts(&mut self) -> Option<&mut dyn Parts> {
        T::parts(self)
    }
}

// Plain loops below: iterator adapters would be instantiated for each of some 250 element types.

impl<T: Json + Default> Json for Vec<T> {
    fn from_value(value: Value) -> Self {
        let Value::Array(elements) = value else { return Self::new() };
        let mut list = Self::with_capacity(elements.len());
        for element in elements {
            list.push(T::from_value(element));
        }
        list
    }

    fn is_null_when_empty() -> bool {
        true
    }

    fn to_value(&self) -> Value {
        let mut elements = Vec::with_capacity(self.len());
        for element in self {
            elements.push(element.to_value());
        }
        if elements.is_empty() { Value::Null } else { Value::Array(elements) }
    }

    fn write(&self, out: &mut Vec<u8>) {
        if self.is_empty() { Value::Null.write(out) } else { write_list(self.len(), &|at| &self[at], out) }
    }

    fn items(&self, visit: &mut dyn FnMut(&dyn Json)) {
        for item in self {
            visit(item);
        }
    }

    fn parts(&mut self) -> Option<&mut dyn Parts> {
        Some(self)
    }
}

impl<T: Json + Default> Parts for Vec<T> {
    fn item(&mut self) -> Option<&mut dyn Json> {
        // Most lists have one item, and many items are large.
        if self.is_empty() {
            self.reserve_exact(1);
        }
        Some(self.push_mut(T::default()))
    }
}

impl<T: Json + Default> Json for BTreeMap<String, T> {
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
        if self.is_empty() { Value::Null } else { prelude::object_value(self) }
    }

    fn write(&self, out: &mut Vec<u8>) {
        if self.is_empty() { Value::Null.write(out) } else { write_object(self, out) }
    }

    fn members(&self, visit: &mut Visit) {
        for (name, member) in self {
            visit(name, member);
        }
    }

    fn parts(&mut self) -> Option<&mut dyn Parts> {
        Some(self)
    }
}

impl<T: Json + Default> Parts for BTreeMap<String, T> {
    fn member(&mut self, name: &str) -> Option<&mut dyn Json> {
        Some(self.entry(name.to_owned()).or_default())
    }
}
