//! Slim structs that hold some of a generated struct's fields.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use jiff::Timestamp;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use super::Fits;

/// Declares views: `struct NodeSpec: core::v1::NodeSpec { unschedulable: bool }`.
///
/// Each field has the name that it has in `kelson_types`, and a type that [`Fits`] it. One that is absent or `null`
/// reads as its default. Written as JSON, a view leaves out `None` and what is empty.
macro_rules! view {
    ($($(#[$attribute:meta])* $visibility:vis struct $name:ident: $($source:ident)::+ { $($fields:tt)* })+) => {$(
        view!(@one $(#[$attribute])* $visibility $name, kelson_types::$($source)::+, $($fields)*);
    )+};
    (@one $(#[$attribute:meta])* $visibility:vis $name:ident, $source:ty,
        $($(#[$doc:meta])* $field_visibility:vis $field:ident: $type:ty,)*
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq)]
        $visibility struct $name {
            $($(#[$doc])* $field_visibility $field: $type,)*
        }

        reads!($name: $source { $($field: $source,)* });
        fits!($name: $source { $($field),* });

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let mut object = to.serialize_map(None)?;
                $(if !$crate::typed::Field::is_blank(&self.$field) {
                    object.serialize_entry(key!($source, $field), &self.$field)?;
                })*
                object.end()
            }
        }
    };
}

/// Lets a view stand for a struct, if that has these of its fields.
macro_rules! fits {
    ($name:ident: $source:ty { $($field:ident),* $(,)? }) => {
        impl $crate::typed::Fits<$source> for $name {}

        const _: fn(&$name) = |view| {
            $($crate::typed::fits(&view.$field, <$source as kelson_types::Described>::MEMBERS.$field);)*
        };
    };
}

/// Reads each field under the key that it has in the struct named beside it.
macro_rules! reads {
    ($name:ident: $source:ty { $($field:ident: $owner:ty,)* }) => {
        impl $crate::typed::View for $name {
            type Source = $source;

            fn read_member<'de, A: serde::de::MapAccess<'de>>(
                &mut self,
                position: usize,
                from: &mut A,
            ) -> std::result::Result<(), A::Error> {
                let mut positions = 0..;
                $(if positions.next() == Some(position) {
                    return $crate::typed::next_member(&mut self.$field, from);
                })*
                Ok(())
            }

            const KEYS: &[&str] = &[$(key!($owner, $field)),*];
        }

        impl $crate::typed::Field for $name {}

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                $crate::typed::read_view(from)
            }
        }
    };
}

macro_rules! key {
    ($source:ty, $field:ident) => {
        const { <$source as kelson_types::Described>::MEMBERS.$field.key }
    };
}

/// Implemented by [`view!`].
pub trait View: Default {
    /// The generated struct that it is a view of.
    type Source;
    const KEYS: &[&str];

    /// Reads the value of the key at this position in [`Self::KEYS`].
    fn read_member<'de, A: MapAccess<'de>>(&mut self, position: usize, from: &mut A) -> Result<(), A::Error>;
}

/// What a view's field can be.
pub trait Field: DeserializeOwned {
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::deserialize(from)
    }

    /// Whether it is left out when its view is written.
    fn is_blank(&self) -> bool {
        false
    }
}

impl Field for bool {}
impl Field for i32 {}
impl Field for i64 {}

macro_rules! blank_when_empty {
    ($($(<$item:ident>)? for $type:ty),*) => {$(
        impl$(<$item: DeserializeOwned>)? Field for $type {
            fn is_blank(&self) -> bool {
                self.is_empty()
            }
        }
    )*};
}

blank_when_empty!(for String, for Box<str>, <T> for Vec<T>, <T> for Box<[T]>, <T> for BTreeMap<String, T>);

impl Field for Timestamp {
    /// The API takes later times than `jiff` does, such as the end of a huge grace period. They read as the last one.
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        read_text(from, |text| text.parse().unwrap_or(Self::MAX))
    }
}

impl<T: Field> Field for Option<T> {
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        T::read(from).map(Some)
    }

    fn is_blank(&self) -> bool {
        self.is_none()
    }
}

/// A value of which only the presence matters. Code that would write it back does not build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ignored;

impl<S> Fits<S> for Ignored {}
impl Field for Ignored {}

impl Serialize for Ignored {
    fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        const { panic!("a value that was ignored cannot be written back") }
    }
}

impl<'de> Deserialize<'de> for Ignored {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(from).map(|_| Self)
    }
}

/// A value that is kept as its JSON text, and written back as it came.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Text(Box<RawValue>);

impl<S> Fits<S> for Text {}
impl Field for Text {}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

/// Reads a view from a JSON tree. Each further kind of reader compiles every view in it again, so this goes by text.
pub fn view_of<V: DeserializeOwned>(tree: &Value) -> serde_json::Result<V> {
    serde_json::from_str(&tree.to_string())
}

/// Reads a view from the body of an answer, with the same reader as [`view_of`].
pub fn view_in<V: DeserializeOwned>(body: &[u8]) -> serde_json::Result<V> {
    serde_json::from_str(str::from_utf8(body).map_err(serde::de::Error::custom)?)
}

pub(crate) fn read_view<'de, V: View, D: Deserializer<'de>>(from: D) -> Result<V, D::Error> {
    from.deserialize_map(Members(PhantomData))
}

pub(crate) fn next_member<'de, T: Field, A: MapAccess<'de>>(field: &mut T, from: &mut A) -> Result<(), A::Error> {
    if let Some(Read(value)) = from.next_value()? {
        *field = value;
    }
    Ok(())
}

/// Makes something of a string, with no copy of that.
pub fn read_text<'de, T, D: Deserializer<'de>>(from: D, make: fn(&str) -> T) -> Result<T, D::Error> {
    struct Make<T>(fn(&str) -> T);

    impl<T> Visitor<'_> for Make<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E>(self, text: &str) -> Result<T, E> {
            Ok(self.0(text))
        }
    }

    from.deserialize_str(Make(make))
}

struct Read<T>(T);

impl<'de, T: Field> Deserialize<'de> for Read<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        T::read(from).map(Self)
    }
}

struct Members<V>(PhantomData<V>);

impl<'de, V: View> Visitor<'de> for Members<V> {
    type Value = V;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut from: A) -> Result<V, A::Error> {
        let mut view = V::default();
        while let Some(known) = from.next_key_seed(Position(V::KEYS))? {
            match known {
                Some(position) => view.read_member(position, &mut from)?,
                None => _ = from.next_value::<IgnoredAny>()?,
            }
        }
        Ok(view)
    }
}

/// Reads a key as its position among these. All views share this code.
struct Position(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for Position {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        from.deserialize_str(self)
    }
}

impl Visitor<'_> for Position {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        // Many keys have the same length, and comparing one byte in place spares those a call.
        Ok(self.0.iter().position(|known| known.as_bytes().first() == key.as_bytes().first() && *known == key))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    view! {
        struct Status: core::v1::PodStatus {
            pod_ip: String,
            start_time: Option<Timestamp>,
            observed_generation: i64,
            conditions: Vec<crate::objects::Condition>,
        }
    }

    #[test]
    fn a_view_reads_and_writes_the_keys_of_the_table() {
        let cases = [
            ("keys", json!({"podIP": "a", "podIp": "b"}), json!({"podIP": "a", "observedGeneration": 0})),
            ("null", json!({"podIP": null, "conditions": null, "startTime": null}), json!({"observedGeneration": 0})),
            (
                "a time past the last",
                json!({"startTime": "9999-12-31T23:59:59Z"}),
                json!({"startTime": Timestamp::MAX, "observedGeneration": 0}),
            ),
        ];
        for (rule, read, written) in cases {
            assert_eq!(json!(serde_json::from_str::<Status>(&read.to_string()).unwrap()), written, "{rule}");
        }
        assert!(serde_json::from_value::<Status>(json!({"podIP": 1})).is_err());
    }
}
