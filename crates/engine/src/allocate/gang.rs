//! Placing all the members of a request, under the rules for the gang as a whole.
//!
//! Like members are placed greedily, which is exact: how many fit on one pool does not depend on
//! what the others took, nor on the order in which they are taken there. A few demands on groups are
//! the exception, and their refusals are not certain.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use smallvec::SmallVec;

use super::member::Cursor;
use super::plan::{Plan, Step};
use crate::cluster::label::{Constraint, Constraints, Label};
use crate::cluster::transaction::{MemberIndex, Placed};

/// The most orders in which unlike members are placed greedily, before the exact search.
const ORDERS: usize = 8;
/// While it has found no more than this many values, a search for more skips their pools in bulk.
const FEW_VALUES: usize = 16;

/// The values of a label among the pools that have room, found as they are needed.
struct Values<'a> {
    key: &'a Label,
    found: HashSet<Label>,
    cursor: Cursor,
}

impl<'a> Values<'a> {
    fn new(key: &'a Label) -> Self {
        Self { key, found: HashSet::new(), cursor: Cursor::default() }
    }

    fn next(
        &mut self,
        plan: &Plan<'_, '_>,
        member: MemberIndex,
        constraints: Constraints<'_>,
    ) -> Option<Label> {
        let few = self.found.iter().take_while(|_| self.found.len() <= FEW_VALUES);
        let not_found = [Constraint::new(self.key.text(), few.cloned().collect(), true)];
        let mut label = None;
        plan.next_fit(member, constraints.and(&not_found, 0), &mut self.cursor, |pool| {
            label = plan.label_of(pool.index, self.key).filter(|it| self.found.insert(it.clone()));
            label.is_some()
        });
        label
    }
}

impl Plan<'_, '_> {
    /// Places every member, or else says that it could not.
    #[inline]
    pub(super) fn place_members(&mut self) -> Step<bool> {
        let request = self.order.request;
        if !self.order.names_every_pool() {
            self.txn.withdraw_ticket();
        }
        match &request.within {
            None => self.place_all(&[]),
            Some(key) => self.place_within(key),
        }
    }

    /// Looks up the members that run already. Those that have ended do not count.
    #[cold]
    pub(super) fn find_peers(&mut self) {
        let (order, cluster) = (self.order, self.txn.cluster);
        let staying = order.peers.iter().filter(|&id| !order.victims.contains(id));
        self.peers.clear();
        for lease in staying.filter_map(|&id| cluster.lease(id)) {
            self.peers.extend(lease.placements().iter().map(|it| it.pool.index));
        }
        if order.request.distinct_pools {
            self.peers.iter().for_each(|&pool| self.txn.bar(pool));
        }
    }

    /// Puts each member where the last attempt did, and chooses again for those that no longer fit
    /// there. If that fails, nothing is left placed.
    #[inline]
    pub(super) fn replay(&mut self) -> Step<bool> {
        if self.scratch.previous.is_empty() || self.order.names_every_pool() {
            return Ok(false);
        }
        let (request, mut previous) =
            (self.order.request, std::mem::take(&mut self.scratch.previous));
        let within = self.same_value(
            &request.within,
            *self.peers.first().unwrap_or(&previous[0].choice.pool.index),
        );
        let place = |plan: &mut Self, placed: &Placed, is_misfit: bool| {
            let ask = plan.ask(placed.member);
            let is_named = ask.selector.pool.is_some();
            let spread = plan.same_value(
                if is_named { &None } else { &request.spread_over },
                placed.choice.pool.index,
            );
            let required = ask.required();
            let zoned = required.and(within.as_slice(), 0);
            let constraints = zoned.and(spread.as_slice(), 0);
            match is_misfit {
                false => plan.take(placed.member, placed.choice, constraints),
                true => {
                    !is_named
                        && plan.place_anywhere(placed.member, constraints, &mut Cursor::default())
                }
            }
        };
        let incarnation = request.incarnation;
        previous.retain(|it| it.choice.pool.incarnation != incarnation || !place(self, it, false));
        if !previous.is_empty() && !self.is_starved() {
            self.txn.withdraw_ticket();
        }
        let is_placed = previous.drain(..).all(|misfit| place(self, &misfit, true));
        self.scratch.previous = previous;
        if !is_placed {
            self.unplace(0);
        }
        Ok(is_placed)
    }

    pub(super) fn label_of(&self, pool: u32, key: &Label) -> Option<Label> {
        self.txn.cluster.with_definition(pool, |definition| definition.label(key.key()).cloned())
    }

    /// The constraint to have the value of `key` that a pool has. None meets it if that has none.
    fn value_on(&self, pool: u32, key: &Label) -> Constraint {
        Constraint::new(key.text(), self.label_of(pool, key).into_iter().collect(), false)
    }

    #[inline]
    fn same_value(&self, key: &Option<Label>, pool: u32) -> Option<Constraint> {
        key.as_ref().map(|key| self.value_on(pool, key))
    }

    fn place_within(&mut self, key: &Label) -> Step<bool> {
        let first = self.ask(MemberIndex::FIRST);
        if let Some(&peer) = self.peers.first() {
            return self.place_all(&[self.value_on(peer, key)]);
        } else if let Some(pool) = self.order.pool_of(first, 0) {
            self.txn.require_pool(pool)?;
            return self.place_all(&[self.value_on(pool.index, key)]);
        }
        // The values that hold an elastic gang, but not all of it.
        let (mut values, mut partial) = (Values::new(key), Vec::new());
        while let Some(label) = values.next(self, MemberIndex::FIRST, first.required()) {
            if self.place_all(&[Constraint::equal_to(&label)])? {
                match self.txn.placed().len() - self.order.request.members {
                    more if more == self.optional => return Ok(true),
                    more => partial.push((Reverse(more), label)),
                }
                self.unplace(0);
            }
            self.is_arrival = false;
        }
        partial.sort_by_key(|&(more, _)| more);
        for (_, label) in partial {
            if self.place_all(&[Constraint::equal_to(&label)])? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Places the least members, and then as many optional ones as there is room for.
    #[inline]
    fn place_all(&mut self, within: &[Constraint]) -> Step<bool> {
        let is_placed = match (&self.order.request.asks[..], within) {
            ([_], []) => self.place_least(MemberIndex::FIRST, within, &mut None)?,
            _ => self.place_unlike(within)?,
        };
        if let Some(first) = self.order.first_optional().filter(|_| is_placed) {
            self.place_like(first, self.optional, within, &mut None)?;
        }
        Ok(is_placed)
    }

    /// Places each kind of member in turn. On failure, nothing is left placed.
    fn place_unlike(&mut self, within: &[Constraint]) -> Step<bool> {
        let mut firsts: SmallVec<[MemberIndex; 8]> = self.order.first_members().collect();
        for _ in 0..ORDERS {
            self.refusal = None;
            let Some(stuck) = self.first_unplaced(&firsts, within)? else { return Ok(true) };
            self.unplace(0);
            if stuck == 0 {
                return Ok(false);
            }
            firsts[..=stuck].rotate_right(1);
            self.is_arrival = false;
        }
        self.txn.withdraw_ticket();
        self.pack(within)
    }

    fn first_unplaced(
        &mut self,
        firsts: &[MemberIndex],
        within: &[Constraint],
    ) -> Step<Option<usize>> {
        let mut spread = None;
        for (place, &first) in firsts.iter().enumerate() {
            if !self.place_least(first, within, &mut spread)? {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    /// As `place_like`, for all the members that an ask must have.
    #[inline]
    fn place_least(
        &mut self,
        first: MemberIndex,
        within: &[Constraint],
        spread: &mut Option<HashMap<Label, usize>>,
    ) -> Step<bool> {
        let (ask, before) = (self.ask(first), self.txn.placed().len());
        let is_placed = self.place_like(first, ask.count, within, spread)?;
        self.is_certain &=
            is_placed || self.txn.placed().len() == before || ask.demand.packs_greedily();
        Ok(is_placed)
    }

    /// Places `count` members of one ask, from the `first`, until one finds no room. `spread` counts
    /// the members so far under each value of the label that they are spread over.
    #[inline]
    fn place_like(
        &mut self,
        first: MemberIndex,
        count: usize,
        within: &[Constraint],
        spread: &mut Option<HashMap<Label, usize>>,
    ) -> Step<bool> {
        let (ask, required) = (self.ask(first), self.ask(first).required());
        let constraints = required.and(within, 0);
        if let (Some(key), None) =
            (&self.order.request.spread_over, self.order.pool_of(ask, first.number))
        {
            let counts = spread.get_or_insert_with(|| self.count_by(key));
            return Ok(self.place_spread(first.and_next(count), constraints, key, counts));
        }
        let mut cursor = Cursor::default();
        for member in first.and_next(count) {
            let is_placed = match self.order.pool_of(ask, member.number) {
                Some(pool) => self.place_on(member, pool, constraints)?,
                None => self.place_anywhere(member, constraints, &mut cursor),
            };
            if !is_placed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The members so far under each value of a label, those that run already included.
    fn count_by(&self, key: &Label) -> HashMap<Label, usize> {
        let pools = self
            .txn
            .placed()
            .iter()
            .map(|it| it.choice.pool.index)
            .chain(self.peers.iter().copied());
        let mut counts = HashMap::new();
        pools
            .filter_map(|pool| self.label_of(pool, key))
            .for_each(|it| *counts.entry(it).or_default() += 1);
        counts
    }

    /// Gives each member to the value that has the fewest so far, and still has room.
    fn place_spread(
        &mut self,
        mut members: impl Iterator<Item = MemberIndex>,
        constraints: Constraints<'_>,
        key: &Label,
        counts: &mut HashMap<Label, usize>,
    ) -> bool {
        let mut undiscovered = Some(Values::new(key));
        let mut values: Vec<(Label, [Constraint; 1], Cursor)> = Vec::new();
        let mut emptiest = BinaryHeap::new();
        members.all(|member| {
            loop {
                while emptiest.peek().is_none_or(|&Reverse((count, _))| count > 0)
                    && let Some(search) = &mut undiscovered
                {
                    let Some(label) = search.next(self, member, constraints) else {
                        undiscovered = None;
                        break;
                    };
                    emptiest
                        .push(Reverse((counts.get(&label).copied().unwrap_or(0), values.len())));
                    values.push((label.clone(), [Constraint::equal_to(&label)], Cursor::default()));
                }
                let Some(Reverse((count, place))) = emptiest.pop() else { return false };
                let (label, value, cursor) = &mut values[place];
                if self.place_anywhere(member, constraints.and(value, 0), cursor) {
                    counts.insert(label.clone(), count + 1);
                    emptiest.push(Reverse((count + 1, place)));
                    return true;
                }
            }
        })
    }
}
