//! Conversions between the standard types.

use super::{Call, Cost, Function, Growth, Literals, Run, function};
use crate::{
    EvalError,
    error::Result,
    value::{
        Value,
        time::{Duration, Timestamp},
    },
};

const fn conversion(signatures: &'static str, run: Run) -> Function {
    function(signatures, run).literals(Literals::Converted)
}

pub(super) const FUNCTIONS: &[Function] = &[
    function("type(A) -> type", |call| Ok(Value::Type(call.value(0)?.kind()))),
    function("dyn(A) -> dyn", |call| call.value(0).cloned()).grows(Growth::Times(1)),
    function(
        "bool(bool) -> bool; bytes(bytes) -> bytes; string(string) -> string;
         duration(Duration) -> Duration; timestamp(Timestamp) -> Timestamp",
        |call| call.value(0).cloned(),
    ),
    conversion("bool(string) -> bool", |call| match call.text(0)? {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true.into()),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false.into()),
        other => Err(EvalError::not_a("a bool", other)),
    }),
    conversion("int(N) -> int; int(string) -> int; int(Duration) -> int; int(Timestamp) -> int", |call| {
        integer(call)?.try_into().map(Value::Int).map_err(|_| EvalError::overflow())
    }),
    conversion("uint(N) -> uint; uint(string) -> uint", |call| {
        integer(call)?.try_into().map(Value::Uint).map_err(|_| EvalError::overflow())
    }),
    function("double(N) -> double", |call| call.double(0).map(Value::Double)),
    conversion("double(string) -> double", |call| {
        let text = call.text(0)?;
        text.parse().map(Value::Double).map_err(|_| EvalError::not_a("a number", text))
    }),
    function("bytes(string) -> bytes", |call| Ok(call.text(0)?.as_bytes().to_vec().into()))
        .costs(Cost::Passes(1))
        .grows(Growth::Times(4)),
    conversion("string(bytes) -> string", |call| match str::from_utf8(call.bytes(0)?) {
        Ok(text) => Ok(text.to_owned().into()),
        Err(_) => Err(EvalError::new("the bytes are not UTF-8")),
    })
    .costs(Cost::Passes(1))
    .grows(Growth::Times(1)),
    function(
        "string(N) -> string; string(bool) -> string; string(Duration) -> string; string(Timestamp) -> string;
         string(IP) -> string; string(CIDR) -> string",
        |call| Ok(call.pick(0, scalar_text)?.into()),
    ),
    conversion("duration(string) -> Duration", |call| Duration::parse(call.text(0)?).map(Value::Duration)),
    conversion("timestamp(string) -> Timestamp", |call| Timestamp::parse(call.text(0)?).map(Value::Timestamp)),
    conversion("timestamp(int) -> Timestamp", |call| Timestamp::from_unix(call.int(0)?).map(Value::Timestamp)),
];

fn integer(call: &Call) -> Result<i128> {
    match call.value(0)? {
        Value::String(text) => text.parse().map_err(|_| EvalError::not_a("an integer", text)),
        Value::Double(number) if number.is_finite() => Ok(*number as i128),
        Value::Duration(duration) => Ok(duration.0.into()),
        Value::Timestamp(time) => Ok(time.unix().into()),
        other => other.as_integer().ok_or_else(EvalError::overflow),
    }
}

pub(super) fn scalar_text(value: &Value) -> Option<String> {
    Some(match value {
        Value::Bool(value) => value.to_string(),
        Value::Double(number) => double_text(*number),
        Value::Duration(duration) => duration.to_string(),
        Value::Timestamp(time) => time.to_string(),
        Value::Ip(address) => address.to_string(),
        Value::Cidr(block) => block.to_string(),
        other => other.as_integer()?.to_string(),
    })
}

/// The shortest digits, with an exponent for large and small numbers.
fn double_text(number: f64) -> String {
    match number.abs() {
        f64::INFINITY => if number > 0.0 { "+Inf" } else { "-Inf" }.into(),
        0.0 | 1e-4..1e6 => number.to_string(),
        _ => pad_exponent(format!("{number:e}")),
    }
}

/// Turns `1e6` into `1e+06`.
pub(super) fn pad_exponent(text: String) -> String {
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}
