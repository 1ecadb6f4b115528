//! The pools that each distinct selector allows.

use apportion_engine::{PoolView, Selector};
use apportion_ranges::RangeSet;
use foldhash::{HashMap, HashSet};

use crate::model::keys::{Arena, Key, SelectorKey};

/// A summary of some selectors, or of some pools, that is small enough for an index.
///
/// The first 64 selectors have a bit each. Any other is known by its first and last pool, which is
/// exact for a host, and close for a rack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Reach {
    pub(crate) bits: u64,
    pub(crate) first: u64,
    pub(crate) last: u64,
}

impl Reach {
    pub(crate) const NONE: Self = Self { bits: 0, first: u64::MAX, last: 0 };

    pub(crate) fn join(self, other: Self) -> Self {
        let (first, last) = (self.first.min(other.first), self.last.max(other.last));
        Self { bits: self.bits | other.bits, first, last }
    }

    #[inline]
    pub(crate) fn meets(self, other: Self) -> bool {
        self.bits & other.bits != 0 || self.first <= other.last && other.first <= self.last
    }
}

#[derive(Default)]
pub(crate) struct Selectors {
    all: Arena<SelectorKey, (Selector, RangeSet)>,
    keys: HashMap<Selector, SelectorKey>,
    /// By pool, the bits of the selectors that allow it.
    bits: Vec<u64>,
}

fn bit(key: SelectorKey) -> u64 {
    1_u64.checked_shl(key.index() as u32).unwrap_or(0)
}

impl Selectors {
    pub(super) fn find(&self, selector: &Selector) -> Option<SelectorKey> {
        self.keys.get(selector).copied()
    }

    pub(super) fn add(&mut self, selector: &Selector, pools: RangeSet) -> SelectorKey {
        let key = self.all.insert((selector.clone(), pools));
        self.all[key].1.iter().for_each(|pool| self.bits[pool as usize] |= bit(key));
        self.keys.insert(selector.clone(), key);
        key
    }

    pub(super) fn retain(&mut self, used: &HashSet<SelectorKey>) {
        let mut unused: Vec<_> =
            self.keys.values().copied().filter(|it| !used.contains(it)).collect();
        // The lowest keys are then reused first, and they have the bits.
        unused.sort_unstable_by(|a, b| b.cmp(a));
        for key in unused {
            let (selector, pools) = self.all.remove(key);
            pools.iter().for_each(|pool| self.bits[pool as usize] &= !bit(key));
            self.keys.remove(&selector);
        }
    }

    /// Judges a pool again. Returns whether that widened the reach of any selector.
    pub(super) fn update(&mut self, index: usize, view: Option<PoolView<'_>>) -> bool {
        self.bits.resize(self.bits.len().max(index + 1), 0);
        let (pool, mut bits, mut is_wider) = (index as u32, 0, false);
        for (key, (selector, pools)) in self.all.iter_mut() {
            if view.is_some_and(|view| selector.allows(&view)) {
                bits |= bit(key);
                is_wider |= pools.insert(pool) && bit(key) == 0;
            } else {
                pools.remove(pool);
            }
        }
        self.bits[index] = bits;
        is_wider
    }

    /// Cordoned pools are among them.
    pub(crate) fn pools(&self, key: SelectorKey) -> impl Iterator<Item = usize> {
        self.all[key].1.iter().map(|pool| pool as usize)
    }

    pub(crate) fn count(&self, key: SelectorKey) -> usize {
        self.all[key].1.len() as usize
    }

    #[inline]
    pub(crate) fn allows(&self, key: SelectorKey, pool: usize) -> bool {
        match bit(key) {
            0 => self.all[key].1.contains(pool as u32),
            bit => self.bits.get(pool).is_some_and(|bits| bits & bit != 0),
        }
    }

    pub(crate) fn reach(&self, key: SelectorKey) -> Reach {
        let ends = || self.all[key].1.first().zip(self.all[key].1.last());
        match (bit(key) == 0).then(ends).flatten() {
            Some((first, last)) => Reach { bits: 0, first: first.into(), last: last.into() },
            None => Reach { bits: bit(key), ..Reach::NONE },
        }
    }

    pub(crate) fn reach_of_pool(&self, pool: usize) -> Reach {
        Reach { bits: self.bits[pool], first: pool as u64, last: pool as u64 }
    }
}
