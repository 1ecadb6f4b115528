//! Placing one member.

use apportion_ranges::RangeSet;
use smallvec::SmallVec;

use super::books::Step;
use super::finder::{Finder, Lack};
use super::plan::Plan;
use crate::cluster::ask::Ask;
use crate::cluster::label::Constraint;
use crate::cluster::object::ids_cell;
use crate::cluster::policy::{Choice, Search};
use crate::cluster::pool::{Pick, WHOLE};
use crate::mcas::Stop;
use crate::model::bits::{bit, ones};
use crate::model::id::PoolId;
use crate::model::placement::Placement;
use crate::model::refusal::{Refusal, RefusalKind, Subject};
use crate::model::schema::Family;

/// A policy whose choice has been lost to other threads this often gives way to first fit.
const POLICY_TRIES: usize = 4;

pub(super) type Constraints<'a> = SmallVec<[&'a Constraint; 4]>;

/// How far the search for like members has come. No pool before it has room for another.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    freed: usize,
    pool: u32,
    /// The preferences that are being met, once that has been settled.
    preferences: Option<u64>,
}

impl<'s, 'w> Plan<'_, 's, 'w> {
    #[inline]
    fn finder<'a>(&'a self, ask: &'a Ask, constraints: &'a [&'a Constraint]) -> Finder<'a, 's, 'w> {
        Finder {
            core: self.books.core,
            handle: self.handle,
            txn: Some(self.books.txn),
            ask,
            constraints,
            only: self.order.only,
            taken: self.order.request.distinct_pools.then_some(&self.scratch.taken),
        }
    }

    /// The next pool that has room and that `accept` wants. The victims' pools come first: the
    /// index does not know of the room that this transaction frees there.
    pub(super) fn next_fit(
        &self,
        ask: &Ask,
        constraints: &[&Constraint],
        cursor: &mut Cursor,
        mut accept: impl FnMut(PoolId) -> bool,
    ) -> Option<PoolId> {
        let finder = self.finder(ask, constraints);
        let mut accept = |pool: PoolId| finder.has_labels(pool.index) && accept(pool);
        self.next_freed(&finder, cursor, &mut accept).or_else(|| {
            let found = finder.find(cursor.pool..self.books.core.places(), accept);
            cursor.pool = found.map_or(u32::MAX, |pool| pool.index);
            found
        })
    }

    #[inline]
    fn next_freed(
        &self,
        finder: &Finder<'_, '_, '_>,
        cursor: &mut Cursor,
        mut accept: impl FnMut(PoolId) -> bool,
    ) -> Option<PoolId> {
        while let Some(&pool) = self.scratch.freed.get(cursor.freed) {
            match finder.examine(pool) {
                (id, None) if accept(id) => return Some(id),
                _ => cursor.freed += 1,
            }
        }
        None
    }

    /// Places a member on any pool that meets `constraints`, and as many preferences as can be.
    #[inline]
    pub(super) fn place_anywhere(
        &mut self,
        ask: &Ask,
        constraints: &[&Constraint],
        cursor: &mut Cursor,
    ) -> Step<bool> {
        if ask.preferences.is_empty() {
            return self.place_under(ask, constraints, cursor);
        }
        let with = |preferences: u64| -> Constraints<'_> {
            constraints
                .iter()
                .copied()
                .chain(ones(preferences).map(|at| &ask.preferences[at]))
                .collect()
        };
        loop {
            let kept = *cursor.preferences.get_or_insert_with(|| {
                let is_met = |&tried: &u64| {
                    self.next_fit(ask, &with(tried), &mut Cursor::default(), |_| true).is_some()
                };
                (0..ask.preferences.len())
                    .fold(0, |kept, at| Some(kept | bit(at)).filter(is_met).unwrap_or(kept))
            });
            let placed = self.place_under(ask, &with(kept), cursor)?;
            if placed || kept == 0 {
                return Ok(placed);
            }
            *cursor = Cursor::default();
        }
    }

    fn place_under(
        &mut self,
        ask: &Ask,
        constraints: &[&Constraint],
        cursor: &mut Cursor,
    ) -> Step<bool> {
        while let Some(pool) = self.next_freed(&self.finder(ask, constraints), cursor, |_| true) {
            if self.try_take(Choice::new(pool), ask, constraints)? {
                return Ok(true);
            }
            cursor.freed += 1;
        }
        if let Some(policy) = self.order.policy.or(self.books.core.policy.as_deref()) {
            for attempt in 0..POLICY_TRIES {
                let (mut draws, is_arrival) = (self.scratch.draws, self.is_arrival && attempt == 0);
                let cluster = &self.finder(ask, constraints);
                let mut search =
                    Search { cluster, ask, draws: &mut draws, is_arrival, exhausted: false };
                let (choice, exhausted) = (policy.choose(&mut search), search.exhausted);
                self.scratch.draws = draws;
                match choice {
                    Some(choice) if self.try_take(choice, ask, constraints)? => return Ok(true),
                    Some(_) => {}
                    None if exhausted => return Ok(false),
                    None => break,
                }
            }
        }
        while let Some(pool) =
            self.finder(ask, constraints).find(cursor.pool..self.books.core.places(), |_| true)
        {
            cursor.pool = pool.index;
            if self.try_take(Choice::new(pool), ask, constraints)? {
                return Ok(true);
            }
            cursor.pool += 1;
        }
        Ok(false)
    }

    /// Takes a pool that seemed to fit, if it does.
    fn try_take(
        &mut self,
        Choice { pool, pick }: Choice,
        ask: &Ask,
        constraints: &[&Constraint],
    ) -> Step<bool> {
        if pool.incarnation != self.books.core.frame.incarnation {
            return Ok(false);
        }
        let cells = self.books.txn.len();
        self.books.room(pool.index)?;
        let (pool, lack) = self.examine(pool.index, ask, constraints);
        match lack {
            Some(_) => self.books.txn.truncate(cells),
            None => self.take(pool, ask, pick)?,
        }
        Ok(lack.is_none())
    }

    /// Places a member on the pool that it is bound to, or notes why not.
    #[inline]
    pub(super) fn place_on(
        &mut self,
        pool: PoolId,
        ask: &Ask,
        constraints: &[&Constraint],
    ) -> Step<bool> {
        self.books.named_room(pool)?;
        let lack = match ask.selector.pool {
            Some(only) if only != pool => Some(Lack::Labels),
            _ => self.examine(pool.index, ask, constraints).1,
        };
        match lack {
            Some(lack) => self.refusal = Some(self.refusal_on(pool, ask, lack)?),
            None => self.take(pool, ask, self.order.pick)?,
        }
        Ok(lack.is_none())
    }

    /// Examines a pool that is in the transaction. Its labels are read after its cell was, so the
    /// commit fails if they change.
    #[inline]
    fn examine(&self, pool: u32, ask: &Ask, constraints: &[&Constraint]) -> (PoolId, Option<Lack>) {
        let finder = self.finder(ask, constraints);
        let (id, lack) = finder.examine(pool);
        (id, lack.or_else(|| (!finder.has_labels(pool)).then_some(Lack::Labels)))
    }

    /// Takes from a pool that is in the transaction and lacks nothing.
    #[inline]
    fn take(&mut self, pool: PoolId, ask: &Ask, mut pick: Pick) -> Step {
        // Shares of several devices must go on the emptiest, or a gang that fits could be refused.
        if ask.count > 1 && ask.demand.devices.iter().any(|it| it.count > 1 && it.share < WHOLE) {
            pick.preferred = 0;
        }
        let room = self.books.room(pool.index)?;
        let devices =
            room.choose_devices(&ask.demand, pick).expect("the copy was examined, and is private");
        let mut ids: Box<[RangeSet]> = ask.demand.ids.iter().map(|_| RangeSet::new()).collect();
        for (ordinal, demand) in ask.demand.wanted_ids() {
            let taken = self
                .books
                .edit_ids(pool.index, ordinal, |sets| demand.take_from(&mut sets.free))?;
            // They were there when the pool was examined, so it has changed since.
            ids[ordinal] = taken.ok_or(Stop::Retry)?;
        }
        let placement = Placement { pool, devices, ids };
        room.take(ask.demand.holding(self.books.core.layout(), &placement));
        self.placements.push(placement);
        if self.order.request.distinct_pools {
            self.scratch.taken.insert(pool.index);
        }
        Ok(())
    }

    /// The refusal of a pool that was named.
    #[cold]
    fn refusal_on(&mut self, pool: PoolId, ask: &Ask, lack: Lack) -> Step<Refusal> {
        let (core, units) = (self.books.core, ask.units());
        // Members that went there before count as part of what is asked.
        let before = match self.order.request.asks.len() {
            1 => self.placements.iter().filter(|placement| placement.pool == pool).count() as u64,
            _ => 0,
        };
        let (allowed, too_large) = core.with_definition(pool.index, |definition| {
            let allowed =
                ask.selector.constraints.iter().all(|it| it.holds_for(&definition.labels));
            let mut capacities =
                (0..units.len()).map(|resource| (resource, definition.capacity(resource)));
            (allowed, capacities.find(|&(at, capacity)| units[at] * (before + 1) > capacity))
        });
        let is = |kind, what| Refusal::new(kind, Subject::PoolIs(pool, what), None);
        let short = |kind, resource: usize, available| {
            let shortfall = self.shortfall(resource, units[resource] * (before + 1), available);
            Refusal::new(kind, Subject::Pool(pool), Some(shortfall))
        };
        let refusal = match (lack, too_large) {
            _ if !allowed || ask.selector.pool.is_some_and(|only| only != pool) => {
                is(RefusalKind::NeverFits, "is not one that the request allows")
            }
            (_, Some((resource, capacity))) => short(RefusalKind::NeverFits, resource, capacity),
            (Lack::Resource(resource), _) => {
                let available =
                    self.available(pool.index, ask, resource) + units[resource] * before;
                short(RefusalKind::NotNow, resource, available)
            }
            (Lack::Closed, _) => is(RefusalKind::NotNow, "is cordoned"),
            (Lack::Barred | Lack::Labels, _) => {
                is(RefusalKind::NotNow, "is ruled out for this member")
            }
        };
        match self.books.refuse_on(pool.index, refusal) {
            Stop::Abort(refusal) => Ok(refusal),
            retry => Err(retry),
        }
    }

    pub(super) fn available(&self, pool: u32, ask: &Ask, resource: usize) -> u64 {
        let (core, txn) = (self.books.core, &*self.books.txn);
        match core.frame.schema.at(resource).among(Family::Ids) {
            Some(ordinal) => txn.peek_object(ids_cell(core.layout(), pool, ordinal), |sets| {
                ask.demand.ids[ordinal].available(&sets.ids().free)
            }),
            None => {
                self.books.edited_room(pool).map_or(0, |room| room.available(&ask.demand, resource))
            }
        }
    }
}
