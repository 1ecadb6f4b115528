//! Pools grouped by state, so that a policy scores each state once.
//!
//! A group has a small number, its slot, under which the policy keeps the state and whatever it
//! derives from it. Only a new pool makes the partition allocate.

mod treap;

use std::hash::{BuildHasher, Hash, RandomState};

use self::treap::{EMPTY, Treaps};
use crate::PoolId;

/// Ends a bucket's chain.
const NO_SLOT: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Member {
    id: PoolId,
    slot: u32,
}

struct Slot {
    hash: u64,
    /// The next group in the same bucket.
    next: u32,
    root: u32,
    len: u32,
}

/// The group that a pool has joined.
pub(super) struct Joined {
    pub(super) slot: usize,
    /// Whether no other pool has this state. If so, the slot is a vacated one or the next unused.
    pub(super) is_new: bool,
}

#[derive(Default)]
pub(super) struct Partition {
    /// By the pool's index.
    members: Vec<Option<Member>>,
    sets: Treaps,
    slots: Vec<Slot>,
    vacant: Vec<u32>,
    /// A chained hash table of the groups. A `HashMap` would need its own copy of each state.
    buckets: Vec<u32>,
    hasher: RandomState,
}

impl Partition {
    /// Adds a pool that is in no group. `has_state` says whether the group in a slot has `state`.
    pub(super) fn join(
        &mut self,
        id: PoolId,
        state: &impl Hash,
        has_state: impl Fn(usize) -> bool,
    ) -> Joined {
        if self.members.len() <= id.index() {
            self.grow((id.index() + 1).next_power_of_two());
        }
        let hash = self.hasher.hash_one(state);
        let found = self.chain(hash).find(|&at| self.slots[at].hash == hash && has_state(at));
        let slot = found.unwrap_or_else(|| self.open(hash));
        let group = &mut self.slots[slot];
        group.root = self.sets.insert(group.root, id.index() as u32);
        group.len += 1;
        self.members[id.index()] = Some(Member { id, slot: slot as u32 });
        Joined { slot, is_new: found.is_none() }
    }

    /// Takes the pool with this index out of its group, if it is in one.
    pub(super) fn leave(&mut self, index: usize) {
        let Some(member) = self.members.get_mut(index).and_then(Option::take) else { return };
        let group = &mut self.slots[member.slot as usize];
        group.root = self.sets.remove(group.root, index as u32);
        group.len -= 1;
        if group.len == 0 {
            self.close(member.slot as usize);
        }
    }

    /// The pool with this index, and its slot.
    #[inline]
    pub(super) fn member(&self, index: usize) -> Option<(PoolId, usize)> {
        self.members.get(index)?.map(|member| (member.id, member.slot as usize))
    }

    /// The number of pools in a slot: 0 if it is vacant.
    #[inline]
    pub(super) fn len(&self, slot: usize) -> usize {
        self.slots[slot].len as usize
    }

    /// The pools in a slot, by rising index.
    #[inline]
    pub(super) fn pools(&self, slot: usize) -> impl Iterator<Item = PoolId> {
        let (root, mut from) = (self.slots[slot].root, 0);
        std::iter::from_fn(move || {
            let index = self.sets.next(root, from)?;
            from = index + 1;
            self.members[index as usize].map(|member| member.id)
        })
    }

    /// Makes room for every pool to be in a group of its own. `pools` is a power of two.
    fn grow(&mut self, pools: usize) {
        self.members.resize(pools, None);
        self.sets.grow(pools);
        self.slots.reserve(pools - self.slots.len());
        self.vacant.reserve(pools - self.vacant.len());
        self.buckets = vec![NO_SLOT; pools];
        for slot in 0..self.slots.len() {
            if self.len(slot) > 0 {
                self.link(slot);
            }
        }
    }

    fn open(&mut self, hash: u64) -> usize {
        let slot = self.vacant.pop().map_or(self.slots.len(), |slot| slot as usize);
        match self.slots.get_mut(slot) {
            Some(vacant) => vacant.hash = hash,
            None => self.slots.push(Slot { hash, next: NO_SLOT, root: EMPTY, len: 0 }),
        }
        self.link(slot);
        slot
    }

    fn close(&mut self, slot: usize) {
        let Slot { hash, next, .. } = self.slots[slot];
        let bucket = self.bucket(hash);
        match self.chain(hash).take_while(|&at| at != slot).last() {
            Some(before) => self.slots[before].next = next,
            None => self.buckets[bucket] = next,
        }
        self.vacant.push(slot as u32);
    }

    fn link(&mut self, slot: usize) {
        let bucket = self.bucket(self.slots[slot].hash);
        self.slots[slot].next = std::mem::replace(&mut self.buckets[bucket], slot as u32);
    }

    fn bucket(&self, hash: u64) -> usize {
        hash as usize & (self.buckets.len() - 1)
    }

    fn chain(&self, hash: u64) -> impl Iterator<Item = usize> {
        let linked = |slot: u32| (slot != NO_SLOT).then_some(slot as usize);
        let first = linked(self.buckets[self.bucket(hash)]);
        std::iter::successors(first, move |&slot| linked(self.slots[slot].next))
    }
}
