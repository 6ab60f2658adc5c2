//! Quantities such as `500m` and `1Gi`.

use std::{cmp::Ordering, rc::Rc};

use kelson_meta::Quantity;

use super::{Call, Cost, Function, function};
use crate::{EvalError, error::Result, value::Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("isQuantity(string) -> bool", |call| Ok(quantity(call, 0).is_ok().into())).costs(Cost::Passes(1)),
    function("quantity(string) -> Quantity", |call| quantity(call, 0).map(Value::Quantity)).costs(Cost::Passes(1)),
    function("sign(Quantity) -> int", |call| Ok(Value::Int((*quantity(call, 0)?).cmp(&Quantity::default()) as i64))),
    function("Quantity.isInteger() -> bool", |call| Ok(quantity(call, 0)?.as_i64().is_some().into())),
    function("Quantity.asInteger() -> int", |call| {
        quantity(call, 0)?.as_i64().map(Value::Int).ok_or_else(|| EvalError::new("cannot convert value to integer"))
    }),
    function("Quantity.asApproximateFloat() -> double", |call| Ok(Value::Double(quantity(call, 0)?.as_f64()))),
    function("Quantity.add(Quantity) -> Quantity; Quantity.add(int) -> Quantity", |call| {
        Ok(Value::Quantity(Rc::new(&*quantity(call, 0)? + &*quantity(call, 1)?)))
    }),
    function("Quantity.sub(Quantity) -> Quantity; Quantity.sub(int) -> Quantity", |call| {
        Ok(Value::Quantity(Rc::new(&*quantity(call, 0)? - &*quantity(call, 1)?)))
    }),
    function("Quantity.isLessThan(Quantity) -> bool", |call| Ok(order(call)?.is_lt().into())),
    function("Quantity.isGreaterThan(Quantity) -> bool", |call| Ok(order(call)?.is_gt().into())),
    function("Quantity.compareTo(Quantity) -> int", |call| Ok(Value::Int(order(call)? as i64))),
];

fn quantity(call: &Call, position: usize) -> Result<Rc<Quantity>> {
    match call.value(position)? {
        Value::Quantity(quantity) => Ok(quantity.clone()),
        Value::Int(count) => Ok(Rc::new((*count).into())),
        Value::String(text) => Quantity::parse(text).map(Rc::new).map_err(|_| EvalError::not_a("a quantity", text)),
        _ => Err(EvalError::no_overload()),
    }
}

fn order(call: &Call) -> Result<Ordering> {
    Ok(quantity(call, 0)?.cmp(&quantity(call, 1)?))
}
