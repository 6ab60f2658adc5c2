//! The run-time budget.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
};

use kelson_schema::Pattern;

use crate::{EvalError, error::Result};

/// What one expression may cost, in Kubernetes' units.
pub(crate) const EXPRESSION_LIMIT: u64 = 1_000_000;
/// What all the rules of one object, or all the expressions of one policy binding, may cost together.
pub(crate) const REQUEST_LIMIT: u64 = 10_000_000;

/// The meter counts finer than Kubernetes, so that it can also charge for work that is free there, such as
/// comparing nested values. That way the budget bounds time and memory.
const TICKS_PER_UNIT: u64 = 1000;
const TICKS_PER_COMPARISON: u64 = 100;
const TICKS_PER_COPIED_ITEM: u64 = 500;
const TICKS_PER_BUILT_BYTE: u64 = 50;
/// Compiling a pattern that is not a literal can take milliseconds.
const PATTERN_COST: u64 = 2000;
const REMEMBERED_PATTERNS: usize = 16;
/// About a millisecond of work, after which other requests get their turn.
const TICKS_PER_TURN: u64 = 10_000 * TICKS_PER_UNIT;

pub(crate) struct Meter {
    /// Ticks left for the running expression.
    left: Cell<u64>,
    /// Ticks left for the expressions after it.
    reserve: Cell<u64>,
    /// Ticks spent since the thread last gave way.
    spent: Cell<u64>,
    patterns: RefCell<HashMap<String, Rc<Pattern>>>,
}

impl Meter {
    pub fn new(units: u64) -> Self {
        let ticks = units.saturating_mul(TICKS_PER_UNIT);
        Self { left: Cell::new(ticks), reserve: Cell::new(0), spent: Cell::new(0), patterns: RefCell::default() }
    }

    /// Runs one expression under its own limit. The expressions of variables nest within their users'.
    pub fn limit<T>(&self, run: impl FnOnce() -> T) -> T {
        let (outer, total) = (self.left.get(), self.left.get() + self.reserve.get());
        let share = total.min(EXPRESSION_LIMIT * TICKS_PER_UNIT);
        self.left.set(share);
        self.reserve.set(total - share);
        let result = run();
        let total = self.left.get() + self.reserve.get();
        self.left.set(outer.min(total));
        self.reserve.set(total - self.left.get());
        result
    }

    pub fn charge(&self, units: u64) -> Result<()> {
        self.spend(units, TICKS_PER_UNIT)
    }

    pub fn compare(&self) -> Result<()> {
        self.spend(1, TICKS_PER_COMPARISON)
    }

    pub fn read_bytes(&self, bytes: usize) -> Result<()> {
        self.spend(bytes as u64, 1)
    }

    pub fn build_bytes(&self, bytes: usize) -> Result<()> {
        self.spend(bytes as u64, TICKS_PER_BUILT_BYTE)
    }

    pub fn copy_items(&self, items: usize) -> Result<()> {
        self.spend(items as u64, TICKS_PER_COPIED_ITEM)
    }

    pub fn pattern(&self, source: &str) -> Result<Rc<Pattern>> {
        let mut patterns = self.patterns.borrow_mut();
        if let Some(pattern) = patterns.get(source) {
            return Ok(pattern.clone());
        }
        self.charge(PATTERN_COST + source.len() as u64)?;
        let pattern =
            Pattern::new(source).map_err(|why| EvalError::new(format!("invalid regular expression: {why}")))?;
        if patterns.len() >= REMEMBERED_PATTERNS {
            patterns.clear();
        }
        Ok(patterns.entry(source.into()).or_insert(Rc::new(pattern)).clone())
    }

    fn spend(&self, count: u64, ticks_each: u64) -> Result<()> {
        let ticks = count.saturating_mul(ticks_each);
        self.spent.set(self.spent.get().saturating_add(ticks));
        if self.spent.get() >= TICKS_PER_TURN {
            self.spent.set(0);
            crate::blocking::give_way();
        }
        let left = self.left.get().checked_sub(ticks);
        self.left.set(left.unwrap_or(0));
        left.map(drop).ok_or(EvalError::OverBudget)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::blocking::set_blocking_runner;

    thread_local! {
        static CALLS: Cell<u32> = const { Cell::new(0) };
    }

    #[test]
    fn only_a_long_evaluation_gives_way() {
        set_blocking_runner(|work| {
            CALLS.set(CALLS.get() + 1);
            work();
        });
        for (units, calls) in [(1_000, 0), (55_000, 5)] {
            let meter = Meter::new(EXPRESSION_LIMIT);
            (0..units).for_each(|_| meter.charge(1).unwrap());
            assert_eq!(CALLS.take(), calls);
        }
    }
}
