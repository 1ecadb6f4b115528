//! A bit-sliced index, after O'Neil and Quass: a number for each pool, kept as one set of pools for
//! each of its bits. A few operations on words then test 64 pools, however many values there are.

use std::cmp::Ordering;

use super::bearers::Bearers;
use crate::model::bits::ones;
use crate::sync::Ordering::SeqCst;
use crate::sync::{AtomicU64, OnceLock};

pub(super) struct Slices {
    /// The bits that any pool has had.
    used: AtomicU64,
    sets: [OnceLock<Box<Bearers>>; 64],
}

impl Default for Slices {
    fn default() -> Self {
        Self { used: AtomicU64::new(0), sets: std::array::from_fn(|_| OnceLock::new()) }
    }
}

impl Slices {
    #[inline(always)]
    pub(super) fn used(&self) -> u64 {
        self.used.load(SeqCst)
    }

    /// Says that a pool is about to have these `bits`.
    pub(super) fn announce(&self, bits: u64) {
        if bits != 0 {
            self.used.fetch_or(bits, SeqCst);
        }
    }

    /// Sets some of a pool's `bits`, which have been announced, or clears them.
    pub(super) fn set(&self, pool: u32, bits: u64, is_set: bool, max_pools: u32) {
        for bit in ones(bits) {
            self.sets[bit].get_or_init(Box::default).set(pool, is_set, max_pools);
        }
    }

    /// The pools of one block that have a bit.
    #[inline]
    pub(super) fn block(&self, bit: usize, block: u32) -> u64 {
        self.sets[bit].get().map_or(0, |pools| pools.block(block))
    }
}

/// The values under one key that are integers.
#[derive(Default)]
pub(super) struct Numbers {
    /// The pools that have one.
    pub(super) bearers: Bearers,
    slices: Slices,
}

impl Numbers {
    pub(super) fn set(&self, pool: u32, number: i64, is_bearer: bool, max_pools: u32) {
        self.bearers.set(pool, is_bearer, max_pools);
        self.slices.announce(number as u64);
        self.slices.set(pool, number as u64, is_bearer, max_pools);
    }

    /// The pools of one block whose numbers compare with `bound` in this way.
    pub(super) fn compare(&self, block: u32, wanted: Ordering, bound: i64) -> u64 {
        let (mut equal, mut found) = (self.bearers.block(block), 0);
        for bit in ones((self.slices.used() | bound as u64).reverse_bits()).map(|it| 63 - it) {
            let is_set = bound >> bit & 1 == 1;
            let differing =
                equal & (self.slices.block(bit, block) ^ u64::from(is_set).wrapping_neg());
            // The top bit is the sign, and counts the other way.
            if (is_set == (bit == 63)) == (wanted == Ordering::Greater) {
                found |= differing;
            }
            equal &= !differing;
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_compare_as_the_numbers_do() {
        let mut rng = fastrand::Rng::with_seed(5);
        let mut draw = || rng.i64(..) >> [0, 40, 61, 62][rng.usize(..4)];
        for _ in 0..200 {
            let (numbers, values) = (Numbers::default(), [(); 60].map(|()| draw()));
            (0..).zip(values).for_each(|(pool, value)| numbers.set(pool, value, true, 64));
            for bound in [draw(), values[0], i64::MIN, i64::MAX] {
                for wanted in [Ordering::Less, Ordering::Greater] {
                    let pools = (0..60).filter(|&pool| values[pool].cmp(&bound) == wanted);
                    assert!(ones(numbers.compare(0, wanted, bound)).eq(pools));
                }
            }
        }
    }
}
