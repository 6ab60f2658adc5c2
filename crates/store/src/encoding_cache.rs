//! A bounded cache of objects in a second encoding, such as protobuf.
//!
//! An encoding is held by its object, so it goes when the object does, and clusters that share an object share it too.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::Object;

/// A shorter queue is not searched for objects that are gone.
const FIRST_SWEEP: usize = 1024;

/// An object's place for its encoding.
#[derive(Default)]
pub(crate) struct Slot {
    kept: Option<Arc<Bytes>>,
    /// Outlasts `kept` while an answer has the encoding, so that lists larger than the cache still share one copy.
    shared: Weak<Bytes>,
}

/// Keeps the newest encodings that fit its budget.
pub struct EncodingCache {
    budget: usize,
    queue: Mutex<Queue>,
}

/// The slots that were filled, oldest first, each with its size.
struct Queue {
    slots: VecDeque<(Weak<Mutex<Slot>>, usize)>,
    bytes: usize,
    next_sweep: usize,
}

impl EncodingCache {
    pub const fn new(budget: usize) -> Self {
        Self { budget, queue: Mutex::new(Queue { slots: VecDeque::new(), bytes: 0, next_sweep: FIRST_SWEEP }) }
    }

    pub fn get(&self, object: &Object) -> Option<Arc<Bytes>> {
        object.derived().encoding.get()?.lock().shared.upgrade()
    }

    /// Returns the encoding to use, which is another's if that was inserted first.
    pub fn insert(&self, object: &Object, encoding: Vec<u8>) -> Arc<Bytes> {
        let place = object.derived().encoding.get_or_init(Arc::default);
        let mut slot = place.lock();
        if let Some(first) = slot.shared.upgrade() {
            return first;
        }
        // It may be kept for long, so it must hold no spare room.
        let encoding = Arc::new(Bytes::from(encoding.into_boxed_slice()));
        *slot = Slot { kept: Some(encoding.clone()), shared: Arc::downgrade(&encoding) };
        drop(slot);
        let mut queue = self.queue.lock();
        queue.push(Arc::downgrade(place), encoding.len());
        queue.shrink_to(self.budget);
        encoding
    }
}

impl Queue {
    fn push(&mut self, slot: Weak<Mutex<Slot>>, size: usize) {
        if self.slots.len() >= self.next_sweep {
            self.slots.retain(|(slot, _)| slot.strong_count() > 0);
            self.bytes = self.slots.iter().map(|(_, size)| size).sum();
            self.next_sweep = FIRST_SWEEP.max(self.slots.len() + self.slots.len() / 2);
        }
        self.slots.push_back((slot, size));
        self.bytes += size;
    }

    fn shrink_to(&mut self, budget: usize) {
        while self.bytes > budget
            && let Some((slot, size)) = self.slots.pop_front()
        {
            self.bytes -= size;
            if let Some(slot) = slot.upgrade() {
                slot.lock().kept = None;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Body, Key, Revision};

    fn object() -> Object {
        Object::new(Key::new("", "a"), Revision(1), Body::encode("v1", &json!({})))
    }

    #[test]
    fn the_oldest_encodings_go_when_the_budget_is_passed() {
        let (cache, objects) = (EncodingCache::new(25), [object(), object(), object(), object()]);
        for (number, object) in (0..).zip(&objects) {
            cache.insert(object, vec![number; 10]);
        }
        assert_eq!(objects.map(|object| cache.get(&object).map(|bytes| bytes[0])), [None, None, Some(2), Some(3)]);
    }

    #[test]
    fn an_encoding_that_does_not_fit_is_shared_for_as_long_as_it_is_in_use() {
        let (cache, object) = (EncodingCache::new(5), object());
        let in_use = cache.insert(&object, vec![1; 10]);
        assert!(Arc::ptr_eq(&cache.insert(&object, vec![1; 10]), &in_use));
        assert_eq!(cache.get(&object), Some(in_use));
        assert_eq!(cache.get(&object), None);
    }

    #[test]
    fn objects_that_are_gone_take_no_room() {
        let (cache, lasting) = (EncodingCache::new(2 * FIRST_SWEEP), object());
        cache.insert(&lasting, vec![1]);
        for _ in 0..10 * FIRST_SWEEP {
            let encoding = Arc::downgrade(&cache.insert(&object(), vec![2]));
            assert_eq!(encoding.upgrade(), None);
        }
        assert!(cache.get(&lasting).is_some());
        assert!(cache.queue.lock().slots.len() <= FIRST_SWEEP);
    }
}
