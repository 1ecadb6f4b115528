//! Finding pools that fit one member. This only reads; taking one is `member`'s job.

use std::hint::black_box;
use std::ops::Range;

use super::order::Order;
use crate::cluster::Cluster;
use crate::cluster::ask::Ask;
use crate::cluster::candidates::Candidates;
use crate::cluster::index::{Probe, Visit};
use crate::cluster::label::{Allowed, Constraints};
use crate::cluster::pool::PoolView;
use crate::cluster::sample::Sample;
use crate::cluster::transaction::Transaction;
use crate::cluster::watch::Watch;
use crate::model::id::PoolId;
use crate::model::schema::Schema;

/// The caller's filters, as they apply to one member.
#[derive(Clone, Copy)]
pub(super) struct Filters<'a> {
    pub(super) order: &'a Order<'a>,
    pub(super) ask: usize,
    pub(super) earlier: &'a [(usize, PoolId)],
}

impl Filters<'_> {
    #[inline]
    fn allow(self, pool: PoolId) -> bool {
        self.order.only.is_none_or(|only| only(pool))
            && self.order.only_each.is_none_or(|only| only(self.ask, pool, self.earlier))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Finder<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) handle: usize,
    pub(super) txn: Option<&'a Transaction<'a>>,
    pub(super) ask: &'a Ask,
    pub(super) constraints: Constraints<'a>,
    pub(super) filters: Option<Filters<'a>>,
    /// Whether it wants one group of each kind that the member prefers.
    pub(super) is_tight: bool,
}

impl<'a> Finder<'a> {
    /// One that sees the pools as `txn` has them.
    #[inline]
    pub(super) fn within(
        txn: &'a Transaction<'a>,
        ask: &'a Ask,
        constraints: Constraints<'a>,
        filters: Filters<'a>,
        is_tight: bool,
    ) -> Self {
        let (cluster, handle) = (txn.cluster, txn.handle);
        Self { cluster, handle, txn: Some(txn), ask, constraints, filters: Some(filters), is_tight }
    }

    /// Whether a search for tight groups comes before one for any. It is no use where no pool has
    /// groups that large, and would look at every pool that has room.
    #[inline]
    pub(super) fn starts_tight(cluster: &Cluster, ask: &Ask) -> bool {
        ask.demand.prefers_groups() && cluster.topologies.any(|it| it.may_be_tight(&ask.demand))
    }

    /// A pool's id if it can take the member, and otherwise what the index may learn from it.
    #[inline]
    pub(super) fn examine(&self, pool: u32) -> Result<PoolId, Visit> {
        let (demand, is_tight) = (&self.ask.demand, self.is_tight);
        let id = match self.txn.filter(|txn| txn.has_pool(pool)) {
            Some(txn) => txn.pool_with_room(pool, demand, is_tight).ok_or(Visit::Pass)?,
            None => self.cluster.pool_with_room(pool, demand, is_tight).ok_or(Visit::Full)?,
        };
        if !self.cluster.has_labels(pool, self.constraints) {
            Err(Visit::Unsuitable)
        } else if self.is_taken(pool) || self.filters.is_some_and(|it| !it.allow(id)) {
            Err(Visit::Pass)
        } else {
            Ok(id)
        }
    }

    #[inline]
    pub(super) fn first_fit(&self, pools: Range<u32>) -> Option<PoolId> {
        self.find(pools, |_| true)
    }

    /// The first of `pools` that can take the member, and that `accept` wants.
    #[inline]
    pub(super) fn find(
        &self,
        pools: Range<u32>,
        accept: impl FnMut(PoolId) -> bool,
    ) -> Option<PoolId> {
        let places = self.cluster.places();
        let mut walker =
            Walker { finder: self, places, allowed: Allowed::UNKNOWN, accept, found: None };
        let need = if self.is_tight { self.ask.need.tight() } else { self.ask.need };
        self.cluster.index.search(need, pools, places, self.handle, &mut walker);
        walker.found
    }
}

struct Walker<'a, A> {
    finder: &'a Finder<'a>,
    places: u32,
    allowed: Allowed,
    accept: A,
    found: Option<PoolId>,
}

impl<A: FnMut(PoolId) -> bool> Probe for Walker<'_, A> {
    #[inline]
    fn skip_to(&mut self, from: u32) -> Option<u32> {
        let Finder { cluster, constraints, ask, .. } = self.finder;
        if ask.features.is_empty() && cluster.labels.allow_all(*constraints) {
            return Some(from);
        }
        let constraints = constraints.and(&ask.features, 0);
        cluster.labels.next_allowed(constraints, from, self.places, &mut self.allowed)
    }

    #[inline]
    fn visit(&mut self, pool: u32) -> Visit {
        match self.finder.examine(pool) {
            Ok(id) if (self.accept)(id) => {
                self.found = Some(id);
                Visit::Stop
            }
            Ok(_) => Visit::Pass,
            Err(lesson) => lesson,
        }
    }

    fn bound(&self, pool: u32) -> u64 {
        self.finder.cluster.bound_on(pool)
    }

    fn is_for_whole_request(&self) -> bool {
        !self.finder.constraints.is_extended()
    }

    fn refresh(&mut self) -> u32 {
        (self.allowed, self.places) = (Allowed::UNKNOWN, self.finder.cluster.places());
        self.places
    }
}

impl Candidates for Finder<'_> {
    fn schema(&self, resources: usize) -> &Schema {
        self.cluster.schema_of(resources)
    }

    fn incarnation(&self) -> u32 {
        self.cluster.frame.incarnation
    }

    fn ask_index(&self) -> usize {
        self.filters.map_or(0, |it| it.ask)
    }

    fn places(&self) -> u32 {
        self.cluster.places()
    }

    fn first_fit(&self, pools: Range<u32>) -> Option<PoolId> {
        Finder::first_fit(self, pools)
    }

    fn each_fit(&self, pools: Range<u32>, visit: &mut dyn FnMut(PoolView<'_>) -> bool) -> bool {
        let mut look = |view: Option<PoolView<'_>>| view.is_some_and(&mut *visit);
        self.find(pools, |pool| self.cluster.view(pool.index, self.txn, &mut look).1).is_some()
    }

    fn prefetch(&self, pools: &[u32]) {
        let Self { cluster, ask, .. } = self;
        for &pool in pools {
            cluster.prefetch(pool, &ask.demand.ids);
            for &(resource, _) in &ask.demand.wants {
                black_box(cluster.capacities.get(resource, pool));
            }
        }
    }

    fn sample(&self, pool: PoolId) -> Sample<'_> {
        Sample::new(self.cluster, self.txn, pool.index)
    }

    fn fits(&self, pool: PoolId) -> bool {
        pool.incarnation == self.incarnation() && self.examine(pool.index) == Ok(pool)
    }

    fn changed(&self, watch: &mut Watch, visit: &mut dyn FnMut(usize, Option<PoolView<'_>>)) {
        watch.update(self.cluster, self.txn, visit);
    }

    #[inline]
    fn is_taken(&self, pool: u32) -> bool {
        self.txn.is_some_and(|txn| txn.is_taken(pool))
    }
}
