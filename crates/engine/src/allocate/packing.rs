//! An exact search for an arrangement of unlike members, when no greedy order has found one.
//!
//! This is bin packing, so the search is depth-first and bounded. Three things keep it small:
//!
//! - A member needs no more candidates than the gang has members: the others cannot use them all.
//! - Like members go on candidates in order, since swapping two of them changes nothing.
//! - Of candidates that have the same room and suit the same members, only the first is tried.

use std::collections::{BTreeMap, HashSet};

use super::member::Cursor;
use super::plan::{Plan, Step};
use crate::cluster::ask::Ask;
use crate::cluster::label::Constraint;
use crate::cluster::policy::Choice;
use crate::cluster::pool::{DeviceDemand, Pick, PoolView, WHOLE, Want};
use crate::cluster::transaction::MemberIndex;
use crate::model::bits::{bit, ones};
use crate::model::id::PoolId;
use crate::model::schema::Resource;

/// Larger gangs are placed only greedily.
const MAX_PACKED: usize = 256;

/// Members that are interchangeable, and the pools that each could go on alone.
struct Batch {
    members: Vec<MemberIndex>,
    pools: Vec<PoolId>,
}

struct Packing<'a> {
    within: &'a [Constraint],
    batches: Vec<Batch>,
    /// For each candidate, the batches that it suits.
    suits: BTreeMap<PoolId, Vec<usize>>,
    /// Whether the members ask for nothing but what is in pools' lines, which can be compared.
    has_only_lines: bool,
}

impl Plan<'_, '_> {
    /// Places every member if any arrangement fits, or says that it has not tried them all.
    pub(super) fn pack(&mut self, within: &[Constraint]) -> Step<bool> {
        let request = self.order.request;
        if request.members > MAX_PACKED {
            self.is_certain = false;
            return Ok(false);
        }
        let mut batches = Vec::new();
        for first in self.order.first_members() {
            self.batch(first, within, &mut batches)?;
        }
        // Those with the least choice go first, and of those the ones that name ids or devices.
        batches.sort_by_key(|it| (it.pools.len(), !self.ask(it.members[0]).is_particular()));
        let mut suits = BTreeMap::<_, Vec<_>>::new();
        for (number, batch) in batches.iter().enumerate() {
            batch.pools.iter().for_each(|&pool| suits.entry(pool).or_default().push(number));
        }
        if batches[0].pools.is_empty() || self.is_short_in_total(suits.keys()) {
            return Ok(false);
        }
        let has_only_lines = !request.asks.iter().any(|ask| ask.demand.needs_view());
        let is_placed =
            self.descend(&Packing { within, batches, suits, has_only_lines }, [0, 0], 0);
        self.is_certain &= self.steps > 0 && only_pools_matter(&request.asks);
        Ok(is_placed)
    }

    fn batch(
        &mut self,
        first: MemberIndex,
        within: &[Constraint],
        batches: &mut Vec<Batch>,
    ) -> Step {
        let (request, ask, required) =
            (self.order.request, self.ask(first), self.ask(first).required());
        let members: Vec<_> = first.and_next(ask.count).collect();
        let named = |member: &MemberIndex| self.order.pool_of(ask, member.number);
        for members in members.chunk_by(|a, b| named(a) == named(b)) {
            let (mut pools, constraints) = (Vec::new(), required.and(within, 0));
            match self.order.pool_of(ask, members[0].number) {
                Some(pool) if self.place_on(members[0], pool, constraints)? => {
                    self.unplace(0);
                    pools.push(pool);
                }
                Some(_) => {}
                None => {
                    _ = self.next_fit(first, constraints, &mut Cursor::default(), |pool| {
                        let has_label = |key| self.label_of(pool.index, key).is_some();
                        if request.spread_over.as_ref().is_none_or(has_label)
                            && !pools.contains(&pool)
                        {
                            pools.push(pool);
                        }
                        pools.len() == request.members
                    })
                }
            }
            batches.push(Batch { members: members.to_vec(), pools });
        }
        Ok(())
    }

    fn is_short_in_total<'p>(&self, pools: impl Iterator<Item = &'p PoolId>) -> bool {
        let request = self.order.request;
        let mut wanted: Vec<_> =
            request.schema.resources().zip(request.total.iter().copied()).collect();
        for pool in pools {
            self.txn.view(pool.index, |pool| {
                wanted.retain_mut(|(resource, units)| {
                    *units = units.saturating_sub(pool.free_units(*resource));
                    *units > 0
                });
            });
        }
        !wanted.is_empty()
    }

    /// Places the members from this one of this batch on, the first on no candidate before `from`.
    fn descend(&mut self, packing: &Packing<'_>, [batch, number]: [usize; 2], from: usize) -> bool {
        let Some(Batch { members, pools }) = packing.batches.get(batch) else { return true };
        let Some(&member) = members.get(number) else {
            return self.descend(packing, [batch + 1, 0], 0);
        };
        let (placed, required) = (self.txn.placed().len(), self.ask(member).required());
        let mut tried = HashSet::new();
        for (at, &pool) in pools.iter().enumerate().skip(from) {
            let Some(steps) = self.steps.checked_sub(1) else { return false };
            self.steps = steps;
            let seen = self
                .txn
                .view(pool.index, |view| (view.free_state(), picks(view, self.ask(member))));
            let Some((state, picks)) = seen.filter(|_| !self.txn.is_taken(pool.index)) else {
                continue;
            };
            if packing.has_only_lines && !tried.insert((state, &packing.suits[&pool])) {
                continue;
            }
            for pick in picks {
                if self.take(member, Choice { pool, pick }, required.and(packing.within, 0)) {
                    if self.descend(packing, [batch, number + 1], at) {
                        return true;
                    }
                    self.unplace(placed);
                }
            }
        }
        false
    }
}

/// The kinds of device of which an ask wants a part.
fn shares(ask: &Ask) -> impl Iterator<Item = (Resource, &DeviceDemand)> {
    ask.demand.wants.iter().filter_map(|(resource, want)| match want {
        Want::Devices(wanted) if wanted.share < WHOLE => Some((*resource, wanted)),
        _ => None,
    })
}

/// The ways for a member to go on a pool: for a share, one device of each degree of fullness.
fn picks(pool: PoolView<'_>, ask: &Ask) -> Vec<Pick> {
    let Some((resource, wanted)) = shares(ask).next() else { return vec![Pick::default()] };
    let fullness =
        |&device: &usize| (pool.devices(resource).free(device), pool.free_memory(resource, device));
    let holding = pool.devices_for(resource, wanted).holding(wanted.share);
    let mut holding: Vec<usize> = ones(wanted.eligible(holding)).collect();
    holding.sort_by_cached_key(fullness);
    holding.dedup_by_key(|device| fullness(device));
    holding.into_iter().map(|device| Pick { preferred: bit(device), ..Pick::default() }).collect()
}

/// Whether the search's choices are all that there are. It does not branch on which ids or groups a
/// member takes, nor on which devices beyond one share.
fn only_pools_matter(asks: &[Ask]) -> bool {
    let ids = || asks.iter().flat_map(|ask| ask.demand.wanted_ids()).map(|(_, wanted)| wanted);
    let is_pinned =
        |(_, want): &(_, Want)| matches!(want, Want::Devices(wanted) if wanted.pinned != 0);
    let is_simple = |ask: &Ask| {
        shares(ask).count() <= 1
            && !ask.demand.shares_several_devices()
            && !ask.demand.wants.iter().any(is_pinned)
            && ask.demand.groups.is_empty()
    };
    asks.iter().all(is_simple)
        && (ids().all(|it| it.more == 0) || !ids().any(|it| it.is_particular()))
}
