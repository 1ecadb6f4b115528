//! The index from callers' keys to leases.
//!
//! A key's text is in its lease, so the index holds only a hash and an id, and needs no heap for
//! each key. Its entries are hints, to be checked against the lease: a release does not come here.

use std::hash::BuildHasher;

use crossbeam_utils::CachePadded;
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::cluster::Cluster;
use crate::cluster::lease::LeaseInfo;
use crate::model::id::LeaseId;
use crate::sync::tuning::SHARDS;
use crate::sync::{Mutex, MutexGuard};

/// The least room that a sweep leaves, so that sweeps are rare.
const SLACK: usize = 16;

pub(super) struct Keys {
    hasher: DefaultHashBuilder,
    shards: Box<[CachePadded<Mutex<Shard>>]>,
}

#[derive(Default)]
struct Shard {
    leases: HashTable<(u64, LeaseId)>,
    inserts: u64,
}

/// The right to give one key to a lease. It is held across the commit, so that two calls cannot
/// both find the key free.
pub(super) struct KeyLock<'a> {
    shard: MutexGuard<'a, Shard>,
    key: &'a str,
    hash: u64,
}

impl Default for Keys {
    fn default() -> Self {
        let shards = (0..SHARDS).map(|_| CachePadded::default()).collect();
        Self { hasher: DefaultHashBuilder::default(), shards }
    }
}

impl Keys {
    #[inline]
    fn find(&self, key: &str) -> (u64, &Mutex<Shard>) {
        let hash = self.hasher.hash_one(key);
        // A table uses the lowest bits and the highest.
        (hash, &self.shards[(hash >> 32) as usize % SHARDS])
    }

    #[inline]
    pub(super) fn lock<'a>(&'a self, key: &'a str) -> KeyLock<'a> {
        let (hash, shard) = self.find(key);
        KeyLock { shard: shard.lock(), key, hash }
    }

    pub(super) fn try_lock<'a>(&'a self, key: &'a str) -> Option<KeyLock<'a>> {
        let (hash, shard) = self.find(key);
        Some(KeyLock { shard: shard.try_lock()?, key, hash })
    }
}

impl KeyLock<'_> {
    /// The live lease with the key, unless it is one of `victims`.
    #[inline]
    pub(super) fn holder(&self, cluster: &Cluster, victims: &[LeaseId]) -> Option<LeaseInfo> {
        let hints = self.shard.leases.iter_hash(self.hash);
        let hints = hints.filter(|(hash, id)| *hash == self.hash && !victims.contains(id));
        hints.filter_map(|&(_, id)| cluster.lease(id)).find(|it| it.key() == Some(self.key))
    }

    /// A number that has changed if the key has been given to a lease.
    pub(super) fn version(&self) -> u64 {
        self.shard.inserts
    }

    #[inline]
    pub(super) fn give_to(mut self, cluster: &Cluster, lease: LeaseId) {
        let (Shard { leases, inserts }, hash) = (&mut *self.shard, self.hash);
        let is_live = |id| cluster.records().find(id).is_some();
        *inserts += 1;
        if let Some((_, ended)) = leases.find_mut(hash, |it| it.0 == hash && !is_live(it.1)) {
            *ended = lease;
            return;
        }
        if leases.len() == leases.capacity() {
            leases.retain(|&mut (_, id)| is_live(id));
            leases.reserve(leases.len().max(SLACK), |&(hash, _)| hash);
        }
        leases.insert_unique(hash, (hash, lease), |&(hash, _)| hash);
    }
}
