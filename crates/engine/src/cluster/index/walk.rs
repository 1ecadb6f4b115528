//! Searching the index, in order of pool.

use std::ops::Range;

use super::tree::{Index, Node, top_level};
use crate::sync::Ordering::SeqCst;
use crate::sync::tuning::FANOUT_BITS;

/// What a search made of one pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Visit {
    Stop,
    /// It lacks room, so its bound may be stale.
    Full,
    /// It was passed over for another reason.
    Pass,
}

/// A search's window on the pools themselves.
pub(crate) trait Probe {
    /// The first pool from `from` that is worth a visit.
    fn skip_to(&mut self, from: u32) -> Option<u32>;
    fn visit(&mut self, pool: u32) -> Visit;
    /// The tightest bound on a pool, read now.
    fn bound(&self, pool: u32) -> u64;
}

enum Descent {
    Stopped(u32),
    /// The lanes alone rule out every pool below.
    Excluded,
    Passed,
}

struct Walk<'a, P> {
    index: &'a Index,
    need: u64,
    handle: usize,
    pools: Range<u32>,
    /// Whether `pools` runs to the last that exists.
    to_the_end: bool,
    probe: &'a mut P,
}

impl Index {
    /// Visits each of `pools` that may hold `need`, and returns the one at which the probe stops.
    /// `count` is the number of pools that exist.
    #[inline]
    pub(crate) fn search(
        &self,
        need: u64,
        pools: Range<u32>,
        count: u32,
        handle: usize,
        probe: &mut impl Probe,
    ) -> Option<u32> {
        let (top, to_the_end) = (top_level(count) as u32, pools.end >= count);
        if self.excludes(Node { level: top as usize, index: 0 }, need) {
            return None;
        }
        let mut walk = Walk { index: self, need, handle, pools, to_the_end, probe };
        // Climbs from the start as it goes, since room is usually near. From 0, that is the top.
        while !walk.pools.is_empty() {
            let level = top.min(walk.pools.start.trailing_zeros() / FANOUT_BITS + 1);
            let node =
                Node { level: level as usize, index: walk.pools.start >> (level * FANOUT_BITS) };
            if !self.excludes(node, need)
                && let Descent::Stopped(pool) = walk.descend(node)
            {
                return Some(pool);
            }
            walk.pools.start = (node.index + 1) << (level * FANOUT_BITS);
        }
        None
    }
}

impl<P: Probe> Walk<'_, P> {
    fn descend(&mut self, node: Node) -> Descent {
        let (index, need, level) = (self.index, self.need, node.level - 1);
        let shift = level as u32 * FANOUT_BITS;
        let below = node.index << FANOUT_BITS << shift..(node.index + 1) << FANOUT_BITS << shift;
        let mut excluded =
            self.pools.start <= below.start && (self.to_the_end || below.end <= self.pools.end);

        let end = ((below.end.min(self.pools.end) - 1) >> shift) + 1;
        let bounds = &index.bounds(level)[..end as usize];
        let mut next = below.start.max(self.pools.start) >> shift;
        while let Some(bound) = bounds.get(next as usize) {
            let (child, bound) = (Node { level, index: next }, bound.load(SeqCst));
            next += 1;
            if !index.lanes.admits(bound, need) || index.has_missed(child, bound, need) {
                continue;
            }
            let Some(wanted) = self.probe.skip_to(child.index << shift) else {
                return Descent::Passed;
            };
            let descent = if wanted >> shift != child.index {
                next = wanted >> shift;
                Descent::Passed
            } else if level == 0 {
                self.visit(child)
            } else {
                self.descend(child)
            };
            match descent {
                Descent::Stopped(pool) => return Descent::Stopped(pool),
                Descent::Excluded => {}
                Descent::Passed => excluded = false,
            }
        }
        if !excluded {
            return Descent::Passed;
        }
        index.tighten(node, need, self.handle);
        Descent::Excluded
    }

    #[inline]
    fn visit(&mut self, pool: Node) -> Descent {
        match self.probe.visit(pool.index) {
            Visit::Stop => Descent::Stopped(pool.index),
            Visit::Full
                if self
                    .index
                    .lower(pool, self.need, self.handle, || self.probe.bound(pool.index)) =>
            {
                Descent::Excluded
            }
            Visit::Full | Visit::Pass => Descent::Passed,
        }
    }
}
