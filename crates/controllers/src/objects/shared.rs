//! Values that many objects have in common, stored once.

use std::{
    any::{Any, TypeId},
    cell::RefCell,
    hash::{BuildHasher, Hash},
    ops::Deref,
    sync::{Arc, LazyLock, Weak},
};

use foldhash::{HashMap, quality::RandomState};
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::typed::{Field, Fits};

/// An immutable `T` that equal values share. The labels, owners and containers of replicas then cost a pointer each.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shared<T>(Arc<T>);

type Erased = dyn Any + Send + Sync;

#[derive(Default)]
struct Pool {
    by_hash: HashMap<u64, Weak<Erased>>,
    sweep_at: usize,
}

// One pool serves every cluster of the process on purpose: what it holds cannot change, or be told from a copy.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
static POOL: LazyLock<Mutex<Pool>> = LazyLock::new(Mutex::default);

impl Pool {
    fn find(&self, hash: u64) -> Option<Arc<Erased>> {
        self.by_hash.get(&hash)?.upgrade()
    }

    fn keep(&mut self, hash: u64, value: Weak<Erased>) {
        if self.by_hash.len() >= self.sweep_at {
            self.by_hash.retain(|_, value| value.strong_count() > 0);
            self.sweep_at = self.by_hash.len() * 2 + 1024;
        }
        self.by_hash.insert(hash, value);
    }
}

impl<T: Hash + Eq + Send + Sync + 'static> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        let hash = HASHER.hash_one((TypeId::of::<T>(), &value));
        let known = POOL.lock().find(hash);
        if let Some(same) = known.and_then(|known| known.downcast::<T>().ok()).filter(|known| **known == value) {
            return Self(same);
        }
        let value = Arc::new(value);
        POOL.lock().keep(hash, Arc::downgrade(&value) as Weak<Erased>);
        Self(value)
    }
}

impl<T: Default + Hash + Eq + Send + Sync + 'static> Default for Shared<T> {
    fn default() -> Self {
        // Most fields are absent, so this must take no lock.
        thread_local!(static DEFAULTS: RefCell<HashMap<TypeId, Arc<Erased>>> = RefCell::default());
        let known = DEFAULTS.with_borrow(|all| all.get(&TypeId::of::<T>())?.clone().downcast().ok());
        known.map(Self).unwrap_or_else(|| {
            let made = Self::from(T::default());
            DEFAULTS.with_borrow_mut(|all| all.insert(TypeId::of::<T>(), made.0.clone()));
            made
        })
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<'de, T: Deserialize<'de> + Default + Hash + Eq + Send + Sync + 'static> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        super::or_default::<D, T>(from).map(Self::from)
    }
}

impl<S, T: Fits<S>> Fits<S> for Shared<T> {}

impl<T: Field + Default + Hash + Eq + Send + Sync + 'static> Field for Shared<T> {
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        T::read(from).map(Self::from)
    }

    fn is_blank(&self) -> bool {
        self.0.is_blank()
    }
}

impl<T: Serialize> Serialize for Shared<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_are_stored_once() {
        let [a, b, other] = ["same", "same", "other"].map(|text| Shared::from(text.to_owned()));
        assert!(Arc::ptr_eq(&a.0, &b.0));
        assert_eq!(*other, "other");
    }
}
