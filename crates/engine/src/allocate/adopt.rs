//! Recording work that is already running, whether or not there is room for it.

use apportion_ranges::RangeSet;

use super::books::{Allowance, Books, Step};
use super::order::Order;
use super::plan::Plan;
use crate::cluster::ask::Ask;
use crate::cluster::handle::Local;
use crate::cluster::lease::{Grant, Records, encode};
use crate::cluster::object::ids_cell;
use crate::cluster::pool::{IdDemand, Pick};
use crate::cluster::state::Core;
use crate::mcas::Stop;
use crate::model::bits::below;
use crate::model::id::{LeaseId, PoolId, QueueId};
use crate::model::placement::{DeviceMasks, Holding, Placement};
use crate::model::refusal::{Refusal, RefusalKind, Subject};

impl Core {
    pub(crate) fn adopt(&self, order: &Order<'_>) -> Result<Grant, Refusal> {
        let (mut local, tallies) = self.handle();
        let result = self.grant(&mut local, tallies, order, |plan| {
            for (member, ask) in order.members().enumerate() {
                let unnamed = || Refusal::invalid("to adopt work, name the pool that it runs on");
                plan.adopt(order.pool_of(ask, member).ok_or_else(unnamed)?, ask)?;
            }
            plan.charge(Allowance::Any)
        });
        tallies.count(&result);
        result
    }

    /// Brings back a lease of a checkpoint, whose record has been reserved.
    pub(crate) fn reinstate(
        &self,
        id: LeaseId,
        members: &[Holding<'_>],
        queue: Option<(QueueId, &[u64])>,
        key: Option<&str>,
    ) -> Result<(), Refusal> {
        let Local { writer, records: stock, scratch, .. } = &mut *self.handle().0;
        let record = self.records().reserved(id);
        let index = queue.map(|(queue, _)| queue.index);
        encode(self.layout(), members.iter().copied(), index, key, &mut scratch.payload);
        self.records().write(stock, record, &scratch.payload)?;
        writer.transact(&self.store, |txn| {
            let mut books = Books { core: self, txn };
            members.iter().try_for_each(|&member| books.force(member))?;
            if let Some((queue, total)) = queue
                && books.charge(queue, total, Allowance::Any)?.is_some()
            {
                return Err(Refusal::invalid("its queue's usage overflows").into());
            }
            txn.effect(Records::birth(id, record, txn.epoch()));
            Ok(())
        })
    }
}

impl Plan<'_, '_, '_> {
    /// What the ask names exactly is taken regardless. The rest is chosen from what is free, and
    /// failing that, devices from all that the pool has: those in service first.
    fn adopt(&mut self, pool: PoolId, ask: &Ask) -> Step {
        let (core, room) = (self.books.core, self.books.named_room(pool)?);
        let layout = core.layout();
        let mut devices = DeviceMasks::default();
        for (kind, &demand) in ask.demand.devices.iter().enumerate().filter(|(_, it)| it.count > 0)
        {
            let of_kind = room.devices(kind);
            let pick = Pick { preferred: of_kind.holding(demand.share), fullest: false };
            let (present, working) = core.with_definition(pool.index, |it| {
                (below(it.device_counts[kind].into()), it.working(kind))
            });
            let bearing = of_kind.bearing(demand.share, working);
            // Out of all the devices, the choice is one that `force` refuses, and says why.
            let ranks = [working & bearing, present & bearing, present | demand.pinned];
            match ranks.into_iter().find_map(|among| of_kind.choose(demand, among, pick)) {
                Some(chosen) => devices[kind] = chosen,
                None => return Err(self.short_of(pool, ask, layout.counted() + kind, 0)),
            }
        }
        let mut ids = vec![RangeSet::new(); ask.demand.ids.len()];
        for (ordinal, demand) in ask.demand.wanted_ids() {
            ids[ordinal] = self.choose_ids(pool, ask, ordinal, demand, &demand.exact)?;
        }
        self.force(ask, Placement { pool, devices, ids: ids.into() })
    }

    /// A pool's free ids, and `besides`.
    pub(super) fn offered_ids(&self, pool: PoolId, ordinal: usize, besides: &RangeSet) -> RangeSet {
        let cell = ids_cell(self.books.core.layout(), pool.index, ordinal);
        self.books.txn.peek_object(cell, |sets| sets.ids().free.union(besides))
    }

    pub(super) fn choose_ids(
        &self,
        pool: PoolId,
        ask: &Ask,
        ordinal: usize,
        demand: &IdDemand,
        besides: &RangeSet,
    ) -> Step<RangeSet> {
        let resource = self.books.core.layout().scalars + ordinal;
        let taken = demand.take_from(&mut self.offered_ids(pool, ordinal, besides));
        taken.ok_or_else(|| self.short_of(pool, ask, resource, besides.len()))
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
    ) -> Stop<Refusal> {
        let asked = ask.units()[resource];
        let capacity = self.books.core.with_definition(pool.index, |it| it.capacity(resource));
        let (kind, available) = match asked > capacity + besides {
            true => (RefusalKind::NeverFits, capacity),
            false => (RefusalKind::NotNow, self.available(pool.index, ask, resource)),
        };
        let shortfall = self.shortfall(resource, asked, available);
        self.books.refuse_on(pool.index, Refusal::new(kind, Subject::Pool(pool), Some(shortfall)))
    }

    pub(super) fn force(&mut self, ask: &Ask, placement: Placement) -> Step {
        self.books.force(ask.demand.holding(self.books.core.layout(), &placement))?;
        self.placements.push(placement);
        Ok(())
    }
}
