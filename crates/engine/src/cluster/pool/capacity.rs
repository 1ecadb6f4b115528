//! The cluster's capacity in brief, by which a refusal knows that a request never fits.

use std::collections::BTreeMap;

use crate::model::limits::MAX_UNITS;
use crate::sync::AtomicU64;
// SeqCst throughout: a ceiling rises before the commit that adds capacity, and whoever has seen
// that commit must see it risen.
use crate::sync::Ordering::SeqCst;

/// One resource's greatest capacity in a pool, and its total. Never too low.
#[derive(Default)]
pub(crate) struct Ceiling {
    largest: AtomicU64,
    total: AtomicU64,
}

impl Ceiling {
    pub(crate) fn largest(&self) -> u64 {
        self.largest.load(SeqCst)
    }

    pub(crate) fn total(&self) -> u64 {
        self.total.load(SeqCst)
    }

    /// Makes room for a census that is about to come true.
    pub(crate) fn raise(&self, census: &Census) {
        self.largest.fetch_max(census.largest(), SeqCst);
        self.total.fetch_max(census.total, SeqCst);
    }

    pub(crate) fn set(&self, census: &Census) {
        self.largest.store(census.largest(), SeqCst);
        self.total.store(census.total, SeqCst);
    }
}

/// How many pools have each capacity of one resource.
#[derive(Clone, Default)]
pub(crate) struct Census {
    pools: BTreeMap<u64, u32>,
    total: u64,
}

impl Census {
    fn largest(&self) -> u64 {
        self.pools.last_key_value().map_or(0, |(&capacity, _)| capacity)
    }

    /// Whether the total stays in range if one pool goes from `old` to `new`.
    pub(crate) fn allows(&self, old: u64, new: u64) -> bool {
        self.total - old + new <= MAX_UNITS
    }

    pub(crate) fn replace(&mut self, old: u64, new: u64) {
        self.total = self.total - old + new;
        if new > 0 {
            *self.pools.entry(new).or_default() += 1;
        }
        match self.pools.get_mut(&old) {
            Some(1) => drop(self.pools.remove(&old)),
            Some(count) => *count -= 1,
            None => {}
        }
    }
}
