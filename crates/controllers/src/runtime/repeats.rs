//! Slows a controller whose work someone keeps undoing.
//!
//! Progress never needs the very same write again and again. So a key that repeats one is held back, while a large
//! rollout, whose writes all differ, runs at full speed.

use std::{
    hash::{BuildHasher, Hash},
    time::Duration,
};

use foldhash::HashMap;
use kelson_clock::Instant;
use parking_lot::Mutex;

use super::{Key, WorkQueue};

/// A write may be repeated this often at once, and then once in each [`INTERVAL`].
const BURST: u32 = 100;
const INTERVAL: Duration = Duration::from_millis(100);
const MAX_REMEMBERED: usize = 512;

tokio::task_local! {
    static RECONCILING: (WorkQueue, Key);
}

/// Makes `key` the one that answers for the writes of `reconcile`.
pub(super) fn on_behalf_of<F: Future>(queue: WorkQueue, key: Key, reconcile: F) -> impl Future<Output = F::Output> {
    RECONCILING.scope((queue, key), reconcile)
}

/// For the hash of each recent write, when its repeats so far are paid for.
#[derive(Default)]
pub(super) struct Repeats(Mutex<HashMap<u64, Instant>>);

impl Repeats {
    pub fn count(&self, write: impl Hash) {
        // A write outside any reconcile has no key to hold.
        let _ = RECONCILING.try_with(|(queue, key)| {
            let rest = self.rest_after(write, queue.clock().instant());
            if !rest.is_zero() {
                queue.hold(key.clone(), rest);
            }
        });
    }

    fn rest_after(&self, write: impl Hash, now: Instant) -> Duration {
        let mut recent = self.0.lock();
        if recent.len() >= MAX_REMEMBERED && recent.len() == recent.capacity() {
            recent.retain(|_, paid_at| *paid_at > now + INTERVAL);
        }
        let hash = recent.hasher().hash_one(write);
        let paid_at = recent.entry(hash).or_insert(now);
        *paid_at = now.max(*paid_at) + INTERVAL;
        *paid_at - (now + INTERVAL * BURST)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    };

    use serde_json::json;

    use super::*;
    use crate::{
        objects::Node,
        runtime::{Informers, Kind, Patch, Plan, Running, Spec},
        testing::LaggingServer,
    };

    #[test]
    fn only_the_same_write_earns_a_rest() {
        let (repeats, now) = (Repeats::default(), Instant::START);
        assert!((0..BURST).all(|_| repeats.rest_after("same", now).is_zero()));
        assert!((0..100_000).all(|other| repeats.rest_after(other, now).is_zero()));
        assert!(repeats.0.lock().len() < 4 * MAX_REMEMBERED);
        assert_eq!(repeats.rest_after("same", now), INTERVAL);
        assert_eq!(repeats.rest_after("same", now + INTERVAL * BURST), Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn controllers_that_undo_each_other_slow_down() {
        let spec = Spec::new("cordon", "cordon", |setup, (wanted, writes): &(bool, Arc<AtomicU32>)| {
            let (nodes, wanted, writes) = (setup.watch::<Node>(), *wanted, writes.clone());
            nodes.wakes(&setup.queue());
            setup.planner(move |key, _| {
                let Some(node) = nodes.get(key).filter(|node| node.spec.unschedulable != wanted) else {
                    return Plan::new();
                };
                writes.fetch_add(1, Ordering::Relaxed);
                Plan::new().patch(&*node, Patch::merge(fields!(core::v1::Node { spec.unschedulable: wanted })))
            })
        });
        let (server, mut running, writes) = (LaggingServer::new(0), Running::default(), Arc::<AtomicU32>::default());
        server.upsert(Node::RESOURCE, &Key::cluster("a"), &json!({}));
        let informers = Informers::new(server.environment(), "reader", "test");
        for wanted in [true, false] {
            running.spawn(&informers, &spec, &Arc::new((wanted, writes.clone())));
        }
        server.pass(Duration::from_secs(10)).await;
        writes.store(0, Ordering::Relaxed);
        server.pass(INTERVAL * 50).await;
        let writes = writes.load(Ordering::Relaxed);
        assert!((80..=110).contains(&writes), "{writes}");
    }
}
