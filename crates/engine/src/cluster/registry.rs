//! Maps from callers' text to ids. These take locks, so the plain hot path never comes here.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crossbeam_utils::CachePadded;

use crate::sync::tuning::SHARDS;
use crate::sync::{Mutex, MutexGuard};

pub(crate) struct Registry<V> {
    hasher: RandomState,
    shards: Box<[CachePadded<Mutex<Shard<V>>>]>,
}

pub(crate) struct Shard<V> {
    entries: HashMap<Box<str>, V>,
    sweep_at: usize,
}

impl<V> Default for Registry<V> {
    fn default() -> Self {
        let shard = || CachePadded::new(Mutex::new(Shard { entries: HashMap::new(), sweep_at: 0 }));
        Self { hasher: RandomState::new(), shards: (0..SHARDS).map(|_| shard()).collect() }
    }
}

impl<V> Registry<V> {
    /// Locks the part of the map that `key` is in.
    pub(crate) fn lock(&self, key: &str) -> MutexGuard<'_, Shard<V>> {
        self.shards[self.hasher.hash_one(key) as usize % self.shards.len()].lock()
    }
}

impl<V: Clone> Shard<V> {
    pub(crate) fn get(&self, key: &str) -> Option<V> {
        self.entries.get(key).cloned()
    }

    pub(crate) fn insert(&mut self, key: &str, value: V) {
        self.entries.insert(key.into(), value);
    }

    pub(crate) fn remove(&mut self, key: &str) {
        self.entries.remove(key);
    }

    /// Drops the entries that are no longer wanted, whenever the shard has doubled in size.
    pub(crate) fn sweep(&mut self, wanted: impl Fn(&V) -> bool) {
        if self.entries.len() > self.sweep_at {
            self.entries.retain(|_, value| wanted(value));
            self.sweep_at = 2 * self.entries.len() + 8;
        }
    }
}
