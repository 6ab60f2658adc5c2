//! What etcd held at the cache's revision, in a few bytes for each key.
//!
//! A restored etcd can have the same cluster ID, term and revision as before, and even the same revision on each key.
//! Only the values tell it apart. The cache cannot, since it holds them decoded.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use super::messages::KeyValue;
use crate::Revision;

#[derive(Default)]
pub(super) struct Fingerprints {
    hasher: RandomState,
    /// The revision and the checksum of the value, by the hash of the key.
    by_key: HashMap<u64, (Revision, u32)>,
}

impl Fingerprints {
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    pub fn contains(&self, pair: &KeyValue) -> bool {
        self.by_key.get(&self.hasher.hash_one(&pair.key[..])) == Some(&of(pair))
    }

    pub fn insert(&mut self, pair: &KeyValue) {
        self.by_key.insert(self.hasher.hash_one(&pair.key[..]), of(pair));
    }

    pub fn remove(&mut self, key: &[u8]) {
        self.by_key.remove(&self.hasher.hash_one(key));
    }
}

fn of(pair: &KeyValue) -> (Revision, u32) {
    (pair.revision(), crc32fast::hash(&pair.value))
}
