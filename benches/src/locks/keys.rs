//! The leases that have keys.
//!
//! A key is hashed once, before any lock is taken. Its lease keeps the hash, so a release reads no text.

use std::hash::BuildHasher;
use std::num::NonZeroU32;

use crossbeam_utils::CachePadded;
use foldhash::fast::FixedState;
use hashbrown::HashTable;
use parking_lot::Mutex;
use smallvec::SmallVec;

/// As many as the engine has.
const SHARDS: usize = 64;

/// A key's hash, short enough to fit in a record's padding.
#[derive(Clone, Copy, Debug)]
pub(super) struct KeyHash(NonZeroU32);

impl KeyHash {
    /// The table reads both ends of a word. The low bits chose the shard, so they go in the middle.
    #[inline]
    fn wide(self) -> u64 {
        let hash = u64::from(self.0.get());
        hash << 32 | hash >> SHARDS.ilog2()
    }
}

#[derive(Clone, Copy)]
pub(super) struct HashedKey<'a> {
    text: &'a str,
    pub(super) hash: KeyHash,
}

impl<'a> HashedKey<'a> {
    #[inline]
    pub(super) fn new(text: &'a str) -> Self {
        let hash = NonZeroU32::new(FixedState::default().hash_one(text) as u32);
        Self { text, hash: KeyHash(hash.unwrap_or(NonZeroU32::MIN)) }
    }
}

struct Entry<Id> {
    /// A copy, since the caller's may not last. A short one needs no allocation.
    text: SmallVec<[u8; 32]>,
    hash: KeyHash,
    id: Id,
}

/// A hash map from keys to leases.
pub(super) struct Keys<Id>(HashTable<Entry<Id>>);

impl<Id> Default for Keys<Id> {
    fn default() -> Self {
        Self(HashTable::new())
    }
}

impl<Id: Copy + Eq> Keys<Id> {
    /// The lease with this key that `live` knows. One that is being released may still be listed.
    #[inline]
    pub(super) fn find<T>(
        &self,
        key: HashedKey<'_>,
        live: impl Fn(Id) -> Option<T>,
    ) -> Option<(Id, T)> {
        let listed = self.0.iter_hash(key.hash.wide());
        listed
            .filter(|it| *it.text == *key.text.as_bytes())
            .find_map(|it| Some((it.id, live(it.id)?)))
    }

    #[inline]
    pub(super) fn insert(&mut self, HashedKey { text, hash }: HashedKey<'_>, id: Id) {
        let entry = Entry { text: SmallVec::from_slice(text.as_bytes()), hash, id };
        self.0.insert_unique(hash.wide(), entry, |it| it.hash.wide());
    }

    #[inline]
    pub(super) fn remove(&mut self, hash: KeyHash, id: Id) {
        let Ok(entry) = self.0.find_entry(hash.wide(), |it| it.id == id) else {
            unreachable!("a keyed lease is listed until its release");
        };
        entry.remove();
    }
}

/// Keys for concurrent callers: a mutex for each shard, which is taken before any other lock.
pub(super) struct ShardedKeys<Id>(Box<[CachePadded<Mutex<Keys<Id>>>; SHARDS]>);

impl<Id: Copy + Eq> ShardedKeys<Id> {
    pub(super) fn new() -> Self {
        Self(Box::new(std::array::from_fn(|_| CachePadded::default())))
    }

    /// The live lease with this key, or else what `grant` makes.
    #[inline]
    pub(super) fn find_or_grant<T>(
        &self,
        key: Option<HashedKey<'_>>,
        live: impl Fn(Id) -> Option<T>,
        grant: impl FnOnce() -> Option<(Id, T)>,
    ) -> Option<(Id, T)> {
        // Held throughout, or two callers with one key could each get a lease.
        let mut held = key.map(|key| (key, self.shard(key.hash).lock()));
        if let Some(found) = held.as_ref().and_then(|(key, keys)| keys.find(*key, live)) {
            return Some(found);
        }
        let granted = grant()?;
        if let Some((key, keys)) = &mut held {
            keys.insert(*key, granted.0);
        }
        Some(granted)
    }

    #[inline]
    pub(super) fn remove(&self, hash: Option<KeyHash>, id: Id) {
        if let Some(hash) = hash {
            self.shard(hash).lock().remove(hash, id);
        }
    }

    #[inline]
    fn shard(&self, hash: KeyHash) -> &Mutex<Keys<Id>> {
        &self.0[hash.0.get() as usize % SHARDS]
    }
}
