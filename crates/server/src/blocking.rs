//! Running slow work without holding up the other requests of the same thread.

use std::cell::Cell;

thread_local! {
    static IS_ADOPTED: Cell<bool> = const { Cell::new(false) };
}

/// Marks a thread of the server's own multi-threaded runtime. Only there does slow work step aside: an in-process
/// request may be polled by its caller's runtime, which may have no other thread to take over.
pub fn adopt_thread() {
    IS_ADOPTED.set(true);
    kelson_cel::set_blocking_runner(|work| tokio::task::block_in_place(work));
}

pub(crate) fn is_possible() -> bool {
    IS_ADOPTED.get()
}

/// Another thread takes over this one's tasks while `work` runs.
pub(crate) fn run<T>(work: impl FnOnce() -> T) -> T {
    if is_possible() { tokio::task::block_in_place(work) } else { work() }
}
