//! A tournament tree whose nodes know the best rank and the least need below them.
//!
//! A search skips each subtree whose least need does not fit, or whose best rank cannot win. The
//! least need says little about a mix of unlike jobs, so like ones are kept together: new entries
//! go at the end, and each block that fills up is arranged as a k-d tree.

use parking_lot::Mutex;
use slab::Slab;

use super::need;
use super::rank::Rank;
use super::search::Memo;

pub(super) const NOBODY: u32 = u32::MAX;
/// Fewer entries than this are quicker to scan than to arrange.
const BLOCK: usize = 64;

/// Names an entry, wherever it moves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket(usize);

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) rank: Rank,
    pub(super) item: usize,
    ticket: usize,
}

pub(crate) struct Index {
    /// That of the widest need so far.
    width: usize,
    /// A power of two. Node 1 is the top, and the entry at `place` is node `leaves + place`.
    pub(super) leaves: usize,
    /// A row for each node.
    needs: Vec<u64>,
    /// For each node, the place of the best entry below it.
    pub(super) best: Vec<u32>,
    /// One thread uses it, but the engine wants its filters `Sync`.
    pub(super) memo: Mutex<Memo>,
    entries: Vec<Option<Entry>>,
    places: Slab<usize>,
}

impl Default for Index {
    fn default() -> Self {
        let (needs, best, memo, entries, places) = Default::default();
        let mut index =
            Self { width: need::width(1), leaves: 0, needs, best, memo, entries, places };
        index.reset(1);
        index
    }
}

impl Index {
    /// The best rank and the least need of all.
    pub(crate) fn top(&self) -> Option<(&Rank, &[u64])> {
        Some((&self.winner(1)?.rank, self.need(1)))
    }

    /// How many resources its rows have lanes for.
    pub(crate) fn resources(&self) -> usize {
        need::total(self.need(1)).len()
    }

    /// The best-ranked item of all.
    pub(crate) fn best(&self) -> Option<usize> {
        Some(self.winner(1)?.item)
    }

    pub(super) fn place_of(&self, Ticket(key): Ticket) -> usize {
        self.places[key]
    }

    pub(crate) fn need_of(&self, ticket: Ticket) -> &[u64] {
        self.need(self.leaves + self.place_of(ticket))
    }

    /// Adds, changes or (given `None`) removes the entry that `ticket` keeps track of.
    #[inline(always)]
    pub(crate) fn put(
        &mut self,
        ticket: &mut Option<Ticket>,
        item: usize,
        value: Option<(Rank, &[u64])>,
    ) {
        match (*ticket, value) {
            (None, None) => {}
            (None, Some((rank, need))) => *ticket = Some(self.insert(item, rank, need)),
            (Some(Ticket(key)), Some((rank, need))) => {
                self.store(self.places[key], Entry { rank, item, ticket: key }, need);
            }
            (Some(Ticket(key)), None) => {
                *ticket = None;
                self.remove(key);
            }
        }
    }

    /// Changes an entry's rank alone.
    #[inline]
    pub(crate) fn rerank(&mut self, Ticket(key): Ticket, rank: Rank) {
        let place = self.places[key];
        self.entries[place].iter_mut().for_each(|entry| entry.rank = rank);
        self.memo.get_mut().forget(self.leaves + place);
        self.replay(self.leaves + place, false, place);
    }

    #[inline]
    pub(super) fn entry(&self, place: u32) -> &Entry {
        self.entries[place as usize].as_ref().expect("it leads somewhere")
    }

    #[inline]
    pub(super) fn need(&self, node: usize) -> &[u64] {
        &self.needs[node * self.width..][..self.width]
    }

    fn need_mut(&mut self, node: usize) -> &mut [u64] {
        &mut self.needs[node * self.width..][..self.width]
    }

    #[inline]
    fn winner(&self, node: usize) -> Option<&Entry> {
        self.entries.get(self.best[node] as usize)?.as_ref()
    }

    fn insert(&mut self, item: usize, rank: Rank, need: &[u64]) -> Ticket {
        if self.entries.len() == self.leaves {
            self.arrange(0, self.leaves, Some((2 * self.places.len()).next_power_of_two()));
        }
        let place = self.entries.len();
        let ticket = self.places.insert(place);
        self.entries.push(None);
        self.store(place, Entry { rank, item, ticket }, need);

        // Blocks grow eightfold, so each entry is moved only a few times.
        let filled = place + 1;
        if filled.is_multiple_of(BLOCK) && self.places.len() >= 2 * BLOCK {
            let block = BLOCK << ((filled / BLOCK).trailing_zeros() / 3 * 3);
            self.arrange(filled - block, filled, None);
        }
        Ticket(ticket)
    }

    #[inline(always)]
    fn store(&mut self, place: usize, entry: Entry, need: &[u64]) {
        if need.len() != self.width {
            return self.store_unlike(place, entry, need);
        }
        let node = self.leaves + place;
        let changed = self.need(node) != need;
        if changed {
            self.need_mut(node).copy_from_slice(need);
        }
        self.entries[place] = Some(entry);
        self.best[node] = place as u32;
        self.memo.get_mut().forget(node);
        if node > 1 {
            self.replay(node, changed, place);
        }
    }

    /// Widens either the need or the tree, so that they agree.
    #[inline(never)]
    fn store_unlike(&mut self, place: usize, entry: Entry, need: &[u64]) {
        if need.len() > self.width {
            let rows = self.needs.chunks_exact(self.width);
            self.needs = rows.flat_map(|row| need::widen(row, need.len())).collect();
            self.width = need.len();
        }
        self.store(place, entry, &need::widen(need, self.width));
    }

    fn remove(&mut self, ticket: usize) {
        let place = self.places.remove(ticket);
        self.vacate(place);
        self.replay(self.leaves + place, true, place);
        while let Some(None) = self.entries.last() {
            self.entries.pop();
        }
        if self.places.is_empty() && self.leaves > BLOCK {
            self.reset(1);
        }
    }

    fn vacate(&mut self, place: usize) {
        self.entries[place] = None;
        self.memo.get_mut().forget(self.leaves + place);
        self.best[self.leaves + place] = NOBODY;
        need::clear(self.need_mut(self.leaves + place));
    }

    /// Replays the matches above `node`, for as long as the change at `place` makes a difference.
    fn replay(&mut self, mut node: usize, mut need_changed: bool, place: usize) {
        let mut rank_changed = true;
        while node > 1 && (need_changed || rank_changed) {
            node /= 2;
            need_changed = need_changed && self.merge_needs(node);
            rank_changed = rank_changed && (self.play(node) || self.best[node] as usize == place);
        }
    }

    #[inline]
    fn merge_needs(&mut self, node: usize) -> bool {
        let (above, below) = self.needs.split_at_mut(2 * node * self.width);
        let (left, right) = below[..2 * self.width].split_at(self.width);
        need::merge(&mut above[node * self.width..][..self.width], left, right)
    }

    /// Says whether the winner changed.
    #[inline]
    fn play(&mut self, node: usize) -> bool {
        let right_wins = match (self.winner(2 * node), self.winner(2 * node + 1)) {
            (Some(left), Some(right)) => right.rank < left.rank,
            (left, _) => left.is_none(),
        };
        let winner = self.best[2 * node + usize::from(right_wins)];
        std::mem::replace(&mut self.best[node], winner) != winner
    }

    fn reset(&mut self, leaves: usize) {
        self.leaves = leaves;
        self.entries.clear();
        self.best = vec![NOBODY; 2 * leaves];
        self.memo = Mutex::default();
        self.needs = vec![0; 2 * leaves * self.width];
        self.needs.chunks_exact_mut(self.width).for_each(need::clear);
    }

    /// Packs the entries from `start` to `end` at the front of that block, like ones together. Given
    /// `leaves`, the block is the whole tree, which takes that size.
    fn arrange(&mut self, start: usize, end: usize, leaves: Option<usize>) {
        let mut order: Vec<usize> = (start..end).filter(|&at| self.entries[at].is_some()).collect();
        if order.len() >= BLOCK / 2 {
            let value =
                |place: usize, lane: usize| need::coordinate(self.need(self.leaves + place), lane);
            let varies =
                |&lane: &usize| order.iter().any(|&at| value(at, lane) != value(order[0], lane));
            let lanes: Vec<usize> = (0..need::members_start(self.need(1))).filter(varies).collect();
            self.split(&mut order, &lanes, 0);
        }
        let entries: Vec<Entry> = order.iter().filter_map(|&at| self.entries[at]).collect();
        let mut needs = Vec::with_capacity(order.len() * self.width);
        order.iter().for_each(|at| needs.extend_from_slice(self.need(self.leaves + at)));
        match leaves {
            Some(leaves) => {
                self.reset(leaves);
                self.entries.resize(entries.len(), None);
            }
            None => order.iter().for_each(|&at| self.vacate(at)),
        }
        for (place, (entry, need)) in (start..).zip(entries.iter().zip(needs.chunks(self.width))) {
            self.places[entry.ticket] = place;
            self.entries[place] = Some(*entry);
            self.best[self.leaves + place] = place as u32;
            self.memo.get_mut().forget(self.leaves + place);
            self.need_mut(self.leaves + place).copy_from_slice(need);
        }
        let (mut first, mut last) = (self.leaves + start, self.leaves + end.min(self.leaves) - 1);
        while first > 1 {
            (first, last) = (first / 2, last / 2);
            for node in first..=last {
                self.merge_needs(node);
                self.play(node);
            }
        }
    }

    /// Halves `places` along the tree's own boundaries, by each lane that varies in turn.
    fn split(&self, places: &mut [usize], lanes: &[usize], turn: usize) {
        if places.len() <= 4 {
            return;
        }
        let value =
            |place: usize, lane: usize| need::coordinate(self.need(self.leaves + place), lane);
        let varies = |&(_, lane): &(usize, usize)| {
            places.iter().any(|&at| value(at, lane) != value(places[0], lane))
        };
        let mut turns = (turn..turn + lanes.len()).map(|turn| (turn, lanes[turn % lanes.len()]));
        let Some((turn, lane)) = turns.find(varies) else { return };
        let half = places.len().next_power_of_two() / 2;
        places.select_nth_unstable_by_key(half, |&place| (value(place, lane), place));
        let (low, high) = places.split_at_mut(half);
        // A search is for a few pools, so jobs are sorted by their pools before anything else.
        let next = turn + usize::from(!need::is_reach(lane));
        self.split(low, lanes, next);
        self.split(high, lanes, next);
    }
}
