//! The functions that make one list from another.

use kelson_table::Change;

use super::{Availability, Call, Cost, Function, Growth, Run, function};
use crate::{
    EvalError,
    error::Result,
    meter::Meter,
    value::{List, Value},
};

const LIST_EXTENSIONS: Change = Change::since("1.35");

const fn extension(signatures: &'static str, run: Run) -> Function {
    function(signatures, run).costs(Cost::Build).available(Availability::Since(LIST_EXTENSIONS))
}

pub(super) const FUNCTIONS: &[Function] = &[
    extension("list<A>.reverse() -> list<A>", |call| build(call, call.list(0)?.iter().rev())).grows(Growth::Times(1)),
    extension("list<A>.slice(int, int) -> list<A>", slice).grows(Growth::Slice),
    extension("lists::range(int) -> list<int>", range).grows(Growth::Range),
    extension("list<list<A>>.flatten() -> list<A>; list<dyn>.flatten(int) -> list<dyn>", flatten)
        .costs(Cost::Flatten)
        .grows(Growth::Times(1)),
    extension("list<A>.distinct() -> list<A>", distinct).costs(Cost::Square).grows(Growth::Square),
    extension("list<O>.sort() -> list<O>", |call| {
        let pairs = call.list(0)?.iter().map(|item| item.map(|item| (item.clone(), item)));
        sort_by_key(pairs.collect::<Result<_>>()?, call.meter)
    })
    .costs(Cost::Sort)
    .grows(Growth::Square),
];

fn build<'a>(call: &Call<'_, 'a>, items: impl Iterator<Item = Result<Value<'a>>>) -> Result<Value<'a>> {
    Ok(items.map(|item| call.meter.charge(1).and(item)).collect::<Result<Vec<_>>>()?.into())
}

fn range<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let end = usize::try_from(call.int(0)?).map_err(|_| EvalError::new("the size of a range is negative"))?;
    build(call, (0..end).map(|item| Ok(item.into())))
}

fn slice<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (list, start, end) = (call.list(0)?, call.int(1)?, call.int(2)?);
    match (usize::try_from(start), usize::try_from(end)) {
        (Ok(start), Ok(end)) if start <= end && end <= list.len() => {
            build(call, (start..end).filter_map(|position| list.get(position)))
        }
        _ => Err(EvalError::new(format!("cannot slice({start}, {end}) a list of {} items", list.len()))),
    }
}

fn flatten<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    fn gather<'a>(list: &List<'a>, depth: u64, items: &mut Vec<Value<'a>>, meter: &Meter) -> Result<()> {
        meter.copy_items(list.len())?;
        for item in list.iter() {
            match item? {
                Value::List(inner) if depth > 0 => gather(&inner, depth - 1, items, meter)?,
                item => items.push(item),
            }
        }
        Ok(())
    }
    let depth = call.optional_int(1).unwrap_or(1).try_into().map_err(|_| EvalError::new("the depth is negative"))?;
    let mut items = Vec::new();
    gather(call.list(0)?, depth, &mut items, call.meter)?;
    Ok(items.into())
}

fn distinct<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let mut kept: Vec<Value> = Vec::new();
    'items: for item in call.list(0)?.iter() {
        let item = item?;
        for earlier in &kept {
            if item.equals(earlier, call.meter)? {
                continue 'items;
            }
        }
        kept.push(item);
    }
    Ok(kept.into())
}

/// Takes each item after its key. The keys must be of one type that has an order.
pub(crate) fn sort_by_key<'a>(mut pairs: Vec<(Value<'a>, Value<'a>)>, meter: &Meter) -> Result<Value<'a>> {
    for (key, _) in &pairs {
        if key.kind() != pairs[0].0.kind() {
            return Err(EvalError::new("the keys to sort by must have the same type"));
        }
        // This refuses what has no order, so that the sort below cannot fail.
        key.order(key)?;
        meter.read_bytes(key.text_bytes().saturating_mul(pairs.len().ilog2() as usize + 1))?;
    }
    pairs.sort_by(|(left, _), (right, _)| left.order(right).unwrap_or(std::cmp::Ordering::Equal));
    Ok(pairs.into_iter().map(|(_, item)| item).collect::<Vec<_>>().into())
}
