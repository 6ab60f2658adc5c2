//! Builds a [`Value`] from JSON within the limits, and notes repeated keys.

use std::fmt;

use kelson_meta::FieldPath;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Number, Value};

use crate::limits::{Allowance, deeper};

/// Further repeated keys are not named.
pub(crate) const MAX_DUPLICATES: usize = 100;

/// A decoded body.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed {
    pub value: Value,
    /// The paths of keys that appeared more than once. The last value was kept.
    pub duplicates: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Json,
    /// JSON that was sent as YAML, where `1.0` is the integer 1.
    Yaml,
}

pub(crate) fn build<'de, D: Deserializer<'de>>(
    source: D,
    dialect: Dialect,
    allowance: &mut Allowance,
    depth: usize,
) -> Result<Parsed, D::Error> {
    let mut tree = Tree { dialect, allowance, duplicates: Vec::new() };
    let value = Node { tree: &mut tree, path: &FieldPath::ROOT, depth }.deserialize(source)?;
    Ok(Parsed { value, duplicates: tree.duplicates })
}

/// Kubernetes turns YAML into JSON text, where a whole float has its shortest digits and no point.
pub(crate) fn whole_number(number: f64) -> Option<i64> {
    number.to_string().parse().ok()
}

struct Tree<'a> {
    dialect: Dialect,
    allowance: &'a mut Allowance,
    duplicates: Vec<String>,
}

struct Node<'a, 'tree> {
    tree: &'a mut Tree<'tree>,
    path: &'a FieldPath<'a>,
    depth: usize,
}

impl Node<'_, '_> {
    fn scalar<E: Error>(self, value: Value) -> Result<Value, E> {
        self.tree.allowance.spend_on_value(value.as_str().map_or(0, str::len)).map_err(E::custom)?;
        Ok(value)
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_, '_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Node<'_, '_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        self.scalar(Value::Null)
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<Value, E> {
        self.scalar(flag.into())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Value, E> {
        self.scalar(number.into())
    }

    /// Kubernetes has no unsigned integers: a larger one is a float.
    fn visit_u64<E: Error>(self, number: u64) -> Result<Value, E> {
        self.scalar(i64::try_from(number).map_or_else(|_| (number as f64).into(), Value::from))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Value, E> {
        if self.tree.dialect == Dialect::Yaml
            && let Some(whole) = whole_number(number)
        {
            return self.visit_i64(whole);
        }
        self.scalar(Number::from_f64(number).ok_or_else(|| E::custom("a number is not finite"))?.into())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        self.scalar(text.into())
    }

    fn visit_string<E: Error>(self, text: String) -> Result<Value, E> {
        self.scalar(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let depth = deeper(self.depth).map_err(Error::custom)?;
        let mut elements = Vec::new();
        while let Some(element) =
            source.next_element_seed(Node { tree: self.tree, path: &self.path.index(elements.len()), depth })?
        {
            elements.push(element);
        }
        self.scalar(Value::Array(elements))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let depth = deeper(self.depth).map_err(Error::custom)?;
        let mut members = Map::new();
        while let Some(key) = source.next_key_seed(Node { tree: self.tree, path: self.path, depth })? {
            let Value::String(key) = key else { return Err(Error::custom("a key must be a string")) };
            if members.is_empty() {
                self.tree.allowance.spend_on_object().map_err(Error::custom)?;
            }
            let value = source.next_value_seed(Node { tree: self.tree, path: &self.path.child(&key), depth })?;
            match members.entry(key) {
                Entry::Vacant(place) => drop(place.insert(value)),
                Entry::Occupied(mut earlier) => {
                    earlier.insert(value);
                    self.tree.note_duplicate(&self.path.child(earlier.key()));
                }
            }
        }
        self.scalar(Value::Object(members))
    }
}

impl Tree<'_> {
    fn note_duplicate(&mut self, path: &FieldPath) {
        if self.duplicates.len() < MAX_DUPLICATES {
            self.duplicates.push(path.to_string());
        }
    }
}
