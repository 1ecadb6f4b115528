//! Growing or shrinking a lease where it is: an eviction and a placement in one step.
//!
//! The lease keeps its devices and ids as far as it can. What it held before is always enough, so
//! it can shrink on a pool or in a queue that is over its limit.

use apportion_ranges::RangeSet;

use super::Allocator;
use super::order::{Order, Target};
use super::plan::{Hint, Plan, Step};
use crate::cluster::lease::{Grant, LeaseInfo};
use crate::cluster::pool::{IdDemand, Pick};
use crate::cluster::transaction::{Allowance, MemberIndex};
use crate::model::id::LeaseId;
use crate::model::placement::Placement;
use crate::model::refusal::Refusal;
use crate::request::Spec;

impl Allocator {
    pub(crate) fn resize(&self, id: LeaseId, request: &Spec) -> Result<Grant, Refusal> {
        let old = self.cluster.lease(id).ok_or_else(|| Refusal::lease_ended(id))?;
        if old.placements().len() > 1 || request.members > 1 {
            return Err(Refusal::invalid("a gang cannot be resized; evict it and place another"));
        }
        let order = Order {
            target: Target::One(old.pool()),
            queue: old.queue(),
            key: old.key(),
            victims: &[id],
            ..Order::new(request)
        };
        let grant = self.grant(self.cluster.handle(), &order, Hint::None, &|plan| {
            plan.refit(&old)?;
            plan.charge(Allowance::UpTo(old.units(0)))
        })?;
        // The key can have passed to another lease only if this one has ended.
        if grant.is_new { Ok(grant) } else { Err(Refusal::lease_ended(id)) }
    }
}

impl Plan<'_, '_> {
    fn refit(&mut self, old: &LeaseInfo) -> Step {
        let (before, held, pool) = (old.units(0), &old.placements()[0], old.pool());
        let (layout, ask) = (self.txn.cluster.layout(), self.ask(MemberIndex::FIRST));
        self.txn.require_pool(pool)?;
        let room = self.txn.room(pool.index);
        let lacks = |&at: &usize| ask.units()[at] > before[at].max(room.available(&ask.demand, at));
        if let Some(resource) = (0..layout.scalars).find(lacks) {
            return Err(self.short_of(pool, ask, resource, 0));
        }

        let mut placement = Placement::new(layout, pool, Default::default());
        for (kind, demand) in ask.demand.devices.iter().enumerate().filter(|(_, it)| it.count > 0) {
            let (resource, preferred, devices) =
                (layout.counted() + kind, held.devices[kind], room.devices(kind));
            let grows =
                u64::from(demand.share) * u64::from(preferred.count_ones()) > before[resource];
            let candidates =
                devices.holding(demand.share) | if grows { 0 } else { preferred & devices.all() };
            let chosen = devices.choose(demand, candidates, Pick { preferred, fullest: false });
            placement.devices[kind] =
                chosen.ok_or_else(|| self.short_of(pool, ask, resource, before[resource]))?;
        }

        for (ordinal, demand) in ask.demand.wanted_ids() {
            let held = held.ids_at(ordinal);
            let keeping = keeping(demand, held, &self.offered_ids(pool, ordinal, held));
            *placement.ids_mut(ordinal) =
                self.choose_ids(pool, ask, ordinal, keeping.as_ref().unwrap_or(demand), held)?;
        }
        self.txn.force(MemberIndex::FIRST, &ask.demand, placement)
    }
}

/// `demand`, narrowed to keep as many of `held` as it can. A run keeps its start, if it can.
fn keeping(demand: &IdDemand, held: &RangeSet, offered: &RangeSet) -> Option<IdDemand> {
    let mut spare = held.difference(&demand.exact);
    let kept = if demand.in_a_row {
        let start = spare.first()?;
        let run = RangeSet::from(start..=start.checked_add(demand.more - 1)?);
        Some(run).filter(|run| run.is_subset(offered) && run.is_disjoint(&demand.exact))?
    } else {
        spare.take_lowest(spare.len().min(demand.more.into()) as u32)?
    };
    Some(IdDemand {
        more: demand.more - kept.len() as u32,
        exact: demand.exact.union(&kept),
        in_a_row: false,
    })
}
