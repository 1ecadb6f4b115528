//! Placing all the members of a request, under the rules for the gang as a whole.
//!
//! Like members are placed greedily, which is exact: how many fit on one pool does not depend on
//! what the others took, nor on the order in which they are taken there.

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
    key: &'a str,
    found: HashSet<Label>,
    cursor: Cursor,
}

impl<'a> Values<'a> {
    fn new(key: &'a str) -> Self {
        Self { key, found: HashSet::new(), cursor: Cursor::default() }
    }

    fn next(
        &mut self,
        plan: &Plan<'_, '_>,
        member: MemberIndex,
        constraints: Constraints<'_>,
    ) -> Option<Label> {
        let few = self.found.iter().take_while(|_| self.found.len() <= FEW_VALUES);
        let not_found = [Constraint::new(self.key, few.cloned().collect(), true)];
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
        match (&request.within, &request.asks[..]) {
            (None, [_]) => self.place_like(MemberIndex::FIRST, &[], &mut None),
            (None, _) => self.place_unlike(&[]),
            (Some(key), _) => self.place_within(key),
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
        let within = self.same_value(&request.within, &previous[0]);
        let place = |plan: &mut Self, placed: &Placed, is_misfit: bool| {
            let ask = plan.ask(placed.member);
            let is_named = ask.selector.pool.is_some();
            let spread =
                plan.same_value(if is_named { &None } else { &request.spread_over }, placed);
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

    pub(super) fn label_of(&self, pool: u32, key: &str) -> Option<Label> {
        self.txn.cluster.with_definition(pool, |definition| definition.label(key).cloned())
    }

    /// The constraint to have the value of `key` that a pool has. None meets it if that has none.
    fn value_on(&self, pool: u32, key: &str) -> Constraint {
        Constraint::new(key, self.label_of(pool, key).into_iter().collect(), false)
    }

    #[inline]
    fn same_value(&self, key: &Option<Box<str>>, placed: &Placed) -> Option<Constraint> {
        key.as_ref().map(|key| self.value_on(placed.choice.pool.index, key))
    }

    fn place_within(&mut self, key: &str) -> Step<bool> {
        let first = self.ask(MemberIndex::FIRST);
        if let Some(pool) = self.order.pool_of(first, 0) {
            self.txn.require_pool(pool)?;
            return self.place_unlike(&[self.value_on(pool.index, key)]);
        }
        let mut values = Values::new(key);
        while let Some(label) = values.next(self, MemberIndex::FIRST, first.required()) {
            if self.place_unlike(&[Constraint::equal_to(&label)])? {
                return Ok(true);
            }
            self.is_arrival = false;
        }
        Ok(false)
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
            if !self.place_like(first, within, &mut spread)? {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    /// Places the members of one ask, from the `first`. `spread` counts the members so far under
    /// each value of the label that they are spread over.
    #[inline]
    fn place_like(
        &mut self,
        first: MemberIndex,
        within: &[Constraint],
        spread: &mut Option<HashMap<Label, usize>>,
    ) -> Step<bool> {
        let (ask, required) = (self.ask(first), self.ask(first).required());
        let constraints = required.and(within, 0);
        if let (Some(key), None) =
            (&self.order.request.spread_over, self.order.pool_of(ask, first.number))
        {
            return Ok(self.place_spread(first, constraints, key, spread.get_or_insert_default()));
        }
        let mut cursor = Cursor::default();
        for member in first.and_next(ask.count) {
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

    /// Gives each member to the value that has the fewest so far, and still has room.
    fn place_spread(
        &mut self,
        first: MemberIndex,
        constraints: Constraints<'_>,
        key: &str,
        counts: &mut HashMap<Label, usize>,
    ) -> bool {
        let mut undiscovered = Some(Values::new(key));
        let mut values: Vec<(Label, [Constraint; 1], Cursor)> = Vec::new();
        let mut emptiest = BinaryHeap::new();
        first.and_next(self.ask(first).count).all(|member| {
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
