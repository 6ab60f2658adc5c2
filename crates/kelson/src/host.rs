//! The threads that a control plane runs on.

use std::io;

use tokio::runtime::{Builder, Handle, Runtime};

/// Room for the deepest object that is accepted, even in a debug build. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 8 << 20;
const MOST_CONTROLLER_THREADS: usize = 8;

pub(crate) fn runtime() -> Builder {
    let mut builder = Builder::new_multi_thread();
    builder.enable_all().thread_name("kelson").thread_stack_size(STACK_BYTES);
    builder.on_thread_start(kelson_server::adopt_thread);
    builder
}

/// Threads apart from those that serve clients, whose requests would else queue behind the controllers' hundreds.
pub(crate) struct ControllerThreads(Option<Runtime>);

impl ControllerThreads {
    /// A control plane that was given one thread stays on it.
    pub(crate) fn start() -> io::Result<Self> {
        let threads = Handle::current().metrics().num_workers().min(MOST_CONTROLLER_THREADS);
        let build = || runtime().thread_name("controllers").worker_threads(threads).build();
        (threads > 1).then(build).transpose().map(Self)
    }

    /// Whatever `spawning` spawns runs on these threads.
    pub(crate) fn enter<T>(&self, spawning: impl FnOnce() -> T) -> T {
        let _entered = self.0.as_ref().map(Runtime::enter);
        spawning()
    }
}

impl Drop for ControllerThreads {
    /// A task may not wait for threads to end.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
