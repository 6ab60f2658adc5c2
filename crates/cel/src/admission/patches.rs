//! Turns the results of a mutating policy's expressions into JSON.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Number, Value as Json};

use crate::{
    EvalError,
    error::{Result, excerpt},
    meter::Meter,
    types::{JSON_PATCH, OBJECT},
    value::{Map, Value},
};

pub(super) fn apply_configuration(value: &Value, meter: &Meter) -> Result<Json> {
    to_json(value, Some(OBJECT), meter)
}

pub(super) fn json_patch(value: &Value, meter: &Meter) -> Result<Json> {
    let Value::List(operations) = value else { return Err(EvalError::no_overload()) };
    let operation = |operation: Value| match &operation {
        Value::Initialised(operation) if operation.name == JSON_PATCH => members(&operation.fields, None, meter),
        _ => Err(EvalError::new("each item of a patch must be a JSONPatch")),
    };
    operations.iter().map(|item| operation(item?)).collect()
}

/// `place` is the name that an initialiser must have here. Values share their parts, so each copy is charged for.
fn to_json(value: &Value, place: Option<&str>, meter: &Meter) -> Result<Json> {
    meter.copy_items(1)?;
    meter.build_bytes(value.text_bytes())?;
    Ok(match value {
        Value::Null | Value::Optional(None) => Json::Null,
        Value::Optional(Some(held)) => to_json(held, place, meter)?,
        Value::Bool(value) => (*value).into(),
        Value::Int(value) => (*value).into(),
        Value::Uint(value) => (*value).into(),
        Value::Double(value) => match crate::value::exact_integer(*value) {
            Some(whole) => whole.into(),
            None => Number::from_f64(*value).ok_or_else(|| EvalError::new("JSON has no such number"))?.into(),
        },
        Value::String(text) => (**text).into(),
        Value::Bytes(bytes) => BASE64_STANDARD.encode(&**bytes).into(),
        Value::Duration(duration) => duration.to_string().into(),
        Value::Timestamp(time) => time.to_string().into(),
        Value::List(items) => items.iter().map(|item| to_json(&item?, place, meter)).collect::<Result<_>>()?,
        Value::Map(map) => object(map, meter, |_, value| to_json(value, place, meter))?,
        Value::Initialised(object) => match place {
            Some(place) if place != object.name => {
                let (found, place) = (excerpt(object.name), excerpt(place));
                return Err(EvalError::new(format!("type mismatch: {found} stands where {place} belongs")));
            }
            _ => members(&object.fields, Some(object.name), meter)?,
        },
        other => return Err(EvalError::new(format!("a {} cannot be written as JSON", other.kind().name()))),
    })
}

/// The fields of an initialiser, whose own initialisers are named after `parent` and the field.
fn members(fields: &Map, parent: Option<&str>, meter: &Meter) -> Result<Json> {
    object(fields, meter, |field, value| {
        let place = parent.map(|parent| format!("{parent}.{field}"));
        meter.read_bytes(place.as_ref().map_or(0, String::len))?;
        to_json(value, place.as_deref(), meter)
    })
}

fn object(map: &Map, meter: &Meter, convert: impl Fn(&str, &Value) -> Result<Json>) -> Result<Json> {
    let member = |(key, value): (Value, Value)| {
        let Value::String(key) = key else { return Err(EvalError::new("the keys of a JSON object are strings")) };
        meter.build_bytes(key.len())?;
        Ok((key.to_string(), convert(&key, &value)?))
    };
    map.iter().map(|entry| member(entry?)).collect()
}
