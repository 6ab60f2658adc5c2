//! Choices that a seed can repeat.

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use fastrand::Rng;
use parking_lot::Mutex;

/// One cluster's source of names, UIDs, allocations and jitter. Clones draw from the same sequence.
///
/// Keys, tokens and nonces must never come from here: whoever knows the seed knows every value.
#[derive(Clone)]
pub struct Random(Arc<Source>);

enum Source {
    Seeded(Mutex<Rng>),
    /// A counter, hashed under 128 bits from the operating system. `fastrand` seeds itself from the uptime and the
    /// thread's number, which two servers can share, and its 64 bits of state are too few for UIDs.
    Unseeded {
        hasher: RandomState,
        drawn: AtomicU64,
    },
}

impl Random {
    /// A source that no other server or restart repeats.
    pub fn unseeded() -> Self {
        Self(Arc::new(Source::Unseeded { hasher: RandomState::new(), drawn: 0.into() }))
    }

    /// A source that gives the same values in the same order for the same seed, UIDs included.
    pub fn seeded(seed: u64) -> Self {
        Self(Arc::new(Source::Seeded(Mutex::new(Rng::with_seed(seed)))))
    }

    /// A generator for one job, such as a name, a shuffle or a pick from a range. Making one costs a few nanoseconds.
    pub fn rng(&self) -> Rng {
        Rng::with_seed(self.draw())
    }

    /// A version 4 UUID, as RFC 9562 writes it.
    pub fn uid(&self) -> String {
        let (high, low) = (self.draw() & !0xf000 | 0x4000, self.draw() >> 2 | 1 << 63);
        let mut uid = format!("{high:016x}{low:016x}");
        uid.reserve_exact(4);
        for at in [20, 16, 12, 8] {
            uid.insert(at, '-');
        }
        uid
    }

    fn draw(&self) -> u64 {
        match &*self.0 {
            Source::Seeded(rng) => rng.lock().u64(..),
            Source::Unseeded { hasher, drawn } => hasher.hash_one(drawn.fetch_add(1, Ordering::Relaxed)),
        }
    }
}

impl fmt::Debug for Random {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Random").field("seeded", &matches!(*self.0, Source::Seeded(_))).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_seed_repeats_its_values() {
        let values = |random: Random| (random.uid(), random.clone().rng().u64(..), random.uid());
        assert_eq!(values(Random::seeded(1)), values(Random::seeded(1)));
        assert_ne!(values(Random::seeded(1)), values(Random::seeded(2)));
    }

    #[test]
    fn uids_are_well_formed_and_never_repeat() {
        let sources = (0..100).map(|_| Random::unseeded()).chain([Random::seeded(0)]);
        let uids: HashSet<_> = sources.flat_map(|random| (0..100).map(move |_| random.clone().uid())).collect();
        assert_eq!(uids.len(), 101 * 100);
        for uid in uids {
            let groups: Vec<_> = uid.split('-').collect();
            assert_eq!(groups.iter().map(|group| group.len()).collect::<Vec<_>>(), [8, 4, 4, 4, 12], "{uid}");
            assert!(groups[2].starts_with('4') && groups[3].starts_with(['8', '9', 'a', 'b']), "{uid}");
        }
    }
}
