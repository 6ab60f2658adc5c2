//! A webhook's answers, remembered for a while. Those who ask the same at the same time share one call.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kelson_catalog::Waiting;
use kelson_clock::real::{self, Instant};
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use tokio::sync::OnceCell;

const MAX_ANSWERS: usize = 8192;

/// A question is kept as its hash, since it may hold a token.
type Key = [u8; 32];
/// The outcome, and until when it holds.
type Slot<T> = OnceCell<(Result<T, String>, Instant)>;

pub struct AnswerCache<T>(Mutex<HashMap<Key, Arc<Slot<T>>>>);

impl<T> Default for AnswerCache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

fn key_of(question: &[u8]) -> Key {
    let mut key = Key::default();
    key.copy_from_slice(digest(&SHA256, question).as_ref());
    key
}

impl<T: Clone> AnswerCache<T> {
    pub fn known(&self, question: &[u8]) -> Option<T> {
        let (key, slots) = (key_of(question), self.0.lock());
        let (outcome, _) = slots.get(&key)?.get().filter(|(_, until)| real::now() < *until)?;
        outcome.clone().ok()
    }

    /// `ask` gives the answer, and for how long it holds. A failure is not remembered.
    pub async fn get(
        &self,
        question: &[u8],
        ask: impl Future<Output = Result<(T, Duration), String>>,
    ) -> Result<T, String> {
        let (slot, _waiting) = (self.slot(key_of(question)), Waiting::begin());
        let ask = || async {
            let outcome = ask.await;
            let lifetime = outcome.as_ref().map_or(Duration::ZERO, |(_, lifetime)| *lifetime);
            (outcome.map(|(answer, _)| answer), real::now() + lifetime)
        };
        slot.get_or_init(ask).await.0.clone()
    }

    fn slot(&self, key: Key) -> Arc<Slot<T>> {
        let (mut slots, now) = (self.0.lock(), real::now());
        if let Some(slot) = slots.get(&key).filter(|slot| slot.get().is_none_or(|(_, until)| now < *until)) {
            return slot.clone();
        }
        if slots.len() >= MAX_ANSWERS {
            // The half that would last longest stays, so a flood of new questions costs little for each.
            let end = |slot: &Arc<Slot<T>>| slot.get().map_or(now, |(_, until)| *until);
            let mut ends: Vec<_> = slots.values().map(end).collect();
            let median = *ends.select_nth_unstable(MAX_ANSWERS / 2).1;
            slots.retain(|_, slot| end(slot) > median);
        }
        slots.entry(key).insert_entry(Arc::default()).get().clone()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_answer_is_shared_until_it_expires_and_a_failure_only_while_it_is_awaited() {
        let (cache, calls) = (AnswerCache::default(), AtomicU32::new(0));
        let ask = async |is_good: bool| {
            real::sleep(Duration::from_secs(1)).await;
            let number = calls.fetch_add(1, Ordering::Relaxed);
            if is_good { Ok((number, Duration::from_secs(5))) } else { Err(number.to_string()) }
        };
        let failed = tokio::join!(cache.get(b"a", ask(false)), cache.get(b"a", ask(true)));
        assert_eq!(failed, (Err("0".into()), Err("0".into())));
        assert_eq!([cache.get(b"a", ask(true)).await, cache.get(b"a", ask(true)).await], [Ok(1), Ok(1)]);
        real::sleep(Duration::from_secs(5)).await;
        assert_eq!((cache.known(b"a"), cache.get(b"a", ask(true)).await), (None, Ok(2)));
        for number in 0..3 * MAX_ANSWERS {
            cache.get(&number.to_le_bytes(), async { Ok((0, Duration::from_secs(1))) }).await.unwrap();
        }
        assert!(cache.0.lock().len() <= MAX_ANSWERS && cache.known(b"a") == Some(2));
    }
}
