//! Skips a search ahead to the pools that its constraints allow.

use std::sync::Arc;

use smallvec::SmallVec;

use super::constraint::Constraint;
use super::pool_set::{GROUP, PoolSet};
use super::table::Labels;
use crate::sync::Guard;
use crate::sync::Ordering::SeqCst;

struct Term {
    negated: bool,
    sets: SmallVec<[Guard<Arc<PoolSet>>; 2]>,
}

impl Term {
    /// The first group from `from` in which some set has members, and those members.
    fn next_group(&self, from: u32) -> Option<(u32, u64)> {
        let firsts = self.sets.iter().filter_map(|set| set.next_group(from));
        firsts.reduce(|a, b| if a.0 == b.0 { (a.0, a.1 | b.1) } else { a.min(b) })
    }
}

/// Only a hint: a pool that passes is checked against its own labels before it is taken.
pub(crate) struct Filter {
    terms: SmallVec<[Term; 2]>,
    /// The group found last, and its allowed pools.
    last: (u32, u64),
}

impl Filter {
    pub(crate) fn new(labels: &Labels, constraints: &[&Constraint]) -> Self {
        let term = |constraint: &&Constraint| Term {
            negated: constraint.is_negated(),
            sets: constraint.labels.iter().map(|label| label.pools().load()).collect(),
        };
        loop {
            // SeqCst: see `Labels::moves`.
            let moves = labels.moves.load(SeqCst);
            let terms = constraints.iter().map(term).collect();
            if labels.moves.load(SeqCst) == moves {
                return Self { terms, last: (0, 0) };
            }
        }
    }

    /// The first allowed pool from `from`, which may be one that does not exist yet.
    pub(crate) fn next(&mut self, from: u32) -> Option<u32> {
        let (mut group, mut wanted) = (from / GROUP, u64::MAX << (from % GROUP));
        loop {
            if self.last.0 != group || self.last.1 == 0 {
                self.last = self.next_group(group)?;
            }
            let allowed = if self.last.0 == group { self.last.1 & wanted } else { self.last.1 };
            if allowed != 0 {
                return Some(self.last.0 * GROUP + allowed.trailing_zeros());
            }
            (group, wanted) = (group + 1, u64::MAX);
        }
    }

    fn next_group(&self, mut group: u32) -> Option<(u32, u64)> {
        'groups: loop {
            let mut allowed = u64::MAX;
            for term in &self.terms {
                match (term.next_group(group), term.negated) {
                    (Some((found, mask)), true) if found == group => allowed &= !mask,
                    (_, true) => {}
                    (Some((found, mask)), false) if found == group => allowed &= mask,
                    (later, false) => {
                        group = later?.0;
                        continue 'groups;
                    }
                }
            }
            if allowed != 0 {
                return Some((group, allowed));
            }
            group += 1;
        }
    }
}
