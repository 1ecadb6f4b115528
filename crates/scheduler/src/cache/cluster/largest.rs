//! The largest pools of a set, by which to tell at once whether something could ever fit.

use crate::model::units::{self, Units};

const MOST: usize = 64;

/// The Pareto frontier of the pools' sizes, with a pool of each size.
#[derive(Clone, Default)]
pub(crate) struct Largest {
    sizes: Vec<(Units, usize)>,
    /// Set once sizes have been merged, after which they are only upper bounds.
    is_rough: bool,
}

impl Largest {
    pub(super) fn add(&mut self, size: Units, pool: usize) {
        if self.holding(&size).next().is_some() {
            return;
        }
        self.sizes.retain(|(other, _)| !units::fits(other, &size));
        match self.sizes.get_mut(MOST - 1) {
            Some((last, _)) => {
                units::combine(last, &size, u64::max);
                self.is_rough = true;
            }
            None => self.sizes.push((size, pool)),
        }
    }

    /// A pool of each size that holds `need`.
    pub(crate) fn holding(&self, need: &[u64]) -> impl Iterator<Item = usize> {
        self.sizes.iter().filter(|(size, _)| units::fits(need, size)).map(|&(_, pool)| pool)
    }

    pub(crate) fn is_exact(&self) -> bool {
        !self.is_rough
    }

    /// The resource that most sizes lack, and the most that any of those has of it.
    pub(crate) fn shortfall(&self, need: &[u64]) -> Option<(usize, u64)> {
        let short = |lane: usize| {
            self.sizes.iter().map(move |(size, _)| size[lane]).filter(move |&it| it < need[lane])
        };
        let lane = (0..need.len()).rev().max_by_key(|&lane| short(lane).count())?;
        Some((lane, short(lane).max()?))
    }
}
