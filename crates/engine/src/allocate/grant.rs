//! From an order to a lease: plan it, commit it, and after a lost race do both again.

use super::Allocator;
use super::order::{Order, Target};
use super::plan::{Hint, Plan, Step};
use super::timings::Timings;
use crate::cluster::handle::{Held, Local};
use crate::cluster::lease::Grant;
use crate::cluster::transaction::Transaction;
use crate::model::placement::Placement;
use crate::model::refusal::Refusal;
use crate::sync::Ordering::SeqCst;

impl Allocator {
    /// Inlined, so that the caller's compiler drops the tests of the options that it has not set.
    #[inline(always)]
    pub(crate) fn allocate(&self, order: &Order<'_>) -> Result<Grant, Refusal> {
        let _timer = self.timings.as_ref().and_then(Timings::sample_allocation);
        match order.is_fast(self.cluster.frame.incarnation) {
            true => self.allocate_fast(order),
            false => self.allocate_slow(order),
        }
    }

    #[inline(never)]
    fn allocate_slow(&self, order: &Order<'_>) -> Result<Grant, Refusal> {
        if let Target::Each(pools) = order.target {
            pools.iter().for_each(|pool| self.cluster.prefetch(pool.index, false));
        }
        self.allocate_in_full(self.cluster.handle(), order, Hint::None)
    }

    #[inline(never)]
    pub(super) fn allocate_in_full(
        &self,
        held: Held<'_>,
        order: &Order<'_>,
        hint: Hint,
    ) -> Result<Grant, Refusal> {
        self.grant(held, order, hint, &|plan| plan.place())
    }

    /// Where the members would go, with nothing committed.
    pub(crate) fn dry_run(&self, order: &Order<'_>) -> Result<Vec<Placement>, Refusal> {
        let local = &mut *self.cluster.handle().0;
        order.check(self.cluster.frame.incarnation, &mut local.scratch.victims)?;
        let (mut txn, scratch) = Transaction::new(&self.cluster, local);
        let mut plan = Plan::new(&mut txn, scratch, order, self.policy_for(order), Hint::None);
        plan.is_arrival = false;
        let result = loop {
            match plan.run(&|plan| plan.place()) {
                Ok(()) if plan.txn.is_current() => break Ok(plan.txn.take_placements().into_vec()),
                Err(refusal) if !plan.txn.is_stale() => break Err(refusal),
                _ => plan.restart(),
            }
        };
        txn.abandon();
        result
    }

    /// Carries out an order, whose members `place` places.
    pub(super) fn grant(
        &self,
        (mut local, tallies): Held<'_>,
        order: &Order<'_>,
        hint: Hint,
        place: &dyn Fn(&mut Plan<'_, '_>) -> Step,
    ) -> Result<Grant, Refusal> {
        let result = self.commit_lease(&mut local, order, hint, place);
        tallies.count(&result);
        if !order.victims.is_empty() && result.as_ref().is_ok_and(Grant::is_new) {
            order.victims.iter().for_each(|_| tallies.endings.increment());
            self.evictions.fetch_add(order.victims.len() as u64, SeqCst);
            drop(local);
            self.notify_waiters();
        }
        result
    }

    #[inline(always)]
    fn commit_lease(
        &self,
        local: &mut Local,
        order: &Order<'_>,
        hint: Hint,
        place: &dyn Fn(&mut Plan<'_, '_>) -> Step,
    ) -> Result<Grant, Refusal> {
        let cluster = &self.cluster;
        order.check(cluster.frame.incarnation, &mut local.scratch.victims)?;
        let (mut txn, scratch) = Transaction::new(cluster, local);
        // Adoption may name a device that its pool lacks.
        txn.set_wide(order.request.names_high_device);
        let mut plan = Plan::new(&mut txn, scratch, order, self.policy_for(order), hint);
        let lock_key = || match order.key.map(|key| self.keys.lock(key)) {
            Some(key) => {
                key.holder(cluster, order.victims).map(Box::new).map_or(Ok(Some(key)), Err)
            }
            None => Ok(None),
        };
        loop {
            let version = match lock_key() {
                Ok(key) => key.map(|key| key.version()),
                Err(holder) => return Ok(holder.into_existing_grant()),
            };
            let planned = plan.run(place);
            let key = match lock_key() {
                Ok(key) => key,
                Err(holder) => return Ok(holder.into_existing_grant()),
            };
            if let Err(refusal) = planned {
                // A lease with the key may have come and gone, and been what stood in the way. A
                // search promises less, and may be too slow ever to finish undisturbed.
                let is_settled = key.map(|key| key.version()) == version || refusal.is_of_search();
                if is_settled && !plan.txn.is_stale() {
                    plan.txn.abandon();
                    return Err(refusal);
                }
            } else if let Some(id) = plan.commit()? {
                key.into_iter().for_each(|key| key.give_to(cluster, id));
                return Ok(Grant { id, placements: plan.txn.take_placements(), is_new: true });
            } else {
                drop(key);
            }
            plan.restart();
        }
    }
}
