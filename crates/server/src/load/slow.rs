//! Which requests are slow to work out, and running those beside the others.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use kelson_catalog::{Attributes, Verb};
use kelson_registry::Registry;
use tokio::sync::Semaphore;

use crate::blocking;

/// A request that works on more bytes than this takes several milliseconds.
const QUICK_BYTES: usize = 64 << 10;
/// What one object of a collection counts as, and the most that they count as together.
const BYTES_PER_OBJECT: usize = 256;
const MAX_COLLECTION_BYTES: usize = 1 << 20;

/// Roughly how many bytes the request parses, if they are enough to make it slow.
pub(super) fn weight(registry: &Registry, attributes: &Attributes, body_bytes: usize) -> Option<usize> {
    let Attributes { verb, group, version, resource, namespace, name, .. } = attributes;
    let stored_bytes = || {
        let catalog = registry.catalog();
        let resource = catalog.find(group, version, resource)?;
        let storage = resource.storage()?;
        if name.is_empty() {
            // Without a view, a list only copies.
            let parses = *verb == Verb::DeleteCollection || storage.view.is_some();
            return parses.then(|| (storage.count() * BYTES_PER_OBJECT).min(MAX_COLLECTION_BYTES));
        }
        storage.size_of(if resource.namespaced { namespace } else { "" }, name)
    };
    let stored = match verb {
        Verb::Update | Verb::Patch | Verb::Delete | Verb::DeleteCollection | Verb::List => stored_bytes(),
        _ => None,
    };
    Some(body_bytes + stored.unwrap_or(0)).filter(|bytes| *bytes > QUICK_BYTES)
}

/// Each step of `work` runs off the request threads, on one of `cores`. It holds none while it waits, as for a webhook.
pub(super) async fn run<F: Future>(cores: &Semaphore, mut work: Pin<&mut F>) -> F::Output {
    if !blocking::is_possible() {
        return work.await;
    }
    loop {
        let core = cores.acquire().await;
        let step = poll_fn(|cx| Poll::Ready(blocking::run(|| work.as_mut().poll(cx)))).await;
        drop(core);
        match step {
            Poll::Ready(output) => return output,
            Poll::Pending => futures::pending!(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    /// The slow work cannot end until another task has run on the runtime's only worker.
    #[test]
    fn slow_work_leaves_the_worker_to_other_tasks() {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).on_thread_start(blocking::adopt_thread).build().unwrap();
        let slow = runtime.spawn(async {
            let work = pin!(async {
                tokio::task::yield_now().await;
                let (sender, receiver) = mpsc::channel();
                tokio::spawn(async move { sender.send(()) });
                receiver.recv_timeout(Duration::from_secs(60))
            });
            run(&Semaphore::new(1), work).await
        });
        assert_eq!(runtime.block_on(slow).unwrap(), Ok(()));
    }

    #[tokio::test]
    async fn on_a_runtime_of_one_thread_it_runs_in_place() {
        assert_eq!(run(&Semaphore::new(0), pin!(async { blocking::run(|| 7) })).await, 7);
    }
}
