//! Recording work that is already running, whether or not there is room for it.

use apportion_ranges::RangeSet;

use super::Allocator;
use super::order::Order;
use super::plan::{Hint, Plan, Step};
use crate::cluster::ask::Ask;
use crate::cluster::lease::Grant;
use crate::cluster::pool::{Demand, IdDemand, Pick};
use crate::cluster::queue::Charge;
use crate::cluster::transaction::{Allowance, MemberIndex, Transaction};
use crate::model::bits::below;
use crate::model::id::{LeaseId, PoolId, QueueId};
use crate::model::placement::Placement;
use crate::model::refusal::Refusal;

impl Allocator {
    pub(crate) fn adopt(&self, order: &Order<'_>) -> Result<Grant, Refusal> {
        self.grant(self.cluster.handle(), order, Hint::None, &|plan| {
            for member in
                order.first_members().flat_map(|it| it.and_next(order.request.asks[it.ask].count))
            {
                let unnamed = || Refusal::invalid("to adopt work, name the pool that it runs on");
                plan.adopt(
                    member,
                    order.pool_of(plan.ask(member), member.number).ok_or_else(unnamed)?,
                )?;
            }
            plan.charge(Allowance::Any)
        })
    }

    /// Brings back a lease of a checkpoint, in an engine that nobody else has yet.
    pub(crate) fn reinstate(
        &self,
        id: LeaseId,
        members: &[(Demand, Placement)],
        queue: Option<(QueueId, Charge)>,
        key: Option<&str>,
    ) -> Result<(), Refusal> {
        let (cluster, local) = (&self.cluster, &mut *self.cluster.handle().0);
        let lock = key.map(|key| self.keys.lock(key));
        if lock.as_ref().is_some_and(|key| key.holder(cluster, &[]).is_some()) {
            return Err(Refusal::invalid("two leases have one key"));
        }
        let (mut txn, _) = Transaction::new(cluster, local);
        txn.set_wide(members.iter().any(|(demand, _)| demand.names_high_device()));
        for (number, (demand, placement)) in members.iter().enumerate() {
            txn.force(MemberIndex { number, ask: number }, demand, placement.clone())?;
        }
        if let Some((queue, charge)) = &queue {
            let charged = txn.charge(*queue, charge, Allowance::Any);
            charged.map_err(|_| Refusal::invalid("its queue's usage overflows"))?;
        }
        txn.restore_next(id);
        txn.begin(|member| &members[member.ask].0, queue.map(|(queue, _)| queue.index), key)?;
        assert!(txn.commit()?, "there is nobody to race with");
        lock.into_iter().for_each(|key| key.give_to(cluster, id));
        Ok(())
    }
}

impl Plan<'_, '_> {
    /// What the ask names exactly is taken regardless. The rest is chosen from what is free, and
    /// failing that, devices from all that the pool has: those in service first.
    fn adopt(&mut self, member: MemberIndex, pool: PoolId) -> Step {
        let (cluster, ask) = (self.txn.cluster, self.ask(member));
        self.txn.require_pool(pool)?;
        let mut placement = Placement::new(cluster.layout(), pool, Default::default());
        for (kind, demand) in ask.demand.devices.iter().enumerate().filter(|(_, it)| it.count > 0) {
            let devices = self.txn.room(pool.index).devices(kind);
            let pick = Pick { preferred: devices.holding(demand.share), fullest: false };
            let (present, working) = cluster.with_definition(pool.index, |it| {
                (below(it.device_counts[kind].into()), it.working(kind))
            });
            // The definition may be newer than the room, and then the commit fails.
            let (present, bearing) =
                (present & devices.all(), devices.bearing(demand.share, working));
            // Out of all the devices, the choice is one that `force` refuses, and says why.
            let ranks = [working & bearing, present & bearing, present | demand.pinned];
            let chosen = ranks.into_iter().find_map(|among| devices.choose(demand, among, pick));
            placement.devices[kind] = chosen
                .ok_or_else(|| self.short_of(pool, ask, cluster.layout().counted() + kind, 0))?;
        }
        for (ordinal, demand) in ask.demand.wanted_ids() {
            *placement.ids_mut(ordinal) =
                self.choose_ids(pool, ask, ordinal, demand, &demand.exact)?;
        }
        self.txn.force(member, &ask.demand, placement)
    }

    /// A pool's free ids, and `besides`.
    pub(super) fn offered_ids(&self, pool: PoolId, ordinal: usize, besides: &RangeSet) -> RangeSet {
        self.txn.with_free_ids(pool.index, ordinal, |free| free.to_set().union(besides))
    }

    pub(super) fn choose_ids(
        &self,
        pool: PoolId,
        ask: &Ask,
        ordinal: usize,
        demand: &IdDemand,
        besides: &RangeSet,
    ) -> Step<RangeSet> {
        let resource = self.txn.cluster.layout().scalars + ordinal;
        let taken = demand.choose((&self.offered_ids(pool, ordinal, besides)).into());
        taken.ok_or_else(|| self.short_of(pool, ask, resource, besides.len()))
    }
}
