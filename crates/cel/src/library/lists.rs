//! Lists, and lists as sets.

use std::cmp::Ordering;

use kelson_table::Change;

use super::{Availability, Call, Cost, Function, Run, function};
use crate::{
    EvalError,
    error::Result,
    value::{List, Value, time::Duration},
};

const INCLUDES: Change = Change::since("1.38");

const fn scan(signatures: &'static str, run: Run) -> Function {
    function(signatures, run).costs(Cost::EachItem)
}

pub(super) const FUNCTIONS: &[Function] = &[
    scan("list<O>.isSorted() -> bool", is_sorted),
    scan("list<O>.min() -> O", |call| extreme(call, Ordering::Less)),
    scan("list<O>.max() -> O", |call| extreme(call, Ordering::Greater)),
    scan("list<int>.sum() -> int", |call| sum(call, Value::Int(0))),
    scan("list<uint>.sum() -> uint", |call| sum(call, Value::Uint(0))),
    scan("list<double>.sum() -> double", |call| sum(call, Value::Double(0.0))),
    scan("list<Duration>.sum() -> Duration", |call| sum(call, Value::Duration(Duration(0)))),
    scan("list<A>.indexOf(A) -> int", |call| find(call, 0..call.list(0)?.len())),
    scan("list<A>.lastIndexOf(A) -> int", |call| find(call, (0..call.list(0)?.len()).rev())),
    scan("dyn.includes(dyn) -> bool", |call| match call.value(0)? {
        Value::List(list) => Ok(list.contains(call.value(1)?, call.meter)?.into()),
        single => Ok(single.equals(call.value(1)?, call.meter)?.into()),
    })
    .available(Availability::InDevicesOrSince(INCLUDES)),
    function("list<A>.first() -> optional<A>", |call| Ok(Value::optional(call.list(0)?.iter().next().transpose()?))),
    function("list<A>.last() -> optional<A>", |call| {
        Ok(Value::optional(call.list(0)?.iter().next_back().transpose()?))
    }),
    function("optional::unwrap(list<optional<A>>) -> list<A>; list<optional<A>>.unwrapOpt() -> list<A>", unwrap),
    function("sets::contains(list<A>, list<A>) -> bool", |call| {
        Ok((!any_item(call, call.list(1)?, call.list(0)?, false)?).into())
    })
    .costs(Cost::EachPair(1)),
    function("sets::intersects(list<A>, list<A>) -> bool", |call| {
        Ok(any_item(call, call.list(0)?, call.list(1)?, true)?.into())
    })
    .costs(Cost::EachPair(1)),
    function("sets::equivalent(list<A>, list<A>) -> bool", |call| {
        let (left, right) = (call.list(0)?, call.list(1)?);
        Ok((!any_item(call, left, right, false)? && !any_item(call, right, left, false)?).into())
    })
    .costs(Cost::EachPair(2)),
];

fn order<'a>(call: &Call<'_, 'a>, left: &Value<'a>, right: &Value<'a>) -> Result<Ordering> {
    call.meter.read_bytes(left.text_bytes())?;
    left.order(right)
}

fn is_sorted<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let list = call.list(0)?;
    for (earlier, later) in list.iter().zip(list.iter().skip(1)) {
        if order(call, &earlier?, &later?)?.is_gt() {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}

fn extreme<'a>(call: &Call<'_, 'a>, wanted: Ordering) -> Result<Value<'a>> {
    let mut items = call.list(0)?.iter();
    let first = items.next().ok_or_else(|| EvalError::new("an empty list has no minimum or maximum"))??;
    items.try_fold(first, |best, item| {
        let item = item?;
        Ok(if order(call, &item, &best)? == wanted { item } else { best })
    })
}

/// The items decide the type, since a list of unknown type reaches the first overload.
fn sum<'a>(call: &Call<'_, 'a>, zero: Value<'a>) -> Result<Value<'a>> {
    let add = |total: Result<Value<'a>>, item: Result<Value<'a>>| {
        let total = match (total?, item?) {
            (Value::Int(total), Value::Int(item)) => total.checked_add(item).map(Value::Int),
            (Value::Uint(total), Value::Uint(item)) => total.checked_add(item).map(Value::Uint),
            (Value::Double(total), Value::Double(item)) => Some(Value::Double(total + item)),
            (Value::Duration(total), Value::Duration(item)) => {
                total.0.checked_add(item.0).map(Duration).map(Value::Duration)
            }
            _ => return Err(EvalError::no_overload()),
        };
        total.ok_or_else(EvalError::overflow)
    };
    call.list(0)?.iter().reduce(add).unwrap_or(Ok(zero))
}

fn find<'a>(call: &Call<'_, 'a>, positions: impl Iterator<Item = usize>) -> Result<Value<'a>> {
    let (list, wanted) = (call.list(0)?, call.value(1)?);
    for position in positions {
        if let Some(item) = list.get(position)
            && item?.equals(wanted, call.meter)?
        {
            return Ok(position.into());
        }
    }
    Ok(Value::Int(-1))
}

fn unwrap<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let list = call.list(0)?;
    call.meter.copy_items(list.len())?;
    let held = list.iter().filter_map(|item| item.and_then(|item| Ok(item.as_optional()?.cloned())).transpose());
    Ok(held.collect::<Result<Vec<_>>>()?.into())
}

/// Whether some item is in the other list, or with `present` false, missing from it.
fn any_item<'a>(call: &Call<'_, 'a>, items: &List<'a>, other: &List<'a>, present: bool) -> Result<bool> {
    for item in items.iter() {
        call.meter.compare()?;
        if other.contains(&item?, call.meter)? == present {
            return Ok(true);
        }
    }
    Ok(false)
}
