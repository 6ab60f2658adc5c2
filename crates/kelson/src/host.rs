//! What belongs to the process and not to a cluster: its threads, and its limit on open files.
//!
//! A cluster is a set of tasks on a host's threads, so an idle one costs memory and nothing else.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

/// Room for the deepest object that is accepted, even in a debug build. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 8 << 20;
const MOST_CONTROLLER_THREADS: usize = 8;

pub(crate) struct Host {
    serving: Threads,
    /// Apart from those that serve clients, whose requests would else queue behind the controllers' hundreds.
    controllers: OnceLock<Threads>,
}

impl Host {
    /// A host with a thread for each core.
    pub(crate) fn start() -> Result<Self> {
        // Each cluster's port and each HTTP/1.1 watch is a file, and the usual soft limit is 1024.
        if let Err(error) = kelson_platform::raise_open_files() {
            tracing::debug!(%error, "cannot raise the limit on open files");
        }
        Ok(Self { serving: Threads::start("kelson", None)?, controllers: OnceLock::new() })
    }

    /// The host of all the clusters that a program embeds. Its threads end with the last of them.
    pub(crate) fn shared() -> Result<Arc<Self>> {
        static SHARED: Mutex<Weak<Host>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock();
        let host = shared.upgrade().map_or_else(|| Self::start().map(Arc::new), Ok)?;
        *shared = Arc::downgrade(&host);
        Ok(host)
    }

    pub(crate) fn serving(&self) -> &Handle {
        &self.serving.handle
    }

    /// They start when first asked for. A host with one thread keeps to it.
    pub(crate) fn controllers(&self) -> Result<&Handle> {
        let threads = self.serving().metrics().num_workers().min(MOST_CONTROLLER_THREADS);
        if threads > 1 && self.controllers.get().is_none() {
            let _ = self.controllers.set(Threads::start("controllers", Some(threads))?);
        }
        Ok(&self.controllers.get().unwrap_or(&self.serving).handle)
    }

    /// Ends every task, and gives blocking work a moment to finish.
    pub(crate) fn stop(mut self, grace: Duration) {
        if let Some(runtime) = self.serving.runtime.take() {
            runtime.shutdown_timeout(grace);
        }
    }
}

struct Threads {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Threads {
    fn start(name: &str, count: Option<usize>) -> Result<Self> {
        let mut builder = Builder::new_multi_thread();
        builder.enable_all().thread_name(name).thread_stack_size(STACK_BYTES);
        builder.on_thread_start(kelson_server::adopt_thread);
        if let Some(count) = count {
            builder.worker_threads(count);
        }
        let runtime = builder.build().context("cannot start threads")?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for Threads {
    /// The last owner may be a task, which must not wait for threads to end.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
