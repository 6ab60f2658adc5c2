//! Queues that share one budget. Room is taken from the longest, so a busy one cannot push out a quiet one.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Further keys share one queue.
const MAX_QUEUES: usize = 4096;
const MAX_KEY_BYTES: usize = 512;
const SHARED: &str = "";
/// Freeing a slice of the budget at a time spares most entries the search for the longest queue.
const SLICES: usize = 128;

/// What a recording had to drop to stay within its bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Cut {
    /// How many entries are gone.
    pub dropped: u64,
    /// The time of the newest of them.
    pub until: Timestamp,
}

impl Cut {
    pub(crate) fn joined(self, other: Self) -> Self {
        Self { dropped: self.dropped + other.dropped, until: self.until.max(other.until) }
    }
}

pub(super) trait Entry {
    /// The memory that it holds beside its own size.
    fn heap_bytes(&self) -> usize;
    fn time(&self) -> Timestamp;
}

pub(super) struct Ledger<T> {
    queues: HashMap<Box<str>, Queue<T>>,
    bytes: usize,
    max_bytes: usize,
}

pub(super) struct Queue<T> {
    /// Oldest first.
    pub entries: VecDeque<T>,
    pub cut: Option<Cut>,
    bytes: usize,
}

fn weight<T: Entry>(entry: &T) -> usize {
    // The queue that holds it may be half empty.
    2 * size_of::<T>() + entry.heap_bytes()
}

impl<T: Entry> Ledger<T> {
    pub fn new(max_bytes: usize) -> Self {
        Self { queues: HashMap::new(), bytes: 0, max_bytes }
    }

    /// `key` reads the queue's key from the entry.
    pub fn push(&mut self, entry: T, key: impl Fn(&T) -> &str) {
        let queue = match self.queues.get_mut(key(&entry)) {
            Some(queue) => queue,
            None => {
                let key = self.place_for(key(&entry));
                self.queues.entry(key.into()).or_insert(Queue { entries: VecDeque::new(), cut: None, bytes: 0 })
            }
        };
        let weight = weight(&entry);
        queue.entries.push_back(entry);
        queue.bytes += weight;
        self.bytes += weight;
        while self.bytes > self.max_bytes
            && let Some(longest) = self.queues.values_mut().max_by_key(|queue| queue.bytes)
        {
            self.bytes -= longest.drop_oldest(self.max_bytes / SLICES);
        }
    }

    /// The queue that has the entries of a key, perhaps among others.
    pub fn queue(&self, key: &str) -> Option<&Queue<T>> {
        self.queues.get(key).or_else(|| self.queues.get(self.place_for(key)))
    }

    pub fn queues(&self) -> impl Iterator<Item = &Queue<T>> {
        self.queues.values()
    }

    fn place_for<'a>(&self, new_key: &'a str) -> &'a str {
        if self.queues.len() < MAX_QUEUES && new_key.len() <= MAX_KEY_BYTES { new_key } else { SHARED }
    }
}

impl<T: Entry> Queue<T> {
    /// Returns the bytes freed.
    fn drop_oldest(&mut self, wanted: usize) -> usize {
        let mut freed = 0;
        while freed <= wanted
            && let Some(entry) = self.entries.pop_front()
        {
            freed += weight(&entry);
            self.cut = Some(Cut { dropped: self.cut.map_or(0, |cut| cut.dropped) + 1, until: entry.time() });
        }
        if self.entries.len() <= self.entries.capacity() / 4 {
            self.entries.shrink_to(2 * self.entries.len());
        }
        self.bytes -= freed;
        freed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Entry for (String, i64) {
        fn heap_bytes(&self) -> usize {
            100 - 2 * size_of::<Self>()
        }

        fn time(&self) -> Timestamp {
            Timestamp::from_second(self.1).unwrap()
        }
    }

    #[test]
    fn only_the_busy_queue_is_cut() {
        let mut ledger = Ledger::new(1000);
        for second in 0..50 {
            ledger.push((if second < 2 { "quiet" } else { "busy" }.to_owned(), second), |entry| &entry.0);
        }
        let [quiet, busy] = ["quiet", "busy"].map(|key| ledger.queue(key).unwrap());
        assert_eq!((quiet.entries.len(), quiet.cut), (2, None));
        assert_eq!(busy.cut, Some(Cut { dropped: 40, until: Timestamp::from_second(41).unwrap() }));
        assert_eq!((busy.entries[0].1, ledger.bytes), (42, 1000));
    }

    #[test]
    fn keys_past_the_limit_share_a_queue() {
        let mut ledger = Ledger::new(1 << 20);
        (0..MAX_QUEUES + 3).for_each(|key| ledger.push((key.to_string(), 0), |entry| &entry.0));
        let lengths = [0, MAX_QUEUES].map(|key| ledger.queue(&key.to_string()).unwrap().entries.len());
        assert_eq!(lengths, [1, 3]);
    }
}
