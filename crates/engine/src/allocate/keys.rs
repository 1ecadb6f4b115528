//! The index from callers' keys to leases.
//!
//! A key's text is in its lease, so the index holds only a hash and an id, and needs no heap for
//! each key. Its entries are hints, to be checked against the lease: a release does not come here.

use std::hash::BuildHasher;

use crossbeam_utils::CachePadded;
use hashbrown::{DefaultHashBuilder, HashTable};
use smallvec::SmallVec;

use crate::cluster::Cluster;
use crate::cluster::lease::LeaseInfo;
use crate::model::bits::{bit, ones};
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

/// As `KeyLock`, for any number of keys.
pub(super) struct KeyLocks<'a> {
    index: &'a Keys,
    keys: &'a [&'a str],
    /// Each with its number. They are taken in order, so that two calls cannot deadlock.
    shards: SmallVec<[(usize, MutexGuard<'a, Shard>); 1]>,
}

impl Default for Keys {
    fn default() -> Self {
        let shards = (0..SHARDS).map(|_| CachePadded::default()).collect();
        Self { hasher: DefaultHashBuilder::default(), shards }
    }
}

impl Keys {
    /// A key's hash, and the number of its shard.
    #[inline]
    fn find(&self, key: &str) -> (u64, usize) {
        let hash = self.hasher.hash_one(key);
        // A table uses the lowest bits and the highest.
        (hash, (hash >> 32) as usize % SHARDS)
    }

    #[inline]
    pub(super) fn lock<'a>(&'a self, key: &'a str) -> KeyLock<'a> {
        let (hash, shard) = self.find(key);
        KeyLock { shard: self.shards[shard].lock(), key, hash }
    }

    pub(super) fn try_lock<'a>(&'a self, key: &'a str) -> Option<KeyLock<'a>> {
        let (hash, shard) = self.find(key);
        Some(KeyLock { shard: self.shards[shard].try_lock()?, key, hash })
    }

    #[inline]
    pub(super) fn lock_all<'a>(&'a self, keys: &'a [&'a str]) -> KeyLocks<'a> {
        const { assert!(SHARDS <= 64, "a mask has a bit for each shard") };
        let numbers = keys.iter().fold(0, |numbers, key| numbers | bit(self.find(key).1));
        let shards = ones(numbers).map(|number| (number, self.shards[number].lock())).collect();
        KeyLocks { index: self, keys, shards }
    }
}

impl KeyLock<'_> {
    /// The live lease with the key.
    #[inline]
    pub(super) fn holder(&self, cluster: &Cluster) -> Option<LeaseInfo> {
        self.shard.holder(cluster, self.hash, self.key, &[])
    }

    #[inline]
    pub(super) fn give_to(mut self, cluster: &Cluster, lease: LeaseId) {
        self.shard.insert(cluster, self.hash, lease);
    }
}

impl KeyLocks<'_> {
    /// A key's hash, and the place of its shard.
    fn find(&self, key: &str) -> (u64, usize) {
        let (hash, shard) = self.index.find(key);
        (hash, self.shards.partition_point(|&(number, _)| number < shard))
    }

    /// Each live lease that has one of the keys and is not one of `victims`, with that key's place.
    #[inline]
    pub(super) fn holders(
        &self,
        cluster: &Cluster,
        victims: &[LeaseId],
    ) -> Vec<(usize, LeaseInfo)> {
        let holder = |(place, key): (usize, &&str)| {
            let (hash, shard) = self.find(key);
            Some((place, self.shards[shard].1.holder(cluster, hash, key, victims)?))
        };
        self.keys.iter().enumerate().filter_map(holder).collect()
    }

    /// A number that has changed if one of the keys has been given to a lease.
    #[inline]
    pub(super) fn version(&self) -> u64 {
        self.shards.iter().map(|(_, shard)| shard.inserts).sum()
    }

    /// Gives the keys, in order, for as long as there are `leases`.
    #[inline]
    pub(super) fn give_to(mut self, cluster: &Cluster, leases: impl Iterator<Item = LeaseId>) {
        for (key, lease) in self.keys.iter().zip(leases) {
            let (hash, shard) = self.find(key);
            self.shards[shard].1.insert(cluster, hash, lease);
        }
    }
}

impl Shard {
    #[inline]
    fn holder(
        &self,
        cluster: &Cluster,
        hash: u64,
        key: &str,
        victims: &[LeaseId],
    ) -> Option<LeaseInfo> {
        let hints =
            self.leases.iter_hash(hash).filter(|(it, id)| *it == hash && !victims.contains(id));
        hints.filter_map(|&(_, id)| cluster.lease(id)).find(|it| it.key() == Some(key))
    }

    #[inline]
    fn insert(&mut self, cluster: &Cluster, hash: u64, lease: LeaseId) {
        let Self { leases, inserts } = self;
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
