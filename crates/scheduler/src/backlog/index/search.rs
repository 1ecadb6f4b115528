//! Searching an [`Index`] by branch and bound.
//!
//! Hopeless entries at the front of the line would draw every search into their parts of the tree. So the
//! searches of one round share a [`Memo`], in which each node's match is played again without them.

use std::ops::ControlFlow::{self, Break, Continue};

use super::rank::Rank;
use super::tournament::{Index, NOBODY, Ticket};

/// The entry that leads at a node.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Leader {
    place: u32,
    /// Whether it stands at its rank in [`Memo::later`], and not at its own.
    is_later: bool,
}

impl Leader {
    const NOBODY: Self = Self { place: NOBODY, is_later: false };
}

/// What the searches of a round have ruled out.
#[derive(Default)]
pub(super) struct Memo {
    /// By node, its leader in a round. It is empty until a search names a round.
    leaders: Vec<Option<(u64, Leader)>>,
    /// By place, the rank that a visit gave.
    later: Vec<Rank>,
}

impl Memo {
    /// Forgets what is known of a node and of those above it.
    #[inline]
    pub(super) fn forget(&mut self, node: usize) {
        if !self.leaders.is_empty() {
            (0..=node.ilog2()).for_each(|up| self.leaders[node >> up] = None);
        }
    }
}

struct Search<'a, A, V, T> {
    index: &'a Index,
    memo: Option<(u64, &'a mut Memo)>,
    admits: A,
    visit: V,
    found: Option<(Rank, T)>,
}

impl Index {
    /// The best-ranked result of `visit` among the entries whose need `admits`, which must hold of
    /// a merge whenever it holds of a part.
    ///
    /// `visit` may give a later rank than the entry's own. Likewise the result has a rank only if that
    /// is later than the best of all.
    ///
    /// Searches that name the same `round` must only grow stricter.
    pub(crate) fn search<T>(
        &self,
        round: Option<u64>,
        admits: impl Fn(&[u64]) -> bool,
        visit: impl FnMut(usize) -> Option<(Option<Rank>, T)>,
    ) -> Option<(Option<Rank>, T)> {
        // Many lines have one entry, which the index above remembers for them.
        let mut memo = round.filter(|_| self.leaves > 1).map(|_| self.memo.lock());
        let memo = round.zip(memo.as_deref_mut());
        let mut search = Search { index: self, memo, admits, visit, found: None };
        let is_best = search.below(1).is_break();
        search.found.map(|(rank, result)| ((!is_best).then_some(rank), result))
    }

    /// The same among some of the entries.
    pub(crate) fn search_among<T>(
        &self,
        tickets: impl Iterator<Item = Ticket>,
        admits: impl Fn(&[u64]) -> bool,
        visit: impl FnMut(usize) -> Option<(Option<Rank>, T)>,
    ) -> Option<(Option<Rank>, T)> {
        let mut places: Vec<_> = tickets.map(|it| self.place_of(it)).collect();
        places.sort_unstable_by_key(|&place| (&self.entry(place as u32).rank, place));
        places.dedup();
        let mut search = Search { index: self, memo: None, admits, visit, found: None };
        let is_best = places.iter().any(|place| search.below(self.leaves + place).is_break());
        search.found.map(|(rank, result)| ((!is_best).then_some(rank), result))
    }

    /// The best-ranked item whose need `admits`, and that `accepts` wants.
    pub(crate) fn first(
        &self,
        admits: impl Fn(&[u64]) -> bool,
        mut accepts: impl FnMut(usize) -> bool,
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
}

impl<A, V, T> Search<'_, A, V, T>
where
    A: Fn(&[u64]) -> bool,
    V: FnMut(usize) -> Option<(Option<Rank>, T)>,
{
    /// Breaks off once it has found the best entry of all.
    fn below(&mut self, node: usize) -> ControlFlow<()> {
        let leader = self.leader(node);
        if leader.place == NOBODY {
            return Continue(());
        } else if !(self.admits)(self.index.need(node)) {
            self.note(node, Leader::NOBODY);
            return Continue(());
        } else if self.found.is_some() && !self.beats(self.rank(leader)) {
            return Continue(());
        } else if node >= self.index.leaves {
            return self.visit_leaf(node, leader.place);
        }
        let first = 2 * node + usize::from(self.leader(2 * node).place != leader.place);
        let flow = match self.below(first) {
            Continue(()) => self.below(first ^ 1),
            done => done,
        };
        if self.memo.is_some() && (leader.is_later || self.leader(first) != leader) {
            self.note(node, self.play(node));
        }
        flow
    }

    fn visit_leaf(&mut self, node: usize, place: u32) -> ControlFlow<()> {
        let entry = self.index.entry(place);
        let Some((later, result)) = (self.visit)(entry.item) else {
            self.note(node, Leader::NOBODY);
            return Continue(());
        };
        if let Some((rank, (_, memo))) = later.zip(self.memo.as_mut()) {
            memo.later.resize(self.index.leaves, Rank::default());
            memo.later[place as usize] = rank;
            self.note(node, Leader { place, is_later: true });
        }
        if later.as_ref().is_none_or(|rank| self.beats(rank)) {
            self.found = Some((later.unwrap_or(entry.rank), result));
        }
        if later.is_none() && place == self.index.best[1] { Break(()) } else { Continue(()) }
    }

    fn beats(&self, rank: &Rank) -> bool {
        self.found.as_ref().is_none_or(|(found, _)| rank < found)
    }

    #[inline]
    fn leader(&self, node: usize) -> Leader {
        let noted = self.memo.as_ref().and_then(|(round, memo)| {
            (*memo.leaders.get(node)?).filter(|(noted_in, _)| noted_in == round)
        });
        noted.map_or_else(|| Leader { place: self.index.best[node], is_later: false }, |it| it.1)
    }

    #[inline]
    fn rank(&self, Leader { place, is_later }: Leader) -> &Rank {
        match &self.memo {
            Some((_, memo)) if is_later => &memo.later[place as usize],
            _ => &self.index.entry(place).rank,
        }
    }

    fn play(&self, node: usize) -> Leader {
        let (left, right) = (self.leader(2 * node), self.leader(2 * node + 1));
        let right_wins =
            left.place == NOBODY || right.place != NOBODY && self.rank(right) < self.rank(left);
        if right_wins { right } else { left }
    }

    #[inline]
    fn note(&mut self, node: usize, leader: Leader) {
        if let Some((round, memo)) = &mut self.memo {
            memo.leaders.resize(2 * self.index.leaves, None);
            memo.leaders[node] = Some((*round, leader));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::super::need;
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
        let (mut room, mut delay) = ([0; 2], 0);
        for step in 0..9_000 {
            let item = random.usize(..400);
            let keeps = random.u64(..10) < [9, 5, 0][step / 2_000 % 3];
            // Rows are narrow at first, and then of either width.
            let second = if step < 200 || random.bool() { 0 } else { random.u64(..99) };
            let (rank, need) = entry(random.u64(..1 << 40), [random.u64(..99), second]);
            match tickets[item].zip(model[item].as_mut()).filter(|_| random.u8(..4) == 0) {
                Some((ticket, (old, _))) => {
                    *old = rank;
                    index.rerank(ticket, rank);
                }
                None => {
                    index.put(&mut tickets[item], item, keeps.then_some((rank, &need)));
                    model[item] = keeps.then_some((rank, need));
                }
            }

            // During a round room only shrinks and delays only grow, while entries come and go.
            if step % 20 == 0 {
                (room, delay) = ([random.u64(..110), random.u64(..110)], 0);
            }
            room = room.map(|it| it.saturating_sub(random.u64(..3)));
            delay += random.u64(..1 << 26);
            let admits = |need: &[u64]| fits(need::total(need), &room);
            let delayed = |item: usize| {
                let (rank, _) = model[item].as_ref().filter(|_| !item.is_multiple_of(3))?;
                Some(Rank { arrival: rank.arrival + delay * item as u64, ..*rank })
            };
            let all = model.iter().enumerate().filter_map(|(item, it)| Some((item, it.as_ref()?)));
            let admitted = all.filter(|(_, it)| admits(&it.1));
            let expected = admitted.map(|(item, it)| (delayed(item).unwrap_or(it.0), item)).min();
            for round in [None, Some(1 + step as u64 / 20)] {
                let found = index.search(round, admits, |item| Some((delayed(item), item)));
                let found = found.map(|(rank, it)| (rank.unwrap_or(*index.top().unwrap().0), it));
                assert_eq!(found, expected);
            }
        }
    }

    #[test]
    fn a_round_meets_the_entries_at_the_front_of_the_line_once() {
        const COUNT: usize = 4_000;
        for is_delayed in [false, true] {
            let mut random = fastrand::Rng::with_seed(3);
            let (mut index, mut tickets) = (Index::default(), vec![None; COUNT]);
            for (item, ticket) in tickets.iter_mut().enumerate() {
                let (rank, need) = entry(item as u64, [random.u64(..99), 0]);
                index.put(ticket, item, Some((rank, &need)));
            }
            let looks = Cell::new(0);
            let admits = |_: &[u64]| {
                looks.set(looks.get() + 1);
                true
            };
            let visit = |item| match item < COUNT / 2 {
                true => is_delayed.then_some((Some(Rank::last()), item)),
                false => Some((None, item)),
            };
            for (next, ticket) in tickets.iter_mut().enumerate().skip(COUNT / 2) {
                assert_eq!(index.search(Some(1), admits, visit).map(|it| it.1), Some(next));
                index.put(ticket, next, None);
            }
            assert!(looks.get() < 20 * COUNT, "{} looks", looks.get());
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
