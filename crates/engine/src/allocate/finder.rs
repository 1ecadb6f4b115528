//! Finding pools that fit one member. This only reads; taking one is `member`'s job.

use std::collections::HashSet;
use std::ops::Range;

use crate::cluster::ask::Ask;
use crate::cluster::index::{Probe, Visit};
use crate::cluster::label::{Constraint, Filter};
use crate::cluster::object::{Object, ids_cell};
use crate::cluster::policy::Cluster;
use crate::cluster::pool::{Definition, MAX_ROOM_WORDS, PoolView, Room};
use crate::cluster::state::{Core, Transaction};
use crate::cluster::watch::Watch;
use crate::mcas::{Cell, State};
use crate::model::id::PoolId;
use crate::model::schema::Schema;
use crate::sync::AtomicU64;

/// Why a pool cannot take a member.
#[derive(Clone, Copy, Debug)]
pub(super) enum Lack {
    Closed,
    /// The caller's filter, or the rule of distinct pools, leaves it out.
    Barred,
    Labels,
    Resource(usize),
}

#[derive(Clone, Copy)]
pub(super) struct Finder<'a, 's, 'w> {
    pub(super) core: &'s Core,
    pub(super) handle: usize,
    pub(super) txn: Option<&'a Transaction<'s, 'w>>,
    pub(super) ask: &'a Ask,
    pub(super) constraints: &'a [&'a Constraint],
    pub(super) only: Option<&'a (dyn Fn(PoolId) -> bool + Sync)>,
    pub(super) taken: Option<&'a HashSet<u32>>,
}

impl Finder<'_, '_, '_> {
    /// A pool's id, and what it lacks other than labels.
    #[inline]
    pub(super) fn examine(&self, pool: u32) -> (PoolId, Option<Lack>) {
        let look = |slot: &[AtomicU64]| {
            let room = Room::new(self.core.layout(), slot);
            let status = room.status();
            let lack = match status.state {
                State::Open => room.first_lack(&self.ask.demand).map(Lack::Resource),
                _ => Some(Lack::Closed),
            };
            (status.generation, lack)
        };
        let (generation, lack) = match self.txn.and_then(|txn| txn.edited(Cell::pool(pool))) {
            Some(slot) => look(slot),
            None => self.core.store.read(Cell::pool(pool), look).1,
        };
        let id = self.core.frame.pool_id(pool, generation);
        (
            id,
            lack.or_else(|| self.is_barred(id).then_some(Lack::Barred))
                .or_else(|| self.lack_of_ids(pool)),
        )
    }

    #[inline]
    fn is_barred(&self, pool: PoolId) -> bool {
        self.taken.is_some_and(|taken| taken.contains(&pool.index))
            || self.only.is_some_and(|only| !only(pool))
    }

    #[inline]
    fn lack_of_ids(&self, pool: u32) -> Option<Lack> {
        let layout = self.core.layout();
        let mut particular =
            self.ask.demand.wanted_ids().filter(|(_, demand)| demand.is_particular());
        let (ordinal, _) = particular.find(|(ordinal, demand)| {
            let (cell, fits) =
                (ids_cell(layout, pool, *ordinal), |sets: &Object| demand.fits(&sets.ids().free));
            !self.txn.map_or_else(
                || self.core.store.read_object(cell, fits).1,
                |txn| txn.peek_object(cell, fits),
            )
        })?;
        Some(Lack::Resource(layout.scalars + ordinal))
    }

    pub(super) fn allows(&self, definition: &Definition) -> bool {
        self.constraints.iter().all(|constraint| constraint.holds_for(&definition.labels))
    }

    /// Whether the pool's own labels meet the constraints; the search goes by hints.
    #[inline]
    pub(super) fn has_labels(&self, pool: u32) -> bool {
        self.constraints.is_empty() || self.core.with_definition(pool, |it| self.allows(it))
    }

    /// The first of `pools` that has room, probably has the labels, and that `accept` wants.
    #[inline]
    pub(super) fn find(
        &self,
        pools: Range<u32>,
        accept: impl FnMut(PoolId) -> bool,
    ) -> Option<PoolId> {
        let mut filter;
        let filter = match self.constraints {
            [] => None,
            constraints => {
                filter = Filter::new(&self.core.labels, constraints);
                Some(&mut filter)
            }
        };
        let mut walker = Walker { finder: self, filter, accept, found: None };
        self.core.index.search(self.ask.need, pools, self.core.places(), self.handle, &mut walker);
        walker.found
    }
}

struct Walker<'a, F, A> {
    finder: &'a F,
    filter: Option<&'a mut Filter>,
    accept: A,
    found: Option<PoolId>,
}

impl<A: FnMut(PoolId) -> bool> Probe for Walker<'_, Finder<'_, '_, '_>, A> {
    #[inline]
    fn skip_to(&mut self, from: u32) -> Option<u32> {
        self.filter.as_mut().map_or(Some(from), |filter| filter.next(from))
    }

    #[inline]
    fn visit(&mut self, pool: u32) -> Visit {
        match self.finder.examine(pool) {
            (id, None) if (self.accept)(id) => {
                self.found = Some(id);
                Visit::Stop
            }
            (_, Some(Lack::Closed | Lack::Resource(_))) => Visit::Full,
            _ => Visit::Pass,
        }
    }

    fn bound(&self, pool: u32) -> u64 {
        self.finder.core.bound_on(pool)
    }
}

impl Cluster for Finder<'_, '_, '_> {
    fn schema(&self) -> &Schema {
        &self.core.frame.schema
    }

    fn incarnation(&self) -> u32 {
        self.core.frame.incarnation
    }

    fn places(&self) -> u32 {
        self.core.places()
    }

    fn first_fit(&self, pools: Range<u32>) -> Option<PoolId> {
        self.find(pools, |pool| self.has_labels(pool.index))
    }

    fn each_fit(&self, pools: Range<u32>, visit: &mut dyn FnMut(PoolView<'_>) -> bool) -> bool {
        let mut buffer = [0; MAX_ROOM_WORDS];
        let mut look = |view: Option<PoolView<'_>>| {
            view.is_some_and(|it| self.allows(it.definition) && visit(it))
        };
        self.find(pools, |pool| self.core.view(pool.index, self.txn, &mut buffer, &mut look).1)
            .is_some()
    }

    fn fits(&self, pool: PoolId) -> bool {
        pool.incarnation == self.core.frame.incarnation
            && matches!(self.examine(pool.index), (found, None) if found == pool)
            && self.has_labels(pool.index)
    }

    fn changed(&self, watch: &mut Watch, visit: &mut dyn FnMut(usize, Option<PoolView<'_>>)) {
        self.core.changed(watch, self.txn, visit);
    }
}
