//! The pools that each distinct selector allows.

use apportion_engine::{PoolView, Selector};
use apportion_ranges::RangeSet;
use foldhash::{HashMap, HashSet};

use crate::model::keys::{Arena, Key, SelectorKey};

/// A summary of some selectors, or of some pools, that is small enough for an index.
///
/// The first 64 selectors have a bit each. Any other is known by its first and last pool, which is
/// exact for a host, and by a bit of a Bloom filter, which tells apart those whose pools lie scattered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Reach {
    pub(crate) bits: u64,
    /// Its lowest byte is not used.
    pub(crate) bloom: u64,
    pub(crate) first: u64,
    pub(crate) last: u64,
}

impl Reach {
    pub(crate) const NONE: Self = Self { bits: 0, bloom: 0, first: u64::MAX, last: 0 };

    pub(crate) fn join(self, other: Self) -> Self {
        let (first, last) = (self.first.min(other.first), self.last.max(other.last));
        Self { bits: self.bits | other.bits, bloom: self.bloom | other.bloom, first, last }
    }

    #[inline]
    pub(crate) fn meets(self, other: Self) -> bool {
        self.bits & other.bits != 0
            || self.bloom & other.bloom != 0 && self.first <= other.last && other.first <= self.last
    }
}

#[derive(Default)]
pub(crate) struct Selectors {
    all: Arena<SelectorKey, (Selector, RangeSet)>,
    keys: HashMap<Selector, SelectorKey>,
    /// By pool, the bits and the Bloom filter of the selectors that allow it.
    bits: Vec<(u64, u64)>,
}

fn bit(key: SelectorKey) -> u64 {
    1_u64.checked_shl(key.index() as u32).unwrap_or(0)
}

fn bloom(key: SelectorKey) -> u64 {
    if bit(key) == 0 { 1 << (8 + key.index() % 56) } else { 0 }
}

fn include((bits, filter): &mut (u64, u64), key: SelectorKey) {
    (*bits, *filter) = (*bits | bit(key), *filter | bloom(key));
}

impl Selectors {
    pub(super) fn find(&self, selector: &Selector) -> Option<SelectorKey> {
        self.keys.get(selector).copied()
    }

    pub(super) fn add(&mut self, selector: &Selector, pools: RangeSet) -> SelectorKey {
        let key = self.all.insert((selector.clone(), pools));
        self.all[key].1.iter().for_each(|pool| include(&mut self.bits[pool as usize], key));
        self.keys.insert(selector.clone(), key);
        key
    }

    pub(super) fn retain(&mut self, used: &HashSet<SelectorKey>) {
        let mut unused: Vec<_> =
            self.keys.values().copied().filter(|it| !used.contains(it)).collect();
        // The lowest keys are then reused first, and they have the bits.
        unused.sort_unstable_by(|a, b| b.cmp(a));
        if unused.is_empty() {
            return;
        }
        unused.into_iter().for_each(|key| _ = self.keys.remove(&self.all.remove(key).0));
        self.bits.fill((0, 0));
        for (key, (_, pools)) in self.all.iter() {
            pools.iter().for_each(|pool| include(&mut self.bits[pool as usize], key));
        }
    }

    /// Judges a pool again. Returns whether that widened the reach of any selector.
    pub(super) fn update(&mut self, index: usize, view: Option<PoolView<'_>>) -> bool {
        self.bits.resize(self.bits.len().max(index + 1), (0, 0));
        let (pool, mut bits, mut is_wider) = (index as u32, (0, 0), false);
        for (key, (selector, pools)) in self.all.iter_mut() {
            if view.is_some_and(|view| selector.allows(&view)) {
                include(&mut bits, key);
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

    pub(crate) fn has_bit(&self, key: SelectorKey) -> bool {
        bit(key) != 0
    }

    pub(crate) fn count(&self, key: SelectorKey) -> usize {
        self.all[key].1.len() as usize
    }

    #[inline]
    pub(crate) fn allows(&self, key: SelectorKey, pool: usize) -> bool {
        match bit(key) {
            0 => self.all[key].1.contains(pool as u32),
            bit => self.bits.get(pool).is_some_and(|(bits, _)| bits & bit != 0),
        }
    }

    pub(crate) fn reach(&self, key: SelectorKey) -> Reach {
        let ends = || self.all[key].1.first().zip(self.all[key].1.last());
        match (bit(key) == 0).then(ends).flatten() {
            Some((first, last)) => {
                Reach { bits: 0, bloom: bloom(key), first: first.into(), last: last.into() }
            }
            None => Reach { bits: bit(key), ..Reach::NONE },
        }
    }

    pub(crate) fn reach_of_pool(&self, pool: usize) -> Reach {
        let (bits, bloom) = self.bits[pool];
        Reach { bits, bloom, first: pool as u64, last: pool as u64 }
    }
}

#[cfg(test)]
mod tests {
    use apportion_engine::Engine;

    use super::*;

    #[test]
    fn a_pool_meets_its_own_rack_and_few_others_that_lie_around_it() {
        let (engine, mut selectors) = (Engine::builder().build().unwrap(), Selectors::default());
        selectors.update(999, None);
        let add = |rack: u32| {
            let request = engine.request().take("cpu", 1).label("rack", &rack.to_string());
            let pools = (rack..1_000).step_by(200).collect();
            selectors.add(request.build().unwrap().asks()[0].selector(), pools)
        };
        let racks = Vec::from_iter((0..200).map(add));
        for pool in 0..1_000 {
            let meets = |rack: &&_| selectors.reach(**rack).meets(selectors.reach_of_pool(pool));
            let met = Vec::from_iter(racks.iter().filter(meets));
            assert!(met.contains(&&racks[pool % 200]) && met.len() <= 3, "{pool}: {}", met.len());
        }
    }
}
