//! Turns the results of a mutating policy's expressions into JSON.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Number, Value as Json};

use crate::{
    EvalError,
    error::{Result, excerpt},
    meter::Meter,
    types::{JSON_PATCH, OBJECT},
    value::{Map, Value, exact_integer},
};

pub(super) fn apply_configuration(value: &Value, meter: &Meter) -> Result<Json> {
    let json = to_json(value, Some(OBJECT), meter)?;
    check_applicable(value, true).map(|()| json)
}

/// Kubernetes takes fewer values here than in a JSON patch, and a policy that works here must work there.
fn check_applicable(value: &Value, is_field: bool) -> Result<()> {
    let values = |map: &Map, is_field| map.iter().try_for_each(|entry| check_applicable(&entry?.1, is_field));
    match value {
        Value::Bool(_) | Value::Int(_) | Value::Double(_) | Value::String(_) => Ok(()),
        Value::Optional(Some(held)) => check_applicable(held, is_field),
        Value::Initialised(object) => values(&object.fields, true),
        Value::List(_) | Value::Map(_) if value.depth() == 0 => Ok(()),
        Value::List(items) if is_field => items.iter().try_for_each(|item| check_applicable(&item?, false)),
        Value::Map(map) if is_field => values(map, false),
        Value::List(_) | Value::Map(_) => {
            Err(EvalError::new("within a list or map, write an object as Object.PATH{...}"))
        }
        other => Err(EvalError::new(format!("an apply configuration cannot hold a {}", other.kind().name()))),
    }
}

pub(super) fn json_patch(value: &Value, meter: &Meter) -> Result<Json> {
    let Value::List(operations) = value else { return Err(EvalError::no_overload()) };
    // An initialiser may have any name here, and those within it are named after it.
    let field = |_: &str, value: &Value| match value {
        Value::Initialised(object) => to_json(value, Some(object.name), meter),
        _ => to_json(value, None, meter),
    };
    let operation = |operation: Value| match &operation {
        Value::Initialised(operation) if operation.name == JSON_PATCH => object(&operation.fields, meter, field),
        _ => Err(EvalError::new("each item of a patch must be a JSONPatch")),
    };
    operations.iter().map(|item| operation(item?)).collect()
}

/// `place` is the name that an initialiser must have here, if any. Values share their parts, so each copy is charged for.
fn to_json(value: &Value, place: Option<&str>, meter: &Meter) -> Result<Json> {
    meter.copy_items(1)?;
    meter.build_bytes(value.text_bytes())?;
    Ok(match value {
        Value::Null | Value::Optional(None) => Json::Null,
        Value::Optional(Some(held)) => to_json(held, place, meter)?,
        Value::Bool(value) => (*value).into(),
        Value::Int(value) => (*value).into(),
        Value::Uint(value) => (*value).into(),
        Value::Double(value) => match exact_integer(*value) {
            Some(whole) => whole.into(),
            None => Number::from_f64(*value).ok_or_else(|| EvalError::new("JSON has no such number"))?.into(),
        },
        Value::String(text) => (**text).into(),
        Value::Bytes(bytes) => BASE64_STANDARD.encode(&**bytes).into(),
        Value::Duration(duration) => duration.to_string().into(),
        Value::Timestamp(time) => time.to_string().into(),
        Value::List(items) => items.iter().map(|item| to_json(&item?, place, meter)).collect::<Result<_>>()?,
        Value::Map(map) => object(map, meter, |_, value| to_json(value, place, meter))?,
        Value::Initialised(initialised) => {
            if let Some(place) = place.filter(|place| *place != initialised.name) {
                let (found, place) = (excerpt(initialised.name), excerpt(place));
                return Err(EvalError::new(format!("type mismatch: {found} stands where {place} belongs")));
            }
            object(&initialised.fields, meter, |field, value| {
                meter.read_bytes(initialised.name.len())?;
                to_json(value, place.map(|place| format!("{place}.{field}")).as_deref(), meter)
            })?
        }
        other => return Err(EvalError::new(format!("a {} cannot be written as JSON", other.kind().name()))),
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
