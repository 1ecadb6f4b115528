//! A tournament tree whose nodes know the best rank and the least need below them.
//!
//! A search skips each subtree whose least need does not fit, or whose best rank cannot win. The
//! least need says little about a mix of unlike jobs, so like ones are kept together: new entries
//! go at the end, and each block that fills up is arranged as a k-d tree.

use slab::Slab;

use super::need;
use super::rank::Rank;
use crate::model::stamp::Stamp;

const NOBODY: u32 = u32::MAX;
/// Fewer entries than this are quicker to scan than to arrange.
const BLOCK: usize = 64;

/// Names an entry, wherever it moves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket(usize);

#[derive(Clone, Copy, Debug)]
struct Entry {
    rank: Rank,
    item: usize,
    ticket: usize,
}

pub(crate) struct Index {
    /// That of the widest need so far.
    width: usize,
    /// A power of two. Node 1 is the top, and the entry at `place` is node `leaves + place`.
    leaves: usize,
    /// A row for each node.
    needs: Vec<u64>,
    /// For each node, the place of the best entry below it.
    best: Vec<u32>,
    /// For each node, the last round in which it was found to have nothing to offer.
    dead_ends: Vec<Stamp>,
    entries: Vec<Option<Entry>>,
    places: Slab<usize>,
}

impl Default for Index {
    fn default() -> Self {
        let (needs, best, dead_ends, entries, places) = Default::default();
        let mut index =
            Self { width: need::width(1), leaves: 0, needs, best, dead_ends, entries, places };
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

    pub(crate) fn need_of(&self, Ticket(key): Ticket) -> &[u64] {
        self.need(self.leaves + self.places[key])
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
        self.replay(self.leaves + place, false, place);
    }

    /// The best-ranked result of `visit` among the entries whose need `admits`, which must hold of
    /// a merge whenever it holds of a part.
    ///
    /// `visit` may give a later rank than the entry's own. Likewise the result has a rank only if that
    /// is later than the best of all.
    ///
    /// Searches that name the same `round` must only grow stricter. Each passes over the dead ends that
    /// the earlier ones found.
    pub(crate) fn search<T>(
        &self,
        round: Option<u64>,
        admits: impl Fn(&[u64]) -> bool,
        mut visit: impl FnMut(usize) -> Option<(Option<Rank>, T)>,
    ) -> Option<(Option<Rank>, T)> {
        let mut found: Option<(Rank, T)> = None;
        // Bit `n` says that the sibling of the node `n` levels up is yet to be searched.
        let (mut node, mut pending) = (1, 0_u64);
        loop {
            let beats = |rank: &Rank| found.as_ref().is_none_or(|(found, _)| rank < found);
            if let Some(entry) = self.winner(node).filter(|_| !self.is_dead_end(node, round)) {
                if !admits(self.need(node)) {
                    self.mark_dead_end(node, round);
                } else if !beats(&entry.rank) {
                    // It may yet win a later search.
                } else if node < self.leaves {
                    node = 2 * node + usize::from(self.best[2 * node] != self.best[node]);
                    pending = pending << 1 | 1;
                    continue;
                } else {
                    match visit(entry.item) {
                        Some((None, result)) if self.best[node] == self.best[1] => {
                            return Some((None, result));
                        }
                        Some((None, result)) => found = Some((entry.rank, result)),
                        Some((Some(rank), result)) if beats(&rank) => found = Some((rank, result)),
                        Some(_) => {}
                        None => self.mark_dead_end(node, round),
                    }
                }
            }
            if pending == 0 {
                return found.map(|(rank, result)| (Some(rank), result));
            }
            let up = pending.trailing_zeros();
            (node, pending) = (node >> up ^ 1, pending >> up ^ 1);
        }
    }

    /// The best-ranked item whose need `admits`, and that `accepts` wants.
    pub(crate) fn first(
        &self,
        admits: impl Fn(&[u64]) -> bool,
        accepts: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        self.search(None, admits, |item| accepts(item).then_some((None, item)))
            .map(|(_, item)| item)
    }

    /// Visits every item whose need `admits`.
    pub(crate) fn each(&self, admits: impl Fn(&[u64]) -> bool, mut visit: impl FnMut(usize)) {
        self.search(None, admits, |item| {
            visit(item);
            None::<(_, ())>
        });
    }

    #[inline]
    fn is_dead_end(&self, node: usize, round: Option<u64>) -> bool {
        round.is_some_and(|round| self.dead_ends[node].is(round))
    }

    /// Marks a node, and each above it whose other child has nothing to offer either.
    #[inline]
    fn mark_dead_end(&self, mut node: usize, round: Option<u64>) {
        let Some(period) = round else { return };
        self.dead_ends[node].set(period);
        while node > 1 && (self.best[node ^ 1] == NOBODY || self.is_dead_end(node ^ 1, round)) {
            node /= 2;
            self.dead_ends[node].set(period);
        }
    }

    #[inline]
    fn need(&self, node: usize) -> &[u64] {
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
        (0..=node.ilog2()).for_each(|up| self.dead_ends[node >> up] = Stamp::default());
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
        self.dead_ends = (0..2 * leaves).map(|_| Stamp::default()).collect();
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
            self.dead_ends[self.leaves + place] = Stamp::default();
            self.need_mut(self.leaves + place).copy_from_slice(need);
        }
        let (mut first, mut last) = (self.leaves + start, self.leaves + end.min(self.leaves) - 1);
        while first > 1 {
            (first, last) = (first / 2, last / 2);
            for node in first..=last {
                self.merge_needs(node);
                self.play(node);
                self.dead_ends[node] = Stamp::default();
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

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::model::units::{fits, span};

    fn entry(arrival: u64, total: [u64; 2]) -> (Rank, need::Need) {
        let total = &total[..span(&total).max(1)];
        (Rank { arrival, ..Rank::default() }, need::of_amounts(total))
    }

    #[test]
    fn finds_what_a_scan_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut index = Index::default();
        let (mut tickets, mut model) = (vec![None; 400], vec![None; 400]);
        let mut room = [0; 2];
        for step in 0..4_500 {
            let item = random.usize(..400);
            let keeps = random.u64(..10) < [9, 5, 0][step / 1_000 % 3];
            let rank = random.u64(..1 << 40);
            // Rows are narrow at first, and then of either width.
            let second = if step < 200 || random.bool() { 0 } else { random.u64(..99) };
            model[item] = keeps.then(|| entry(rank, [random.u64(..99), second]));
            index.put(&mut tickets[item], item, model[item].as_ref().map(|(r, n)| (*r, &n[..])));

            // Room only shrinks during a round, while entries come and go.
            if step % 20 == 0 {
                room = [random.u64(..70), random.u64(..70)];
            }
            room = room.map(|it| it.saturating_sub(random.u64(..3)));
            let admits = |need: &[u64]| fits(need::total(need), &room);
            let all = model.iter().enumerate().filter_map(|(item, it)| Some((item, it.as_ref()?)));
            let expected =
                all.filter(|(_, it)| admits(&it.1)).map(|(item, it)| (&it.0, item)).min();
            for round in [None, Some(1 + step as u64 / 20)] {
                let found = index.search(round, admits, |item| Some((None, item)));
                assert_eq!(found.map(|it| it.1), expected.map(|it| it.1));
            }
        }
    }

    #[test]
    fn a_search_among_opposite_shapes_looks_at_few_and_at_none_twice() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut index = Index::default();
        for item in 0..20_000 {
            let cpu = random.u64(..1_000_000);
            let (rank, need) = entry(item as u64, [cpu, 1_000_000 - cpu]);
            index.put(&mut None, item, Some((rank, &need)));
        }
        let looks = Cell::new(0);
        let admits = |need: &[u64]| {
            looks.set(looks.get() + 1);
            fits(need::total(need), &[499_000, 499_000])
        };
        for bound in [400, 1] {
            assert!(index.search(Some(1), admits, |_| Some((None, ()))).is_none());
            assert!(looks.get() < bound, "{} looks", looks.get());
            looks.set(0);
        }
    }
}
