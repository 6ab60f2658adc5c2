//! The functions that make one list from another.

use kelson_table::Change;

use super::{Availability, Call, Function, Run, function};
use crate::{error::Result, value::Value};

const LIST_EXTENSIONS: Change = Change::since("1.35");

const fn extension(signatures: &'static str, run: Run) -> Function {
    function(signatures, run).available(Availability::Since(LIST_EXTENSIONS))
}

pub(super) const FUNCTIONS: &[Function] =
    &[extension("list<A>.reverse() -> list<A>", |call| collect(call, call.list(0)?.iter().rev()))];

fn collect<'a>(call: &Call<'_, 'a>, items: impl Iterator<Item = Result<Value<'a>>>) -> Result<Value<'a>> {
    let items = items.map(|item| call.meter.copy_items(1).and(item));
    Ok(items.collect::<Result<Vec<_>>>()?.into())
}
