//! The policies that keep no state.

use std::ops::ControlFlow;

use smallvec::SmallVec;

use crate::cluster::pool::PoolView;
use crate::model::id::PoolId;
use crate::model::limits::MAX_RESOURCES;
use crate::model::schema::{Kind, Resource};
use crate::{Choice, Policy, Search};

/// The first pool that fits, in the order they were added, and its lowest-numbered devices that do.
///
/// The default. It packs well and is deterministic, but threads compete for the same pool.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct FirstFit;

impl FirstFit {
    /// The policy.
    pub fn new() -> Self {
        Self
    }
}

impl Policy for FirstFit {
    fn choose(&self, _: &mut Search<'_>) -> Option<Choice> {
        None
    }
}

/// The first pool that fits after a random one. The quickest policy for many threads, which it
/// keeps apart.
#[derive(Clone, Copy, Debug)]
pub struct AnyFit {
    seed: u64,
}

impl AnyFit {
    /// The policy, drawing its starting points from `seed`.
    pub fn new(seed: u64) -> Self {
        Self { seed }
    }
}

impl Policy for AnyFit {
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
        let start = search.random(self.seed, search.places());
        search.first_fit(start)
    }
}

/// The pool that is left with the least, and the fullest device that holds a share.
///
/// What is left is the sum of the free amounts, each as a fraction of what was asked for, over the
/// scalars and devices that were asked for; devices outrank scalars. A request without devices
/// prefers the pool with the fewest free.
#[derive(Clone, Copy, Debug)]
pub struct BestFit {
    seed: Option<u64>,
}

impl BestFit {
    /// Compares every pool that fits.
    pub fn exact() -> Self {
        Self { seed: None }
    }

    /// Compares 16 pools that fit, found from random starts, whatever the size of the cluster.
    pub fn sampled(seed: u64) -> Self {
        Self { seed: Some(seed) }
    }
}

impl Policy for BestFit {
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
        let kinds = search.schema().resources().filter(|it| it.kind() == Kind::Devices);
        let kinds: SmallVec<[_; 4]> = kinds.collect();
        let mut scalars = asked(search);
        scalars.retain(|(it, _)| matches!(it.kind(), Kind::Scalar | Kind::Bytes));
        let left = |pool: PoolView<'_>, best: Option<&(u64, u64)>| {
            let devices = kinds.iter().map(|&kind| pool.free_units(kind)).sum();
            let each = scalars.iter().map(|&(it, asked)| pool.free_units(it) as f64 / asked as f64);
            let may_win = best.is_none_or(|&(least, _)| devices <= least);
            may_win.then(|| (devices, ordered(each.fold(0.0, |sum, part| sum + part))))
        };
        least(search, self.seed, 16, left).map(Choice::fullest_device)
    }
}

/// The pool whose most used resource will be least used, of those that were asked for.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    seed: Option<u64>,
}

impl Spread {
    /// Compares every pool that fits.
    pub fn exact() -> Self {
        Self { seed: None }
    }

    /// Compares 4 pools that fit, found from random starts, whatever the size of the cluster.
    pub fn sampled(seed: u64) -> Self {
        Self { seed: Some(seed) }
    }
}

impl Policy for Spread {
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
        let asked = asked(search);
        let load = |pool: PoolView<'_>, best: Option<&(u64, usize)>| {
            let mut most = 0;
            for &(resource, asked) in &asked {
                let capacity = pool.capacity_units(resource);
                let used = capacity.saturating_sub(pool.free_units(resource));
                most = most.max(ordered((used + asked) as f64 / capacity as f64));
                if best.is_some_and(|&(least, _)| most > least) {
                    return None;
                }
            }
            Some((most, pool.lease_count()))
        };
        least(search, self.seed, 4, load)
    }
}

/// Each resource that the member asks for, and its units.
fn asked(search: &Search<'_>) -> SmallVec<[(Resource, u64); MAX_RESOURCES]> {
    let each = search.schema().resources().zip(search.ask().units().iter().copied());
    each.filter(|&(_, units)| units > 0).collect()
}

/// A key that sorts as a number does that is neither negative nor NaN.
fn ordered(number: f64) -> u64 {
    number.to_bits()
}

/// The first pool with the least key: of `samples` pools if there is a seed, and otherwise of all.
/// `key` is told the least so far, and may give up on a pool that cannot beat it.
fn least<K: Ord>(
    search: &mut Search<'_>,
    seed: Option<u64>,
    samples: usize,
    key: impl Fn(PoolView<'_>, Option<&K>) -> Option<K>,
) -> Option<Choice> {
    let mut best: Option<(K, PoolId)> = None;
    for _ in 0..seed.map_or(1, |_| samples) {
        let start = seed.map_or(0, |seed| search.random(seed, search.places()));
        search.each_fit(start, |pool| {
            if let Some(key) = key(pool, best.as_ref().map(|(least, _)| least))
                && best.as_ref().is_none_or(|(least, _)| key < *least)
            {
                best = Some((key, pool.id()));
            }
            seed.map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
        });
        // If the first search finds no pool, none fits.
        best.as_ref()?;
    }
    best.map(|(_, pool)| Choice::new(pool))
}
