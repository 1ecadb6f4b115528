//! From an order to a lease: plan it, commit it, and after a lost race do both again.

use super::Allocator;
use super::keys::KeyLocks;
use super::order::{Order, Target};
use super::plan::{Hint, Plan, Step};
use super::timings::Timings;
use crate::cluster::handle::{Held, Local};
use crate::cluster::lease::{Grant, LeaseInfo};
use crate::cluster::transaction::Transaction;
use crate::model::placement::Placement;
use crate::model::refusal::Refusal;
use crate::sync::Ordering::SeqCst;

/// What an order gets: one grant, or one for each member.
pub(super) trait Grants: Sized {
    /// The leases that had its keys already.
    fn found(leases: impl Iterator<Item = Grant>) -> Self;
    /// The leases that a transaction has committed.
    fn begun(txn: &mut Transaction<'_>) -> Self;
    fn new_leases(&self) -> usize;
}

impl Grants for Grant {
    fn found(mut leases: impl Iterator<Item = Grant>) -> Self {
        leases.next().expect("one was found")
    }

    #[inline]
    fn begun(txn: &mut Transaction<'_>) -> Self {
        let id = txn.born().next().expect("one has begun");
        Self { id, placements: txn.take_placements(), is_new: true }
    }

    #[inline]
    fn new_leases(&self) -> usize {
        self.is_new.into()
    }
}

impl Grants for Vec<Grant> {
    fn found(leases: impl Iterator<Item = Grant>) -> Self {
        leases.collect()
    }

    fn begun(txn: &mut Transaction<'_>) -> Self {
        let placements = txn.take_placements();
        txn.born().zip(placements).map(|(id, placement)| Grant::one(id, placement)).collect()
    }

    fn new_leases(&self) -> usize {
        self.iter().map(Grant::new_leases).sum()
    }
}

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
            pools.iter().for_each(|pool| self.cluster.prefetch(pool.index, &[]));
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

    /// As `allocate`, with a lease for each member.
    pub(crate) fn allocate_each(&self, order: &Order<'_>) -> Result<Vec<Grant>, Refusal> {
        let _timer = self.timings.as_ref().and_then(Timings::sample_allocation);
        let order = Order { is_separate: true, ..*order };
        self.grant(self.cluster.handle(), &order, Hint::None, &|plan| plan.place())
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
    pub(super) fn grant<G: Grants>(
        &self,
        (mut local, tallies): Held<'_>,
        order: &Order<'_>,
        hint: Hint,
        place: &dyn Fn(&mut Plan<'_, '_>) -> Step,
    ) -> Result<G, Refusal> {
        let result = self.commit_leases(&mut local, order, hint, place);
        let begun = result.as_ref().map(G::new_leases);
        tallies.count(begun);
        if !order.victims.is_empty() && begun.is_ok_and(|leases| leases > 0) {
            order.victims.iter().for_each(|_| tallies.endings.increment());
            self.evictions.fetch_add(order.victims.len() as u64, SeqCst);
            drop(local);
            self.notify_waiters();
        }
        result
    }

    /// The locks on an order's keys, unless any of them has a lease.
    #[inline(never)]
    fn lock_keys<'a>(
        &'a self,
        order: &'a Order<'_>,
    ) -> Result<KeyLocks<'a>, Vec<(usize, LeaseInfo)>> {
        let locks = self.keys.lock_all(order.keys());
        let holders = locks.holders(&self.cluster, order.victims);
        if holders.is_empty() { Ok(locks) } else { Err(holders) }
    }

    #[inline(always)]
    fn commit_leases<G: Grants>(
        &self,
        local: &mut Local,
        order: &Order<'_>,
        hint: Hint,
        place: &dyn Fn(&mut Plan<'_, '_>) -> Step,
    ) -> Result<G, Refusal> {
        let cluster = &self.cluster;
        order.check(cluster.frame.incarnation, &mut local.scratch.victims)?;
        order.check_keys()?;
        let (mut txn, scratch) = Transaction::new(cluster, local);
        // Adoption may name a device that its pool lacks.
        txn.set_wide(order.request.names_high_device);
        let mut plan = Plan::new(&mut txn, scratch, order, self.policy_for(order), hint);
        let lock_keys =
            || if order.keys().is_empty() { Ok(None) } else { self.lock_keys(order).map(Some) };
        loop {
            let version = match lock_keys() {
                Ok(keys) => keys.map(|keys| keys.version()),
                Err(holders) => return repeat(order, holders),
            };
            let planned = plan.run(place);
            let keys = match lock_keys() {
                Ok(keys) => keys,
                Err(holders) => return repeat(order, holders),
            };
            if let Err(refusal) = planned {
                // A lease with a key may have come and gone, and been what stood in the way. A
                // search promises less, and may be too slow ever to finish undisturbed.
                let is_settled =
                    keys.map(|keys| keys.version()) == version || refusal.is_of_search();
                if is_settled && !plan.txn.is_stale() {
                    plan.txn.abandon();
                    return Err(refusal);
                }
            } else if plan.commit()? {
                keys.into_iter().for_each(|keys| keys.give_to(cluster, plan.txn.born()));
                return Ok(G::begun(plan.txn));
            } else {
                drop(keys);
            }
            plan.restart();
        }
    }
}

/// Answers an order that has been carried out before, if the `holders` of its keys are all of that.
#[cold]
fn repeat<G: Grants>(order: &Order<'_>, holders: Vec<(usize, LeaseInfo)>) -> Result<G, Refusal> {
    let least = if order.is_separate { order.request.members } else { 1 };
    if holders.len() < least || holders.last().is_some_and(|&(place, _)| place >= holders.len()) {
        return Err(Refusal::invalid(
            "only some of the keys have leases; have the others join those",
        ));
    }
    Ok(G::found(holders.into_iter().map(|(_, lease)| lease.into_existing_grant())))
}
