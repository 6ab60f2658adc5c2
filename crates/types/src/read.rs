//! Structs straight from JSON text, with no tree between.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{FieldsV1, Json};

/// A struct, map or list, as something to be filled.
pub trait Parts {
    /// A struct's field, or a map's entry, which is made if it is absent.
    fn member(&mut self, _name: &str) -> Option<&mut dyn Json> {
        None
    }

    /// Appends a zero value to a list.
    fn item(&mut self) -> Option<&mut dyn Json> {
        None
    }

    /// The one member that stays text.
    fn fields_v1(&mut self) -> Option<&mut Option<FieldsV1>> {
        None
    }
}

/// Makes of a zero value what [`Json::from_value`] would make of `text`, which must be compact and sorted, and
/// whose depth its writer has bounded.
pub fn read_into(target: &mut dyn Json, text: &str) -> serde_json::Result<()> {
    let mut source = serde_json::Deserializer::from_str(text);
    source.disable_recursion_limit();
    Place(target).deserialize(&mut source)?;
    source.end()
}

struct Place<'a>(&'a mut dyn Json);

impl<'de> DeserializeSeed<'de> for Place<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        source.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<E>(self, scalar: $type) -> Result<(), E> {
            self.0.assign(scalar.into());
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Place<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<(), E> {
        self.0.assign(Value::Null);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        let Some(list) = self.0.parts() else {
            return Value::deserialize(SeqAccessDeserializer::new(source)).map(|tree| self.0.assign(tree));
        };
        while source.next_element_seed(NextItem(list))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        let Some(object) = self.0.parts() else {
            return Value::deserialize(MapAccessDeserializer::new(source)).map(|tree| self.0.assign(tree));
        };
        while let Some(member) = source.next_key_seed(Named(object))? {
            match member {
                Target::Member(member) => source.next_value_seed(Place(member))?,
                Target::FieldsV1 => {
                    let text: Option<&RawValue> = source.next_value()?;
                    if let Some(place) = object.fields_v1() {
                        *place = text.map(|text| FieldsV1::from_text(text.get()));
                    }
                }
                Target::Unknown => _ = source.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

struct NextItem<'a>(&'a mut dyn Parts);

impl<'de> DeserializeSeed<'de> for NextItem<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        match self.0.item() {
            Some(item) => Place(item).deserialize(source),
            None => IgnoredAny::deserialize(source).map(drop),
        }
    }
}

enum Target<'a> {
    Member(&'a mut dyn Json),
    FieldsV1,
    Unknown,
}

/// Reads a key as the member that it names.
struct Named<'a>(&'a mut dyn Parts);

impl<'a, 'de> DeserializeSeed<'de> for Named<'a> {
    type Value = Target<'a>;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Self::Value, D::Error> {
        source.deserialize_str(self)
    }
}

impl<'a> Visitor<'_> for Named<'a> {
    type Value = Target<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, name: &str) -> Result<Self::Value, E> {
        if name == "fieldsV1" && self.0.fields_v1().is_some() {
            return Ok(Target::FieldsV1);
        }
        Ok(self.0.member(name).map_or(Target::Unknown, Target::Member))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::core::v1::Pod;

    #[test]
    fn text_gives_what_its_tree_gives() {
        let containers = json!([{"args": ["a\n", null], "ports": {"a": 1}, "securityContext": {}}, null]);
        let cases = [
            json!({"metadata": {"labels": {"a\"": "é", "b": null}, "managedFields": [{"fieldsV1": {"f:a": {}}}]}}),
            json!({"metadata": {"labels": {"fieldsV1": "a"}, "managedFields": [{"fieldsV1": null}, {"fieldsV1": [1]}]}}),
            json!({"spec": {"containers": containers, "priority": 0, "affinity": null, "overhead": {"a": 0.5}}}),
            json!({"unknown": [{"spec": 1}], "spec": [1], "status": {"phase": {}, "startTime": "2020-01-01T00:00:00Z"}}),
        ];
        for tree in cases {
            let mut pod = Pod::default();
            read_into(&mut pod, &tree.to_string()).unwrap();
            assert_eq!(pod, Pod::from_value(tree));
        }
        assert!(read_into(&mut Pod::default(), r#"{"spec":{}} x"#).is_err());
    }
}
