//! From an order to a lease.

use std::sync::Arc;

use super::books::{Books, Step};
use super::order::Order;
use super::plain::{Attempt, Plain};
use super::plan::Plan;
use crate::allocate::timings::Timings;
use crate::cluster::handle::{Local, Tallies};
use crate::cluster::lease::{Grant, Placements, Records, encode};
use crate::cluster::state::Core;
use crate::model::id::LeaseId;
use crate::model::refusal::{Refusal, RefusalKind, Shortfall, Subject};
use crate::request::Spec;
use crate::sync::Ordering::SeqCst;

impl Core {
    /// Inlined, so that the caller's compiler drops the tests of the options that it has not set.
    #[inline(always)]
    pub(crate) fn allocate(&self, order: &Order<'_>) -> Result<Grant, Refusal> {
        let _timer = self.timings.as_ref().and_then(Timings::sample_allocation);
        let mut searched_in_vain = false;
        if order.is_plain(self.frame.incarnation) {
            let mut plain = Plain::new(order);
            match self.allocate_plain(&mut plain) {
                Attempt::Granted => return Ok(plain.into_grant()),
                attempt => searched_in_vain = attempt == Attempt::NoPoolFits,
            }
        }
        self.allocate_in_full(*order, searched_in_vain)
    }

    #[inline(never)]
    fn allocate_in_full(&self, order: Order<'_>, searched_in_vain: bool) -> Result<Grant, Refusal> {
        let (mut local, tallies) = self.handle();
        let result = match order.queue {
            None if searched_in_vain => Err(self.no_pool_fits(order.request, &local.scratch.names)),
            _ => self.grant(&mut local, tallies, &order, |plan| plan.place()),
        };
        tallies.count(&result);
        result
    }

    /// Where the members would go, with nothing committed.
    pub(crate) fn dry_run(&self, order: &Order<'_>) -> Result<Placements, Refusal> {
        order.check(self.frame.incarnation)?;
        let Local { id, writer, scratch, .. } = &mut *self.handle().0;
        let mut placements = Placements::new();
        writer.transact(&self.store, |txn| {
            let books = Books { core: self, txn };
            Plan::new(books, order, *id, scratch, &mut placements, false).run(Plan::place)?;
            txn.discard();
            Ok(())
        })?;
        Ok(placements)
    }

    /// Carries out an order, whose members `place` places.
    #[inline(never)]
    pub(super) fn grant(
        &self,
        local: &mut Local,
        tallies: &Tallies,
        order: &Order<'_>,
        place: impl Fn(&mut Plan<'_, '_, '_>) -> Step,
    ) -> Result<Grant, Refusal> {
        order.check(self.frame.incarnation)?;
        // The key's lock is held across the commit, so that two calls cannot both find it free.
        let mut keyed = order.key.map(|key| (key, self.keys.lock(key)));
        let holder = keyed.as_ref().and_then(|(key, shard)| shard.get(key));
        if let Some(lease) =
            holder.filter(|id| !order.victims.contains(id)).and_then(|id| self.lease(id))
        {
            return Ok(lease.into_existing_grant());
        }
        let mut placements = Placements::new();
        let id = self.commit_lease(local, order, &mut placements, place)?;
        if let Some((key, mut shard)) = keyed.take() {
            shard.insert(key, id);
            shard.sweep(|&id| self.records().live_word(id).is_some());
        }
        if !order.victims.is_empty() {
            // SeqCst: whoever sees the new count sees the victims dead.
            self.evictions.fetch_add(order.victims.len() as u64, SeqCst);
            self.after_ending(local, tallies, order.victims);
        }
        Ok(Grant { id, placements, is_new: true })
    }

    #[inline]
    fn commit_lease(
        &self,
        local: &mut Local,
        order: &Order<'_>,
        placements: &mut Placements,
        place: impl Fn(&mut Plan<'_, '_, '_>) -> Step,
    ) -> Result<LeaseId, Refusal> {
        let Local { id: handle, writer, records: stock, scratch, .. } = local;
        let (layout, records) = (self.layout(), self.records());
        // The policy has heard of a plain order already, in the first attempt.
        let mut is_arrival = !order.is_plain(self.frame.incarnation);
        let id = writer.transact(&self.store, |txn| {
            let (books, is_arrival) = (Books { core: self, txn }, std::mem::take(&mut is_arrival));
            Plan::new(books, order, *handle, scratch, placements, is_arrival).run(&place)?;

            let members =
                order.members().zip(&*placements).map(|(ask, it)| ask.demand.holding(layout, it));
            let (queue, payload) = (order.queue.map(|queue| queue.index), &mut scratch.payload);
            encode(layout, members, queue, order.key, payload);
            let (id, record) = records.stage(stock, self.frame.incarnation)?;
            records.write(stock, record, payload)?;
            txn.effect(Records::birth(id, record, txn.epoch()));
            Ok(id)
        })?;
        stock.launch();
        Ok(id)
    }

    /// The refusal after a search has found no room.
    pub(super) fn no_pool_fits(&self, request: &Spec, names: &[Arc<str>]) -> Refusal {
        let too_large = self.ceilings.iter().enumerate().find_map(|(at, ceiling)| {
            let largest = request.asks.iter().map(|ask| ask.units()[at]).max().unwrap_or(0);
            let bounds = [(largest, ceiling.largest()), (request.total[at], ceiling.total())];
            let (asked, available) =
                bounds.into_iter().find(|(asked, available)| asked > available)?;
            let (resource, name) = (self.frame.schema.at(at), Arc::clone(&names[at]));
            Some(Shortfall { resource, name, asked, available })
        });
        let kind = if too_large.is_some() { RefusalKind::NeverFits } else { RefusalKind::NotNow };
        Refusal::new(kind, Subject::Cluster, too_large)
    }
}

impl Tallies {
    #[inline]
    pub(super) fn count(&self, result: &Result<Grant, Refusal>) {
        match result.as_ref().map_err(Refusal::kind) {
            Ok(grant) if grant.is_new => self.grants.increment(),
            Ok(_) => {}
            Err(RefusalKind::NeverFits) => self.refusals[0].increment(),
            Err(RefusalKind::NotNow) => self.refusals[1].increment(),
            Err(RefusalKind::OverQuota) => self.refusals[2].increment(),
            Err(_) => self.refusals[3].increment(),
        }
    }
}
