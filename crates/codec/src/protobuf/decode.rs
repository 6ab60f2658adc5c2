//! A protobuf message from a client to a value.

use base64::prelude::{BASE64_STANDARD, Engine};
use kelson_meta::rfc3339::{self, MICROS_PER_SECOND, Precision};
use kelson_schema::{Property, Repr, Schema, Slot, Type, builtin};
use serde_json::{Map, Number, Value};

use super::wire::{Payload, Reader};
use super::{last_field, last_payload};
use crate::json;
use crate::limits::{Allowance, deeper};
use crate::tree::Dialect;

pub(super) type Fault = Box<dyn std::error::Error>;

type Object = Map<String, Value>;

pub(super) fn message(bytes: &[u8], schema: &Schema) -> Result<(Object, bool), Fault> {
    let mut object = Object::new();
    let mut decoder = Decoder { allowance: Allowance::for_body(bytes), knows_every_field: true };
    decoder.fields(bytes, schema.properties.slots(), schema.properties.as_slice(), &mut object, 1)?;
    Ok((object, decoder.knows_every_field))
}

/// Its methods take the depth that JSON would have around the value, and fill a place that starts as null. A field
/// that comes twice meets its earlier value there, and merges with it as protobuf asks.
struct Decoder {
    allowance: Allowance,
    knows_every_field: bool,
}

impl Decoder {
    fn fields(
        &mut self,
        bytes: &[u8],
        slots: &[Slot],
        properties: &[Property],
        object: &mut Object,
        depth: usize,
    ) -> Result<(), Fault> {
        // Go sends every empty field, in rising order. While that holds, none can meet an earlier value.
        let mut highest = if object.is_empty() { 0 } else { u32::MAX };
        for field in Reader(bytes) {
            let (number, payload) = field?;
            let is_first = number > highest;
            highest = highest.max(number);
            // A newer client may send fields that this version lacks.
            match slots.binary_search_by_key(&number, Slot::number).ok().and_then(|position| slots.get(position)) {
                Some(Slot::Inline { slots, .. }) => self.fields(payload.bytes()?, slots, properties, object, depth)?,
                Some(Slot::Field { property, .. }) => {
                    let Some(property) = properties.get(*property) else { continue };
                    let mut value = Value::Null;
                    if let Some(earlier) = (!is_first).then(|| object.get_mut(&property.name)).flatten() {
                        self.value(payload, &property.schema, earlier, depth)?;
                        if is_omitted(earlier, property) {
                            object.remove(&property.name);
                        }
                        continue;
                    }
                    self.value(payload, &property.schema, &mut value, depth)?;
                    if !is_omitted(&value, property) {
                        *self.member(object, property.name.clone())? = value;
                    }
                }
                None => self.knows_every_field = false,
            }
        }
        Ok(())
    }

    fn value(&mut self, payload: Payload, schema: &Schema, place: &mut Value, depth: usize) -> Result<(), Fault> {
        self.allowance.spend_on_value(0)?;
        match (&schema.items, &schema.additional_properties, schema.r#type) {
            (Some(items), ..) if schema.repr == Repr::WrappedList => {
                self.repeated(payload.bytes()?, 1, items, place, depth)
            }
            (Some(items), ..) => self.element(payload, items, place, depth),
            (_, Some(values), _) => self.entry(payload.bytes()?, values, place, depth),
            (.., Type::Object) => {
                let mut object = into_object(place.take());
                let properties = &schema.properties;
                self.fields(payload.bytes()?, properties.slots(), properties.as_slice(), &mut object, deeper(depth)?)?;
                *place = Value::Object(object);
                Ok(())
            }
            (.., Type::Any) => self.opaque(payload.bytes()?, schema.repr, place, depth),
            _ => scalar(payload, schema).map(|scalar| *place = scalar),
        }
    }

    /// Appends each field of a message that has this number.
    fn repeated(
        &mut self,
        bytes: &[u8],
        number: u32,
        items: &Schema,
        list: &mut Value,
        depth: usize,
    ) -> Result<(), Fault> {
        for field in Reader(bytes) {
            match field? {
                (found, payload) if found == number => self.element(payload, items, list, depth)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn element(&mut self, payload: Payload, items: &Schema, list: &mut Value, depth: usize) -> Result<(), Fault> {
        let depth = deeper(depth)?;
        let mut elements = if let Value::Array(earlier) = list.take() { earlier } else { Vec::new() };
        let mut push = |payload| self.value(payload, items, elements.push_mut(Value::Null), depth);
        match payload {
            Payload::Bytes(packed) if items.r#type == Type::Integer => {
                let mut packed = Reader(packed);
                while !packed.0.is_empty() {
                    push(Payload::Varint(packed.varint()?))?;
                }
            }
            _ => push(payload)?,
        }
        *list = Value::Array(elements);
        Ok(())
    }

    fn entry(&mut self, entry: &[u8], values: &Schema, map: &mut Value, depth: usize) -> Result<(), Fault> {
        let mut value = Value::Null;
        self.value(Payload::Bytes(last_field(entry, 2)?), values, &mut value, deeper(depth)?)?;
        let mut members = into_object(map.take());
        *self.member(&mut members, text(last_field(entry, 1)?))? = value;
        *map = Value::Object(members);
        Ok(())
    }

    fn member<'a>(&mut self, object: &'a mut Object, name: String) -> Result<&'a mut Value, Fault> {
        if object.is_empty() {
            self.allowance.spend_on_object()?;
        }
        Ok(object.entry(name).or_insert(Value::Null))
    }

    /// Raw JSON, or a union with one field for each alternative.
    fn opaque(&mut self, bytes: &[u8], repr: Repr, place: &mut Value, depth: usize) -> Result<(), Fault> {
        let schema = builtin::json_schema_props;
        let (first, second) = (last_payload(bytes, 1)?, last_payload(bytes, 2)?);
        match (repr, first, second) {
            (Repr::SchemaOrBool, _, Some(nested)) => self.value(nested, schema(), place, depth)?,
            (Repr::SchemaOrBool, allows, None) => *place = (allows.map_or(Ok(0), Payload::integer)? != 0).into(),
            (Repr::SchemaOrArray, _, Some(_)) => self.repeated(bytes, 2, schema(), place, depth)?,
            (Repr::SchemaOrStrings, _, Some(_)) => self.repeated(bytes, 2, &Schema::of(Type::String), place, depth)?,
            (Repr::SchemaOrArray | Repr::SchemaOrStrings, Some(nested), None) => {
                self.value(nested, schema(), place, depth)?;
            }
            (_, None | Some(Payload::Bytes([])), _) => {}
            (_, Some(raw), _) => {
                *place = json::parse_within(raw.bytes()?, Dialect::Json, &mut self.allowance, depth)?.value;
            }
        }
        Ok(())
    }
}

fn scalar(payload: Payload, schema: &Schema) -> Result<Value, Fault> {
    let integer = |number| last_payload(payload.bytes()?, number)?.map_or(Ok(0), Payload::integer);
    let time = |precision| -> Result<Value, Fault> {
        let fraction = i64::from(integer(2)? as i32) / 1000;
        match integer(1)?.saturating_mul(MICROS_PER_SECOND).saturating_add(fraction) {
            micros if micros == rfc3339::ZERO || payload.bytes()?.is_empty() => Ok(Value::Null),
            micros => Ok(rfc3339::format(micros, precision).ok_or("a time is outside the years 0 to 9999")?.into()),
        }
    };
    Ok(match (schema.r#type, schema.repr) {
        (Type::Boolean, _) => (payload.integer()? != 0).into(),
        (Type::Integer, Repr::Int32) => (payload.integer()? as i32).into(),
        (Type::Integer, _) => payload.integer()?.into(),
        (Type::Number, _) => Number::from_f64(payload.double()?).ok_or("a number is not finite")?.into(),
        (Type::IntOrString, _) if integer(1)? == 0 => (integer(2)? as i32).into(),
        (Type::IntOrString, _) => text(last_field(payload.bytes()?, 3)?).into(),
        (_, Repr::Bytes) => BASE64_STANDARD.encode(payload.bytes()?).into(),
        (_, Repr::Time) => time(Precision::Seconds)?,
        (_, Repr::MicroTime) => time(Precision::Micros)?,
        (_, Repr::Quantity) => text(last_payload(payload.bytes()?, 1)?.map_or(Ok(&b"0"[..]), Payload::bytes)?).into(),
        _ => text(payload.bytes()?).into(),
    })
}

/// Whether Go's JSON would leave the field out, or show it as null.
fn is_omitted(value: &Value, property: &Property) -> bool {
    let omits_zero = property.wire.omit_empty && !property.wire.pointer;
    match (property.schema.r#type, value) {
        (_, Value::Null) => true,
        (Type::String, Value::String(text)) => omits_zero && text.is_empty(),
        (Type::Integer, number) => omits_zero && *number == 0,
        (Type::Boolean, flag) => omits_zero && *flag == false,
        _ => false,
    }
}

fn into_object(value: Value) -> Object {
    if let Value::Object(members) = value { members } else { Object::new() }
}

fn text(bytes: &[u8]) -> String {
    // The lossy conversion checks valid text far more slowly.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), str::to_owned)
}
