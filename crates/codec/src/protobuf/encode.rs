//! JSON text to a protobuf message, byte for byte as Go would write it.
//!
//! Go writes every field that is not a pointer, so an absent value (`None` here) is written as its zero.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use kelson_meta::rfc3339::{self, MICROS_PER_SECOND, Precision};
use kelson_schema::{Property, Repr, Schema, Slot, Type, builtin};

use super::tape::{Node, Tape};
use super::wire::Writer;
use crate::{EncodeError, MAX_DEPTH};

/// Managed fields and list wrappers sit a few levels above what a client could send.
const MAX_STORED_DEPTH: usize = MAX_DEPTH + 16;

pub(super) fn message(json: &[u8], schema: &Schema, resource_version: Option<&str>) -> Result<Vec<u8>, EncodeError> {
    let tape = Tape::index(json, MAX_STORED_DEPTH).ok_or_else(|| EncodeError("its JSON is malformed".to_owned()))?;
    let mut encoder = Encoder { out: Writer::with_capacity(json.len() + 64), found: Vec::with_capacity(128), at: "" };
    let stamp = resource_version.map(|text| Stamp { path: &["metadata", "resourceVersion"], text });
    match encoder.fields(tape.root(), schema, stamp) {
        Some(()) => Ok(encoder.out.into_bytes()),
        None => Err(EncodeError(format!("the value of {:?} does not fit its type", encoder.at))),
    }
}

/// A string to write in place of the one at a path.
#[derive(Clone, Copy)]
struct Stamp<'a> {
    path: &'a [&'a str],
    text: &'a str,
}

/// Its methods return `None` for a value of the wrong type.
struct Encoder<'a> {
    out: Writer,
    /// A stack with one frame per open message: the value of each of its properties.
    found: Vec<Option<Node<'a>>>,
    /// The property that was begun last, to name in an error.
    at: &'a str,
}

impl<'a> Encoder<'a> {
    fn fields(&mut self, object: Option<Node<'a>>, schema: &'a Schema, stamp: Option<Stamp>) -> Option<()> {
        let (properties, frame) = (schema.properties.as_slice(), self.found.len());
        self.found.resize(frame + properties.len(), None);
        if let Some(object) = object {
            for (key, value) in object.members()? {
                if let Some(position) = schema.properties.position(&key.string()?) {
                    *self.found.get_mut(frame + position)? = value.unless_null();
                }
            }
        }
        self.slots(schema.properties.slots(), properties, frame, stamp)?;
        self.found.truncate(frame);
        Some(())
    }

    fn slots(&mut self, slots: &[Slot], properties: &'a [Property], frame: usize, stamp: Option<Stamp>) -> Option<()> {
        for slot in slots {
            match *slot {
                Slot::Inline { number, ref slots } => {
                    self.nested(number, |this| this.slots(slots, properties, frame, None))?;
                }
                Slot::Field { number, property } => {
                    self.property(number, *self.found.get(frame + property)?, properties.get(property)?, stamp)?;
                }
            }
        }
        Some(())
    }

    fn property(
        &mut self,
        number: u32,
        value: Option<Node<'a>>,
        property: &'a Property,
        stamp: Option<Stamp>,
    ) -> Option<()> {
        self.at = &property.name;
        match stamp {
            Some(Stamp { path: [name], text }) if *name == property.name => self.out.bytes(number, text.as_bytes()),
            Some(Stamp { path: [name, path @ ..], text }) if *name == property.name => {
                self.nested(number, |this| this.fields(value, &property.schema, Some(Stamp { path, text })))?;
            }
            _ if value.is_none() && is_nilable(property) => {}
            _ => self.value(number, value, &property.schema)?,
        }
        Some(())
    }

    fn value(&mut self, number: u32, value: Option<Node<'a>>, schema: &'a Schema) -> Option<()> {
        let text = || value.map_or(Some(Cow::Borrowed(&[][..])), Node::string);
        match (schema.r#type, schema.repr) {
            (Type::String, Repr::Bytes) => self.out.bytes(number, &BASE64_STANDARD.decode(text()?).ok()?),
            (Type::String, Repr::Time) => self.time(number, &text()?, Precision::Seconds)?,
            (Type::String, Repr::MicroTime) => self.time(number, &text()?, Precision::Micros)?,
            (Type::String, Repr::Quantity) => {
                let text = text()?;
                self.out.nested(number, |out| out.bytes(1, if text.is_empty() { b"0" } else { &text }));
            }
            (Type::String, _) => self.out.bytes(number, &text()?),
            (Type::Boolean, _) => self.out.integer(number, value.map_or(Some(false), Node::parse)?.into()),
            (Type::Integer, _) => self.out.integer(number, value.map_or(Some(0), Node::parse)?),
            (Type::Number, _) => self.out.double(number, value.map_or(Some(0.0), Node::parse)?),
            (Type::IntOrString, _) => {
                let is_string = value.is_some_and(|value| value.starts_with(b'"'));
                let (integer, text) =
                    if is_string { (0, text()?) } else { (value.map_or(Some(0), Node::parse)?, Cow::default()) };
                self.out.nested(number, |out| {
                    out.integer(1, is_string.into());
                    out.integer(2, integer);
                    out.bytes(3, &text);
                });
            }
            (Type::Array, Repr::WrappedList) => {
                self.nested(number, |this| this.repeated(1, value, schema.items.as_deref()?))?;
            }
            (Type::Array, _) => self.repeated(number, value, schema.items.as_deref()?)?,
            (Type::Object, _) => match &schema.additional_properties {
                Some(values) => self.entries(number, value?, values)?,
                None => self.nested(number, |this| this.fields(value, schema, None))?,
            },
            (Type::Any, repr) => {
                self.nested(number, |this| value.map_or(Some(()), |value| this.opaque(value, repr)))?
            }
        }
        Some(())
    }

    fn repeated(&mut self, number: u32, array: Option<Node<'a>>, items: &'a Schema) -> Option<()> {
        let Some(array) = array else { return Some(()) };
        array.elements()?.try_for_each(|element| self.value(number, element.unless_null(), items))
    }

    fn entries(&mut self, number: u32, map: Node<'a>, values: &'a Schema) -> Option<()> {
        map.members()?.try_for_each(|(key, value)| {
            self.nested(number, |this| {
                this.out.bytes(1, &key.string()?);
                this.value(2, value.unless_null(), values)
            })
        })
    }

    fn time(&mut self, number: u32, text: &[u8], precision: Precision) -> Option<()> {
        if text.is_empty() {
            self.out.bytes(number, b"");
            return Some(());
        }
        let micros = rfc3339::parse(str::from_utf8(text).ok()?, precision)?;
        self.out.nested(number, |out| {
            out.integer(1, micros.div_euclid(MICROS_PER_SECOND));
            out.integer(2, micros.rem_euclid(MICROS_PER_SECOND) * 1000);
        });
        Some(())
    }

    /// The fields of raw JSON, or of a union with one field for each alternative.
    fn opaque(&mut self, value: Node<'a>, repr: Repr) -> Option<()> {
        let (is_schema, schema) = (value.starts_with(b'{'), builtin::json_schema_props);
        match repr {
            Repr::SchemaOrArray | Repr::SchemaOrStrings if is_schema => self.value(1, Some(value), schema())?,
            Repr::SchemaOrArray => self.repeated(2, Some(value), schema())?,
            Repr::SchemaOrStrings => {
                value.elements()?.try_for_each(|name| name.string().map(|name| self.out.bytes(2, &name)))?;
            }
            Repr::SchemaOrBool if is_schema => {
                self.out.integer(1, 1);
                self.value(2, Some(value), schema())?;
            }
            Repr::SchemaOrBool => self.out.integer(1, value.parse::<bool>()?.into()),
            _ => self.out.bytes(1, value.json()),
        }
        Some(())
    }

    fn nested(&mut self, number: u32, write: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let opened = self.out.open(number);
        write(self)?;
        self.out.close(opened);
        Some(())
    }
}

/// Whether an absent value is Go's `nil`, which is not written.
fn is_nilable(Property { schema, wire, .. }: &Property) -> bool {
    wire.pointer || schema.repr == Repr::Bytes || schema.items.is_some() || schema.additional_properties.is_some()
}
