//! The pools that bear one label: a short list while they are few, and then a bitset.

use std::sync::Arc;

use crate::sync::Ordering::SeqCst;
use crate::sync::tuning::DENSE_ONE_IN;
use crate::sync::{ArcSwap, AtomicU64, OnceLock};

/// The pools in a *block*, which have one bit each in a word.
pub(super) const BLOCK: u32 = u64::BITS;
/// The most words that one call reads, so that a busy administrator cannot keep it retrying.
const STRIDE: usize = 64;

pub(super) struct Bearers {
    /// Sorted. It is no longer kept up once there is a bitset.
    list: ArcSwap<Vec<u32>>,
    bitset: OnceLock<Box<[AtomicU64]>>,
}

impl Default for Bearers {
    fn default() -> Self {
        Self { list: ArcSwap::from_pointee(Vec::new()), bitset: OnceLock::new() }
    }
}

impl Bearers {
    /// Its pools in one block.
    #[inline(always)]
    pub(super) fn block(&self, block: u32) -> u64 {
        match self.bitset.get() {
            Some(words) => words[block as usize].load(SeqCst),
            None => self.listed_in(block),
        }
    }

    fn listed_in(&self, block: u32) -> u64 {
        let list = self.list.load();
        let rest = &list[list.partition_point(|pool| pool / BLOCK < block)..];
        rest.iter().take_while(|&pool| pool / BLOCK == block).map(|pool| 1 << (pool % BLOCK)).sum()
    }

    /// A block after `block`, such that it has no pools in those between.
    pub(super) fn next_block(&self, block: u32) -> u32 {
        let Some(words) = self.bitset.get() else {
            let list = self.list.load();
            let next = list.get(list.partition_point(|pool| pool / BLOCK <= block));
            return next.map_or(u32::MAX, |pool| pool / BLOCK);
        };
        let later = words[block as usize + 1..].iter().take(STRIDE);
        block + 1 + later.take_while(|word| word.load(SeqCst) == 0).count() as u32
    }

    /// Only the administrator calls this.
    pub(super) fn set(&self, pool: u32, is_bearer: bool, max_pools: u32) {
        let set = |words: &[AtomicU64], pool: u32, is_bearer: bool| {
            let (word, bit) = (&words[(pool / BLOCK) as usize], pool % BLOCK);
            word.store(word.load(SeqCst) & !(1 << bit) | u64::from(is_bearer) << bit, SeqCst);
        };
        if let Some(words) = self.bitset.get() {
            return set(words, pool, is_bearer);
        }
        let mut list = Vec::clone(&self.list.load());
        match (list.binary_search(&pool), is_bearer) {
            (Err(place), true) => list.insert(place, pool),
            (Ok(place), false) => _ = list.remove(place),
            _ => return,
        }
        if list.len() * DENSE_ONE_IN < max_pools as usize {
            return self.list.store(Arc::new(list));
        }
        let words: Box<[_]> = (0..max_pools.div_ceil(BLOCK)).map(|_| AtomicU64::new(0)).collect();
        list.into_iter().for_each(|pool| set(&words, pool, true));
        let _ = self.bitset.set(words);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_a_plain_set_in_both_forms() {
        const POOLS: u32 = 1 << 15;
        let mut rng = fastrand::Rng::with_seed(1);
        let (bearers, mut model) = (Bearers::default(), BTreeSet::new());
        for round in 0..5000 {
            let (pool, is_bearer) =
                (rng.u32(..=round / 100) * 509 + rng.u32(..2), rng.u8(..3) == 0);
            bearers.set(pool, is_bearer, POOLS);
            let _ = if is_bearer { model.insert(pool) } else { model.remove(&pool) };

            let block = rng.u32(..POOLS / BLOCK);
            let members = model.range(block * BLOCK..(block + 1) * BLOCK);
            assert_eq!(bearers.block(block), members.map(|pool| 1 << (pool % BLOCK)).sum::<u64>());
            let next =
                model.range((block + 1) * BLOCK..).next().map_or(u32::MAX, |pool| pool / BLOCK);
            assert!((block + 1..=next).contains(&bearers.next_block(block)));
        }
        assert!(bearers.bitset.get().is_some());
    }
}
