//! The words of the index, and the three ways to change them.

use super::lanes::{LANE_BITS, Lanes};
use crate::cluster::pool::{Demand, Room};
use crate::mcas::storage::Words;
use crate::model::layout::Layout;
use crate::model::schema::Schema;
use crate::sync::AtomicU64;
use crate::sync::Ordering::SeqCst;
use crate::sync::tuning::{FANOUT_BITS, MISSES};

/// A bound is `mark:13 | has_misses | lanes`, and a miss is `mark:13 | 0 | lanes`. The mark is a
/// handle's id plus one. A single bit would not do: after a raise had cleared it, another search
/// could set it again and let the first one's stale lowering through.
const HAS_MISSES: u64 = 1 << LANE_BITS;
const MARK_SHIFT: u32 = LANE_BITS + 1;
const MARK: u64 = u64::MAX << MARK_SHIFT;

/// Below this, going through the pools costs little more than remembering would.
const FIRST_LEVEL_WITH_MISSES: usize = 2;

struct Level {
    bounds: Box<[AtomicU64]>,
    misses: Box<[[AtomicU64; MISSES]]>,
}

/// A pool at level 0, or a node above.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub(super) level: usize,
    pub(super) index: u32,
}

impl Node {
    pub(super) fn children(self) -> impl Iterator<Item = Self> {
        let indices = self.index << FANOUT_BITS..(self.index + 1) << FANOUT_BITS;
        indices.map(move |index| Self { level: self.level - 1, index })
    }
}

pub(crate) struct Index {
    pub(super) lanes: Lanes,
    levels: Box<[Level]>,
    /// Set before the first bound is lowered. Until then there is nothing to raise.
    searched: AtomicU64,
}

/// The level of the lowest node that has all of `pools` below it.
#[inline]
pub(super) fn top_level(pools: u32) -> usize {
    pools.next_power_of_two().ilog2().div_ceil(FANOUT_BITS).max(1) as usize
}

impl Index {
    pub(crate) fn new(schema: &Schema, layout: &Layout, max_pools: u32) -> Self {
        let level = |level: usize| {
            let parents = max_pools.div_ceil(1 << (FANOUT_BITS * (level as u32 + 1)));
            let nodes = (parents << FANOUT_BITS) as usize;
            let with_misses = if level < FIRST_LEVEL_WITH_MISSES { 0 } else { nodes };
            Level {
                bounds: (0..nodes).map(|_| AtomicU64::new(0)).collect(),
                misses: (0..with_misses).map(|_| Default::default()).collect(),
            }
        };
        Self {
            lanes: Lanes::new(schema, layout),
            searched: AtomicU64::new(0),
            levels: (0..=top_level(max_pools)).map(level).collect(),
        }
    }

    /// What a bound must admit for `demand` to fit.
    pub(crate) fn need(&self, demand: &Demand) -> u64 {
        self.lanes.of_demand(demand)
    }

    /// The tightest bound on `room`.
    #[inline]
    pub(crate) fn bound_on(&self, room: Room<'_, impl Words + ?Sized>) -> u64 {
        self.lanes.of_room(room)
    }

    /// Announces that a pool may hold anything. The next search there finds out what it can.
    pub(crate) fn open(&self, pool: u32) {
        self.raise_to(pool, self.lanes.all);
    }

    /// Announces that a pool has more room; `bound` reads how much, if that is needed. It is not
    /// where no search has lowered anything, as when callers name their pools.
    #[inline(always)]
    pub(crate) fn raise(&self, pool: u32, bound: impl FnOnce() -> u64) {
        if self.searched.load(SeqCst) != 0 && self.is_lowered(pool) {
            self.raise_to(pool, bound());
        }
    }

    #[inline(never)]
    fn is_lowered(&self, pool: u32) -> bool {
        self.path(pool).any(|(level, index)| level.bounds[index].load(SeqCst) != self.lanes.all)
    }

    #[inline]
    fn path(&self, pool: u32) -> impl Iterator<Item = (&Level, usize)> {
        let levels = self.levels.iter().zip(0..);
        levels.map(move |(level, height)| (level, (pool >> (height * FANOUT_BITS)) as usize))
    }

    /// Goes to the top even past a bound that is high enough, since whoever raised that one may be
    /// frozen on the way up.
    fn raise_to(&self, pool: u32, bound: u64) {
        for (level, index) in self.path(pool) {
            let raise = |word| {
                Some(self.lanes.max(word, bound) | word & HAS_MISSES).filter(|&it| it != word)
            };
            let (Ok(word) | Err(word)) = level.bounds[index].fetch_update(SeqCst, SeqCst, raise);
            if word & HAS_MISSES != 0 {
                for miss in &level.misses[index] {
                    let forget = |miss| (miss != 0 && self.lanes.admits(bound, miss)).then_some(0);
                    let _ = miss.fetch_update(SeqCst, SeqCst, forget);
                }
            }
        }
    }

    #[inline]
    pub(super) fn bounds(&self, level: usize) -> &[AtomicU64] {
        &self.levels[level].bounds
    }

    fn bound(&self, node: Node) -> &AtomicU64 {
        &self.bounds(node.level)[node.index as usize]
    }

    /// Whether the index rules out `need` everywhere below `node`.
    #[inline]
    pub(super) fn excludes(&self, node: Node, need: u64) -> bool {
        let bound = self.bound(node).load(SeqCst);
        !self.lanes.admits(bound, need) || self.has_missed(node, bound, need)
    }

    /// Whether a node with this `bound` remembers that `need`, or less, fits nowhere below.
    #[inline]
    pub(super) fn has_missed(&self, node: Node, bound: u64, need: u64) -> bool {
        let covers = |miss| miss != 0 && miss & MARK == 0 && self.lanes.admits(need, miss);
        bound & HAS_MISSES != 0
            && self.levels[node.level].misses[node.index as usize]
                .iter()
                .any(|it| covers(it.load(SeqCst)))
    }

    /// Lowers a bound to the `truth`, if that rules out `need`, and says whether it does.
    pub(super) fn lower(
        &self,
        node: Node,
        need: u64,
        handle: usize,
        truth: impl Fn() -> u64,
    ) -> bool {
        if self.lanes.admits(truth(), need) {
            return false;
        }
        self.note_search();
        let bound = self.bound(node);
        let before = bound.load(SeqCst);
        let marked = before & !MARK | mark(handle);
        if bound.compare_exchange(before, marked, SeqCst, SeqCst).is_ok() {
            let _ = bound.compare_exchange(marked, truth() | marked & HAS_MISSES, SeqCst, SeqCst);
        }
        true
    }

    /// Records that each child of `node` has been found to rule out `need`.
    pub(super) fn tighten(&self, node: Node, need: u64, handle: usize) {
        let bounds = || node.children().map(|child| self.bound(child).load(SeqCst));
        let truth = || bounds().fold(0, |a, b| self.lanes.max(a, b));
        if !self.lower(node, need, handle, truth) && node.level >= FIRST_LEVEL_WITH_MISSES {
            self.remember(node, need, handle);
        }
    }

    fn remember(&self, node: Node, need: u64, handle: usize) {
        self.note_search();
        self.bound(node).fetch_or(HAS_MISSES, SeqCst);
        let misses = &self.levels[node.level].misses[node.index as usize];
        let evictee = (need.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % MISSES;
        let miss = misses.iter().find(|miss| miss.load(SeqCst) == 0).unwrap_or(&misses[evictee]);
        miss.swap(need | mark(handle), SeqCst);
        let confirmed = if self.children_exclude(node, need) { need } else { 0 };
        let _ = miss.compare_exchange(need | mark(handle), confirmed, SeqCst, SeqCst);
    }

    fn note_search(&self) {
        if self.searched.load(SeqCst) == 0 {
            self.searched.store(1, SeqCst);
        }
    }

    fn children_exclude(&self, node: Node, need: u64) -> bool {
        let excludes = |child| self.excludes(child, need) || self.children_exclude(child, need);
        node.level > 0 && node.children().all(excludes)
    }
}

fn mark(handle: usize) -> u64 {
    (handle as u64 + 1) << MARK_SHIFT
}
