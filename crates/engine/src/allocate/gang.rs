//! Placing all the members of a request, under the rules for the gang as a whole.
//!
//! Like members are placed greedily, which is exact: how many fit on one pool does not depend on
//! what the others took, nor on the order in which they are taken there.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use super::books::Step;
use super::member::{Constraints, Cursor};
use super::plan::Plan;
use crate::cluster::ask::Ask;
use crate::cluster::label::{Constraint, Label};

/// The most orders in which unlike members are tried.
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
        plan: &Plan<'_, '_, '_>,
        ask: &Ask,
        constraints: &[&Constraint],
    ) -> Option<Label> {
        let few = self.found.iter().take_while(|_| self.found.len() <= FEW_VALUES);
        let not_found = Constraint::new(self.key, few.cloned().collect(), true);
        let constraints: Constraints<'_> =
            constraints.iter().copied().chain([&not_found]).collect();
        let mut label = None;
        plan.next_fit(ask, &constraints, &mut self.cursor, |pool| {
            label = plan.label_of(pool.index, self.key).filter(|it| self.found.insert(it.clone()));
            label.is_some()
        });
        label
    }
}

impl Plan<'_, '_, '_> {
    /// Places every member. If that cannot be done, the transaction is not to be committed.
    #[inline]
    pub(super) fn place_members(&mut self) -> Step<bool> {
        let request = self.order.request;
        if request.distinct_pools {
            self.scratch.taken.clear();
        }
        match (&request.within, &request.asks[..]) {
            (None, [ask]) => self.place_like(ask, 0, None, &mut None),
            (None, _) => self.place_unlike(None),
            (Some(key), _) => self.place_within(key),
        }
    }

    fn label_of(&self, pool: u32, key: &str) -> Option<Label> {
        self.books.core.with_definition(pool, |definition| definition.label(key).cloned())
    }

    fn place_within(&mut self, key: &str) -> Step<bool> {
        let first = &self.order.request.asks[0];
        if let Some(pool) = self.order.pool_of(first, 0) {
            self.books.named_room(pool)?;
            let value =
                Constraint::new(key, self.label_of(pool.index, key).into_iter().collect(), false);
            return self.place_unlike(Some(&value));
        }
        let constraints: Constraints<'_> = first.selector.constraints.iter().collect();
        let mut values = Values::new(key);
        while let Some(label) = values.next(self, first, &constraints) {
            if self.place_unlike(Some(&Constraint::equal_to(&label)))? {
                return Ok(true);
            }
            self.is_arrival = false;
        }
        Ok(false)
    }

    /// Places each kind of member in turn. On failure the transaction is as it was.
    fn place_unlike(&mut self, within: Option<&Constraint>) -> Step<bool> {
        let with_first_member = |first: &mut usize, ask| {
            let entry: (usize, &Ask) = (*first, ask);
            *first += entry.1.count;
            Some(entry)
        };
        let mut asks: Vec<_> = self.order.request.asks.iter().scan(0, with_first_member).collect();
        let cells = self.books.txn.len();
        for _ in 0..ORDERS {
            self.refusal = None;
            let Some(stuck) = self.first_unplaced(&asks, within)? else {
                let members = asks.iter().flat_map(|&(first, ask)| first..first + ask.count);
                let mut placed: Vec<_> = members.zip(self.placements.drain(..)).collect();
                placed.sort_by_key(|&(member, _)| member);
                self.placements.extend(placed.into_iter().map(|(_, placement)| placement));
                return Ok(true);
            };
            let members = asks.iter().flat_map(|&(_, ask)| std::iter::repeat_n(ask, ask.count));
            for (ask, placement) in members.zip(self.placements.drain(..)) {
                self.books.give_back(ask.demand.holding(self.books.core.layout(), &placement))?;
            }
            self.books.txn.truncate(cells);
            self.scratch.taken.clear();
            if stuck == 0 {
                break;
            }
            asks[..=stuck].rotate_right(1);
            self.is_arrival = false;
        }
        Ok(false)
    }

    fn first_unplaced(
        &mut self,
        asks: &[(usize, &Ask)],
        within: Option<&Constraint>,
    ) -> Step<Option<usize>> {
        let mut spread = None;
        for (place, &(first, ask)) in asks.iter().enumerate() {
            if !self.place_like(ask, first, within, &mut spread)? {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    /// Places the members of one ask, of which the first is the request's member `first`. `spread`
    /// counts the members so far under each value of the label that they are spread over.
    #[inline]
    fn place_like(
        &mut self,
        ask: &Ask,
        first: usize,
        within: Option<&Constraint>,
        spread: &mut Option<HashMap<Label, usize>>,
    ) -> Step<bool> {
        let constraints: Constraints<'_> = ask.selector.constraints.iter().chain(within).collect();
        if let (Some(key), None) = (&self.order.request.spread_over, self.order.pool_of(ask, first))
        {
            return self.place_spread(ask, &constraints, key, spread.get_or_insert_default());
        }
        let mut cursor = Cursor::default();
        for member in first..first + ask.count {
            let placed = match self.order.pool_of(ask, member) {
                Some(pool) => self.place_on(pool, ask, &constraints)?,
                None => self.place_anywhere(ask, &constraints, &mut cursor)?,
            };
            if !placed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives each member to the value that has the fewest so far, and still has room.
    fn place_spread(
        &mut self,
        ask: &Ask,
        constraints: &[&Constraint],
        key: &str,
        counts: &mut HashMap<Label, usize>,
    ) -> Step<bool> {
        let mut undiscovered = Some(Values::new(key));
        let mut values: Vec<(Label, Constraint, Cursor)> = Vec::new();
        let mut emptiest = BinaryHeap::new();
        let mut left = ask.count;
        while left > 0 {
            while emptiest.peek().is_none_or(|&Reverse((count, _))| count > 0)
                && let Some(search) = &mut undiscovered
            {
                match search.next(self, ask, constraints) {
                    Some(label) => {
                        emptiest.push(Reverse((
                            counts.get(&label).copied().unwrap_or(0),
                            values.len(),
                        )));
                        values.push((
                            label.clone(),
                            Constraint::equal_to(&label),
                            Cursor::default(),
                        ));
                    }
                    None => undiscovered = None,
                }
            }
            let Some(Reverse((count, place))) = emptiest.pop() else { return Ok(false) };
            let (label, value, cursor) = &mut values[place];
            let constraints: Constraints<'_> =
                constraints.iter().copied().chain([&*value]).collect();
            if self.place_anywhere(ask, &constraints, cursor)? {
                counts.insert(label.clone(), count + 1);
                emptiest.push(Reverse((count + 1, place)));
                left -= 1;
            }
        }
        Ok(true)
    }
}
