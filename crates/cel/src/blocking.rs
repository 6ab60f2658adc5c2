//! Telling the thread's owner that slow work is about to hold the thread.

use std::{cell::Cell, time::Duration};

/// Calls the work exactly once, and meanwhile lets other threads take over whatever waits for this one.
pub type BlockingRunner = fn(&mut dyn FnMut());

/// Long enough for another thread to wake up and take over.
const HANDOVER: Duration = Duration::from_micros(50);

thread_local! {
    static RUNNER: Cell<Option<BlockingRunner>> = const { Cell::new(None) };
}

/// From now on, compiling and long evaluations on this thread go through `runner`.
pub fn set_blocking_runner(runner: BlockingRunner) {
    RUNNER.set(Some(runner));
}

pub(crate) fn run(work: &mut dyn FnMut()) {
    match RUNNER.get() {
        Some(runner) => runner(work),
        None => work(),
    }
}

/// For work that turns out to be slow only when it is under way.
pub(crate) fn give_way() {
    if let Some(runner) = RUNNER.get() {
        runner(&mut || std::thread::sleep(HANDOVER));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::meter::{EXPRESSION_LIMIT, Meter};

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
