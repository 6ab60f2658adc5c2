//! Operators, `size`, and optionals. Arithmetic on times is in [`super::times`].

use std::cmp::Ordering;

use super::{Call, Cost, Function, Growth, function};
use crate::{EvalError, error::Result, value::Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("!_(bool) -> bool", |call| Ok((!call.value(0)?.as_bool()?).into())),
    function("-_(int) -> int", |call| call.int(0)?.checked_neg().map(Value::Int).ok_or_else(EvalError::overflow)),
    function("-_(double) -> double", |call| Ok(Value::Double(-call.double(0)?))),
    function("_==_(A, A) -> bool", |call| Ok(equal(call)?.into())).costs(Cost::Compare),
    function("_!=_(A, A) -> bool", |call| Ok((!equal(call)?).into())).costs(Cost::Compare),
    function("_<_(N, M) -> bool", |call| ordered(call, Ordering::is_lt)),
    function("_<=_(N, M) -> bool", |call| ordered(call, Ordering::is_le)),
    function("_>_(N, M) -> bool", |call| ordered(call, Ordering::is_gt)),
    function("_>=_(N, M) -> bool", |call| ordered(call, Ordering::is_ge)),
    function("_<_(O, O) -> bool", |call| ordered(call, Ordering::is_lt)).costs(Cost::Compare),
    function("_<=_(O, O) -> bool", |call| ordered(call, Ordering::is_le)).costs(Cost::Compare),
    function("_>_(O, O) -> bool", |call| ordered(call, Ordering::is_gt)).costs(Cost::Compare),
    function("_>=_(O, O) -> bool", |call| ordered(call, Ordering::is_ge)).costs(Cost::Compare),
    function("_+_(int, int) -> int; _+_(uint, uint) -> uint", |call| integers(call, i128::checked_add)),
    function("_-_(int, int) -> int; _-_(uint, uint) -> uint", |call| integers(call, i128::checked_sub)),
    function("_*_(int, int) -> int; _*_(uint, uint) -> uint", |call| integers(call, i128::checked_mul)),
    function("_/_(int, int) -> int; _/_(uint, uint) -> uint", |call| divide(call, i128::checked_div, "division")),
    function("_%_(int, int) -> int; _%_(uint, uint) -> uint", |call| divide(call, i128::checked_rem, "modulus")),
    function("_+_(double, double) -> double", |call| Ok(Value::Double(call.double(0)? + call.double(1)?))),
    function("_-_(double, double) -> double", |call| Ok(Value::Double(call.double(0)? - call.double(1)?))),
    function("_*_(double, double) -> double", |call| Ok(Value::Double(call.double(0)? * call.double(1)?))),
    function("_/_(double, double) -> double", |call| Ok(Value::Double(call.double(0)? / call.double(1)?))),
    function("_+_(string, string) -> string", |call| Ok([call.text(0)?, call.text(1)?].concat().into()))
        .costs(Cost::Concatenate)
        .grows(Growth::Sum),
    function("_+_(bytes, bytes) -> bytes", |call| Ok([call.bytes(0)?, call.bytes(1)?].concat().into()))
        .costs(Cost::Concatenate)
        .grows(Growth::Sum),
    function("_+_(list<A>, list<A>) -> list<A>", |call| {
        call.list(0)?.concat(call.list(1)?, call.meter).map(Value::List)
    })
    .grows(Growth::Sum),
    function("@in(A, list<A>) -> bool", |call| Ok(call.list(1)?.contains(call.value(0)?, call.meter)?.into()))
        .costs(Cost::Membership),
    function("@in(A, map<A,B>) -> bool", |call| match call.value(1)? {
        Value::Map(map) => Ok(map.get(call.value(0)?)?.is_some().into()),
        _ => Err(EvalError::no_overload()),
    }),
    function("size(string) -> int; string.size() -> int", |call| Ok(call.text(0)?.chars().count().into())),
    function(
        "size(bytes) -> int; size(list<A>) -> int; size(map<A,B>) -> int;
         bytes.size() -> int; list<A>.size() -> int; map<A,B>.size() -> int",
        |call| Ok(call.value(0)?.size().into()),
    ),
    function("optional::none() -> optional<A>", |_| Ok(Value::optional(None))),
    function("optional::of(A) -> optional<A>", |call| Ok(Value::optional(Some(call.value(0)?.clone())))),
    function("optional::ofNonZeroValue(A) -> optional<A>", |call| {
        Ok(Value::optional(Some(call.value(0)?).filter(|value| !is_zero(value)).cloned()))
    }),
    function("optional<A>.hasValue() -> bool", |call| Ok(call.value(0)?.as_optional()?.is_some().into())),
    function("optional<A>.value() -> A", |call| {
        call.value(0)?.as_optional()?.cloned().ok_or_else(|| EvalError::new("optional.none() dereference"))
    }),
];

fn equal(call: &Call) -> Result<bool> {
    call.value(0)?.equals(call.value(1)?, call.meter)
}

fn ordered<'a>(call: &Call<'_, 'a>, holds: fn(Ordering) -> bool) -> Result<Value<'a>> {
    Ok(holds(call.value(0)?.order(call.value(1)?)?).into())
}

/// Works in 128 bits, then narrows to the operands' type.
fn integers<'a>(call: &Call<'_, 'a>, operate: fn(i128, i128) -> Option<i128>) -> Result<Value<'a>> {
    let wide = operate(call.pick(0, Value::as_integer)?, call.pick(1, Value::as_integer)?);
    let narrow = match call.value(0)? {
        Value::Uint(_) => wide.and_then(|wide| wide.try_into().ok()).map(Value::Uint),
        _ => wide.and_then(|wide| wide.try_into().ok()).map(Value::Int),
    };
    narrow.ok_or_else(EvalError::overflow)
}

fn divide<'a>(call: &Call<'_, 'a>, operate: fn(i128, i128) -> Option<i128>, name: &str) -> Result<Value<'a>> {
    match call.pick(1, Value::as_integer)? {
        0 => Err(EvalError::new(format!("{name} by zero"))),
        _ => integers(call, operate),
    }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Duration(duration) => duration.0 == 0,
        Value::Timestamp(time) => time.utc() == jiff::civil::date(1, 1, 1).into(),
        _ => value.size() == 0 || value.as_f64() == Some(0.0),
    }
}
