use std::process::ExitCode;
use std::time::Duration;

use mimalloc::MiMalloc;
use mimalloc::sys::mi_option_purge_delay;

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

const PURGE_DELAY_MS: std::ffi::c_long = 1000;
const SWEEP_INTERVAL: Duration = Duration::from_secs(3);

fn main() -> ExitCode {
    return_freed_memory_promptly();
    kelson::cli::main()
}

/// mimalloc hands pages back only while it is being used, so an idle server would keep all that a burst freed.
fn return_freed_memory_promptly() {
    mimalloc::option_set(mi_option_purge_delay, PURGE_DELAY_MS);
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(SWEEP_INTERVAL);
            mimalloc::collect(true);
        }
    });
}
