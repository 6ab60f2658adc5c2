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
