//! One resource of one member, in the model's terms.
//!
//! Every resource is a row of bins. A scalar has one; each id is a bin that holds 1; and each device
//! is a bin that holds `WHOLE`.

use apportion_engine::{Kind, Resource};

pub(super) type Bins = Vec<i64>;

pub(super) const WHOLE: i64 = 10_000;
pub(super) const ID_BINS: usize = 12;

/// The id of a resource's first bin. Some end at `u32::MAX`, and the rest start at 0.
pub(super) fn first_id(resource: Resource) -> u32 {
    let at_the_top = resource.kind() == Kind::Ids && resource.index() % 2 == 1;
    if at_the_top { u32::MAX - (ID_BINS as u32 - 1) } else { 0 }
}

/// The bins that are not empty.
pub(super) fn filled(bins: &[i64]) -> Vec<usize> {
    (0..bins.len()).filter(|&bin| bins[bin] > 0).collect()
}

/// `each` from every one of the `exact` bins, and from `more` others.
#[derive(Clone, Debug, Default)]
pub(super) struct Want {
    pub(super) each: i64,
    pub(super) exact: Vec<usize>,
    pub(super) more: usize,
    pub(super) in_a_row: bool,
    pub(super) is_fresh: bool,
    /// On each device.
    pub(super) memory: i64,
}

impl Want {
    pub(super) fn units(&self) -> i64 {
        self.each * (self.exact.len() + self.more) as i64
    }

    /// Takes it from `free` in the way that leaves room for the most like it: from the emptiest bins,
    /// and of those the lowest. If it is not there, `free` is left in any state.
    pub(super) fn take(&self, free: &mut [i64]) -> bool {
        if self.units() == 0 {
            return true;
        }
        let mut others: Vec<usize> = (0..free.len())
            .filter(|bin| free[*bin] >= self.each && !self.exact.contains(bin))
            .collect();
        if !self.in_a_row {
            others.sort_by_key(|&bin| -free[bin]);
        }
        let chosen = match self.more {
            0 => Some(&[][..]),
            more => others.windows(more).find(|bins| !self.in_a_row || is_a_row(bins)),
        };
        chosen.is_some_and(|chosen| {
            self.exact.iter().chain(chosen).all(|&bin| {
                free[bin] -= self.each;
                free[bin] >= 0
            })
        })
    }

    pub(super) fn fits(&self, free: &[i64]) -> bool {
        self.take(&mut free.to_vec())
    }

    /// The bins of `held` that were left to the engine to choose.
    pub(super) fn chosen(&self, held: &[i64]) -> Vec<usize> {
        filled(held).into_iter().filter(|bin| !self.exact.contains(bin)).collect()
    }

    /// Whether `held` is just what was asked for.
    pub(super) fn is_met_by(&self, held: &[i64]) -> bool {
        held.iter().sum::<i64>() == self.units()
            && held.iter().all(|&units| units == 0 || units == self.each)
            && self.exact.iter().all(|&bin| held[bin] > 0)
            && (!self.in_a_row || is_a_row(&self.chosen(held)))
    }
}

fn is_a_row(bins: &[usize]) -> bool {
    bins.windows(2).all(|pair| pair[0] + 1 == pair[1])
}
