//! Saying why members found no room.

use super::plan::Plan;
use crate::cluster::ask::Ask;
use crate::model::id::PoolId;
use crate::model::refusal::RefusalKind::{NeverFits, NotNow};
use crate::model::refusal::{Refusal, Subject};

impl Plan<'_, '_> {
    /// The refusal after a search has found no room.
    pub(super) fn no_pool_fits(&self) -> Refusal {
        let request = self.order.request;
        let too_large = self.txn.cluster.ceilings.iter().enumerate().find_map(|(at, ceiling)| {
            let largest = request.asks.iter().map(|ask| ask.units()[at]).max().unwrap_or(0);
            let bounds = [(largest, ceiling.largest()), (request.total[at], ceiling.total())];
            let (asked, available) =
                bounds.into_iter().find(|(asked, available)| asked > available)?;
            Some(self.scratch.names.shortfall(at, asked, available))
        });
        Refusal::new(
            if too_large.is_some() { NeverFits } else { NotNow },
            Subject::Cluster,
            too_large,
        )
    }

    /// The refusal of a pool that was named, and is in the transaction.
    pub(super) fn refusal_on(&self, pool: PoolId, ask: &Ask) -> Refusal {
        let (txn, units) = (&*self.txn, ask.units());
        // Members that went there before count as part of what is asked.
        let before = match self.order.request.asks.len() {
            1 => txn.placed().iter().filter(|placed| placed.choice.pool == pool).count() as u64,
            _ => 0,
        };
        let is = |kind, what| Refusal::new(kind, Subject::PoolIs(pool, what), None);
        let short = |kind, at: usize, available| {
            let shortfall = self.scratch.names.shortfall(at, units[at] * (before + 1), available);
            Refusal::new(kind, Subject::Pool(pool), Some(shortfall))
        };
        let (is_allowed, too_large) = txn.cluster.with_definition(pool.index, |definition| {
            let mut capacities = (0..units.len()).map(|at| (at, definition.capacity(at)));
            let too_large = capacities.find(|&(at, capacity)| units[at] * (before + 1) > capacity);
            (ask.required().hold_for(&definition.labels), too_large)
        });
        let refusal = if !is_allowed || ask.selector.pool.is_some_and(|only| only != pool) {
            is(NeverFits, "is not one that the request allows")
        } else if let Some((at, capacity)) = too_large {
            short(NeverFits, at, capacity)
        } else if txn.is_cordoned(pool.index) {
            is(NotNow, "is cordoned")
        } else if let Some((at, available)) = (0..units.len())
            .filter(|&at| units[at] > 0)
            .map(|at| (at, txn.available(pool.index, &ask.demand, at)))
            .find(|&(at, available)| available < units[at])
        {
            short(NotNow, at, available + units[at] * before)
        } else {
            is(NotNow, "is ruled out for this member")
        };
        txn.vouch_for(pool.index);
        refusal
    }

    /// The refusal for want of one resource, of which the lease may hold `besides` more than the
    /// pool has. Nothing else about the ask or the pool stops adoption or resizing.
    #[cold]
    pub(super) fn short_of(
        &self,
        pool: PoolId,
        ask: &Ask,
        resource: usize,
        besides: u64,
    ) -> Refusal {
        let asked = ask.units()[resource];
        let capacity = self.txn.cluster.with_definition(pool.index, |it| it.capacity(resource));
        let (kind, available) = match asked > capacity + besides {
            true => (NeverFits, capacity),
            false => (NotNow, self.txn.available(pool.index, &ask.demand, resource)),
        };
        self.txn.vouch_for(pool.index);
        Refusal::new(
            kind,
            Subject::Pool(pool),
            Some(self.scratch.names.shortfall(resource, asked, available)),
        )
    }
}
