//! Growing or shrinking a lease where it is: an eviction and a placement in one step.
//!
//! The lease keeps its devices and ids as far as it can. What it held before is always enough, so
//! it can shrink on a pool or in a queue that is over its limit.

use apportion_ranges::RangeSet;

use super::books::{Allowance, Step};
use super::order::{Order, Target};
use super::plan::Plan;
use crate::cluster::ask::Ask;
use crate::cluster::lease::{Grant, LeaseInfo};
use crate::cluster::pool::{IdDemand, Pick};
use crate::cluster::state::Core;
use crate::model::id::LeaseId;
use crate::model::placement::{DeviceMasks, Placement};
use crate::model::refusal::Refusal;
use crate::request::Spec;

impl Core {
    pub(crate) fn resize(&self, id: LeaseId, request: &Spec) -> Result<Grant, Refusal> {
        let old = self.lease(id).ok_or_else(|| Refusal::lease_ended(id))?;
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
        let (mut local, tallies) = self.handle();
        let result = self.grant(&mut local, tallies, &order, |plan| {
            plan.refit(&old, &request.asks[0])?;
            plan.charge(Allowance::UpTo(old.units(0)))
        });
        // The key can have passed to another lease only if this one has ended.
        let result = result
            .and_then(|grant| if grant.is_new { Ok(grant) } else { Err(Refusal::lease_ended(id)) });
        tallies.count(&result);
        result
    }
}

impl Plan<'_, '_, '_> {
    fn refit(&mut self, old: &LeaseInfo, ask: &Ask) -> Step {
        let (before, held, pool) = (old.units(0), &old.placements()[0], old.pool());
        let (layout, room) = (self.books.core.layout(), self.books.named_room(pool)?);
        let lacks = |&at: &usize| ask.units()[at] > before[at] && room.lacks(&ask.demand, at);
        if let Some(resource) = (0..layout.scalars).find(lacks) {
            return Err(self.short_of(pool, ask, resource, 0));
        }

        let mut devices = DeviceMasks::default();
        for (kind, &demand) in ask.demand.devices.iter().enumerate().filter(|(_, it)| it.count > 0)
        {
            let (resource, preferred) = (layout.counted() + kind, held.devices[kind]);
            let grows =
                u64::from(demand.share) * u64::from(preferred.count_ones()) > before[resource];
            let candidates =
                room.devices(kind).holding(demand.share) | if grows { 0 } else { preferred };
            match room.devices(kind).choose(demand, candidates, Pick { preferred, fullest: false })
            {
                Some(chosen) => devices[kind] = chosen,
                None => return Err(self.short_of(pool, ask, resource, before[resource])),
            }
        }

        let mut ids = vec![RangeSet::new(); ask.demand.ids.len()];
        for (ordinal, demand) in ask.demand.wanted_ids() {
            let held = held.ids_at(ordinal);
            let keeping = keeping(demand, held, &self.offered_ids(pool, ordinal, held));
            ids[ordinal] =
                self.choose_ids(pool, ask, ordinal, keeping.as_ref().unwrap_or(demand), held)?;
        }
        self.force(ask, Placement { pool, devices, ids: ids.into() })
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
